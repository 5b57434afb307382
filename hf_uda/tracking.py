"""Scores taken during a run, for analysis only: nothing here reaches training or the export."""

from typing import Any

from datasets import Dataset
from transformers import TrainerCallback

from hf_uda.data.loading import load_images
from hf_uda.evaluation.scores import target_scores
from hf_uda.evaluation.scoring import score
from hf_uda.trainers.selection import is_milestone

PREFIX = "tracked_"


class Tracker(TrainerCallback):
    """Adds the true metric, and what could stand in for it, to the log at `points` even steps."""

    trainer: Any = None

    def __init__(self, points: int, metric: str, validation: Dataset | None = None) -> None:
        self.points, self.metric, self.validation = points, metric, validation

    def attach(self, trainer: Any) -> None:
        self.trainer = trainer
        self._held_out = self.validation and load_images(self.validation, trainer.task.classes)
        trainer.add_callback(self)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not is_milestone(state.global_step, state.max_steps, self.points):
            return
        trainer, task = self.trainer, self.trainer.task
        pooled, _features, logits = trainer.outputs("target")
        values = target_scores(logits, pooled)
        scored = logits if task.eval is None else trainer.outputs("eval").logits
        if metrics := score(scored, task.scored_labels, task.classes):
            values["metric"] = metrics[self.metric]
        if self._held_out:
            images, labels = self._held_out
            values["validation"] = float(
                (trainer.feed.outputs(images).logits.argmax(1).numpy() == labels).mean()
            )
        # In the history, and so in checkpoints; `log` would also cancel this step's own log.
        state.log_history.append(
            {"step": state.global_step} | {PREFIX + k: v for k, v in values.items()}
        )


def metric_chosen_by(results: dict[str, Any], criterion: str) -> float | None:
    """The true metric at the tracked step where `criterion` is best, the later winning ties."""
    points = [
        p for p in results["log_history"] if PREFIX + criterion in p and PREFIX + "metric" in p
    ]
    best = max(points, key=lambda point: (point[PREFIX + criterion], point["step"]), default=None)
    return best and best[PREFIX + "metric"]
