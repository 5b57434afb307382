"""Scoring logits against labels, through the `evaluate` metric modules."""

import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import bdtr

from hf_uda.evaluation.metrics.accuracy.accuracy import Accuracy
from hf_uda.evaluation.metrics.calibration_error.calibration_error import CalibrationError
from hf_uda.evaluation.metrics.macro_f1.macro_f1 import MacroF1
from hf_uda.evaluation.metrics.mean_class_accuracy.mean_class_accuracy import MeanClassAccuracy
from hf_uda.evaluation.metrics.per_class_recall.per_class_recall import PerClassRecall
from hf_uda.evaluation.predictions import top_class

METRIC_NAMES = {
    "accuracy": "Accuracy",
    "mean_class_accuracy": "Mean class accuracy",
    "macro_f1": "Macro F1",
    "calibration_error": "Calibration error",
}


def _compute(metric: type, **inputs: Any) -> dict[str, Any]:
    # Kept in memory and named apart, so that runs side by side share no file.
    return metric(keep_in_memory=True, experiment_id=uuid.uuid4().hex, seed=0).compute(**inputs)


def _scalar_metrics(predicted: Any, confidences: Any, labels: Any) -> dict[str, float]:
    columns = {"predictions": predicted, "references": labels}
    values = [_compute(metric, **columns) for metric in (Accuracy, MeanClassAccuracy, MacroF1)]
    values.append(_compute(CalibrationError, confidences=confidences, **columns))
    return {name: value for result in values for name, value in result.items()}


def compute_metrics(prediction: Any) -> dict[str, float]:
    """The `compute_metrics` of hf-uda's trainers; it suits any `transformers.Trainer`."""
    return _scalar_metrics(*top_class(prediction.predictions), prediction.label_ids)


def score_predictions(
    predicted: np.ndarray, confidences: np.ndarray, labels: np.ndarray, classes: Sequence[str]
) -> dict[str, Any] | None:
    """All metrics over the rows whose label is not -1; None if there is no such row."""
    known = labels >= 0
    if not known.any():
        return None
    predicted, confidences, labels = predicted[known], confidences[known], labels[known]
    recall = _compute(
        PerClassRecall, predictions=predicted, references=labels, num_classes=len(classes)
    )
    return _scalar_metrics(predicted, confidences, labels) | {
        "images": len(labels),
        "per_class_recall": dict(zip(classes, recall["per_class_recall"], strict=True)),
    }


def one_metric(name: str, logits: Any, labels: np.ndarray) -> float | None:
    """`accuracy` or `mean_class_accuracy` alone, over the rows whose label is not -1."""
    known = labels >= 0
    if not known.any():
        return None
    metric = {"accuracy": Accuracy, "mean_class_accuracy": MeanClassAccuracy}[name]
    predicted = np.asarray(logits).argmax(axis=1)
    return _compute(metric, predictions=predicted[known], references=labels[known])[name]


def confusion_counts(predicted: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """Rows are true classes."""
    counts = np.zeros((classes, classes), dtype=np.int32)
    np.add.at(counts, (labels, predicted), 1)
    return counts


def compare(adapted: np.ndarray, baseline: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """The images that only one model gets right, and McNemar's exact test on those counts."""
    fixed = int(((adapted == labels) & (baseline != labels)).sum())
    broken = int(((adapted != labels) & (baseline == labels)).sum())
    p_value = min(2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)), 1.0)
    return {"fixed": fixed, "broken": broken, "p_value": p_value}
