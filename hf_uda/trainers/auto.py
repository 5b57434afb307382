"""`auto`, the default: SKAR without the assumption that target classes are equally common."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hf_uda.data.batches import Batch, View, draw_rows, generator
from hf_uda.data.image_ops import send
from hf_uda.flags import flag
from hf_uda.losses.information import bounded_log_prior, information_terms
from hf_uda.trainers.auto_heads import MIN_IMAGES_PER_CLASS, RivalHeads, mutual_neighbours
from hf_uda.trainers.base import DomainAdaptationTrainer, LossOutput
from hf_uda.trainers.config import Situation
from hf_uda.trainers.registry import register_method
from hf_uda.trainers.skar import SKARConfig


@dataclass
class AutoConfig(SKARConfig):
    """Settings for `AutoTrainer`."""

    max_push_down: float | None = flag(
        None, "Strongest push, in nats, against a class that is common."
    )
    max_push_up: float | None = flag(None, "Strongest push, in nats, towards a class that is rare.")

    def __post_init__(self) -> None:
        self.require(0, "max_push_down", "max_push_up")
        super().__post_init__()

    def defaults(self, situation: Situation) -> dict[str, Any]:
        # A linear head keeps the export free of remote code.
        values = super().defaults(situation) | {"head": "linear", "centre_on": "source"}
        # Merging K classes can remove log K of entropy, so the push against it grows likewise.
        extra = 0.3 * math.log(situation.crowding)
        values |= {"max_push_down": 0.3 + extra, "max_push_up": 1.0 + extra}
        return values if situation.kind == "frozen" else values | {"max_steps": 1000}


class RunningShares(nn.Module):
    """For each head, a running mean of the target's predicted class shares."""

    shares: Tensor

    def __init__(self, heads: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("shares", torch.full((heads, classes), 1 / classes))

    @torch.no_grad()
    def update(self, logits: Tensor) -> Tensor:
        return self.shares.lerp_(logits.softmax(dim=-1).mean(dim=-2), 0.02)


@register_method(
    "auto",
    summary="SKAR with class shares learnt from the target, and a guard against collapse",
    target_labels="optional",
    guarded=True,
)
class AutoTrainer(DomainAdaptationTrainer):
    """SKAR's terms with a bounded prior; in frozen mode, on the three heads of `auto_heads`."""

    config_class = AutoConfig

    def get_views(self) -> list[View]:
        second = [View("target", "jitter")] if self.args.agreement_weight else []
        return [View("source"), *self.labelled_target_views(), View("target"), *second]

    def create_auxiliary(self) -> dict[str, nn.Module]:
        args, classes, width = self.args, len(self.task.classes), self.model.feature_width
        enough = len(self.task.target) >= MIN_IMAGES_PER_CLASS * classes
        one_layer = args.head == "linear" and not args.linear_neck
        if args.mode == "frozen" and one_layer and args.adaptation_weight and enough:
            return {"shares": RunningShares(3, classes), "rivals": RivalHeads(classes, width)}
        return {"shares": RunningShares(1, classes)}

    @property
    def _rivals(self) -> RivalHeads | None:
        return getattr(self.model.auxiliary, "rivals", None)

    @cached_property
    def _partners(self) -> np.ndarray:
        return mutual_neighbours(self.feed.pooled(self.task.target), len(self.task.classes))

    def view_inputs(self, inputs: Batch, number: int) -> Tensor:
        """In frozen mode the second view is of a neighbour, so that clusters stay in one piece."""
        if self.args.mode != "frozen" or self.views[number].kind == "weak":
            return super().view_inputs(inputs, number)
        step, target, args = inputs["step"], self.task.target, self.args
        # Drawn again on the host: reading the batch's `target_rows` would wait for the device.
        rows = draw_rows(len(target), args.global_batch_size, self.data_seed, "target", step)
        choices = generator(self.data_seed, step, "neighbour").integers(
            self._partners.shape[1], size=len(rows)
        )
        return send(self.feed.inputs(target)[self._partners[rows, choices]], inputs["target"])

    def refresh(self, step: int) -> None:
        if step == 0 and self._rivals:
            source, target = (
                self.feed.pooled(rows).mean(0) for rows in (self.task.source, self.task.target)
            )
            self._rivals.set_difference(target - source)

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        args, stacked = self.args, self.forward_stacked(model, inputs)
        logits = stacked.logits[None]
        if self._rivals:
            logits = torch.cat([logits, self._rivals(stacked.features, args.global_batch_size)])
        labelled = list(logits.chunk(len(self.views), dim=1))
        second = labelled.pop() if args.agreement_weight else None
        target = labelled.pop()

        shares = self.model.auxiliary["shares"].update(target)
        prior = bounded_log_prior(shares, args.max_push_down, args.max_push_up)
        terms = information_terms(target, second, prior)
        loss = self.supervised_loss(inputs, labelled) + self.weigh(terms, args.ramp(inputs["step"]))
        # The terms are means over the heads, and each head should learn as it would alone.
        loss = loss * len(logits)
        return (loss, stacked.split(len(self.views))) if return_outputs else loss

    def finish(self) -> None:
        if self._rivals:
            self.notes["target_shares"] = self._rivals.settle(
                self.model.classifier, self.feed.pooled(self.task.target)
            )
