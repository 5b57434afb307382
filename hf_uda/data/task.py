"""The data of one adaptation run, with the target's labels held apart from its images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from datasets import Dataset

from hf_uda.data.pixels import column
from hf_uda.errors import InputError, some
from hf_uda.files import content_digest

LABELLED_ROLES = ("source", "target_labeled", "eval")


@dataclass(frozen=True, eq=False)
class AdaptationTask:
    """Built by `load_task`.

    Each data set has the columns `image`, `path` and `digest`, and is ordered by digest, so that
    neither file names nor folders can steer training. All but `target` also have `label`.

    Attributes:
        source: None where a trained classifier is adapted without one.
        hidden_labels: The target's labels, -1 where there is none. For scoring only.
        origins: For each role, where its images came from.
        options: The `DataOptions` that were set.
    """

    classes: list[str]
    target: Dataset
    hidden_labels: np.ndarray
    source: Dataset = None
    target_labeled: Dataset | None = None
    eval: Dataset | None = None
    shots: int | None = None
    skipped: list[dict[str, str]] = field(default_factory=list)
    origins: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def cache_images(self) -> bool:
        return not self.options.get("no_cache")

    @property
    def roles(self) -> dict[str, Dataset]:
        roles = ("source", "target", "target_labeled", "eval")
        return {role: rows for role in roles if (rows := getattr(self, role)) is not None}

    @cached_property
    def digests(self) -> dict[str, list[str]]:
        return {role: column(rows, "digest") for role, rows in self.roles.items()}

    @cached_property
    def labels(self) -> dict[str, np.ndarray]:
        """The labels of every role but the target."""
        labelled = [role for role in self.roles if role in LABELLED_ROLES]
        return {role: np.array(column(self.roles[role], "label"), np.int64) for role in labelled}

    @property
    def scored_role(self) -> str:
        return "target" if self.eval is None else "eval"

    @cached_property
    def scored_labels(self) -> np.ndarray:
        """Labels of `scored_role`; -1 where there is none, or where training was given it."""
        labels = self.labels.get("eval", self.hidden_labels)
        given = set(self.digests.get("target_labeled", ()))
        return np.where([d in given for d in self.digests[self.scored_role]], -1, labels)

    def fingerprint(self) -> dict[str, str]:
        """A digest of all that training reads, by role."""
        parts = {"classes": content_digest(repr(self.classes).encode())}
        for role in sorted(self.roles.keys() - {"eval"}):
            labels = self.labels[role].tobytes() if role in self.labels else b""
            parts[role] = content_digest("".join(self.digests[role]).encode() + labels)
        return parts

    def scored_digest(self) -> str:
        images = "".join(self.digests[self.scored_role])
        return content_digest(images.encode() + self.scored_labels.tobytes())

    def select(self, role: str, rows: Sequence[int] | np.ndarray) -> Self:
        """The same task with only some rows of one role."""
        kept = np.sort(rows)
        changes: dict[str, Any] = {role: self.roles[role].select(kept)}
        if role == "target":
            changes["hidden_labels"] = self.hidden_labels[kept]
        return replace(self, **changes)

    def with_shots(self, shots: int, seed: int) -> Self:
        """Reveal `shots` labels of each class that the target has."""
        counts = self._counts(self.hidden_labels)
        if not counts:
            raise InputError("--shots draws from the target's labels, but the target has none.")
        if short := [f"{name} ({count})" for name, count in counts.items() if count < shots]:
            raise InputError(
                f"--shots is {shots}, but the target has fewer images of {some(short)}."
            )
        order = np.random.default_rng(seed).permutation(len(self.target))
        by_class = [order[self.hidden_labels[order] == k][:shots] for k in range(len(self.classes))]
        rows = np.sort(np.concatenate(by_class))
        table = self.target.with_format("arrow")[rows.tolist()].combine_chunks()
        drawn = Dataset(table, fingerprint=content_digest(rows.tobytes()))
        drawn = drawn.add_column("label", self.hidden_labels[rows].tolist())
        return replace(self, target_labeled=drawn, shots=shots)

    def summary(self) -> dict[str, Any]:
        """What `hf-uda inspect --json` prints."""
        summary: dict[str, Any] = {"classes": self.classes}
        for role, labels in (self.labels | {"target": self.hidden_labels}).items():
            summary[role] = {
                "images": len(labels),
                "labeled": int((labels >= 0).sum()),
                "per_class": self._counts(labels),
            }
        return summary | {"skipped": self.skipped}

    def _counts(self, labels: np.ndarray) -> dict[str, int]:
        counts = np.bincount(labels[labels >= 0], minlength=len(self.classes))
        return {name: int(count) for name, count in zip(self.classes, counts, strict=True) if count}
