"""The terms of Cross-Domain Adaptive Clustering (Li et al., 2021)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from hf_uda.losses.information import log_probabilities


def same_top_coordinates(pooled: Tensor, count: int = 5) -> Tensor:
    """`(n, n)`, true where two rows have the same set of `count` largest coordinates."""
    top = pooled.detach().topk(min(count, pooled.shape[1]), dim=1).indices.sort(dim=1).values
    return (top[:, None] == top[None]).all(dim=2)


def clustering_loss(weak: Tensor, strong: Tensor, similar: Tensor) -> Tensor:
    """`L_AAC`: minus the binary cross-entropy between `p_i . p'_j` and `similar[i, j]`.

    Both sets of logits must come through `reverse_gradient`, so that the classifier raises the
    cross-entropy while the features lower it.
    """
    overlap = log_probabilities(weak).exp() @ log_probabilities(strong).exp().T
    # Rounding can lift an overlap just past 1, where the logarithm below would be undefined.
    likelihood = torch.where(similar.bool(), overlap, (1 - overlap).clamp_min(0))
    return (likelihood + 1e-7).log().mean()


def pseudo_label_loss(weak: Tensor, strong: Tensor, threshold: float = 0.95) -> Tensor:
    """`L_PL`: cross-entropy of `strong` to confident `weak` labels, averaged over all rows."""
    confidence, labels = log_probabilities(weak.detach()).exp().max(dim=1)
    losses = F.nll_loss(log_probabilities(strong), labels, reduction="none")
    return (losses * (confidence >= threshold)).mean()


def consistency_loss(first: Tensor, second: Tensor) -> Tensor:
    """`L_con`: the mean squared difference between two views' probabilities."""
    return F.mse_loss(log_probabilities(first).exp(), log_probabilities(second).exp())


def consistency_ramp(progress: float) -> float:
    """Rises from `exp(-5)` to 1 as `progress` goes from 0 to 1, and stays there."""
    return math.exp(-5 * (1 - min(progress, 1)) ** 2)
