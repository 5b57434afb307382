"""What an adversary is trained on: the losses of DANN, CDAN, MDD and MCD."""

import torch
import torch.nn.functional as F
from torch import Tensor

from hf_uda.losses.information import log_probabilities


def domain_loss(scores: Tensor, weights: Tensor | None = None) -> Tensor:
    """Binary cross-entropy of a discriminator's logits, `(2n,)`, the source's half first."""
    is_source = torch.arange(len(scores), device=scores.device) < len(scores) // 2
    return F.binary_cross_entropy_with_logits(scores, is_source.to(scores.dtype), weights)


def margin_disparity(main: Tensor, adversarial: Tensor, margin: float = 4.0) -> Tensor:
    """MDD's loss, for two heads' logits with the source's half first.

    It is low when the adversary agrees with the main head on the source but not on the target.
    """
    labels = main.argmax(dim=1, keepdim=True)
    source, target = log_probabilities(adversarial).gather(1, labels).chunk(2)
    return -margin * source.mean() - (1 - target.exp() + 1e-6).clamp_max(1).log().mean()


def classifier_discrepancy(first: Tensor, second: Tensor) -> Tensor:
    """MCD's mean absolute difference between two heads' probabilities."""
    return (log_probabilities(first).exp() - log_probabilities(second).exp()).abs().mean()


def diversity_loss(logits: Tensor) -> Tensor:
    """MCD's `-mean log g`, which keeps every class in use."""
    return -(log_probabilities(logits).exp().mean(dim=-2) + 1e-6).log().mean()
