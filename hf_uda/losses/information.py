"""Entropies and divergences of predictions, in nats.

Logits are `(n, classes)`, or `(heads, n, classes)` for the mean over independent classifiers.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def log_probabilities(logits: Tensor) -> Tensor:
    return logits.log_softmax(dim=-1, dtype=torch.promote_types(logits.dtype, torch.float32))


def _expectation(log_p: Tensor, values: Tensor) -> Tensor:
    return torch.linalg.vecdot(log_p.exp(), values).mean()


def cross_entropy(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """The supervised term: SKAR's `L_fid`. Labels are `(n,)`, or soft and `(n, classes)`."""
    if logits.dim() == 3:
        logits, labels = logits.flatten(0, 1), torch.cat([labels] * len(logits))
    return F.cross_entropy(logits, labels, label_smoothing=smoothing)


def log_shares(logits: Tensor) -> Tensor:
    """`log g`, where `g` is the mean prediction. Finite even when a probability underflows."""
    return log_probabilities(logits).logsumexp(dim=-2) - math.log(logits.shape[-2])


def entropy_loss(logits: Tensor) -> Tensor:
    """The mean entropy of the predictions: SKAR's `L_adapt`, and the term of ENT and MME."""
    log_p = log_probabilities(logits)
    return -_expectation(log_p, log_p)


def balance_loss(logits: Tensor, log_prior: Tensor | None = None) -> Tensor:
    """`sum g (log g - log_prior)`, which pulls the batch's class shares `g` towards a prior.

    Without a prior this is SKAR's `L_reg`, which is lowest when all classes are equally common.
    """
    log_g = log_shares(logits)
    return _expectation(log_g, log_g if log_prior is None else log_g - log_prior)


def agreement_loss(logits: Tensor, other: Tensor) -> Tensor:
    """The mean of `KL(p || p')` over two views: SKAR's `L_ss`. Gradients reach both."""
    log_p = log_probabilities(logits)
    return _expectation(log_p, log_p - log_probabilities(other))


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
    """A prior for `balance_loss` that is uniform near balance and follows `shares` beyond it.

    With a uniform prior, a class is pushed with the force `log(K * share)`, which grows without
    limit for a class that is absent or dominant. This prior caps that force at `down` for common
    classes and `up` for rare ones, as the Huber loss caps that of an outlier.
    """
    deviation = (shares * shares.shape[-1]).clamp_min(1e-12).log()
    return (deviation - deviation.clamp(-up, down)).log_softmax(dim=-1)
