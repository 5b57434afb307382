"""From a trainer's arguments to its resolved settings and its model."""

from typing import Any

from torch import nn
from transformers import set_seed

from hf_uda.data.task import AdaptationTask
from hf_uda.errors import InputError
from hf_uda.models.backbone import Backbone, describe_backbone, load_backbone, wrap_backbone
from hf_uda.models.classifier import AdaptationModel
from hf_uda.models.given import describe_classifier, given_classes, given_head
from hf_uda.models.heads import Head
from hf_uda.trainers.config import DomainAdaptationConfig, Situation

ModelInput = str | Backbone | nn.Module


def get_backbone(
    model: ModelInput, args: DomainAdaptationConfig, source_free: bool = False
) -> Backbone:
    if isinstance(model, Backbone):
        return model
    if isinstance(model, AdaptationModel):
        return model.base
    if isinstance(model, nn.Module):
        return wrap_backbone(model, args.image_size)
    set_seed(args.seed)
    describe = describe_classifier if source_free else describe_backbone
    return load_backbone(describe(str(model), args.image_size))


def get_head(model: ModelInput, backbone: Backbone, task: AdaptationTask) -> Head:
    """The trained head that a task without a source starts from."""
    if isinstance(model, AdaptationModel):
        head = model.trained_head()
        fits = head.classifier.out_features == len(task.classes)
    else:
        head, fits = given_head(backbone), given_classes(backbone.spec) == task.classes
    if not fits:
        raise InputError("The task's classes must be the model's, in the model's order.")
    return head


def resolve(
    args: DomainAdaptationConfig,
    backbone: Backbone,
    task: AdaptationTask,
    reads_source: bool,
    head: Head | None,
) -> DomainAdaptationConfig:
    spec = backbone.spec
    if spec.source is None and args.mode == "frozen":
        raise InputError(f"{spec.name} has no pretrained weights to freeze. Use --mode finetune.")
    classes = len(task.classes)
    if args.mode != "finetune" and spec.source is not None:
        situation = Situation("frozen", classes)
    elif spec.for_digits:
        situation = Situation("digits", classes)
    else:
        situation = Situation(
            "convolutional" if backbone.has_batch_norm else "transformer", classes
        )
    resolved = args.resolved(
        situation, max(len(task.target), len(task.source) if reads_source else 0)
    )
    resolved.image_size = spec.preprocessing.size
    if head is not None:
        fixed = {"head": head.kind, "hidden_size": head.size, "source_first": False}
        clashes = [k for k, value in fixed.items() if getattr(args, k) not in (None, value)]
        clashes += ["centre_on"] * (resolved.centre_on != "target")
        clashes += ["select_by"] * (args.select_by == "source_accuracy")
        if clashes:
            raise InputError(f"--{clashes[0]} {getattr(resolved, clashes[0])} needs --source.")
        resolved.__dict__.update(fixed)
    return resolved


def build_model(
    model: ModelInput, backbone: Backbone, args: DomainAdaptationConfig, classes: int
) -> AdaptationModel:
    frozen = args.mode == "frozen"
    shape: Any = args.head, args.hidden_size, args.linear_neck
    if isinstance(model, AdaptationModel):
        head = model.head, model.hidden_size, model.linear_neck is not None
        built = (model.backbone is None, model.classifier.out_features, *head)
        if built != (frozen, classes, *shape):
            raise InputError("The model was built for another mode, head or number of classes.")
    else:
        set_seed(args.seed)
        # A `Backbone` serves several runs, so fine-tuning must not change it.
        own = backbone.copy() if model is backbone and not frozen else backbone
        model = AdaptationModel(own, classes, frozen, *shape)
    if args.world_size > 1 and args.device.type == "cuda" and model.backbone is not None:
        from timm.layers import convert_sync_batchnorm

        model.backbone = model.base.module = convert_sync_batchnorm(model.backbone)
    model.bf16 = bool(args.bf16)
    return model
