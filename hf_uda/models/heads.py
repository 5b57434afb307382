"""A trained head apart from its backbone, and the algebra that folds linear layers into it."""

import copy
from itertools import pairwise
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from hf_uda.files import content_digest
from hf_uda.models.modeling_hf_uda import HIDDEN_SIZE


class Head(NamedTuple):
    """What `create_head(kind, ..., size)` made, with its weights."""

    kind: str
    neck: nn.Sequential
    classifier: nn.Linear
    size: int = HIDDEN_SIZE

    def __call__(self, pooled: Tensor) -> Tensor:
        return self.classifier(self.neck(pooled))

    def copy(self) -> Self:
        """On the CPU, in evaluation mode."""
        head = copy.deepcopy(self)
        nn.ModuleList([head.neck, head.classifier]).cpu().eval()
        return head

    def digest(self) -> str:
        weights = nn.Sequential(self.neck, self.classifier).state_dict().values()
        return content_digest(b"".join(tensor.numpy().tobytes() for tensor in weights))

    @torch.no_grad()
    def after(self, scale: Tensor, shift: Tensor) -> Self:
        """The head that computes `self(scale x + shift)`; `scale` is a number or a matrix."""
        head = self.copy()
        layers = (*head.neck, *getattr(head.classifier, "hidden", ()), head.classifier)
        first = next(layer for layer in layers if isinstance(layer, nn.Linear))
        weight, scale, shift = (x.cpu().double() for x in (first.weight, scale, shift))
        first.bias.copy_(first.bias + weight @ shift)
        first.weight.copy_(weight @ scale if scale.dim() else weight * scale)
        return head

    @torch.no_grad()
    def simplified(self) -> "Head":
        """SHOT's head has no non-linearity, so it becomes the one layer that timm has."""
        if self.kind != "shot":
            return self
        first, norm = self.neck[0], self.neck[1]
        neck = nn.utils.fuse_linear_bn_eval(first, norm)  # type: ignore[type-var, arg-type]
        return linear_head(
            self.classifier.weight @ neck.weight,  # type: ignore[operator]
            self.classifier(neck.bias),
        )


def linear_head(weight: Tensor, bias: Tensor | None) -> Head:
    layer = nn.utils.skip_init(nn.Linear, *reversed(weight.shape))
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    layer.load_state_dict({"weight": weight, "bias": bias})
    return Head("linear", nn.Sequential(), layer)


def freeze_cancelled_biases(module: nn.Module) -> None:
    """BatchNorm cancels the bias before it, whose gradient is then nothing but rounding noise."""
    for layers in module.modules():
        for layer, following in pairwise(layers if isinstance(layers, nn.Sequential) else ()):
            if isinstance(layer, nn.Linear) and isinstance(following, nn.BatchNorm1d):
                layer.bias.requires_grad_(False)
