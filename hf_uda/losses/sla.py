"""Source Label Adaptation (Yu and Lin, 2023)."""

import torch
import torch.nn.functional as F
from torch import Tensor


@torch.no_grad()
def adapted_labels(
    features: Tensor,
    labels: Tensor,
    centres: Tensor,
    known: Tensor | None = None,
    *,
    alpha: float = 0.3,
    sharpness: float = 0.6,
) -> Tensor:
    """Soften source labels towards the target's nearest class centres.

    Computes `(1 - alpha) onehot(y) + alpha softmax(-sharpness |f - c_k|)`.

    Args:
        features: Source features `f`, `(n, d)`.
        labels: Their classes, `(n,)`.
        centres: The target's class centres `c`, `(classes, d)`.
        known: Which classes have a centre, `(classes,)`; at least one must. Others get no share.
    """
    scores = -sharpness * torch.cdist(features, centres)
    if known is not None:
        scores = scores.masked_fill(~known, -torch.inf)
    hard = torch.zeros_like(scores).scatter_(1, labels[:, None], 1.0)
    return hard.lerp(F.softmax(scores, dim=1), alpha)
