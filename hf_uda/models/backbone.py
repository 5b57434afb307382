"""Turning what the user named into a feature extractor."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import timm
import torch
import xxhash
from huggingface_hub import try_to_load_from_cache
from safetensors.torch import load_file
from torch import nn

from hf_uda.errors import InputError, first_line, suggestion
from hf_uda.models.checkpoints import WEIGHTS_FILE, checkpoint_file, is_folder, read_config
from hf_uda.models.modeling_hf_uda import DIGIT_NETWORKS, HfUdaConfig, create_backbone
from hf_uda.preprocessing import Preprocessing

DEFAULT_MODEL = "vit_small_patch14_dinov2.lvd142m"
MAX_IMAGE_SIZE = 2048


@dataclass(frozen=True)
class BackboneSpec:
    """All that can be known of a backbone without its weights.

    Attributes:
        name: As the user gave it.
        source: What `timm.create_model` loads. None for a network that starts from random weights.
    """

    name: str
    architecture: str
    preprocessing: Preprocessing
    model_args: dict[str, Any] = field(default_factory=dict)
    source: str | None = None
    hub_id: str | None = None
    licence: str | None = None
    own_code: bool = False

    @property
    def for_digits(self) -> bool:
        return self.architecture in DIGIT_NETWORKS

    @property
    def is_local(self) -> bool:
        return (self.source or "").startswith("local-dir:")


def describe_backbone(name: str, image_size: int | None = None) -> BackboneSpec:
    """Look up a timm name, a digit network, a Hub id or a folder."""
    if name in DIGIT_NETWORKS:
        return _sized(name, name, {}, {}, image_size)
    plain = name.removeprefix("hf-hub:").removeprefix("hf_hub:").removeprefix("local-dir:")
    # A bare timm name wins over a folder that happens to share it; `./name` picks the folder.
    if "/" not in plain and timm.is_model(plain):
        return _describe_timm(plain, image_size)
    if "/" not in plain and not is_folder(plain):
        known = [*DIGIT_NETWORKS, *timm.list_pretrained()]
        raise InputError(
            f"Unknown model {name!r}: it is not a timm model or a folder.{suggestion(name, known)}"
        )
    config = read_config(plain)
    architecture = str(config.get("architecture"))
    if not (timm.is_model(architecture) or architecture in DIGIT_NETWORKS):
        raise InputError(
            f"The model {name} is not in timm's format. Use a timm name such as {DEFAULT_MODEL}, "
            "or a checkpoint saved by timm or hf-uda."
        )
    settings = config.get("pretrained_cfg", config)
    return replace(
        _sized(plain, architecture, settings, config.get("model_args") or {}, image_size),
        source=f"local-dir:{checkpoint_file(plain, 'config.json').parent}"
        if is_folder(plain)
        else f"hf-hub:{plain}",
        hub_id=None if is_folder(plain) else plain,
        own_code=config.get("model_type") == HfUdaConfig.model_type,
    )


def _describe_timm(name: str, image_size: int | None) -> BackboneSpec:
    architecture = name.partition(".")[0]
    try:
        found = timm.get_pretrained_cfg(name)
    except RuntimeError:
        found = None
    if found is None or not found.has_weights:
        hint = suggestion(name, timm.list_pretrained(f"{architecture}*"))
        raise InputError(f"Unknown model {name!r}: timm has no weights of that name.{hint}")
    spec = _sized(name, architecture, found.to_dict(), {}, image_size)
    return replace(spec, source=name, hub_id=found.hf_hub_id)


def _sized(
    name: str, architecture: str, settings: dict, model_args: dict, image_size: int | None
) -> BackboneSpec:
    preprocessing = Preprocessing(
        interpolation=settings.get("interpolation", "bilinear"),
        mean=tuple(settings.get("mean", Preprocessing.mean)),
        std=tuple(settings.get("std", Preprocessing.std)),
    )
    if architecture in DIGIT_NETWORKS:
        size = DIGIT_NETWORKS[architecture]
        if image_size not in (None, size):
            raise InputError(
                f"{architecture} takes {size} px images, not --image_size {image_size}."
            )
        preprocessing = replace(preprocessing, size=size, crop_pct=1.0)
    else:
        if image_size is not None and not 1 <= image_size <= MAX_IMAGE_SIZE:
            raise InputError(f"--image_size is {image_size}; it must be 1 to {MAX_IMAGE_SIZE}.")
        native = settings.get("input_size", (3, 224, 224))
        if native[0] != 3:
            raise InputError(f"The model {name} takes {native[0]} channels; three are needed.")
        size = image_size or 224
        if settings.get("fixed_input_size") or "img_size" in model_args:
            if image_size is None and not _runs_at(architecture, model_args, size):
                size = native[-1]
            model_args = model_args | {"img_size": size}
        preprocessing = replace(preprocessing, size=size)
    return BackboneSpec(
        name, architecture, preprocessing, model_args, licence=settings.get("license")
    )


def _runs_at(architecture: str, model_args: dict, size: int) -> bool:
    """Window and patch sizes rule out some input sizes. Tried without allocating any weights."""
    if architecture.startswith(("vit_", "deit")):  # These resample to any size.
        return True
    try:
        with torch.device("meta"):
            module = create_backbone(architecture, model_args | {"img_size": size})
            module.eval()(torch.empty(1, 3, size, size))
    except (AssertionError, RuntimeError, TypeError, ValueError):
        return False
    return True


@dataclass(eq=False)
class Backbone:
    """A network that maps images to pooled features, and what is known about it."""

    spec: BackboneSpec
    module: nn.Module

    @cached_property
    def width(self) -> int:
        size, device = self.spec.preprocessing.size, next(self.module.parameters()).device
        try:
            with torch.no_grad():
                return self.module.eval()(torch.zeros(1, 3, size, size, device=device)).shape[1]
        except (AssertionError, RuntimeError, ValueError) as error:
            raise InputError(
                f"The model {self.spec.name} cannot take --image_size {size}: {first_line(error)}"
            ) from error

    @property
    def has_batch_norm(self) -> bool:
        return any(isinstance(m, nn.modules.batchnorm._BatchNorm) for m in self.module.modules())

    @property
    def revision(self) -> str | None:
        """The Hub commit that the weights came from."""
        repo = self.spec.hub_id
        cached = try_to_load_from_cache(repo, WEIGHTS_FILE) if repo else None
        return cached.replace("\\", "/").split("/")[-2] if isinstance(cached, str) else None

    def digest(self) -> str:
        """Identifies the function that the network computes."""
        digest = xxhash.xxh3_128(repr((self.module, self.spec.model_args)).encode())
        for tensor in chain(self.module.parameters(), self.module.buffers()):
            digest.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def copy(self) -> Self:
        return copy.deepcopy(self)


def load_backbone(spec: BackboneSpec) -> Backbone:
    """Load the weights. A network that has none is initialised from torch's global seed."""
    try:
        if spec.source is None or spec.own_code:
            module = create_backbone(spec.architecture, spec.model_args)
        else:
            arguments = spec.model_args | {"num_classes": 0}
            module = timm.create_model(spec.source, pretrained=True, **arguments)
        if spec.own_code:
            weights = load_file(checkpoint_file(spec.name, WEIGHTS_FILE))
            holder = nn.ModuleDict({"backbone": module})
            holder.load_state_dict({k: v for k, v in weights.items() if k.startswith("backbone.")})
    except InputError:
        raise
    except Exception as error:  # Downloads, file formats and timm's own checks all end here.
        raise InputError(
            f"Cannot load the model {spec.name} at --image_size "
            f"{spec.preprocessing.size}: {first_line(error)}"
        ) from error
    backbone = Backbone(spec, module.eval())
    backbone.width  # noqa: B018  (finds a size that cannot work before any long work starts)
    return backbone


def wrap_backbone(module: Any, image_size: int | None = None) -> Backbone:
    """Use a timm model that the caller built, without its classifier."""
    settings = getattr(module, "pretrained_cfg", None)
    if not settings:
        raise InputError(
            f"The model must be a name, a folder or a timm model, not {type(module).__name__}."
        )
    module.reset_classifier(0)
    architecture = settings["architecture"]
    built_for = getattr(getattr(module, "patch_embed", None), "img_size", None)
    size = image_size or (built_for and built_for[0])
    spec = _sized(architecture, architecture, settings, {}, size)
    return Backbone(replace(spec, source=architecture), module)
