"""Do MCC, CORAL and DAN agree with skada's, in value and gradient, on random inputs?

MCC: the temperature is passed to both. skada lets the gradient through the certainty weights,
which TLlib does not, so its gradient is taken with those held constant.
CORAL: skada has the original form.
DAN: skada's kernel is `exp(-distance / sigma)`, unsquared, and its estimate includes each row's
kernel with itself. Our estimator is given that kernel, and the diagonal is added back.
"""

from collections.abc import Callable
from unittest.mock import patch

import torch
from skada.deep import losses as theirs
from torch import Tensor

from benchmarks import common
from hf_uda.losses.discrepancy import coral_loss, kernel_sum, squared_mmd
from hf_uda.losses.information import confusion_loss

Loss = Callable[[Tensor, Tensor], Tensor]
SIGMAS = [1.0, 4.0, 16.0]
TOLERANCE = 1e-5


def their_mcc(_: Tensor, logits: Tensor) -> Tensor:
    exp = torch.exp  # Only the weights call it.
    with patch("torch.exp", lambda values: exp(values).detach()):
        return theirs.mcc_loss(logits, T=2.5, eps=1e-30)


def our_dan(source: Tensor, target: Tensor) -> Tensor:
    rows, n = torch.cat([source, target]), len(source)
    distances = torch.cdist(rows, rows, compute_mode="donot_use_mm_for_euclid_dist")
    kernel = kernel_sum(distances, torch.tensor(SIGMAS))
    within = kernel[:n, :n] + kernel[n:, n:]
    off_diagonal = (within.sum() - within.trace()) / (n * (n - 1))
    return squared_mmd(kernel) + (within.trace() / n - off_diagonal) / n


PAIRS: dict[str, tuple[Loss, Loss]] = {
    "MCC": (lambda _, logits: confusion_loss(logits, 2.5), their_mcc),
    "CORAL": (lambda s, t: coral_loss(s, t, original=True), theirs.deepcoral_loss),
    "DAN": (our_dan, lambda s, t: theirs.dan_loss(s, t, SIGMAS)),
}


def differences(losses: tuple[Loss, Loss], seed: int) -> list[float]:
    """Relative, for the value and for the gradient."""
    torch.manual_seed(seed)
    rows, width = torch.randint(2, 65, (2,)).tolist()
    inputs = (3 * torch.randn(2, rows, width) + torch.randn(2, 1, width)).requires_grad_()
    values = [loss(*inputs) for loss in losses]
    gradients = [torch.autograd.grad(value, inputs)[0] for value in values]
    return [((a - b).abs().max() / b.abs().max()).item() for a, b in (values, gradients)]


def main() -> None:
    torch.set_default_dtype(torch.float64)
    worst = {
        name: torch.tensor([differences(losses, seed) for seed in range(200)]).amax(dim=0)
        for name, losses in PAIRS.items()
    }
    common.print_table(
        ["largest relative difference in 200 draws", "value", "gradient"],
        [[name, *(f"{x:.0e}" for x in found)] for name, found in worst.items()],
    )
    if not all((found < TOLERANCE).all() for found in worst.values()):
        raise SystemExit("The losses disagree.")


if __name__ == "__main__":
    main()
