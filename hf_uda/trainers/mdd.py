"""MDD: margin disparity discrepancy (Zhang et al., 2019)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn

from hf_uda.data.batches import Batch
from hf_uda.flags import flag
from hf_uda.losses.adversarial import margin_disparity
from hf_uda.losses.reversal import reverse_gradient
from hf_uda.trainers.base import LossOutput
from hf_uda.trainers.registry import register_method
from hf_uda.trainers.transfer import AdversarialConfig, AlignmentTrainer


@dataclass
class MDDConfig(AdversarialConfig):
    """Settings for `MDDTrainer`."""

    published: ClassVar = {
        "head": "mdd",
        "hidden_size": 1024,
        "max_steps": 20_000,
        "learning_rate": 4e-3,
        "weight_decay": 5e-4,
        "lr_decay": 4.0,
        "reversal_strength": 0.1,
    }
    # The reversed loss has no upper bound, so without this head's BatchNorm the features explode.
    adjusted: ClassVar = {"frozen": {"head": "mdd", "label_smoothing_factor": 0.0}}

    margin: float = flag(4.0, "How much more the adversary must agree on the source.")

    def __post_init__(self) -> None:
        self.require(0, "margin")
        super().__post_init__()


@register_method("mdd", summary="margin disparity discrepancy (Zhang et al., 2019)")
class MDDTrainer(AlignmentTrainer):
    """A second classifier tries to disagree on the target alone, and the features prevent it."""

    config_class = MDDConfig

    def create_auxiliary(self) -> dict[str, nn.Module]:
        return {"adversary": self.model.new_classifier()}

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        source, target = outputs = self.forward_views(model, inputs)
        features = torch.cat([source.features, target.features])
        opposed = reverse_gradient(features, self.args.reversal(inputs["step"]))
        disparity = margin_disparity(
            torch.cat([source.logits, target.logits]),
            self.model.auxiliary["adversary"](opposed),
            self.args.margin,
        )
        loss = self.supervised_loss(inputs, [source.logits]) + self.weigh({"disparity": disparity})
        return (loss, outputs) if return_outputs else loss
