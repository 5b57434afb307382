"""Choosing a checkpoint by a score that uses no target label."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from datasets import Dataset
from safetensors.torch import load_file
from transformers import TrainerCallback

from hf_uda.data.batches import generator
from hf_uda.data.task import AdaptationTask
from hf_uda.errors import InputError
from hf_uda.evaluation import scores
from hf_uda.models.export import save_weights

if TYPE_CHECKING:
    from pathlib import Path

    from hf_uda.trainers.base import DomainAdaptationTrainer

CANDIDATES = 10
_FILE = "selected.safetensors"


def is_milestone(step: int, max_steps: int, count: int) -> bool:
    """True at `count` evenly spaced steps, the last step among them."""
    return step * count // max_steps > (step - 1) * count // max_steps


def hold_out_source(task: AdaptationTask, seed: int) -> tuple[AdaptationTask, Dataset, np.ndarray]:
    """Take a tenth of each source class out of training; also returns it, with its labels."""
    labels = task.labels["source"]
    order = generator(seed, "validation").permutation(len(labels))
    by_class = [order[labels[order] == k] for k in range(len(task.classes))]
    held = np.concatenate([rows[: math.ceil((len(rows) - 1) / 10)] for rows in by_class])
    if not len(held):
        raise InputError("--select_by source_accuracy needs a source class with two images.")
    kept = np.setdiff1d(order, held)
    return task.select("source", kept), task.source.select(held), labels[held]


class Selection(TrainerCallback):
    """Remembers the best-scoring weights, the later winning ties, and ends the run on them."""

    def __init__(
        self, trainer: "DomainAdaptationTrainer", validation: tuple[Dataset, np.ndarray] | None
    ) -> None:
        self.trainer, self.validation = trainer, validation
        self.score, self.step = -math.inf, 0
        self.weights: dict[str, torch.Tensor] = {}

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not is_milestone(state.global_step, state.max_steps, CANDIDATES):
            return
        if self.validation:
            images, labels = self.validation
            score = scores.source_accuracy(self.trainer.feed.outputs(images).logits, labels)
        else:
            pooled, _features, logits = self.trainer.outputs("target")
            score = scores.TARGET_SCORES[args.select_by](logits, pooled)
        if score >= self.score:
            self.score, self.step = score, state.global_step
            self.weights = {k: v.cpu().clone() for k, v in self.trainer.model.state_dict().items()}

    def restore_best(self) -> None:
        if self.weights:
            self.trainer.model.load_state_dict(self.weights)

    def save(self, checkpoint: "Path") -> None:
        best = torch.tensor([self.score, self.step], dtype=torch.float64)
        save_weights(self.weights | {"score and step": best}, checkpoint / _FILE)

    def load(self, checkpoint: "Path") -> None:
        self.weights = load_file(checkpoint / _FILE)
        self.score, step = self.weights.pop("score and step").tolist()
        self.step = int(step)
