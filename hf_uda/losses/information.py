"""Terms that shape predictions on unlabelled images. Logits are `(n, classes)`; units are nats."""

import math

import torch
from torch import Tensor


def log_probabilities(logits: Tensor) -> Tensor:
    return logits.log_softmax(dim=1, dtype=torch.promote_types(logits.dtype, torch.float32))


def log_shares(logits: Tensor) -> Tensor:
    """`log g`, where `g` is the mean prediction. Finite even when a probability underflows."""
    return log_probabilities(logits).logsumexp(dim=0) - math.log(len(logits))


def entropy_loss(logits: Tensor) -> Tensor:
    """The mean entropy of the predictions: SKAR's `L_adapt`, and the term of ENT and MME."""
    log_p = log_probabilities(logits)
    return -(log_p.exp() * log_p).sum() / len(logits)


def balance_loss(logits: Tensor, log_prior: Tensor | float = 0.0) -> Tensor:
    """`sum g (log g - log_prior)`, which pulls the batch's class shares `g` towards a prior.

    Without a prior this is SKAR's `L_reg`, which is lowest when all classes are equally common.
    """
    log_g = log_shares(logits)
    return (log_g.exp() * (log_g - log_prior)).sum()


def agreement_loss(logits: Tensor, other: Tensor) -> Tensor:
    """The mean of `KL(p || p')` over two views: SKAR's `L_ss`. Gradients reach both."""
    log_p = log_probabilities(logits)
    return (log_p.exp() * (log_p - log_probabilities(other))).sum() / len(logits)
