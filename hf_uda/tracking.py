"""Scores taken during a run, for analysis only: nothing here reaches training or the export."""

from typing import Any

from datasets import Dataset
from transformers import TrainerCallback

from hf_uda.data.loading import load_images
from hf_uda.evaluation.scores import agreement_of_pairs, neighbour_pairs
from hf_uda.evaluation.scoring import one_metric
from hf_uda.trainers.selection import is_milestone

PREFIX = "tracked_"


class Tracker(TrainerCallback):
    """Adds the true metric, and what could stand in for it, to the log at `points` even steps."""

    trainer: Any = None

    def __init__(self, points: int, metric: str, validation: Dataset | None = None) -> None:
        self.points, self.metric, self.validation = points, metric, validation

    def attach(self, trainer: Any) -> None:
        self.trainer = trainer
        self._pairs: Any = None
        self._held_out = self.validation and load_images(self.validation, trainer.task.classes)
        trainer.add_callback(self)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not is_milestone(state.global_step, state.max_steps, self.points):
            return
        trainer, task = self.trainer, self.trainer.task
        pooled, _features, logits = trainer.outputs("target")
        if self._pairs is None or args.mode != "frozen":
            self._pairs = neighbour_pairs(pooled)
        scored = logits if task.eval is None else trainer.outputs("eval").logits
        values = {
            "neighbour_agreement": agreement_of_pairs(logits, self._pairs),
            "metric": one_metric(self.metric, scored, task.scored_labels),
        }
        if self._held_out:
            images, labels = self._held_out
            values["validation"] = one_metric(
                "accuracy", trainer.feed.outputs(images).logits, labels
            )
        # In the history, and so in checkpoints; `log` would also cancel this step's own log.
        state.log_history.append(
            {"step": state.global_step}
            | {PREFIX + k: v for k, v in values.items() if v is not None}
        )


def tracked_points(results: dict[str, Any], metric: str) -> list[dict[str, float]]:
    """Each tracked `step` that has a true `metric`, with the scores that were taken there."""
    points = [
        {name.removeprefix(PREFIX): value for name, value in entry.items()}
        for entry in results["log_history"]
        if PREFIX + "metric" in entry
    ]
    # A method may still change its model after the last step, as `auto` does.
    if points and points[-1]["step"] == results["selected_step"]:
        points[-1] |= results["scores"] | {"metric": results["metrics"][metric]}
    return points


def metric_chosen_by(points: list[dict[str, float]], criterion: str) -> float | None:
    """The true metric at the point where `criterion` is best, the later winning ties."""
    scored = [point for point in points if criterion in point]
    return max(scored, key=lambda p: (p[criterion], p["step"]))["metric"] if scored else None
