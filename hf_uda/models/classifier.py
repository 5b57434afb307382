"""The model that is trained: backbone, neck, classifier."""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from hf_uda import distributed
from hf_uda.models.backbone import Backbone
from hf_uda.models.modeling_hf_uda import create_head


class Outputs(NamedTuple):
    """What the backbone, the neck and the classifier give, in float32, one row per image."""

    pooled: Tensor
    features: Tensor
    logits: Tensor


class AdaptationModel(nn.Module):
    """In frozen mode the backbone is left out, and the inputs are its standardised embeddings.

    Attributes:
        base: The backbone and its description, in either mode.
        auxiliary: A method's own modules. They are checkpointed but not exported.
    """

    centre: Tensor
    spread: Tensor
    config = None  # Trainer and its loggers look for a transformers config.

    def __init__(self, base: Backbone, classes: int, head: str, frozen: bool) -> None:
        super().__init__()
        self.base, self.head, self.bf16 = base, head, False
        self.backbone = None if frozen else base.module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.neck, self.classifier = create_head(head, base.width, classes)
        if frozen and head == "linear":
            # Training barely moves the directions that the source lacks, so noise would stay there.
            nn.init.zeros_(self.classifier.weight)
            nn.init.zeros_(self.classifier.bias)
        if head == "mlp":
            # BatchNorm cancels this bias, so its gradient is nothing but rounding noise.
            self.neck[0].get_parameter("bias").requires_grad_(False)
        self.auxiliary: Any = nn.ModuleDict()
        self.register_buffer("centre", torch.zeros(base.width))
        self.register_buffer("spread", torch.ones(()))

    def forward(self, inputs: Tensor, views: int = 1) -> Outputs:
        """Run `views` equally long, stacked views as one batch. Outputs cover all processes."""
        if self.backbone is None:
            return self.classify(inputs)
        autocast = torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.bf16)
        with autocast, distributed.private_randomness(inputs):
            pooled = self.backbone(inputs)
        return self.classify(distributed.gather_views(pooled.float(), views))

    def classify(self, pooled: Tensor) -> Outputs:
        features = self.neck(pooled)
        return Outputs(pooled, features, self.classifier(features))

    @torch.no_grad()
    def exported_head(self) -> tuple[nn.Sequential, nn.Linear]:
        """Copies of the neck and classifier that read the backbone's output directly."""
        neck, classifier = copy.deepcopy((self.neck, self.classifier))
        first: Any = neck[0] if len(neck) else classifier
        weight = first.weight.cpu().double() / self.spread.cpu()
        first.bias.copy_(first.bias.cpu() - weight @ self.centre.cpu().double())
        first.weight.copy_(weight)
        return neck.eval(), classifier.eval()

    def gradient_checkpointing_enable(self, **_: Any) -> None:
        self.base.module.set_grad_checkpointing(True)  # type: ignore[operator]

    # The name that newer releases of transformers call.
    activation_checkpointing_enable = gradient_checkpointing_enable
