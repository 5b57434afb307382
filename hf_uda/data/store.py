"""A disk cache of equally shaped arrays, one per image, looked up by the image's digest."""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from hf_uda import distributed
from hf_uda.errors import InputError
from hf_uda.files import cache_root, content_digest, require_space, staging

ROWS_PER_SHARD = 4096
Rows = Iterator[tuple[str, np.ndarray]]


class RowStore:
    """Append-only shards: `<id>.rows` holds raw arrays and `<id>.json` their digests.

    The index is renamed into place last and no shard ever changes, so runs can share a store
    without locks, and a killed one loses at most the shard it was writing.
    """

    def __init__(
        self,
        area: str,
        settings: dict[str, Any],
        shape: tuple[int, ...],
        dtype: type,
        digests: Sequence[str],
    ) -> None:
        key = json.dumps([settings, shape, np.dtype(dtype).str], sort_keys=True)
        self.folder = cache_root() / area / content_digest(key.encode())
        self.shape, self.dtype, self.digests = shape, dtype, digests
        self.row_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        # Only the wanted rows are indexed, so memory does not grow with what other runs cached.
        self._places: dict[str, tuple[str, int] | None] = dict.fromkeys(digests)
        self._maps: dict[str, np.ndarray] = {}
        self._indexed: set[str] = set()
        self._read_indexes()

    def __contains__(self, digest: str) -> bool:
        return self._places[digest] is not None

    def __getstate__(self) -> dict[str, Any]:
        # Pickling a memory map for a loader worker would copy all of its contents.
        return self.__dict__ | {"_maps": {}}

    def fill(self, compute: Callable[[list[int]], Rows], advice: str = "") -> None:
        """Store what is missing. `compute` gets positions in `digests` and yields their rows.

        The processes of one machine each take a share. `compute` may leave out what it cannot make.
        """
        digests = self.digests
        missing = list({d: i for i, d in enumerate(digests) if d not in self}.values())
        require_space(self.folder, len(missing) * self.row_bytes, "The cache", advice)
        index, count = distributed.machine_share()
        # Shares are fixed by digest, since processes may disagree on what is missing by now.
        mine = [i for i in missing if int(digests[i][:8], 16) % count == index]
        if mine:
            rows = compute(mine)
            while self._write_shard(islice(rows, ROWS_PER_SHARD)):
                pass
        distributed.barrier()
        self._read_indexes()

    def take(self, digests: Sequence[str]) -> np.ndarray:
        rows: np.ndarray = np.empty((len(digests), *self.shape), self.dtype)
        for position, digest in enumerate(digests):
            if (place := self._places[digest]) is None:
                raise InputError(
                    f"The cache {self.folder} was cleared while in use. Run the command again."
                )
            shard, row = place
            if shard not in self._maps:
                mapped: np.ndarray = np.memmap(self.folder / f"{shard}.rows", self.dtype, "r")
                self._maps[shard] = np.asarray(mapped).reshape(-1, *self.shape)
            rows[position] = self._maps[shard][row]
        return rows

    def _write_shard(self, rows: Iterable[tuple[str, np.ndarray]]) -> int:
        name, digests = uuid.uuid4().hex, []
        with staging(self.folder) as scratch:
            # Plain writes: a full disk raises here, where a memory map would kill the process.
            with (scratch / "rows").open("wb") as file:
                for digest, row in rows:
                    file.write(np.ascontiguousarray(row, self.dtype).data)
                    digests.append(digest)
            if digests:
                (scratch / "index").write_text(json.dumps(digests))
                (scratch / "rows").rename(self.folder / f"{name}.rows")
                (scratch / "index").rename(self.folder / f"{name}.json")
        return len(digests)

    def _read_indexes(self) -> None:
        for index in sorted(self.folder.glob("*.json")):
            shard = index.stem
            if shard in self._indexed:
                continue
            try:
                digests = json.loads(index.read_bytes())
                whole = index.with_suffix(".rows").stat().st_size == len(digests) * self.row_bytes
            except (OSError, ValueError):
                whole = False  # Damaged from outside, by a power cut say: its rows are made again.
            if whole:
                self._indexed.add(shard)
                self._places.update(
                    (d, (shard, i)) for i, d in enumerate(digests) if d in self._places
                )
