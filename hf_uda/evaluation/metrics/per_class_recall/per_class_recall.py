from typing import Any

import evaluate

from hf_uda.evaluation.metrics import class_counts, metric_info


class PerClassRecall(evaluate.Metric):
    """Each class's share of images found, by class number; None for a class that does not occur."""

    def _info(self) -> Any:
        return metric_info(str(self.__doc__))

    def _compute(
        self, predictions: list[int], references: list[int], num_classes: int = 0
    ) -> dict[str, Any]:
        right, true, _ = class_counts(predictions, references, num_classes)
        pairs = zip(right.tolist(), true.tolist(), strict=True)
        return {"per_class_recall": [found / size if size else None for found, size in pairs]}
