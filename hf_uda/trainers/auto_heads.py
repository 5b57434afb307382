"""Frozen `auto` trains three linear heads, which read the target's mean in different ways.

The target's mean embedding differs from the source's because of the domain, or because its classes
have other shares, or both. Removing the difference helps a great deal in the first case and ruins
the result in the second, and beforehand the two look alike. Afterwards they do not: a head that
forces balance on an unbalanced target has to cut through clusters. Where that evidence is unclear,
the mean of two heads is safer than either.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hf_uda.evaluation.scores import MAX_QUERIES, neighbour_disagreement, neighbour_pairs

# The first head is centred on the source, the second between the domains, and the third centres
# each domain on its own mean. This much of the difference do the last two subtract from each.
_FROM_SOURCE, _FROM_TARGET = (0.5, 0.0), (0.5, 1.0)
# Each head's part in the final classifier, by what the target turned out to look like.
BLENDS = {"balanced": (0.0, 0.5, 0.5), "unbalanced": (1.0, 0.0, 0.0), "unclear": (0.5, 0.5, 0.0)}
# The second head's cuts between neighbours, as a multiple of the first head's: few, and many.
_FEW_CUTS, _MANY_CUTS = 1.5, 4.0
# Shares count as equal within this divergence, in nats: as if a tenth of the classes were missing.
_NEARLY_EQUAL = 0.1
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
        logits = (self.weight.flatten(0, 1) @ features.T).unflatten(0, (2, -1)).mT
        source, target = logits.tensor_split([source_rows], dim=1)
        source_bias, target_bias = self.domain_biases()
        return torch.cat([source + source_bias, target + target_bias], dim=1)

    @torch.no_grad()
    def settle(self, classifier: nn.Linear, target: Tensor) -> str:
        """Make `classifier` a blend of the heads, and return that blend's name."""
        weights = torch.cat([classifier.weight[None], self.weight]).cpu()
        biases = torch.cat([classifier.bias[None], self.domain_biases()[1, :, 0]]).cpu()
        first, second = ((target @ weights[i].T + biases[i]).argmax(dim=1) for i in (0, 1))
        name = _judge(first, second, target, classifier.out_features)
        blend = torch.tensor(BLENDS[name])
        classifier.weight.copy_(torch.tensordot(blend, weights, dims=1))
        classifier.bias.copy_(blend @ biases)
        return name


def mutual_neighbours(target: Tensor, classes: int) -> np.ndarray:
    """For each image, some images that count it among their nearest as it does them, or itself.

    Neighbourhoods stay well below a class's average size, so that small classes are not absorbed.
    Only the first rows, a random sample, get any, which keeps the cost from growing.
    """
    pool = target[:MAX_QUERIES]
    count = min(10, len(pool) // (MIN_IMAGES_PER_CLASS * classes))
    partners = torch.arange(len(target))[:, None].repeat(1, max(count, 1))
    if count:
        rows, near = neighbour_pairs(pool, count)
        mutual = (near[near] == rows[:, None]).any(dim=2)
        partners[: len(pool)] = torch.where(mutual, near, rows)
    return partners.numpy()


def _judge(first: Tensor, second: Tensor, target: Tensor, classes: int) -> str:
    pairs = neighbour_pairs(target)
    # The constant keeps a handful of images from deciding between two nearly clean heads.
    cuts = [neighbour_disagreement(labels, pairs) + 1e-3 for labels in (first, second)]
    shares = second.bincount() / len(second)
    if (
        cuts[1] <= _FEW_CUTS * cuts[0]
        and torch.xlogy(shares, shares * classes).sum() < _NEARLY_EQUAL
    ):
        return "balanced"
    return "unbalanced" if cuts[1] > _MANY_CUTS * cuts[0] else "unclear"
