"""From a trainer's arguments to its resolved settings and its model."""

from torch import nn
from transformers import set_seed

from hf_uda.data.task import AdaptationTask
from hf_uda.errors import InputError
from hf_uda.models.backbone import Backbone, describe_backbone, load_backbone, wrap_backbone
from hf_uda.models.classifier import AdaptationModel
from hf_uda.trainers.config import DomainAdaptationConfig, Situation

ModelInput = str | Backbone | nn.Module


def get_backbone(model: ModelInput, args: DomainAdaptationConfig) -> Backbone:
    if isinstance(model, Backbone):
        return model
    if isinstance(model, AdaptationModel):
        return model.base
    if isinstance(model, nn.Module):
        return wrap_backbone(model, args.image_size)
    set_seed(args.seed)
    return load_backbone(describe_backbone(str(model), args.image_size))


def resolve(
    args: DomainAdaptationConfig, backbone: Backbone, task: AdaptationTask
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
    resolved = args.resolved(situation, max(len(task.source), len(task.target)))
    resolved.image_size = spec.preprocessing.size
    return resolved


def build_model(
    model: ModelInput, backbone: Backbone, args: DomainAdaptationConfig, classes: int
) -> AdaptationModel:
    frozen = args.mode == "frozen"
    if isinstance(model, AdaptationModel):
        built = (model.backbone is None, model.head, model.classifier.out_features)
        if built != (frozen, args.head, classes):
            raise InputError("The model was built for another mode, head or number of classes.")
    else:
        set_seed(args.seed)
        # A `Backbone` serves several runs, so fine-tuning must not change it.
        own = backbone.copy() if model is backbone and not frozen else backbone
        model = AdaptationModel(own, classes, str(args.head), frozen)
    if args.world_size > 1 and args.device.type == "cuda" and model.backbone is not None:
        from timm.layers import convert_sync_batchnorm

        model.backbone = model.base.module = convert_sync_batchnorm(model.backbone)
    model.bf16 = bool(args.bf16)
    return model
