"""The part of the trainer that uses the trained model: scoring, export and upload."""

import os
from pathlib import Path
from typing import Any

from transformers import EvalPrediction, Trainer
from transformers.trainer_utils import PredictionOutput

from hf_uda import distributed, run_folder
from hf_uda.data.loading import load_images
from hf_uda.errors import TrainingError
from hf_uda.evaluation.predictions import top_class
from hf_uda.files import content_digest
from hf_uda.hub.card import write_card
from hf_uda.hub.upload import Destination
from hf_uda.models.export import export
from hf_uda.trainers.results import describe_run


class Publishing(Trainer):
    def predict(
        self, test_dataset: Any = None, *_: Any, metric_key_prefix: str = "test", **__: Any
    ) -> Any:
        """Logits, labels (-1 where unknown) and metrics; by default for what the task scores.

        `test_dataset` may be any input of `load_task`. Rows come in digest order.
        """
        task = self.task
        if test_dataset is None or test_dataset is self.eval_dataset:
            images, labels = self.eval_dataset, task.scored_labels
        elif test_dataset is task.target:
            images, labels = task.target, task.hidden_labels
        else:
            images, labels = load_images(test_dataset, task.classes)
        logits = self.feed.outputs(images).logits.numpy()
        known = labels >= 0
        metrics = (
            self.compute_metrics(EvalPrediction(logits[known], labels[known]))
            if known.any()
            else {}
        )
        return PredictionOutput(
            logits, labels, {f"{metric_key_prefix}_{k}": v for k, v in metrics.items()}
        )

    def evaluate(
        self, eval_dataset: Any = None, *_: Any, metric_key_prefix: str = "eval", **__: Any
    ) -> dict[str, float]:
        """Score on the task's `eval` data, else on its target. Empty without labels."""
        metrics = self.predict(eval_dataset, metric_key_prefix=metric_key_prefix).metrics
        self.log(dict(metrics))
        self.control: Any = self.callback_handler.on_evaluate(
            self.args, self.state, self.control, metrics
        )
        return metrics

    def export(self, folder: Path) -> None:
        """Write the weights and config of a Hub checkpoint into an empty folder."""
        if not all(value.isfinite().all() for value in self.model.parameters()):
            raise TrainingError(
                "The weights are not finite, so nothing was exported. Lower --learning_rate."
            )
        _ = self.feed  # It sets the standardisation that the export folds in.
        export(
            self.model,
            self.task.classes,
            folder,
            method=self.method.name,
            run=content_digest(repr(self.identity()).encode()),
        )

    def save_model(
        self, output_dir: str | os.PathLike | None = None, _internal_call: bool = False
    ) -> None:
        """Write a checkpoint that loads without hf-uda, with its card."""
        if _internal_call:
            self._save(str(output_dir))
            return
        folder = Path(output_dir or self.args.output_dir)
        self._publish(folder)
        if self.destination:
            destination = self.destination
            distributed.on_main_process(lambda: destination.upload(folder))

    def push_to_hub(self, commit_message: str | None = None, **options: Any) -> str:
        """Upload the model and its card, and nothing else, to `hub_model_id`. Returns the URL."""
        destination = Destination.from_args(self.args, options.get("token"))
        folder = Path(self.args.output_dir)
        self._publish(folder)
        return distributed.on_main_process(lambda: destination.upload(folder, commit_message))

    def create_model_card(self, **_: Any) -> None:
        """The card describes the exported weights, so both are written together."""
        self._publish(Path(self.args.output_dir))

    def _publish(self, folder: Path) -> None:
        self.claim(folder)
        scored = (self.task.scored_labels >= 0).any()
        results = describe_run(
            self, top_class(self.outputs(self.task.scored_role).logits) if scored else None
        )

        def write() -> None:
            with run_folder.publishing(folder) as scratch:
                self.export(scratch)
                write_card(results, scratch)

        _ = self.feed
        distributed.on_main_process(write)
