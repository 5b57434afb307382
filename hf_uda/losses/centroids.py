"""SHOT's pseudo-labels (Liang et al., 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def centroid_labels(features: Tensor, logits: Tensor) -> Tensor:
    """Two rounds of labelling by the nearest class centroid, among the classes that are predicted.

    The first round's centroids are weighted by the probabilities, the second's by the first labels.
    """
    unit = F.normalize(F.pad(features, (0, 1), value=1.0), dim=1)

    def nearest(sums: Tensor, labels: Tensor) -> Tensor:
        absent = labels.bincount(minlength=len(sums)) == 0
        return (unit @ F.normalize(sums, dim=1).T).masked_fill_(absent, -torch.inf).argmax(dim=1)

    sums = logits.softmax(dim=1).T @ unit
    labels = nearest(sums, logits.argmax(dim=1))
    return nearest(torch.zeros_like(sums).index_add_(0, labels, unit), labels)
