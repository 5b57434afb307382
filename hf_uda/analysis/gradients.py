"""Why SKAR needs both of its target terms: their derivatives in one logit."""

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from hf_uda.analysis.drawing import Runs, panels
from hf_uda.losses.information import entropy_loss

CLASSES = 5


def derivatives(x: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Of the entropy and the balance term, in the logit of a class whose probability is `x`.

    `share` is that class's part of the batch, held fixed. The other classes are all alike.
    """
    logits = _distribution(torch.as_tensor(x)).log().requires_grad_()
    log_g = _distribution(torch.tensor([share], dtype=torch.float64)).log()
    terms = entropy_loss(logits) * len(x), (logits.softmax(dim=1) * log_g).sum()
    entropy, balance = (torch.autograd.grad(term, logits)[0][:, 0].numpy() for term in terms)
    return entropy, balance


def _distribution(first: Tensor) -> Tensor:
    others = ((1 - first) / (CLASSES - 1))[:, None].expand(-1, CLASSES - 1)
    return torch.cat([first[:, None], others], dim=1)


def gradient_plot(_: Runs) -> Figure:
    figure, (row,) = panels(1, 3, (3.4, 2.9), sharey=True)
    x = np.linspace(0.001, 0.999, 300)
    for axes, share in zip(row, (0.2, 0.6, 0.1), strict=True):
        entropy, balance = derivatives(x, share)
        axes.axhline(0, color="0.8", linewidth=1)
        axes.axvline(share, color="0.8", linewidth=1)
        axes.plot(x, entropy, "--", label="entropy")
        axes.plot(x, balance, ":", label="balance")
        axes.plot(x, entropy + balance, color="black", label="sum")
        axes.set(
            title=f"share of the batch: {share}", xlabel="the image's probability for the class"
        )
    row[0].set_ylabel("derivative (below 0 reinforces)")
    row[0].legend(frameon=False)
    return figure
