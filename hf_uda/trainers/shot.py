"""SHOT: source hypothesis transfer (Liang et al., 2020)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn

from hf_uda.data.batches import Batch, View
from hf_uda.flags import flag
from hf_uda.losses.centroids import centroid_labels
from hf_uda.losses.information import cross_entropy, information_terms
from hf_uda.trainers.base import DomainAdaptationTrainer, LossOutput
from hf_uda.trainers.config import Situation
from hf_uda.trainers.registry import register_method
from hf_uda.trainers.selection import is_milestone
from hf_uda.trainers.transfer import TransferConfig


@dataclass
class SHOTConfig(TransferConfig):
    """Settings for `SHOTTrainer`. With a source, the baseline is the first stage."""

    not_for_baseline: ClassVar = ("centre_on", "linear_neck", "max_steps")
    published: ClassVar = {
        "head": "shot",
        "hidden_size": 256,
        "global_batch_size": 64,
        "num_train_epochs": 15,
        "label_smoothing_factor": 0.1,
        "lr_decay": 10.0,
    }
    adjusted: ClassVar = {"frozen": {"linear_neck": True}}

    entropy_weight: float = flag(1.0, "Sharpens each target prediction.")
    balance_weight: float = flag(1.0, "Spreads a batch's predictions over the classes.")
    pseudo_label_weight: float = flag(0.3, "Weight of the cross-entropy to SHOT's pseudo-labels.")
    relabellings: int = flag(15, "How many times in a run the pseudo-labels are made.")

    def __post_init__(self) -> None:
        self.require(0, "entropy_weight", "balance_weight", "pseudo_label_weight")
        self.require(1, "relabellings")
        super().__post_init__()

    def defaults(self, situation: Situation) -> dict[str, Any]:
        return super().defaults(situation) | {"source_first": True, "centre_on": "target"}


@register_method(
    "shot",
    summary="source hypothesis transfer (Liang et al., 2020); also without a source",
    needs_source=False,
)
class SHOTTrainer(DomainAdaptationTrainer):
    """Holds a trained classifier still, and fits the target's features to it."""

    config_class = SHOTConfig

    def get_views(self) -> list[View]:
        return [View("target")]

    def create_auxiliary(self) -> dict[str, nn.Module]:
        self.model.classifier.requires_grad_(False)
        state = nn.Module()
        state.register_buffer("labels", torch.zeros(len(self.task.target), dtype=torch.long))
        return {"pseudo": state}

    def refresh(self, step: int) -> None:
        if self.args.pseudo_label_weight and is_milestone(
            step, self.args.max_steps, self.args.relabellings
        ):
            _, features, logits = self.outputs("target")
            self.model.auxiliary["pseudo"].labels.copy_(centroid_labels(features, logits))

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        self.model.classifier.eval()
        (target,) = outputs = self.forward_views(model, inputs)
        labels = self.model.auxiliary["pseudo"].labels[inputs["target_rows"]]
        pseudo_label = cross_entropy(target.logits, labels)
        loss = self.weigh(information_terms(target.logits) | {"pseudo_label": pseudo_label})
        return (loss, outputs) if return_outputs else loss
