"""What every reader returns, and what it is told."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from hf_uda.errors import InputError, some

IMAGE_STORAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .gif .bmp .tif .tiff .heic .heif .hif .avif "
    ".ppm .pgm .pbm .pnm .jp2".split()
)
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "eval"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_COLUMN_NAMES = {
    "image": "image,img,path,file name,filename,file,filepath,file path,image path,img path,"
    "image file,image name,photo,picture,jpg,png",
    "label": "label,labels,class,class name,classname,label name,category,target,fine label,"
    "class id,label id,cls,y",
    "domain": "domain",
}


class Entry(NamedTuple):
    """One image. `row` points into `Listing.images`; `path` is what the user is shown."""

    row: int
    path: str
    label: str | None = None
    split: str | None = None
    domain: str | None = None
    digest: str = ""


class Skipped(NamedTuple):
    path: str
    reason: str


@dataclass(frozen=True)
class Request:
    """Which rows and columns to read. With `classes`, folder names are matched against those."""

    role: str = "source"
    classes: Sequence[str] | None = None
    ignore_labels: bool = False
    prefer_held_out: bool = False
    domain: str | None = None
    split: str | None = None
    config: str | None = None
    revision: str | None = None
    image_column: str | None = None
    label_column: str | None = None
    domain_column: str | None = None
    image_root: str | None = None
    label_depth: int | None = None

    @property
    def defines_classes(self) -> bool:
        return self.classes is None and not self.ignore_labels


@dataclass
class Listing:
    """The images of one input, not yet opened.

    `numbering` maps label numbers to names, in order, where the input has both.
    """

    images: pa.ChunkedArray
    entries: list[Entry]
    skipped: list[Skipped] = field(default_factory=list)
    numbering: dict[str, str] = field(default_factory=dict)
    name: str = ""
    hub_id: str | None = None
    split: str | None = None

    def encoded(self, entries: Iterable[Entry]) -> Iterator[dict]:
        return (self.images[entry.row].as_py() for entry in entries)


def file_images(files: Iterable[Path | str | None]) -> pa.ChunkedArray:
    rows = [{"bytes": None, "path": None if file is None else str(file)} for file in files]
    return pa.chunked_array([pa.array(rows, IMAGE_STORAGE)])


def name_key(name: str) -> str:
    """Equal for names that differ only in case, Unicode form, or spaces against underscores."""
    return " ".join(unicodedata.normalize("NFC", name.casefold()).replace("_", " ").split())


def natural_key(name: str) -> list[str | int]:
    """Sorts "2" before "10"."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d{1,18})", name))]


def split_named(name: str) -> str | None:
    """The split that a folder or file name refers to, if any."""
    words = re.findall(r"[a-z]+", name.casefold())
    return next((_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS), None)


def label_text(value: object) -> str | None:
    """A cell as a class name; None for the usual ways of writing "no label"."""
    text = "" if value is None else str(value).strip()
    text = re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)  # A column with gaps is often saved as floats.
    return None if text.casefold() in ("", "-1", "null", "nan", "n/a", "#n/a") else text


def column_names(kind: str, request: Request) -> list[str]:
    """The names, best first, under which the image, label or domain column may stand."""
    chosen = getattr(request, f"{kind}_column")
    return [name_key(chosen)] if chosen else _COLUMN_NAMES[kind].split(",")


def find_column(kind: str, columns: Sequence[str], request: Request) -> str | None:
    """The column of that kind. One that the request cannot do without is an error to lack."""
    if kind == "label" and request.ignore_labels:
        return None
    by_key = {name_key(column): column for column in reversed(columns)}
    found = next((by_key[name] for name in column_names(kind, request) if name in by_key), None)
    needed = {"image": True, "label": request.defines_classes, "domain": request.domain is not None}
    if found is None and needed[kind]:
        chosen = getattr(request, f"{kind}_column")
        raise InputError(
            f"it has no {kind} column{f' named {chosen!r}' if chosen else ''}. Its columns are "
            f"{some(columns)}; name the right one with --{kind}_column."
        )
    return found
