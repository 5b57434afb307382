"""CDAN: conditional adversarial adaptation (Long et al., 2018)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hf_uda.flags import flag
from hf_uda.losses.adversarial import domain_loss
from hf_uda.losses.information import certainty_weights
from hf_uda.trainers.config import Situation
from hf_uda.trainers.dann import DANNConfig, DANNTrainer
from hf_uda.trainers.registry import register_method


@dataclass
class CDANConfig(DANNConfig):
    """Settings for `CDANTrainer`."""

    entropy_conditioning: bool = flag(False, "Weigh confident images more in the domain loss.")
    random_map: bool | None = flag(
        None, "Discriminate a random projection of the outer product. Default: where that is large."
    )

    def defaults(self, situation: Situation) -> dict[str, Any]:
        large = situation.kind == "frozen" or situation.classes > 128
        return super().defaults(situation) | {"random_map": large}


class RandomMap(nn.Module):
    """A fixed projection whose inner products are, on average, those of the outer product."""

    for_features: Tensor
    for_classes: Tensor

    def __init__(self, width: int, classes: int, size: int) -> None:
        super().__init__()
        self.register_buffer("for_features", torch.randn(width, size) / size**0.5)
        self.register_buffer("for_classes", torch.randn(classes, size))

    def forward(self, features: Tensor, probabilities: Tensor) -> Tensor:
        return (features @ self.for_features) * (probabilities @ self.for_classes)


@register_method(
    "cdan",
    summary="DANN conditioned on the prediction (Long et al., 2018)",
    target_labels="optional",
)
class CDANTrainer(DANNTrainer):
    """DANN's `compute_loss`, on the outer product of the features and the prediction."""

    config_class = CDANConfig

    def create_auxiliary(self) -> dict[str, nn.Module]:
        width, classes = self.model.feature_width, len(self.task.classes)
        if not self.args.random_map:
            return {"discriminator": self.create_discriminator(width * classes)}
        size = self.args.discriminator_size
        return {
            "map": RandomMap(width, classes, size),
            "discriminator": self.create_discriminator(size),
        }

    def domain_loss(self, features: Tensor, logits: Tensor) -> Tensor:
        modules, probabilities = self.model.auxiliary, logits.softmax(dim=1)
        if self.args.random_map:
            joint = modules["map"](features, probabilities)
        else:
            joint = (probabilities[:, :, None] * features[:, None]).flatten(1)
        weights = certainty_weights(logits) if self.args.entropy_conditioning else None
        return domain_loss(modules["discriminator"](joint), weights)
