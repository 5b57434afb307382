"""What the comparison methods share: one source view, one target view, and TLlib's settings."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from hf_uda.data.batches import View
from hf_uda.errors import InputError
from hf_uda.flags import flag
from hf_uda.trainers.base import DomainAdaptationTrainer
from hf_uda.trainers.config import DomainAdaptationConfig, Situation

_OPTIMISER = ("learning_rate", "weight_decay")


@dataclass
class TransferConfig(DomainAdaptationConfig):
    """Defaults come from two tables, which each method fills in.

    Attributes:
        published: Its settings for a ResNet on Office-31. A transformer keeps its own optimiser.
        adjusted: What else it needs with `frozen` embeddings or a network for `digits`. These two
            otherwise run with the settings of `source_only`.
    """

    published: ClassVar[dict[str, Any]] = {}
    adjusted: ClassVar[dict[str, dict[str, Any]]] = {}

    def defaults(self, situation: Situation) -> dict[str, Any]:
        shared = super().defaults(situation)
        published = {"nesterov": True, "label_smoothing_factor": 0.0, "schedule_stages": 0}
        published |= self.published
        if situation.kind == "convolutional":
            return shared | published
        if situation.kind == "transformer":
            return shared | {k: v for k, v in published.items() if k not in _OPTIMISER}
        own = {name: value for name, value in published.items() if name not in shared}
        own.pop("max_steps", None)
        return own | shared | self.adjusted.get(situation.kind, {})


@dataclass
class AlignmentConfig(TransferConfig):
    """Frozen embeddings cannot be moved, so these methods align a hidden layer's output."""

    def defaults(self, situation: Situation) -> dict[str, Any]:
        if situation.kind != "frozen":
            return super().defaults(situation)
        # Strong decay wears away the hidden layer's random start, which would stay as noise.
        hidden_layer = {
            "head": "dropout",
            "hidden_size": 256 * min(round(situation.crowding**0.5), 4),
            "learning_rate": 0.03,
            "weight_decay": 0.01 / situation.crowding,
        }
        return super().defaults(situation) | hidden_layer | self.adjusted.get("frozen", {})


@dataclass
class AdversarialConfig(AlignmentConfig):
    reversal_strength: float | None = flag(None, "How hard the features oppose the adversary.")
    reversal_ramp: float = flag(10.0, "That strength is scaled by tanh(reversal_ramp * progress).")

    def __post_init__(self) -> None:
        self.require(0, "reversal_strength", "reversal_ramp")
        super().__post_init__()

    def reversal(self, step: int) -> float:
        return (self.reversal_strength or 0.0) * math.tanh(self.reversal_ramp * self.progress(step))


class AlignmentTrainer(DomainAdaptationTrainer):
    """A method that moves the target's features towards the source's."""

    def get_views(self) -> list[View]:
        args = self.args
        if args.mode == "frozen" and args.head in ("linear", "mcd") and not args.linear_neck:
            raise InputError(
                f"{self.method.name} would adapt nothing: with a frozen backbone and --head "
                f"{args.head}, only --linear_neck can change the features."
            )
        args.require(2, "global_batch_size")
        return [View("source"), View("target")]
