"""Scores that need no target label. Higher is better; each is a proxy for accuracy, not a proof."""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import torch
from torch import Tensor

# Keeps the search for neighbours linear in the number of images.
MAX_QUERIES = 4096


def source_accuracy(logits: Any, labels: Any) -> float:
    """Accuracy on source images that were held out of training."""
    return (torch.as_tensor(logits).argmax(dim=1) == torch.as_tensor(labels)).double().mean().item()


def _probabilities(logits: Any) -> Iterator[Tensor]:
    return (x.softmax(dim=1, dtype=torch.float64) for x in torch.as_tensor(logits).split(4096))


def mutual_information(logits: Any) -> float:
    """Between image and predicted class, in nats. It favours equally common classes."""
    entropy, shares = 0.0, torch.zeros(len(logits[0]), dtype=torch.float64)
    for chunk in _probabilities(logits):
        entropy += torch.special.entr(chunk).sum().item() / len(logits)
        shares += chunk.sum(dim=0).cpu() / len(logits)
    return torch.special.entr(shares).sum().item() - entropy


def nuclear_norm(logits: Any) -> float:
    """Of the matrix of probabilities, over its largest possible value. It too favours balance."""
    gram = reduce(torch.add, (chunk.T @ chunk for chunk in _probabilities(logits)))
    norm = torch.linalg.eigvalsh(gram).clamp_min(0).sqrt().sum().item()
    return norm / math.sqrt(len(logits) * min(len(logits), len(gram)))


def neighbour_pairs(features: Any, count: int = 5) -> tuple[Tensor, Tensor]:
    """Some rows, `(m, 1)`, and the `count` others nearest to each by cosine, `(m, count)`."""
    points = torch.as_tensor(features).float()
    unit = points - points.mean(dim=0)
    unit /= unit.norm(dim=1, keepdim=True).clamp_min(1e-12)
    rows = torch.linspace(0, len(unit) - 1, min(len(unit), MAX_QUERIES)).round().long()
    found = []
    for chunk in rows.split(max(2**24 // len(unit), 1)):
        similarity = unit[chunk] @ unit.T
        similarity[torch.arange(len(chunk)), chunk] = -2
        found.append(similarity.topk(max(min(count, len(unit) - 1), 1), dim=1).indices)
    return rows[:, None], torch.cat(found)


def neighbour_disagreement(predicted: Tensor, pairs: tuple[Tensor, Tensor]) -> float:
    rows, near = pairs
    return (predicted[rows] != predicted[near]).double().mean().item()


def neighbour_agreement(logits: Any, features: Any, neighbours: int = 5) -> float:
    """How often an image's nearest neighbours in `features` are predicted as it is.

    Agreement by chance is discounted, as in Cohen's kappa, so one class for all scores 0.
    """
    return agreement_of_pairs(logits, neighbour_pairs(features, neighbours))


def agreement_of_pairs(logits: Any, pairs: tuple[Tensor, Tensor]) -> float:
    predicted = torch.as_tensor(logits).argmax(dim=1)
    observed = neighbour_disagreement(predicted, pairs)
    by_chance = 1 - (predicted.bincount().double() / len(predicted)).square().sum().item()
    return 1 - observed / by_chance if by_chance > 0 else 0.0


# Each takes the target's logits and the backbone's features.
TARGET_SCORES: dict[str, Callable[[Tensor, Tensor], float]] = {
    "mutual_information": lambda logits, _: mutual_information(logits),
    "nuclear_norm": lambda logits, _: nuclear_norm(logits),
    "neighbour_agreement": neighbour_agreement,
}


def target_scores(logits: Tensor, features: Tensor) -> dict[str, float]:
    return {name: score(logits, features) for name, score in TARGET_SCORES.items()}
