"""Gradient reversal (Ganin et al., 2016)."""

from torch import Tensor


def reverse_gradient(values: Tensor, strength: float = 1.0) -> Tensor:
    """The identity going forwards; going backwards, the gradient times `-strength`."""
    constant = values.detach()
    return constant - strength * (values - constant)
