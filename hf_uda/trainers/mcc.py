"""MCC: minimum class confusion (Jin et al., 2020)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import nn

from hf_uda.data.batches import Batch, View
from hf_uda.flags import flag
from hf_uda.losses.information import confusion_loss
from hf_uda.trainers.base import DomainAdaptationTrainer, LossOutput
from hf_uda.trainers.registry import register_method
from hf_uda.trainers.transfer import TransferConfig


@dataclass
class MCCConfig(TransferConfig):
    """Settings for `MCCTrainer`."""

    published: ClassVar = {
        "hidden_size": 1024,
        "max_steps": 10_000,
        "global_batch_size": 36,
        "learning_rate": 5e-3,
        "lr_decay": 10.0,
        "confusion_temperature": 2.5,
    }
    # Smoothed labels keep logits small, and MCC's temperature would then flatten them to nothing.
    adjusted: ClassVar = {kind: {"label_smoothing_factor": 0.0} for kind in ("frozen", "digits")}

    confusion_temperature: float | None = flag(None, "Softens the predictions that MCC compares.")

    def __post_init__(self) -> None:
        self.require(1e-12, "confusion_temperature")
        super().__post_init__()


@register_method("mcc", summary="minimum class confusion (Jin et al., 2020)")
class MCCTrainer(DomainAdaptationTrainer):
    """Target images should not share their probability between classes."""

    config_class = MCCConfig

    def get_views(self) -> list[View]:
        return [View("source"), View("target")]

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        source, target = outputs = self.forward_views(model, inputs)
        confusion = confusion_loss(target.logits, self.args.confusion_temperature)
        loss = self.supervised_loss(inputs, [source.logits]) + self.weigh({"confusion": confusion})
        return (loss, outputs) if return_outputs else loss
