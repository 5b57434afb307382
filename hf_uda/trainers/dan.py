"""DAN: deep adaptation networks (Long et al., 2015)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import nn

from hf_uda.data.batches import Batch
from hf_uda.flags import flag
from hf_uda.losses.discrepancy import mmd_loss
from hf_uda.trainers.base import LossOutput
from hf_uda.trainers.registry import register_method
from hf_uda.trainers.transfer import AlignmentConfig, AlignmentTrainer


@dataclass
class DANConfig(AlignmentConfig):
    """Settings for `DANTrainer`."""

    published: ClassVar = {
        "head": "dropout",
        "hidden_size": 256,
        "max_steps": 10_000,
        "learning_rate": 3e-3,
        "weight_decay": 5e-4,
        "lr_decay": 3.0,
    }

    linear_mmd: bool = flag(False, "Estimate the MMD from neighbouring pairs only, as TLlib does.")


@register_method("dan", summary="maximum mean discrepancy (Long et al., 2015)")
class DANTrainer(AlignmentTrainer):
    """Matches the domains' features under several Gaussian kernels."""

    config_class = DANConfig

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        source, target = outputs = self.forward_views(model, inputs)
        mmd = mmd_loss(source.features, target.features, self.args.linear_mmd)
        loss = self.supervised_loss(inputs, [source.logits]) + self.weigh({"mmd": mmd})
        return (loss, outputs) if return_outputs else loss
