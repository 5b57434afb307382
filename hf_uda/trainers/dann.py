"""DANN: domain-adversarial training (Ganin et al., 2016)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from hf_uda.data.batches import Batch, View
from hf_uda.flags import flag
from hf_uda.losses.adversarial import domain_loss
from hf_uda.losses.reversal import reverse_gradient
from hf_uda.trainers.base import LossOutput
from hf_uda.trainers.registry import register_method
from hf_uda.trainers.transfer import AdversarialConfig, AlignmentTrainer


@dataclass
class DANNConfig(AdversarialConfig):
    """Settings for `DANNTrainer`."""

    published: ClassVar = {
        "hidden_size": 256,
        "max_steps": 20_000,
        "lr_decay": 20.0,
        "reversal_strength": 1.0,
        "discriminator_size": 1024,
    }
    adjusted: ClassVar = {
        "frozen": {"discriminator_size": 128, "reversal_strength": 0.2},
        "digits": {"discriminator_size": 256},
    }

    discriminator_size: int | None = flag(None, "Units in the discriminator's two hidden layers.")

    def __post_init__(self) -> None:
        self.require(1, "discriminator_size", below=2**14)
        super().__post_init__()


@register_method(
    "dann", summary="domain-adversarial training (Ganin et al., 2016)", target_labels="optional"
)
class DANNTrainer(AlignmentTrainer):
    """A discriminator tells the domains apart, and the features learn to defeat it."""

    config_class = DANNConfig

    def get_views(self) -> list[View]:
        source, target = super().get_views()
        return [source, *self.labelled_target_views(), target]

    def create_auxiliary(self) -> dict[str, nn.Module]:
        return {"discriminator": self.create_discriminator(self.model.feature_width)}

    def create_discriminator(self, width: int) -> nn.Module:
        size, layers = self.args.discriminator_size, []
        for inputs in (width, size):
            layers += [nn.Linear(inputs, size, bias=False), nn.BatchNorm1d(size), nn.ReLU()]
        return nn.Sequential(*layers, nn.Linear(size, 1), nn.Flatten(0))

    def domain_loss(self, features: Tensor, logits: Tensor) -> Tensor:
        return domain_loss(self.model.auxiliary["discriminator"](features))

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        *labelled, target = outputs = self.forward_views(model, inputs)
        features = torch.cat([labelled[0].features, target.features])
        domain = self.domain_loss(
            reverse_gradient(features, self.args.reversal(inputs["step"])),
            torch.cat([labelled[0].logits, target.logits]).detach(),
        )
        loss = self.supervised_loss(inputs, [view.logits for view in labelled])
        loss = loss + self.weigh({"domain": domain})
        return (loss, outputs) if return_outputs else loss
