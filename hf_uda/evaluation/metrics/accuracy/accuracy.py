from typing import Any

import evaluate
import numpy as np

from hf_uda.evaluation.metrics import metric_info


class Accuracy(evaluate.Metric):
    """The share of images whose predicted class is right."""

    def _info(self) -> Any:
        return metric_info(str(self.__doc__))

    def _compute(self, predictions: list[int], references: list[int]) -> dict[str, Any]:
        return {"accuracy": float(np.mean(np.equal(predictions, references)))}
