from typing import Any

import evaluate

from hf_uda.evaluation.metrics import class_counts, metric_info


class MeanClassAccuracy(evaluate.Metric):
    """The mean recall of the classes that occur among the references."""

    def _info(self) -> Any:
        return metric_info(str(self.__doc__))

    def _compute(self, predictions: list[int], references: list[int]) -> dict[str, Any]:
        right, true, _ = class_counts(predictions, references)
        return {"mean_class_accuracy": float((right[true > 0] / true[true > 0]).mean())}
