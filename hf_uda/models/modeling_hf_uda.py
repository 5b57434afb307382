"""Image classifiers adapted with hf-uda whose head or backbone timm does not have.

This file is copied into such checkpoints, so it imports only torch, timm and transformers.
"""

from typing import Any

import timm
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import ImageClassifierOutput

HEADS = ("linear", "mlp", "cosine", "dropout", "mdd", "mcd", "shot")
HIDDEN_SIZE = 512
# Input side of each network for digits.
DIGIT_NETWORKS = {"digits_small": 28, "digits_large": 32}


def _hidden(layer: nn.Conv2d | nn.Linear) -> list[nn.Module]:
    norm = nn.BatchNorm2d if isinstance(layer, nn.Conv2d) else nn.BatchNorm1d
    return [layer, norm(len(layer.weight)), nn.ReLU(inplace=True)]


class Greyscale(nn.Module):
    """Pipelines always deliver three channels."""

    def forward(self, images: Tensor) -> Tensor:
        return images.mean(dim=1, keepdim=True)


def _digits_small() -> nn.Module:
    return nn.Sequential(
        Greyscale(),
        *_hidden(nn.Conv2d(1, 32, 5)),
        nn.MaxPool2d(2),
        *_hidden(nn.Conv2d(32, 48, 5)),
        nn.MaxPool2d(2),
        nn.Flatten(),
        *_hidden(nn.Linear(768, 100)),
        nn.Dropout(0.5),
        *_hidden(nn.Linear(100, 100)),
    )


def _digits_large() -> nn.Module:
    return nn.Sequential(
        *_hidden(nn.Conv2d(3, 64, 5, padding=2)),
        nn.MaxPool2d(3, stride=2, padding=1),
        *_hidden(nn.Conv2d(64, 64, 5, padding=2)),
        nn.MaxPool2d(3, stride=2, padding=1),
        *_hidden(nn.Conv2d(64, 128, 5, padding=2)),
        nn.Flatten(),
        *_hidden(nn.Linear(8192, 3072)),
        nn.Dropout(0.5),
        *_hidden(nn.Linear(3072, 2048)),
    )


def create_backbone(architecture: str, model_args: dict[str, Any]) -> nn.Module:
    """A network with random weights that maps images to pooled features."""
    if architecture in DIGIT_NETWORKS:
        return _digits_small() if architecture == "digits_small" else _digits_large()
    return timm.create_model(architecture, **(model_args | {"num_classes": 0}))


class CosineClassifier(nn.Linear):
    """A bias-free layer on features scaled to length 20 (Saito et al., 2019)."""

    def __init__(self, in_features: int, classes: int) -> None:
        super().__init__(in_features, classes, bias=False)
        nn.init.xavier_normal_(self.weight)

    @staticmethod
    def rescale(features: Tensor) -> Tensor:
        return F.normalize(features, dim=1) / 0.05

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(self.rescale(features))


class DeepClassifier(nn.Linear):
    """A linear layer with hidden layers of its own before it."""

    def __init__(self, hidden: list[nn.Module], in_features: int, classes: int) -> None:
        super().__init__(in_features, classes)
        self.hidden = nn.Sequential(*hidden)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(self.hidden(features))


def create_head(
    head: str, width: int, classes: int, size: int = HIDDEN_SIZE
) -> tuple[nn.Sequential, nn.Linear]:
    """The neck and the classifier, whose hidden layers have `size` units."""
    if head == "linear":
        return nn.Sequential(), nn.Linear(width, classes)
    first = nn.Linear(width, size)
    if head == "cosine":
        return nn.Sequential(first), CosineClassifier(size, classes)
    if head == "mdd":
        hidden = [nn.Linear(size, size), nn.ReLU(), nn.Dropout()]
        return nn.Sequential(*_hidden(first), nn.Dropout()), DeepClassifier(hidden, size, classes)
    if head == "mcd":
        hidden = [nn.Dropout(), *_hidden(first), nn.Dropout(), *_hidden(nn.Linear(size, size))]
        return nn.Sequential(), DeepClassifier(hidden, size, classes)
    necks = {
        "mlp": _hidden(first),
        "dropout": [first, nn.ReLU(), nn.Dropout()],
        "shot": [first, nn.BatchNorm1d(size)],
    }
    return nn.Sequential(*necks[head]), nn.Linear(size, classes)


class HfUdaConfig(PreTrainedConfig):
    model_type = "hf_uda"

    def __init__(
        self,
        architecture: str = "digits_small",
        model_args: dict[str, Any] | None = None,
        head: str = "linear",
        num_features: int = 100,
        hidden_size: int = HIDDEN_SIZE,
        **kwargs: Any,
    ) -> None:
        self.architecture = architecture
        self.model_args = model_args or {}
        self.head = head
        self.num_features = num_features
        self.hidden_size = hidden_size
        super().__init__(**kwargs)


class HfUdaForImageClassification(PreTrainedModel):
    config_class = HfUdaConfig
    main_input_name = "pixel_values"

    def __init__(self, config: HfUdaConfig) -> None:
        super().__init__(config)
        self.backbone = create_backbone(config.architecture, config.model_args)
        self.neck, self.classifier = create_head(
            config.head, config.num_features, config.num_labels, config.hidden_size
        )
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        # Weights come from the checkpoint, but buffers that it does not hold must be rebuilt.
        rebuild = getattr(module, "init_non_persistent_buffers", None)
        if rebuild is not None:
            rebuild()

    def forward(self, pixel_values: Tensor, labels: Tensor | None = None) -> ImageClassifierOutput:
        logits = self.classifier(self.neck(self.backbone(pixel_values.to(self.dtype))))
        loss = None if labels is None else F.cross_entropy(logits, labels)
        return ImageClassifierOutput(loss=loss, logits=logits)
