"""Folders of pictures: finding the files, and reading classes and splits from their paths."""

import os
from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from hf_uda.console import warn
from hf_uda.data.decoding import FORMATS
from hf_uda.data.readers.listing import (
    IMAGE_SUFFIXES,
    Entry,
    Listing,
    Request,
    Skipped,
    file_images,
    name_key,
    split_named,
)
from hf_uda.errors import InputError, some

Folders = tuple[str, ...]
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
# Pictures that are not read, but that a user would miss if nothing were said.
_UNSUPPORTED = {".arw", ".cr2", ".cr3", ".dcm", ".dng", ".exr", ".jxl", ".nef", ".psd", ".svg"}


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def suffix(file: str) -> str:
    # Several times faster than pathlib, which shows with a million files.
    return os.path.splitext(file)[1].lower()  # noqa: PTH122


def walk(root: Path) -> tuple[list[str], list[Skipped]]:
    """Visible files below `root`, as sorted relative paths. Each folder is entered once."""
    files, skipped = [], []
    # Links back to the root's own parents would pull in everything beside it.
    seen = set(root.resolve().parents)
    queue = deque([(root, "")])
    while queue:
        folder, prefix = queue.popleft()
        if folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        try:
            children = sorted(os.scandir(folder), key=lambda child: child.name)
        except OSError as error:
            skipped.append(Skipped(prefix, f"cannot be read: {error.strerror}"))
            continue
        for child in (child for child in children if not is_hidden(child.name)):
            path = prefix + child.name
            if (printable := path.encode(errors="replace").decode()) != path:
                skipped.append(Skipped(printable, "the name is not valid UTF-8"))
            elif not os.path.isdir(child):  # noqa: PTH112  (False, not an error, for a link loop)
                files.append(path)
            elif child.is_symlink():  # Last, so that a real folder keeps its own name.
                queue.append((Path(child), f"{path}/"))
            else:
                queue.appendleft((Path(child), f"{path}/"))
    return sorted(files), skipped


def find_folder(root: Path, spellings: Sequence[str]) -> Path | None:
    """The sub-folder of that name, looking through folders that only wrap another."""
    folders = sub_folders(root)
    for folder in folders:
        if name_key(folder.name) in map(name_key, spellings):
            return folder
    wraps = len(folders) == 1 and not folders[0].is_symlink()
    return find_folder(folders[0], spellings) if wraps else None


def sub_folders(root: Path) -> list[Path]:
    return sorted(child for child in root.glob("*") if child.is_dir() and not is_hidden(child.name))


def read_folder(root: Path, files: Sequence[str], request: Request) -> Listing:
    pictures = [file for file in files if _is_picture(root, file)]
    places = [tuple(file.split("/")[:-1]) for file in pictures]
    meanings = _interpret(set(places), request)
    entries = [Entry(row, file, *meanings[places[row]]) for row, file in enumerate(pictures)]
    skipped = [
        Skipped(file, f"{suffix(file)} files are not supported")
        for file in files
        if suffix(file) in _UNSUPPORTED
    ]
    return Listing(file_images(f"{root}/{file}" for file in pictures), entries, skipped)


def _is_picture(root: Path, file: str) -> bool:
    if suffix(file):
        return suffix(file) in IMAGE_SUFFIXES
    try:
        if not (root / file).is_file():
            return False
        Image.open(root / file, formats=FORMATS).close()
    except Image.DecompressionBombError:
        return True
    except OSError:
        return False
    return True


def _interpret(
    places: set[Folders], request: Request
) -> dict[Folders, tuple[str | None, str | None]]:
    """The (label, split) that each folder's place in the tree stands for."""
    depth, split_depth = _outer_levels(places, request)
    if request.ignore_labels:
        labels: dict[Folders, str] = {}
    elif request.classes is not None:
        labels = _match_classes(places, depth, request.classes)
    else:
        if request.label_depth is None:
            _check_unambiguous({place[depth:] for place in places if len(place) > depth})
        else:
            depth = request.label_depth - 1
        labels = {place: place[depth] for place in places if len(place) > depth}

    def split(place: Folders) -> str | None:
        inside = split_depth is not None and len(place) > split_depth
        return split_named(place[split_depth or 0]) if inside else None

    return {place: (labels.get(place), split(place)) for place in places}


def _outer_levels(places: set[Folders], request: Request) -> tuple[int, int | None]:
    """How many levels are wrappers or splits, and which of them is the first split."""
    known = {name_key(name) for name in request.classes or ()}
    depth, split_depth = 0, None
    while names := {place[depth] for place in places if len(place) > depth}:
        inner = {name_key(place[depth + 1]) for place in places if len(place) > depth + 1}
        names_a_class = any(name_key(name) in known for name in names)
        if names_a_class and not inner & known:
            break
        if all(map(split_named, names)) and (inner or not request.defines_classes):
            split_depth = depth if split_depth is None else split_depth
        elif len(names) > 1 or not inner:
            break
        depth += 1
    return depth, split_depth


def _match_classes(places: set[Folders], start: int, classes: Sequence[str]) -> dict[Folders, str]:
    """Sibling folders are labels as soon as one of them names a class."""
    known = {name_key(name) for name in classes}
    holds_classes = {
        place[:depth]
        for place in places
        for depth in range(start, len(place))
        if name_key(place[depth]) in known
    }
    labels = {}
    for place in places:
        levels = [depth for depth in range(start, len(place)) if place[:depth] in holds_classes]
        if levels:
            labels[place] = place[levels[0]]
    return labels


def _check_unambiguous(places: set[Folders]) -> None:
    inner: dict[str, set[str]] = defaultdict(set)
    for place in places:
        inner[place[0]].update(name_key(name) for name in place[-1:] if len(place) > 1)
    if len(inner) < 2:
        return
    if all(map(split_named, inner)):
        warn(f"the folders {some(sorted(inner))} look like splits, but are read as classes.")
    shared = sorted(name for name in set.intersection(*inner.values()) if not split_named(name))
    if len(shared) > 1:
        raise InputError(
            f"its classes could be the folders {some(sorted(inner), 4)} or the folders "
            f"{some(shared, 4)} that each of them holds. Pick one domain with --source_domain, "
            "or give the level that names the classes with --label_depth (1 is the top)."
        )
