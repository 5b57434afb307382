"""MCD: maximum classifier discrepancy (Saito et al., 2018), in its one-step form.

The paper alternates three kinds of update. Here one update does it all: the classifiers raise
their discrepancy on the target, and through a gradient reversal the features lower it.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn

from hf_uda.data.batches import Batch
from hf_uda.flags import flag
from hf_uda.losses.adversarial import classifier_discrepancy, diversity_loss
from hf_uda.losses.reversal import reverse_gradient
from hf_uda.trainers.base import LossOutput
from hf_uda.trainers.config import Situation
from hf_uda.trainers.registry import register_method
from hf_uda.trainers.transfer import AdversarialConfig, AlignmentTrainer


@dataclass
class MCDConfig(AdversarialConfig):
    """Settings for `MCDTrainer`."""

    published: ClassVar = {
        "head": "mcd",
        "hidden_size": 1024,
        "max_steps": 10_000,
        "learning_rate": 1e-3,
        "weight_decay": 5e-4,
        "lr_decay": 0.0,
        "nesterov": False,
        "reversal_strength": 4.0,  # The paper updates the features four times.
        "discrepancy_weight": 10.0,
    }

    discrepancy_weight: float | None = flag(None, "Weight of the two classifiers' discrepancy.")
    diversity_weight: float = flag(0.01, "Keeps every class in use on the target.")

    def __post_init__(self) -> None:
        self.require(0, "discrepancy_weight", "diversity_weight")
        super().__post_init__()

    def defaults(self, situation: Situation) -> dict[str, Any]:
        values = super().defaults(situation)
        if situation.kind in ("frozen", "digits"):
            # The discrepancy is a mean over classes. With ten, this is the paper's weight of 1.
            values["discrepancy_weight"] = situation.classes / 10
        return values


@register_method(
    "mcd",
    summary="maximum classifier discrepancy (Saito et al., 2018), in one step by gradient reversal",
)
class MCDTrainer(AlignmentTrainer):
    """Trains two classifiers, and exports the first."""

    config_class = MCDConfig

    def create_auxiliary(self) -> dict[str, nn.Module]:
        return {"second": self.model.new_classifier()}

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        source, target = outputs = self.forward_views(model, inputs)
        heads = self.model.classifier, self.model.auxiliary["second"]
        features = torch.cat([source.features, target.features])
        second_source, second_target = heads[1](features).chunk(2)
        opposed = reverse_gradient(features, self.args.reversal(inputs["step"]))
        discrepancy = classifier_discrepancy(*(head(opposed).chunk(2)[1] for head in heads))
        # Both terms are means over the two heads, and each head should learn as it would alone.
        loss = self.supervised_loss(inputs, [torch.stack([source.logits, second_source])])
        diversity = diversity_loss(torch.stack([target.logits, second_target]))
        loss = 2 * (loss + self.weigh({"diversity": diversity}))
        loss = loss + self.weigh({"discrepancy": discrepancy}, -1.0)
        return (loss, outputs) if return_outputs else loss
