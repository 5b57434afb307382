"""Inputs that `datasets` holds: Hub ids, parquet files, saved data sets and Python objects."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import ClassLabel, Dataset

from hf_uda.data.readers.listing import (
    IMAGE_STORAGE,
    Entry,
    Listing,
    Request,
    file_images,
    find_column,
    label_text,
    split_named,
)
from hf_uda.errors import InputError, first_line, some
from hf_uda.files import build_once, cache_root, file_digest

Splits = Sequence[tuple[str, Dataset]]


def load_hub(
    repo_id: str, config: str | None = None, revision: str | None = None
) -> Mapping[str, Dataset]:
    try:
        return datasets.load_dataset(repo_id, config, revision=revision)
    except Exception as error:  # The type depends on the client's version and on being offline.
        raise InputError(
            f"no such file or folder exists, and the Hub did not give a data set {repo_id} "
            f"({first_line(error)})."
        ) from error


def read_hub(repo_id: str, request: Request) -> Listing:
    listing = read_datasets(load_hub(repo_id, request.config, request.revision), request)
    listing.hub_id = repo_id
    return listing


def read_saved(folder: Path, request: Request) -> Listing:
    try:
        loaded = datasets.load_from_disk(str(folder))
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"the saved data set cannot be loaded: {first_line(error)}.") from error
    return read_datasets(loaded, request, folder)


def read_datasets(
    data: Dataset | Mapping[str, Dataset], request: Request, root: Path | None = None
) -> Listing:
    splits = list(data.items()) if isinstance(data, Mapping) else [(data.split or "train", data)]
    return _read_splits([(str(name), rows) for name, rows in splits], request, root or Path.cwd())


def holds_images(parquet: Path) -> bool:
    """Whether a parquet file embeds pictures, as opposed to listing or describing them."""
    try:
        return any(_is_embedded(field.type) for field in pq.read_schema(parquet))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{parquet.name} is not a readable parquet file.") from error


def read_parquet(root: Path, files: Sequence[str], request: Request) -> Listing:
    if request.config:
        files = [file for file in files if request.config in file.split("/")] or files
    splits = [(_split_of(file), load_parquet(root / file)) for file in files]
    return _read_splits(splits, request, root)


def _split_of(file: str) -> str:
    stem = PurePosixPath(file).stem
    sharded = "-of-" in stem  # the Hub's `<split>-00000-of-00002`
    return split_named(stem) or (stem.split("-")[0] if sharded else split_named(file) or "train")


def load_parquet(parquet: Path) -> Dataset:
    """Convert to Arrow, keyed by content: the cache of `datasets` trusts modification times."""
    destination = cache_root() / "tables" / file_digest(parquet)
    with build_once(destination) as folder:
        if folder is not None:
            with (
                pq.ParquetFile(parquet, buffer_size=1 << 20) as reader,
                (folder / "data.arrow").open("wb") as file,
                pa.ipc.new_stream(file, reader.schema_arrow) as writer,
            ):
                for batch in reader.iter_batches(batch_size=128):
                    writer.write_batch(batch)
    return Dataset.from_file(str(destination / "data.arrow"))


def _is_embedded(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _read_splits(splits: Splits, request: Request, root: Path) -> Listing:
    chunks: list[pa.Array] = []
    entries: list[Entry] = []
    files: list[str] = []
    numbering: dict[str, str] = {}
    rows_so_far: dict[str, int] = {}
    for split, dataset in splits:
        table = dataset.with_format("arrow")[:]
        images = _images(table, request, root)
        label, domain = (find_column(k, table.column_names, request) for k in ("label", "domain"))
        labels, domains = (_names(dataset, table, name) for name in (label, domain))
        if label and isinstance(dataset.features[label], ClassLabel):
            numbering |= {str(i): name for i, name in enumerate(dataset.features[label].names)}
        files += [file for chunk in images.chunks for file in chunk.field("path").to_pylist()]
        first, part = rows_so_far.get(split, 0), split_named(split) or split
        for i in range(len(table)):
            entries.append(Entry(len(entries), f"{split}/{first + i}", labels[i], part, domains[i]))
        rows_so_far[split] = first + len(table)
        chunks += images.chunks
    # Rows go by their file names only where those tell them apart.
    if all(files) and len(set(files)) == len(files):
        names = _below_common_folder(files)
        entries = [entry._replace(path=names[entry.row]) for entry in entries]
    return Listing(pa.chunked_array(chunks, IMAGE_STORAGE), entries, numbering=numbering)


def _images(table: pa.Table, request: Request, root: Path) -> pa.ChunkedArray:
    """The image column in the storage form of `datasets.Image`, without copying any picture."""
    embedded = [field.name for field in table.schema if _is_embedded(field.type)]
    only_one = len(embedded) == 1 and not request.image_column
    name = embedded[0] if only_one else find_column("image", table.column_names, request)
    values = table[name]
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return file_images(path and root / path for path in values.to_pylist())
    if not _is_embedded(values.type):
        raise InputError(f"its column {name!r} holds neither images nor paths to them.")
    chunks = [datasets.Image().cast_storage(_narrow(chunk)) for chunk in values.chunks]
    return pa.chunked_array(chunks, IMAGE_STORAGE)


def _narrow(chunk: pa.Array) -> pa.Array:
    return chunk.cast(pa.binary()) if pa.types.is_large_binary(chunk.type) else chunk


def _names(dataset: Dataset, table: pa.Table, column: str | None) -> list[str | None]:
    if column is None:
        return [None] * len(table)
    if pa.types.is_nested(table[column].type):
        raise InputError(f"its column {column!r} holds several values a row; one is needed.")
    values, feature = table[column].to_pylist(), dataset.features[column]
    if isinstance(feature, ClassLabel):
        names = dict(enumerate(feature.names))
        if strays := set(values) - set(names) - {None, -1}:
            raise InputError(f"its column {column!r} holds numbers with no name: {some(strays)}.")
        return [names.get(value) for value in values]
    texts = {value: label_text(value) for value in set(values)}
    return [texts.get(value) for value in values]


def _below_common_folder(files: list[str]) -> list[str]:
    if not files or not all(Path(file).is_absolute() for file in files):
        return files
    common = os.path.commonpath([Path(file).parent for file in files])
    return [Path(file).relative_to(common).as_posix() for file in files]
