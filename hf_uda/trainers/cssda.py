"""The semi-supervised family: one trainer whose terms can be switched, and its presets."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hf_uda.data.batches import Batch, View, steps_per_pass
from hf_uda.errors import InputError
from hf_uda.flags import flag
from hf_uda.losses import cdac
from hf_uda.losses.information import entropy_loss
from hf_uda.losses.reversal import reverse_gradient
from hf_uda.losses.sla import adapted_labels
from hf_uda.losses.vmf import MIN_DIMENSION, vmf_contrastive_loss
from hf_uda.models.classifier import Outputs
from hf_uda.models.modeling_hf_uda import CosineClassifier
from hf_uda.trainers.base import DomainAdaptationTrainer, LossOutput
from hf_uda.trainers.config import DomainAdaptationConfig, Situation
from hf_uda.trainers.cssda_state import Banks, Centres
from hf_uda.trainers.registry import register_method

UNLABELED_LOSSES = ("none", "ent", "mme", "cdac")


@dataclass
class CSSDAConfig(DomainAdaptationConfig):
    """Settings for `CSSDATrainer`. The defaults give cSSDA; spans are shares of `max_steps`."""

    not_for_baseline: ClassVar[tuple[str, ...]] = ("centre_on", "weight_decay")

    unlabeled_loss: str = flag("cdac", "The loss on unlabelled images.", choices=UNLABELED_LOSSES)
    entropy_weight: float = flag(0.1, "Weight of the entropy in ENT and MME.")
    pseudo_label_threshold: float = flag(0.95, "Confidence that CDAC's pseudo-labels need.")
    consistency_weight: float = flag(30.0, "Final weight of CDAC's consistency term.")
    consistency_ramp: float = flag(0.2, "Share of the run over which that weight rises.")
    sla: bool = flag(True, "Soften source labels towards the target's class centres.")
    sla_warmup: float | None = flag(None, "Share of the run before SLA starts.")
    sla_interval: int = flag(500, "Steps between updates of the centres; at most a quarter run.")
    sla_alpha: float = flag(0.3, "Share of a source label that SLA replaces.")
    sla_sharpness: float = flag(0.6, "SLA's T, which multiplies the distances.")
    vmf_source: bool = flag(True, "Apply the vMF loss to source images.")
    vmf_target: bool = flag(True, "Apply the vMF loss to labelled target images.")
    vmf_weight: float = flag(0.2, "Weight of each vMF term.")
    vmf_temperature: float = flag(0.7, "The vMF loss's tau.")

    def __post_init__(self) -> None:
        if self.unlabeled_loss not in UNLABELED_LOSSES:
            raise InputError(f"--unlabeled_loss must be {' or '.join(UNLABELED_LOSSES)}.")
        self.require(0, "entropy_weight", "consistency_weight", "vmf_weight", "sla_sharpness")
        self.require(0, "sla_warmup", "sla_alpha", "pseudo_label_threshold", below=1)
        self.require(1e-12, "consistency_ramp", "vmf_temperature")
        self.require(1, "sla_interval")
        super().__post_init__()

    def defaults(self, situation: Situation) -> dict[str, Any]:
        values = super().defaults(situation) | {
            "head": "cosine",
            "nesterov": True,
            "label_smoothing_factor": 0.0,
            # With unlabelled images, the references update, and so decay, twice a step.
            "weight_decay": 5e-4 if self.unlabeled_loss == "none" else 1e-3,
            "global_batch_size": 24,
            "max_steps": 10_000,
            "schedule_stages": 0,
            "lr_decay": 1.0,
            "sla_warmup": 0.2 if self.unlabeled_loss == "cdac" else 0.05,
        }
        if situation.kind == "frozen":
            values |= {
                "max_steps": 600,
                "global_batch_size": 64,
                "embedding_dropout": 0.4,
                "learning_rate": 0.01,
            }
        return values


class CSSDATrainer(DomainAdaptationTrainer):
    """cSSDA: CDAC with source label adaptation and a von Mises-Fisher contrastive loss."""

    config_class = CSSDAConfig

    def get_views(self) -> list[View]:
        kinds = {"none": [], "cdac": ["weak", "strong", "strong"]}.get(
            self.args.unlabeled_loss, ["weak"]
        )
        return [View("source"), View("target_labeled"), *(View("target", kind) for kind in kinds)]

    def create_auxiliary(self) -> dict[str, nn.Module]:
        args, classes, width = self.args, len(self.task.classes), self.model.feature_width
        modules: dict[str, nn.Module] = {"centres": Centres(classes, width)} if args.sla else {}
        if args.vmf_source or args.vmf_target:
            if width < MIN_DIMENSION:
                raise InputError(
                    f"The vMF loss needs {MIN_DIMENSION} features or more, not {width}."
                )
            dtype = torch.float32 if args.device.type == "mps" else torch.float64
            modules["banks"] = Banks(classes, width, dtype)
        return modules

    @property
    def _warmup_steps(self) -> int:
        return max(round(self.args.sla_warmup * self.args.max_steps), 1)

    def _sla_is_on(self, step: int) -> bool:
        return self.args.sla and step >= self._warmup_steps

    def lr_factor(self, step: int) -> float:
        return super().lr_factor(step - self._warmup_steps if self._sla_is_on(step) else step)

    def refresh(self, step: int) -> None:
        args, auxiliary = self.args, self.model.auxiliary
        interval = max(min(args.sla_interval, args.max_steps // 4), 1)
        if self._sla_is_on(step) and (step == self._warmup_steps or step % interval == 0):
            _, features, logits = self.outputs("target")
            auxiliary["centres"].update(CosineClassifier.rescale(features), logits.argmax(dim=1))
        if (
            "banks" in auxiliary
            and step % steps_per_pass(len(self.task.source), args.global_batch_size) == 0
        ):
            auxiliary["banks"].end_pass()

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        source, labelled, *unlabelled = outputs = self.forward_views(model, inputs)
        loss = self.supervised_loss(
            inputs, [source.logits, labelled.logits], self._source_labels(inputs, source)
        )
        loss = loss + self._unlabelled_loss(inputs["step"], unlabelled)
        loss = loss + self._vmf_loss(inputs, source, labelled)
        return (loss, outputs) if return_outputs else loss

    def _source_labels(self, inputs: Batch, source: Outputs) -> Tensor | None:
        if not self._sla_is_on(inputs["step"]):
            return None
        args, state = self.args, self.model.auxiliary["centres"]
        return adapted_labels(
            CosineClassifier.rescale(source.features),
            inputs["source_labels"],
            state.centres,
            state.known,
            alpha=min(args.sla_alpha * args.adaptation_weight, 1.0),
            sharpness=args.sla_sharpness,
        )

    def _reversed_logits(self, view: Outputs) -> Tensor:
        return self.model.classifier(reverse_gradient(view.features))

    def _unlabelled_loss(self, step: int, views: list[Outputs]) -> Tensor | float:
        args = self.args
        if args.unlabeled_loss == "none":
            return 0.0
        if args.unlabeled_loss == "ent":
            return self.weigh({"entropy": entropy_loss(views[0].logits)})
        if args.unlabeled_loss == "mme":
            return self.weigh({"entropy": entropy_loss(self._reversed_logits(views[0]))}, -1.0)
        weak, first, second = views
        similar = cdac.same_top_coordinates(weak.pooled)
        constant = {
            "clustering": cdac.clustering_loss(
                self._reversed_logits(weak), self._reversed_logits(first), similar
            ),
            "pseudo_label": cdac.pseudo_label_loss(
                weak.logits, second.logits, args.pseudo_label_threshold
            ),
        }
        ramped = {"consistency": cdac.consistency_loss(first.logits, second.logits)}
        ramp = cdac.consistency_ramp(args.progress(step) / args.consistency_ramp)
        return self.weigh(constant) + self.weigh(ramped, ramp)

    def _vmf_loss(self, inputs: Batch, source: Outputs, labelled: Outputs) -> Tensor | float:
        args = self.args
        streams = {
            "vmf_source": (source.features, inputs["source_labels"]),
            "vmf_target": (labelled.features, inputs["target_labeled_labels"]),
        }
        active = {name: rows for name, rows in streams.items() if getattr(args, name)}
        if not active:
            return 0.0
        features, labels = (torch.cat(parts) for parts in zip(*active.values(), strict=True))
        unit, banks = F.normalize(features, dim=1), self.model.auxiliary["banks"]
        banks.add(unit, labels)
        device = torch.device("cpu") if unit.is_mps else unit.device  # MPS has no float64.
        losses = vmf_contrastive_loss(
            unit.to(device),
            labels.to(device),
            banks.densities(device),
            args.vmf_temperature,
            "none",
        )
        means = losses.view(len(active), -1).mean(dim=1).float().to(unit.device)
        return self.weigh(dict(zip(active, means, strict=True)), args.vmf_weight)


def _preset(
    name: str, summary: str, unlabeled_loss: str, sla: bool = False, vmf: bool = False
) -> None:
    register_method(
        name,
        summary=summary,
        adapts=unlabeled_loss != "none",
        target_labels="needed",
        preset={"unlabeled_loss": unlabeled_loss, "sla": sla, "vmf_source": vmf, "vmf_target": vmf},
    )(CSSDATrainer)


_preset("source_target", "cross-entropy on the source and the labelled target (S+T)", "none")
_preset("ent", "S+T with entropy minimisation", "ent")
_preset("mme", "minimax entropy (Saito et al., 2019)", "mme")
_preset("cdac", "cross-domain adaptive clustering (Li et al., 2021)", "cdac")
_preset("mme_sla", "MME with source label adaptation (Yu and Lin, 2023)", "mme", sla=True)
_preset("cdac_sla", "CDAC with source label adaptation (Yu and Lin, 2023)", "cdac", sla=True)
_preset("cssda", "CDAC and SLA with a von Mises-Fisher contrastive loss", "cdac", True, True)
