from typing import Any

import evaluate

from hf_uda.evaluation.metrics import class_counts, metric_info


class MacroF1(evaluate.Metric):
    """The mean F1 score of the classes that occur among the references or the predictions."""

    def _info(self) -> Any:
        return metric_info(str(self.__doc__))

    def _compute(self, predictions: list[int], references: list[int]) -> dict[str, Any]:
        right, true, predicted = class_counts(predictions, references)
        either = true + predicted
        return {"macro_f1": float((2 * right[either > 0] / either[either > 0]).mean())}
