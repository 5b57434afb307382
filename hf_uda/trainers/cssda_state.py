"""What the semi-supervised family remembers between steps. Buffers, so checkpoints hold it."""

import torch
from torch import Tensor, nn

from hf_uda.losses.vmf import VMFClasses, fit_vmf


def class_totals(features: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Each class's sum and count. A matrix product, as `index_add` on a GPU is not repeatable."""
    members = (torch.arange(classes, device=labels.device)[:, None] == labels).to(features.dtype)
    return members @ features, members.sum(dim=1)


class Centres(nn.Module):
    """SLA's mean target feature for each predicted class."""

    centres: Tensor
    known: Tensor

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(classes, width))
        self.register_buffer("known", torch.zeros(classes, dtype=torch.bool))

    def update(self, features: Tensor, predicted: Tensor) -> None:
        """A class that nothing is predicted as keeps the centre that it had."""
        sums = features.new_zeros(self.centres.shape).index_add_(0, predicted, features)
        counts = predicted.bincount(minlength=len(sums))
        means, seen = (x.to(self.known.device) for x in (sums / counts[:, None], counts > 0))
        self.centres.copy_(torch.where(seen[:, None], means, self.centres))
        self.known |= seen


class Banks(nn.Module):
    """Sums and counts of unit features by class. Index 0 is the active bank, 1 the running one."""

    sums: Tensor
    counts: Tensor

    def __init__(self, classes: int, width: int, dtype: torch.dtype = torch.float64) -> None:
        super().__init__()
        self.register_buffer("sums", torch.zeros(2, classes, width, dtype=dtype))
        self.register_buffer("counts", torch.zeros(2, classes, dtype=dtype))

    def add(self, features: Tensor, labels: Tensor) -> None:
        sums, counts = class_totals(features.detach().to(self.sums), labels, self.counts.shape[1])
        self.sums += sums
        self.counts += counts

    def end_pass(self) -> None:
        """The running bank becomes the active one, but for classes that it has not seen."""
        seen = self.counts[1] > 0
        self.sums[0] = torch.where(seen[:, None], self.sums[1], self.sums[0])
        self.counts[0] = torch.where(seen, self.counts[1], self.counts[0])
        self.sums[1].zero_()
        self.counts[1].zero_()

    def densities(self, device: torch.device) -> VMFClasses:
        return fit_vmf(self.sums[0].to(device), self.counts[0].to(device))
