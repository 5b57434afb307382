"""Metric modules for the `evaluate` library. `evaluate.load(metric_path(name))` works offline."""

from pathlib import Path
from typing import Any

import datasets
import evaluate
import numpy as np

from hf_uda.errors import InputError, some

METRICS = ("accuracy", "mean_class_accuracy", "per_class_recall", "macro_f1", "calibration_error")


def metric_path(name: str) -> str:
    """The folder to give to `evaluate.load`."""
    if name not in METRICS:
        raise InputError(f"Unknown metric {name!r}; there are {some(METRICS)}.")
    return str(Path(__file__).parent / name)


def metric_info(description: str, **more_columns: str) -> Any:
    """Every metric takes `predictions` and `references` as class numbers."""
    columns = {"predictions": "int64", "references": "int64"} | more_columns
    features = datasets.Features({name: datasets.Value(kind) for name, kind in columns.items()})
    return evaluate.MetricInfo(description=description, citation="", features=features)


def class_counts(
    predictions: Any, references: Any, classes: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class: how many images are right, how many belong to it, how many are given it."""
    predicted, true = np.asarray(predictions), np.asarray(references)
    size = max(classes, predicted.max() + 1, true.max() + 1)
    right = np.bincount(true[predicted == true], minlength=size)
    return right, np.bincount(true, minlength=size), np.bincount(predicted, minlength=size)
