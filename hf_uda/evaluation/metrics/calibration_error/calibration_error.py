from typing import Any

import evaluate
import numpy as np

from hf_uda.evaluation.metrics import metric_info


class CalibrationError(evaluate.Metric):
    """Expected calibration error: the gap between confidence and accuracy, over equal bins."""

    def _info(self) -> Any:
        return metric_info(str(self.__doc__), confidences="float64")

    def _compute(
        self,
        predictions: list[int],
        references: list[int],
        confidences: list[float],
        bins: int = 15,
    ) -> dict[str, Any]:
        confidence = np.asarray(confidences)
        which = np.clip(np.ceil(confidence * bins).astype(int) - 1, 0, bins - 1)
        gaps = np.bincount(which, weights=confidence - np.equal(predictions, references))
        return {"calibration_error": float(np.abs(gaps).sum() / len(confidence))}
