"""A classifier that the user already has, for adapting without a source."""

from collections import Counter
from typing import Any

import timm
from transformers import TimmWrapperConfig

from hf_uda.errors import InputError
from hf_uda.models.backbone import Backbone, BackboneSpec, describe_backbone
from hf_uda.models.checkpoints import read_config
from hf_uda.models.export import last_layer, load_export, same_logits
from hf_uda.models.heads import Head


def describe_classifier(name: str, image_size: int | None = None) -> BackboneSpec:
    """As `describe_backbone`, but by default at the size that the classifier was trained at."""
    config = _config(describe_backbone(name))
    trained_at = config.get("pretrained_cfg", config).get("input_size", [None])[-1]
    return describe_backbone(name, image_size or trained_at)


def given_classes(spec: BackboneSpec) -> list[str]:
    """The names that `predict` and the stock pipeline give; repeated ones get their number."""
    config = _config(spec)
    names = config.get("id2label") or TimmWrapperConfig.from_dict(config).id2label
    classes = [str(names[key]) for key in sorted(names, key=int)]
    counts = Counter(classes)  # ImageNet has two classes named "crane".
    return [name if counts[name] == 1 else f"{name} ({k})" for k, name in enumerate(classes)]


def given_head(backbone: Backbone) -> Head:
    spec = backbone.spec
    config = _config(spec)
    if "hf_uda" in config:
        return load_export(spec.name, config).head
    stock = timm.create_model(spec.source, pretrained=True, **spec.model_args).eval()
    head = last_layer(stock)
    if head.classifier.in_features != backbone.width or not same_logits(
        stock, backbone, head.classifier
    ):
        raise InputError(
            f"The classifier of {spec.name} is not one layer on its pooled features, so it cannot "
            "be adapted without --source."
        )
    return head


def _config(spec: BackboneSpec) -> dict[str, Any]:
    place = spec.name if spec.is_local else spec.hub_id
    config = read_config(place) if place else {}
    if max(config.get("num_classes") or 0, len(config.get("id2label", ()))) < 2:
        raise InputError(
            f"Without --source, --model must be a trained classifier, such as the folder or Hub id "
            f"of an earlier run. {spec.name} has no classes."
        )
    return config
