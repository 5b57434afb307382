"""The one reader behind `adapt`, `inspect`, `predict` and `evaluate`."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from datasets import Dataset

from hf_uda.console import say
from hf_uda.data.readers import arrow
from hf_uda.data.readers.archives import ARCHIVE_SUFFIXES, unpack
from hf_uda.data.readers.folders import find_folder, read_folder, sub_folders, suffix, walk
from hf_uda.data.readers.listing import (
    IMAGE_SUFFIXES,
    Entry,
    Listing,
    Request,
    file_images,
    name_key,
    split_named,
)
from hf_uda.data.readers.lists import LIST_SUFFIXES, read_list
from hf_uda.errors import InputError, some

Input: TypeAlias = str | os.PathLike[str] | Dataset | Mapping[str, Dataset]
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_METADATA_FILE = re.compile(r"(.*/)?(metadata|labels)\.(csv|tsv|jsonl|parquet)", re.IGNORECASE)


def read(data: Input, request: Request) -> Listing:
    """List the images of any supported input, without opening them."""
    in_memory = isinstance(data, Dataset | Mapping)
    if not in_memory and not isinstance(data, str | os.PathLike):
        raise InputError(
            f"The {request.role} must be a path, a Hub id, a Dataset or a DatasetDict, "
            f"not {type(data).__name__}."
        )
    name = f"<{type(data).__name__}>" if in_memory else str(data)
    try:
        listing = arrow.read_datasets(data, request) if in_memory else _read_named(name, request)
        listing.name = name
        _pick_domain(listing, request)
        _pick_split(listing, request)
        if not listing.entries:
            raise InputError("it holds no images.")
    except InputError as error:
        raise InputError(f"Cannot use the {request.role} {name}: {error}") from error.__cause__
    return listing


def _read_named(name: str, request: Request) -> Listing:
    path = Path(name).expanduser()
    if not name or not path.exists():
        is_file_name = name.lower().endswith((*LIST_SUFFIXES, *ARCHIVE_SUFFIXES, ".parquet"))
        # A mistyped path is not sent to the Hub.
        if _HUB_ID.fullmatch(name) and not is_file_name and not path.parent.is_dir():
            return arrow.read_hub(name, request)
        raise InputError("no such file or folder exists.")
    path = path.absolute()
    if path.is_dir():
        return _read_directory(path, request)
    kind = suffix(path.name)
    if path.name.lower().endswith(ARCHIVE_SUFFIXES):
        return _read_directory(unpack(path), request)
    if kind == ".parquet" and arrow.holds_images(path):
        return arrow.read_parquet(path.parent, [path.name], request)
    if kind in (*LIST_SUFFIXES, ".parquet"):
        return read_list(path, request)
    if kind in IMAGE_SUFFIXES:
        return read_folder(path.parent, [path.name], request)
    raise InputError(
        "it is not a folder, an image, a zip or tar archive, a parquet file, or a list "
        f"({', '.join(LIST_SUFFIXES)})."
    )


def _read_directory(root: Path, request: Request) -> Listing:
    if request.domain is not None and (folder := find_folder(root, [str(request.domain)])):
        listing = _read_directory(folder, replace(request, domain=None))
        listing.entries = [entry._replace(domain=request.domain) for entry in listing.entries]
        return listing
    files, skipped = walk(root)
    present = set(files)
    saved = [f for f in files if f.rpartition("/")[2] == "dataset_dict.json"] or [
        f for f in files if f.endswith("state.json") and f[:-10] + "dataset_info.json" in present
    ]
    tables = [f for f in files if suffix(f) == ".parquet" and arrow.holds_images(root / f)]
    metadata = [file for file in files if _METADATA_FILE.fullmatch(file)]
    if len(saved) == 1:
        listing = arrow.read_saved((root / saved[0]).parent, request)
    elif tables:
        listing = arrow.read_parquet(root, tables, request)
    elif metadata:
        listing = _read_described(root, files, metadata, request)
    elif request.domain is not None:
        folders = some(folder.name for folder in sub_folders(root)) or "none"
        raise InputError(f"it has no domain {request.domain!r}; its folders are {folders}.")
    else:
        listing = read_folder(root, files, request)
    listing.skipped += skipped
    return listing


def _read_described(root: Path, files: list[str], metadata: list[str], request: Request) -> Listing:
    """Labels come from the metadata files; pictures that those leave out have none."""
    found = read_folder(root, files, replace(request, ignore_labels=True))
    by_path = {entry.path: entry for entry in found.entries}
    numbering: dict[str, str] = {}
    labelled = False
    for file in metadata:
        # The file may only describe the pictures, so it is not required to hold labels.
        part = read_list(root / file, replace(request, classes=request.classes or ()))
        numbering |= part.numbering
        for entry, encoded in zip(part.entries, part.encoded(part.entries), strict=True):
            path = Path(os.path.relpath(encoded["path"], root)).as_posix()
            split = entry.split or by_path.get(path, entry).split
            by_path[path] = entry._replace(path=path, split=split)
            labelled |= entry.label is not None
    if not labelled and request.domain is None:
        return read_folder(root, files, request)
    entries: list[Entry] = [entry._replace(row=row) for row, entry in enumerate(by_path.values())]
    return Listing(file_images(root / path for path in by_path), entries, found.skipped, numbering)


def _pick_domain(listing: Listing, request: Request) -> None:
    domains = sorted({entry.domain for entry in listing.entries if entry.domain is not None})
    if request.domain is None:
        if len(domains) > 1:
            say(
                f"The {request.role} holds the domains {some(domains)}. All are used; "
                f"--{request.role}_domain picks one."
            )
        return
    wanted = {domain for domain in domains if name_key(domain) == name_key(str(request.domain))}
    if not wanted:
        raise InputError(f"it has no domain {request.domain!r}; it has {some(domains) or 'none'}.")
    listing.entries = [entry for entry in listing.entries if entry.domain in wanted]


def _pick_split(listing: Listing, request: Request) -> None:
    splits = sorted({entry.split for entry in listing.entries if entry.split is not None})
    if request.split is not None:
        listing.split = split_named(request.split) or request.split
        if listing.split not in splits:
            raise InputError(f"it has no split {request.split!r}; it has {some(splits) or 'none'}.")
    elif request.prefer_held_out:
        # A published test split often hides its labels.
        scorable = {entry.split for entry in listing.entries if entry.label is not None}
        listing.split = next((name for name in ("test", "validation") if name in scorable), None)
        say(
            f"Scoring on {f'the {listing.split} split' if listing.split else 'all'} of "
            f"{listing.name}."
        )
    if listing.split is not None:
        listing.entries = [entry for entry in listing.entries if entry.split == listing.split]
