"""Random access to a data set's resized pixels, decoded once and kept on disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from datasets import Dataset

from hf_uda.console import progress
from hf_uda.data.decoding import (
    DECODER_VERSION,
    Encoded,
    Unreadable,
    map_pictures,
    read_bytes,
    stored_pixels,
)
from hf_uda.data.store import Rows, RowStore
from hf_uda.errors import InputError
from hf_uda.files import content_digest
from hf_uda.preprocessing import Preprocessing

Fetch = Callable[[Sequence[int]], Iterable[Encoded]]


def column(dataset: Dataset, name: str) -> list:
    """One column's stored values, without decoding images or touching other columns."""
    batches = dataset.select_columns(name).with_format("arrow").iter(batch_size=4096)
    return [value for batch in batches for value in batch[name].to_pylist()]


def decoder_settings(preprocessing: Preprocessing) -> dict[str, object]:
    return {"decoder": DECODER_VERSION, "interpolation": preprocessing.interpolation}


def cache_pixels(
    digests: Sequence[str], fetch: Fetch, preprocessing: Preprocessing
) -> tuple[RowStore, dict[str, str]]:
    """Decode what the cache lacks. Also returns the reason for each digest that failed."""
    side = preprocessing.stored_size
    store = RowStore("images", decoder_settings(preprocessing), (side, side, 3), np.uint8, digests)
    failures: dict[str, str] = {}

    def decode_missing(positions: list[int]) -> Rows:
        wanted = [digests[i] for i in positions]
        results = _decode(wanted, fetch(positions), preprocessing)
        for pixels, digest in zip(
            progress(results, "Decoding", total=len(wanted)), wanted, strict=True
        ):
            if isinstance(pixels, Unreadable):
                failures[digest] = str(pixels)
            else:
                yield digest, pixels

    store.fill(decode_missing, advice="With --no_cache, images are decoded as needed.")
    return store, failures


def _decode(
    digests: Sequence[str], pictures: Iterable[Encoded], preprocessing: Preprocessing
) -> Iterator[np.ndarray | Unreadable]:
    return map_pictures(partial(_checked, preprocessing), zip(digests, pictures, strict=True))


def _checked(preprocessing: Preprocessing, item: tuple[str, Encoded]) -> np.ndarray:
    digest, encoded = item
    data = read_bytes(encoded)
    if content_digest(data) != digest:
        raise Unreadable("the file changed while it was in use")
    return stored_pixels(data, preprocessing)


class Pixels:
    """`pixels[rows]` is uint8 `(len(rows), stored_size, stored_size, 3)`."""

    def __init__(self, dataset: Dataset, preprocessing: Preprocessing, cache: bool = True) -> None:
        self.preprocessing = preprocessing
        self.digests: list[str] = column(dataset, "digest")
        self._table = dataset.with_format("arrow")
        self._store = cache_pixels(self.digests, self._fetch, preprocessing)[0] if cache else None

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        positions = [int(row) for row in rows]
        digests = [self.digests[row] for row in positions]
        if self._store is not None and all(digest in self._store for digest in digests):
            return self._store.take(digests)
        decoded = []
        results = _decode(digests, self._fetch(positions), self.preprocessing)
        for pixels, row in zip(results, positions, strict=True):
            if isinstance(pixels, Unreadable):
                raise InputError(f"Cannot use {self._table[row]['path'][0]}: {pixels}.")
            decoded.append(pixels)
        return np.stack(decoded)

    def _fetch(self, rows: Sequence[int]) -> Iterator[Encoded]:
        for start in range(0, len(rows), 32):
            yield from self._table[rows[start : start + 32]]["image"].to_pylist()

    def channel_statistics(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Mean and deviation of each channel, on a scale of 0 to 1."""
        counts = np.zeros((3, 256))
        for start in range(0, len(self), 256):
            values = self[range(start, min(start + 256, len(self)))].reshape(-1, 3)
            counts += [np.bincount(values[:, channel], minlength=256) for channel in range(3)]
        shares, tones = counts / counts[0].sum(), np.arange(256) / 255
        mean = shares @ tones
        deviation = np.sqrt(np.maximum(shares @ tones**2 - mean**2, 1e-6))
        return tuple(mean.tolist()), tuple(deviation.tolist())
