"""Writing a model as an ordinary Hub checkpoint, and reading one back."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from hf_uda.errors import InputError, first_line
from hf_uda.models import modeling_hf_uda as own
from hf_uda.models.backbone import Backbone
from hf_uda.models.checkpoints import (
    CODE_FILE,
    CONFIG_FILE,
    FORMAT_VERSION,
    WEIGHTS_FILE,
    checkpoint_file,
)
from hf_uda.models.classifier import AdaptationModel
from hf_uda.models.heads import Head, linear_head
from hf_uda.preprocessing import Preprocessing


def export(model: AdaptationModel, classes: Sequence[str], folder: Path, **notes: Any) -> None:
    """Write the weights and `config.json`; and the modelling file, unless timm can do without.

    `notes` go into the config's `hf_uda` section.
    """
    spec = model.base.spec
    head = model.trained_head().simplified()
    config: dict[str, Any] = {
        "architecture": spec.architecture,
        "model_args": spec.model_args,
        "num_features": model.base.width,
        "pretrained_cfg": spec.preprocessing.to_timm(),
        "hf_uda": {"format_version": FORMAT_VERSION, "bf16": model.bf16, **notes},
    }
    if spec.licence:
        config["pretrained_cfg"]["license"] = spec.licence
    stock = None if head.kind != "linear" or spec.for_digits else _as_timm(model, head.classifier)
    if stock is not None:
        weights = stock.state_dict()
        layers = {name: stock.pretrained_cfg.get(name) for name in ("first_conv", "classifier")}
        config["pretrained_cfg"] |= layers | {"fixed_input_size": "img_size" in spec.model_args}
        config |= {"num_classes": len(classes), "label_names": list(classes)}
    else:
        weights = _own_code_parts(model.base.module, head).state_dict()
        config |= _own_code_config(head, classes)
        shutil.copyfile(own.__file__, folder / CODE_FILE)
    save_weights(weights, folder / WEIGHTS_FILE)
    (folder / CONFIG_FILE).write_text(json.dumps(config, indent=2) + "\n")


def save_weights(weights: dict[str, Tensor], file: Path) -> None:
    # Cloned, because safetensors takes neither channels-last nor shared tensors.
    plain = {k: v.cpu().clone(memory_format=torch.contiguous_format) for k, v in weights.items()}
    file.write_bytes(save(plain, metadata={"format": "pt"}))


def _own_code_parts(backbone: nn.Module, head: Head) -> nn.Module:
    return nn.ModuleDict({"backbone": backbone, "neck": head.neck, "classifier": head.classifier})


def _own_code_config(head: Head, classes: Sequence[str]) -> dict[str, Any]:
    module, model_class = Path(CODE_FILE).stem, own.HfUdaForImageClassification.__name__
    return {
        "model_type": own.HfUdaConfig.model_type,
        "architectures": [model_class],
        "auto_map": {
            "AutoConfig": f"{module}.{own.HfUdaConfig.__name__}",
            "AutoModelForImageClassification": f"{module}.{model_class}",
        },
        "image_processor_type": "TimmWrapperImageProcessor",
        "head": head.kind,
        "hidden_size": head.size,
        "id2label": dict(enumerate(classes)),
        "label2id": {name: i for i, name in enumerate(classes)},
    }


@torch.no_grad()
def _as_timm(model: AdaptationModel, classifier: nn.Linear) -> Any:
    """The stock timm model that computes the same logits, or None if there is none."""
    spec, backbone = model.base.spec, model.base.module
    with torch.random.fork_rng(devices=[]):
        arguments = spec.model_args | {"num_classes": classifier.out_features}
        stock = timm.create_model(spec.architecture, **arguments).eval()
    try:
        stock.load_state_dict(backbone.state_dict(), strict=False)
        heads = stock.get_classifier()
        # Distilled models average two heads, and some heads are 1x1 convolutions.
        for head in heads if isinstance(heads, tuple) else (heads,):
            head.weight.copy_(classifier.weight.view_as(head.weight))
            head.bias.copy_(classifier.bias)
    except (AttributeError, RuntimeError):
        return None
    return stock if same_logits(stock, model.base, classifier) else None


@torch.no_grad()
def same_logits(stock: nn.Module, base: Backbone, classifier: nn.Linear) -> bool:
    """Whether a whole timm model computes what a backbone and a layer do, on one random image."""
    size, device = base.spec.preprocessing.size, next(base.module.parameters()).device
    probe = torch.randn(1, 3, size, size, generator=torch.Generator().manual_seed(0))
    expected = classifier(base.module.eval()(probe.to(device)).cpu())
    # The tolerance allows for a GPU's TF32 convolutions; a wrong layer misses by far more.
    return bool((stock(probe) - expected).abs().max() <= 0.02 * expected.abs().max() + 1e-6)


@dataclass(frozen=True)
class Export:
    """A checkpoint of hf-uda's, split as training split it."""

    backbone: nn.Module
    head: Head
    classes: list[str]
    preprocessing: Preprocessing
    bf16: bool


def load_export(model: str, config: dict[str, Any], revision: str | None = None) -> Export:
    """Load with this package's code; a modelling file in the checkpoint is never run."""
    file = checkpoint_file(model, WEIGHTS_FILE, revision)
    try:
        weights = load_file(file)
        if "head" in config:
            classes = [config["id2label"][str(i)] for i in range(len(config["id2label"]))]
            backbone = own.create_backbone(config["architecture"], config["model_args"])
            kind, size = config["head"], config.get("hidden_size", own.HIDDEN_SIZE)
            head = Head(
                kind, *own.create_head(kind, config["num_features"], len(classes), size), size
            )
            _own_code_parts(backbone, head).load_state_dict(weights)
        else:
            classes = config["label_names"]
            backbone, head = _split_timm(config, weights)
        preprocessing = Preprocessing.from_timm(config["pretrained_cfg"])
    except (KeyError, RuntimeError, SafetensorError) as error:
        raise InputError(f"The model {model} is damaged: {first_line(error)}") from error
    return Export(backbone.eval(), head.copy(), classes, preprocessing, config["hf_uda"]["bf16"])


def _split_timm(config: dict[str, Any], weights: dict[str, Tensor]) -> tuple[nn.Module, Head]:
    if not timm.is_model(config["architecture"]):
        raise KeyError(config["architecture"])
    arguments = config["model_args"] | {"num_classes": config["num_classes"]}
    stock = timm.create_model(config["architecture"], **arguments)
    stock.load_state_dict(weights)
    head = last_layer(stock)
    stock.reset_classifier(0)
    return stock, head


def last_layer(stock: Any) -> Head:
    last = stock.get_classifier()
    last = last[0] if isinstance(last, tuple) else last
    return linear_head(last.weight.flatten(1), last.bias)
