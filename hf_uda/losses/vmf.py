"""The von Mises-Fisher contrastive loss of cSSDA, and the Bessel terms that it needs."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

MAX_CONCENTRATION = 1e5
MIN_DIMENSION = 16
# Debye's polynomials u1..u4: u_k(t) = t^k * (c0 + c1 t^2 + c2 t^4 + ...) / divisor.
_DEBYE = (
    ((3, -5), 24),
    ((81, -462, 385), 1152),
    ((30375, -369603, 765765, -425425), 414720),
    ((4465125, -94121676, 349922430, -446185740, 185910725), 39813120),
)


class VMFClasses(NamedTuple):
    """One density per class: unit `mean` `(K, d)`, `concentration` `(K,)` and `prior` `(K,)`."""

    mean: Tensor
    concentration: Tensor
    prior: Tensor


def _reduced_log_bessel(order: float, squared: Tensor) -> Tensor:
    """`log I_order(k) - order log k` from `k ** 2`, in which it is smooth at zero."""
    radius = (squared + order**2).sqrt()
    t = order / radius
    coefficients = [1.0] + [0.0] * (3 * len(_DEBYE))
    for k, (terms, divisor) in enumerate(_DEBYE, start=1):
        for j, term in enumerate(terms):
            coefficients[k + 2 * j] += term / divisor / order**k
    series = coefficients[-1] * t
    for coefficient in reversed(coefficients[1:-1]):
        series = (series + coefficient) * t
    leading = radius - order * (order + radius).log() - (2 * math.pi * radius).log() / 2
    return leading + series.log1p()


def _order(dimension: int) -> float:
    if dimension < MIN_DIMENSION:
        raise ValueError(
            f"The features have {dimension} dimensions; the expansion of the Bessel function "
            f"is accurate only from {MIN_DIMENSION}."
        )
    return dimension / 2 - 1


def log_normaliser(concentration: Tensor, dimension: int) -> Tensor:
    """`log C_d(kappa)`, the density's constant, in float64."""
    reduced = _reduced_log_bessel(_order(dimension), concentration.double() ** 2)
    return -reduced - dimension / 2 * math.log(2 * math.pi)


def mean_length(concentration: Tensor, dimension: int) -> Tensor:
    """`A_d(kappa)`, the expected cosine between a sample and its mean direction, in float64."""
    order, squared = _order(dimension), concentration.double() ** 2
    ratio = _reduced_log_bessel(order + 1, squared) - _reduced_log_bessel(order, squared)
    return concentration * ratio.exp()


def fit_vmf(sums: Tensor, counts: Tensor) -> VMFClasses:
    """Estimate the densities from each class's sum of unit features, `(K, d)`, and its count.

    Concentration follows Banerjee et al. (2005) and is capped, as one sample has no spread.
    A class without samples gets prior 0, which leaves it out of the loss's denominator.
    """
    counts = counts.double()
    average = sums.double() / counts.clamp_min(1)[:, None]
    length = average.norm(dim=1)
    estimate = length * (sums.shape[1] - length**2) / (1 - length**2).clamp_min(1e-12)
    prior = counts / counts.sum().clamp_min(1)
    return VMFClasses(F.normalize(average, dim=1), estimate.clamp_max(MAX_CONCENTRATION), prior)


def vmf_contrastive_loss(
    features: Tensor,
    labels: Tensor,
    classes: VMFClasses,
    temperature: float = 0.7,
    reduction: str = "mean",
) -> Tensor:
    """Supervised contrastive loss against infinitely many samples of each class's density.

    For a unit feature `z` with label `y`, and `k~ = |kappa_k mu_k + z / temperature|`:

        -A(kappa_y) (mu_y . z) / temperature + log sum_k pi_k C(kappa_k) / C(k~_k)

    Every class takes part in every step, however rare. Only an `(n, K)` matrix of cosines is
    formed, and nothing waits for the device. It is computed in float64, because the ratio is a
    difference of order 1 between logarithms as large as 1e5.

    Args:
        features: Unit vectors, `(n, d)` with `d` of 16 or more. Only these get a gradient.
        labels: Their classes, `(n,)`.
        classes: The densities, as from `fit_vmf`.
        temperature: The contrastive temperature `tau`.
        reduction: `mean` for a scalar, or `none` for one value per row.

    Returns:
        The loss in float64. It can be negative.

    Example:
        >>> z, y = torch.eye(16)[:2], torch.tensor([0, 1])
        >>> round(vmf_contrastive_loss(z, y, fit_vmf(z, torch.ones(2))).item(), 3)
        -0.478
    """
    dimension = features.shape[1]
    mean, concentration, prior = (part.detach().double() for part in classes)
    cosines = features.double() @ mean.T / temperature
    squared = concentration**2
    tilted = squared + 2 * concentration * cosines + temperature**-2
    order = _order(dimension)
    log_ratio = _reduced_log_bessel(order, tilted) - _reduced_log_bessel(order, squared)
    # With no sample of any class, log 0 everywhere would make the loss infinite.
    log_prior = torch.where(prior.sum() > 0, prior.log(), -math.log(len(prior)))
    positive = (mean_length(concentration, dimension) * cosines).gather(1, labels[:, None])
    losses = (log_prior + log_ratio).logsumexp(dim=1) - positive[:, 0]
    return {"mean": losses.mean(), "none": losses}[reduction]
