"""Entropies and divergences of predictions, in nats.

Logits are `(n, classes)`, or `(heads, n, classes)` for the mean over independent classifiers.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

# Keeps the logarithm of a class's share, and its gradient, finite when that share underflows.
_TINY = 1e-30


def log_probabilities(logits: Tensor) -> Tensor:
    return logits.log_softmax(dim=-1, dtype=torch.promote_types(logits.dtype, torch.float32))


def _expectation(p: Tensor, values: Tensor) -> Tensor:
    return torch.dot(p.flatten(), values.flatten()) * (p.shape[-1] / p.numel())


def cross_entropy(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """The supervised term: SKAR's `L_fid`. Labels are `(n,)`, or soft and `(n, classes)`."""
    if logits.dim() == 3:
        logits, labels = logits.flatten(0, 1), torch.cat([labels] * len(logits))
    return F.cross_entropy(logits, labels, label_smoothing=smoothing)


def entropy_loss(logits: Tensor) -> Tensor:
    """The mean entropy of the predictions: SKAR's `L_adapt`, and the term of ENT and MME."""
    log_p = log_probabilities(logits)
    return -_expectation(log_p.exp(), log_p)


def information_terms(
    logits: Tensor, other: Tensor | None = None, log_prior: Tensor | None = None
) -> dict[str, Tensor]:
    """SKAR's target terms, from one softmax.

    Returns:
        `entropy`: as `entropy_loss`.
        `balance`: `sum g (log g - log_prior)`, which pulls the batch's class shares `g` towards a
            prior. Without one this is `L_reg`, lowest when all classes are equally common.
        `agreement`, if there is an `other` view: the mean of `KL(p || p')`, which is `L_ss`.
            Gradients reach both views.
    """
    log_p = log_probabilities(logits)
    p = log_p.exp()
    g = p.mean(dim=-2)
    log_g = (g + _TINY).log()
    terms = {
        "entropy": -_expectation(p, log_p),
        "balance": _expectation(g, log_g if log_prior is None else log_g - log_prior),
    }
    if other is not None:
        terms["agreement"] = _expectation(p, log_p - log_probabilities(other))
    return terms


def certainty_weights(logits: Tensor) -> Tensor:
    """`1 + exp(-H(p))` for each row, scaled to mean 1, without gradient. For MCC and CDAN."""
    log_p = log_probabilities(logits.detach())
    weights = 1 + torch.linalg.vecdot(log_p.exp(), log_p).exp()
    return weights / weights.mean()


def confusion_loss(logits: Tensor, temperature: float = 2.5) -> Tensor:
    """MCC: the mean share of a class's probability that its images also give to other classes."""
    scaled = logits / temperature
    log_q = log_probabilities(scaled)
    # Rows of q^T diag(w) q, once normalised, are means of q under these weights. No class-by-class
    # matrix is formed, and a class that underflows everywhere still has weights.
    members = (log_q + certainty_weights(scaled).log()[:, None]).softmax(dim=0)
    return 1 - (members * log_q.exp()).sum(dim=0).mean()


def bounded_log_prior(shares: Tensor, down: float, up: float) -> Tensor:
    """A prior for the balance term that is uniform near balance and follows `shares` beyond it.

    With a uniform prior, a class is pushed with the force `log(K * share)`, which grows without
    limit for a class that is absent or dominant. This prior caps that force at `down` for common
    classes and `up` for rare ones, as the Huber loss caps that of an outlier.
    """
    deviation = (shares * shares.shape[-1]).clamp_min(1e-12).log()
    return (deviation - deviation.clamp(-up, down)).log_softmax(dim=-1)
