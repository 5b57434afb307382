"""Frozen `auto` trains three linear heads, which read the target's mean in different ways.

The target's mean embedding differs from the source's because of the domain, or because its classes
have other shares, or both. Removing the difference helps a great deal in the first case and ruins
the result in the second, and beforehand the two look alike. Afterwards they do not: a head that
forces balance on an unbalanced target has to cut through clusters.
"""

import torch
from torch import Tensor, nn

from hf_uda.evaluation.scores import neighbour_disagreement, neighbour_pairs

NAMES = ("centred on the source", "centred between the domains", "each domain on its own mean")
# How much of the difference in means the second and third head subtract from each domain.
_FROM_SOURCE, _FROM_TARGET = (0.5, 0.0), (0.5, 1.0)
# A head cuts clusters if it separates this many times more neighbours than the first head does.
_TOLERANCE = 1.5
# With fewer images a class, neighbours say nothing, and the mean is mostly noise.
MIN_IMAGES_PER_CLASS = 5


class RivalHeads(nn.Module):
    """The second and third head. The first is the model's own classifier."""

    offsets: Tensor

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(2, classes, width))
        self.bias = nn.Parameter(torch.zeros(2, 1, classes))
        self.register_buffer("offsets", torch.zeros(2, 2, 1, width))

    def set_difference(self, difference: Tensor) -> None:
        self.offsets.copy_(
            torch.tensor([_FROM_SOURCE, _FROM_TARGET])[:, :, None, None] * difference
        )

    def domain_biases(self) -> Tensor:
        """`(domain, head, 1, classes)`: the biases with each domain's offset folded in."""
        return self.bias - (self.offsets * self.weight).sum(dim=-1)[:, :, None]

    def forward(self, features: Tensor, source_rows: int) -> Tensor:
        """`(2, n, classes)`, for features whose first `source_rows` rows are the source's."""
        logits = (features @ self.weight.flatten(0, 1).T).unflatten(1, (2, -1)).transpose(0, 1)
        source, target = logits.tensor_split([source_rows], dim=1)
        source_bias, target_bias = self.domain_biases()
        return torch.cat([source + source_bias, target + target_bias], dim=1)

    @torch.no_grad()
    def settle(self, classifier: nn.Linear, target: Tensor) -> str:
        """Make `classifier` the last of the heads that cuts no clusters, and return its name."""
        weights = torch.cat([classifier.weight[None], self.weight]).cpu()
        biases = torch.cat([classifier.bias[None], self.domain_biases()[1, :, 0]]).cpu()
        predicted = [(target @ w.T + b).argmax(dim=1) for w, b in zip(weights, biases, strict=True)]
        pairs = neighbour_pairs(target)
        cuts = [neighbour_disagreement(labels, pairs) for labels in predicted]
        best = max(i for i, cut in enumerate(cuts) if cut <= _TOLERANCE * cuts[0])
        classifier.weight.copy_(weights[best])
        classifier.bias.copy_(biases[best])
        return NAMES[best]
