"""The model that is trained: backbone, neck, classifier."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hf_uda import distributed
from hf_uda.models.backbone import Backbone
from hf_uda.models.heads import Head, freeze_cancelled_biases
from hf_uda.models.modeling_hf_uda import HIDDEN_SIZE, create_head


class Outputs(NamedTuple):
    """What the backbone, the neck and the classifier give, in float32, one row per image."""

    pooled: Tensor
    features: Tensor
    logits: Tensor

    def split(self, views: int) -> list["Outputs"]:
        return [Outputs(*parts) for parts in zip(*(x.chunk(views) for x in self), strict=True)]


class AdaptationModel(nn.Module):
    """In frozen mode the backbone is left out, and the inputs are its standardised embeddings.

    Attributes:
        base: The backbone and its description, in either mode.
        linear_neck: If there is one, a square layer before the neck that starts as the identity.
        auxiliary: A method's own modules. They are checkpointed but not exported.
    """

    centre: Tensor
    spread: Tensor
    config = None  # Trainer and its loggers look for a transformers config.

    def __init__(
        self,
        base: Backbone,
        classes: int,
        frozen: bool,
        head: str,
        hidden_size: int = HIDDEN_SIZE,
        linear_neck: bool = False,
    ) -> None:
        super().__init__()
        self.base, self.head, self.hidden_size, self.bf16 = base, head, hidden_size, False
        self.backbone = None if frozen else base.module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.neck, self.classifier = self._new_head(classes)
        if frozen and head == "linear":
            # Training barely moves the directions that the source lacks, so noise would stay there.
            nn.init.zeros_(self.classifier.weight)
            nn.init.zeros_(self.classifier.bias)
        self.linear_neck = nn.Linear(base.width, base.width) if linear_neck else None
        self._reset_linear_neck()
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
        features = self.neck(pooled if self.linear_neck is None else self.linear_neck(pooled))
        return Outputs(pooled, features, self.classifier(features))

    @property
    def feature_width(self) -> int:
        return self.hidden_size if len(self.neck) else self.base.width

    def new_classifier(self) -> nn.Module:
        """Another of the same shape, with weights of its own."""
        return self._new_head(self.classifier.out_features)[1]

    @torch.no_grad()
    def classify_on_cpu(self, pooled: Tensor) -> Outputs:
        """`classify` in evaluation mode, wherever the model itself is."""
        head, layer = self._head().copy(), self.linear_neck
        inputs = pooled if layer is None else F.linear(pooled, layer.weight.cpu(), layer.bias.cpu())
        features = head.neck(inputs)
        return Outputs(pooled, features, head.classifier(features))

    def trained_head(self) -> Head:
        """A copy of the head that reads the backbone's output directly."""
        head, layer, spread = self._head(), self.linear_neck, self.spread.cpu().double()
        if layer is not None:
            head = head.after(layer.weight, layer.bias)
        return head.after(1 / spread, -self.centre.cpu() / spread)

    def start_from(self, trained: Head) -> None:
        """Compute what a `trained_head` does, whatever this model's own standardisation."""
        head = trained.after(self.spread, self.centre)
        self.neck.load_state_dict(head.neck.state_dict())
        self.classifier.load_state_dict(head.classifier.state_dict())
        self._reset_linear_neck()

    def _head(self) -> Head:
        return Head(self.head, self.neck, self.classifier, self.hidden_size)

    def _new_head(self, classes: int) -> tuple[nn.Sequential, nn.Linear]:
        parts = create_head(self.head, self.base.width, classes, self.hidden_size)
        freeze_cancelled_biases(nn.ModuleList(parts))
        return parts

    def _reset_linear_neck(self) -> None:
        if self.linear_neck is not None:
            nn.init.eye_(self.linear_neck.weight)
            nn.init.zeros_(self.linear_neck.bias)

    def gradient_checkpointing_enable(self, **_: Any) -> None:
        self.base.module.set_grad_checkpointing(True)  # type: ignore[operator]

    # The name that newer releases of transformers call.
    activation_checkpointing_enable = gradient_checkpointing_enable
