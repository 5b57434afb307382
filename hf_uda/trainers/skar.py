"""SKAR: Source Knowledge Anchored Regularization."""

import math
from dataclasses import dataclass
from typing import Any

from torch import nn

from hf_uda.data.batches import Batch, View
from hf_uda.flags import flag
from hf_uda.losses.information import information_terms
from hf_uda.trainers.base import DomainAdaptationTrainer, LossOutput
from hf_uda.trainers.config import DomainAdaptationConfig, Situation
from hf_uda.trainers.registry import register_method


@dataclass
class SKARConfig(DomainAdaptationConfig):
    """Settings for `SKARTrainer`."""

    entropy_weight: float = flag(
        0.5, "Sharpens target predictions. Default: 0.5 (SKAR's a1); shot 1; ent and mme 0.1."
    )
    balance_weight: float = flag(
        0.5, "Spreads a batch over the classes. Default: 0.5 (SKAR's a2); shot 1."
    )
    agreement_weight: float = flag(0.5, "a3: makes two views agree. 0 skips the second view.")

    def __post_init__(self) -> None:
        self.require(0, "entropy_weight", "balance_weight", "agreement_weight")
        super().__post_init__()

    def defaults(self, situation: Situation) -> dict[str, Any]:
        return super().defaults(situation) | {"centre_on": "both"}

    def ramp(self, step: int) -> float:
        """The paper's `lambda(t) = tanh(t / 40)`, for `t` counted in `schedule_stages`."""
        return math.tanh(self.progress(step) * (self.schedule_stages or 50) / 40)


@register_method("skar", summary="SKAR as published, which assumes equally common target classes")
class SKARTrainer(DomainAdaptationTrainer):
    """Smoothed cross-entropy on the source; confident, balanced, consistent target predictions."""

    config_class = SKARConfig

    def get_views(self) -> list[View]:
        second = [View("target", "grey")] if self.args.agreement_weight else []
        return [View("source"), View("target"), *second]

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        args = self.args
        source, target, *second = outputs = self.forward_views(model, inputs)
        terms = information_terms(target.logits, second[0].logits if second else None)
        loss = self.supervised_loss(inputs, [source.logits])
        loss = loss + self.weigh(terms, args.ramp(inputs["step"]))
        return (loss, outputs) if return_outputs else loss
