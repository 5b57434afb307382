"""Batches as a function of (seed, step), so that resuming needs no replay."""

import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from hf_uda.data.pixels import Pixels

Batch = dict[str, Any]


class View(NamedTuple):
    """One augmented copy of a stream's batch.

    Attributes:
        stream: `source`, `target` or `target_labeled`.
        kind: `weak`, `jitter`, `grey` or `strong`.
    """

    stream: str
    kind: str = "weak"


def generator(*keys: int | str) -> np.random.Generator:
    return np.random.default_rng(
        [zlib.crc32(k.encode()) if isinstance(k, str) else k for k in keys]
    )


def steps_per_pass(size: int, batch_size: int) -> int:
    """A short last batch is dropped."""
    return max(size // batch_size, 1)


def draw_rows(size: int, batch_size: int, seed: int, stream: str, step: int) -> np.ndarray:
    """A full batch of row numbers. A stream smaller than one batch repeats its rows evenly."""
    number, position = divmod(step, steps_per_pass(size, batch_size))
    order = _shuffled(size, seed, stream, number)
    rows = order[position * batch_size : (position + 1) * batch_size]
    return rows.copy() if size >= batch_size else np.resize(rows, batch_size)


@lru_cache(maxsize=8)
def _shuffled(size: int, seed: int, stream: str, number: int) -> np.ndarray:
    return generator(seed, stream, number).permutation(size)


class Batches(torch.utils.data.Dataset):
    """Item `i` is step `i`'s batch.

    For each stream it holds `<stream>`, this process's `share` of the pixels or embeddings, and
    for the global batch `<stream>_rows` and, if the stream has labels, `<stream>_labels`.
    """

    def __init__(
        self,
        streams: Mapping[str, Pixels | np.ndarray],
        labels: Mapping[str, np.ndarray],
        *,
        batch_size: int,
        steps: int,
        seed: int,
        share: slice,
    ) -> None:
        self.streams, self.labels = streams, labels
        self.batch_size, self.steps, self.seed, self.share = batch_size, steps, seed, share

    def __len__(self) -> int:
        return self.steps

    def __getitem__(self, step: int) -> Batch:
        if step >= self.steps:
            raise IndexError(step)
        batch: Batch = {"step": step}
        for name, inputs in self.streams.items():
            rows = draw_rows(len(inputs), self.batch_size, self.seed, name, step)
            batch[name] = torch.from_numpy(inputs[rows[self.share]])
            batch[f"{name}_rows"] = torch.from_numpy(rows)
            if name in self.labels:
                batch[f"{name}_labels"] = torch.from_numpy(self.labels[name][rows])
        return batch
