"""The `evaluate` library's image-classification evaluator, for what its stock form cannot do."""

from typing import Any

from evaluate import ImageClassificationEvaluator


class ConfidenceEvaluator(ImageClassificationEvaluator):
    """Takes a ready pipeline, and passes confidences on to a metric that asks for them."""

    def prepare_pipeline(self, model_or_pipeline: Any, *args: Any, **kwargs: Any) -> Any:
        # The stock method looks up a TensorFlow class that transformers no longer has.
        if hasattr(model_or_pipeline, "task"):
            return model_or_pipeline
        return super().prepare_pipeline(model_or_pipeline, *args, **kwargs)

    def predictions_processor(self, predictions: Any, label_mapping: Any) -> dict[str, list]:
        confidences = [max(guess["score"] for guess in guesses) for guesses in predictions]
        return super().predictions_processor(predictions, label_mapping) | {
            "confidences": confidences
        }

    def compute_metric(self, metric: Any, metric_inputs: dict, *args: Any, **kwargs: Any) -> Any:
        modules = getattr(metric, "evaluation_modules", [metric])
        if not any("confidences" in module.features for module in modules):
            metric_inputs = {k: v for k, v in metric_inputs.items() if k != "confidences"}
        return super().compute_metric(metric, metric_inputs, *args, **kwargs)
