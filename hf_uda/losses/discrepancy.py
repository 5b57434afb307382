"""Distances between the two domains' features, `(n, d)` each: DAN's and CORAL's."""

import torch
from torch import Tensor


def kernel_sum(distances: Tensor, scales: Tensor) -> Tensor:
    """`sum_j exp(-distances / scales[j])`."""
    return (distances * (-1 / scales).view(-1, 1, 1)).exp().sum(dim=0)


def squared_mmd(kernel: Tensor, linear: bool = False) -> Tensor:
    """The unbiased estimate, from the kernel matrix of the source's rows and then the target's.

    The `linear` form pairs each row only with the next, and is noisier.
    """
    n = len(kernel) // 2
    source, target, cross = kernel[:n, :n], kernel[n:, n:], kernel[:n, n:]
    if linear:
        return (source + target - cross - cross.T).roll(-1, dims=1).diagonal().mean()
    within = source + target
    return (within.sum() - within.diagonal().sum()) / (n * (n - 1)) - 2 * cross.mean()


def mmd_loss(source: Tensor, target: Tensor, linear: bool = False) -> Tensor:
    """Under five Gaussian kernels, whose widths follow the batch's mean squared distance."""
    rows = torch.cat([source, target])
    rows = rows - rows.detach().mean(dim=0)  # Keeps the subtraction below accurate.
    gram = rows @ rows.T
    norms = gram.diagonal()
    squared = norms[:, None] + norms - 2 * gram
    widths = 2.0 ** torch.arange(-3, 2, device=rows.device)
    scales = 2 * widths * squared.detach().mean().clamp_min(1e-12)
    return squared_mmd(kernel_sum(squared, scales), linear)


def coral_loss(source: Tensor, target: Tensor, original: bool = False) -> Tensor:
    """The mean squared difference of the covariances, plus that of the means.

    The `original` form of Sun and Saenko is a quarter of the first term alone.
    """
    means = source.mean(dim=0), target.mean(dim=0)
    # `torch.cov` would wait for the device.
    first, second = source - means[0], target - means[1]
    covariance = first.T @ first / (len(first) - 1) - second.T @ second / (len(second) - 1)
    spread = covariance.square().mean()
    return spread / 4 if original else spread + (means[0] - means[1]).square().mean()
