"""Deep CORAL: correlation alignment (Sun and Saenko, 2016)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import nn

from hf_uda.data.batches import Batch
from hf_uda.flags import flag
from hf_uda.losses.discrepancy import coral_loss
from hf_uda.trainers.base import LossOutput
from hf_uda.trainers.dan import DANConfig
from hf_uda.trainers.registry import register_method
from hf_uda.trainers.transfer import AlignmentConfig, AlignmentTrainer


@dataclass
class CORALConfig(AlignmentConfig):
    """Settings for `CORALTrainer`. TLlib has none for adaptation, so they are DAN's."""

    published: ClassVar = DANConfig.published

    original_coral: bool = flag(False, "Match only covariances, at the paper's quarter weight.")


@register_method("coral", summary="correlation alignment (Sun and Saenko, 2016)")
class CORALTrainer(AlignmentTrainer):
    """Matches the means and covariances of the domains' features."""

    config_class = CORALConfig

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        source, target = outputs = self.forward_views(model, inputs)
        coral = coral_loss(source.features, target.features, self.args.original_coral)
        loss = self.supervised_loss(inputs, [source.logits]) + self.weigh({"coral": coral})
        return (loss, outputs) if return_outputs else loss
