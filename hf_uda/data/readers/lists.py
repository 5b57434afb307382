"""Files that list pictures: CSV, TSV, JSON lines, and `path label` text."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import pyarrow.parquet as pq

from hf_uda.data.readers.folders import suffix
from hf_uda.data.readers.listing import (
    IMAGE_SUFFIXES,
    Entry,
    Listing,
    Request,
    column_names,
    file_images,
    find_column,
    label_text,
    name_key,
    natural_key,
    split_named,
)
from hf_uda.errors import InputError, first_line

LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".lst", ".list", ".jsonl", ".json")
Record = dict[str, object]
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100
_ENDINGS = "|".join(ending[1:] for ending in sorted(IMAGE_SUFFIXES))
_PATH_AND_LABEL = re.compile(rf'"?(.+?\.(?:{_ENDINGS}))"?(?:\s+(.*))?', re.IGNORECASE)


def read_list(file: Path, request: Request) -> Listing:
    records = _records(file, request)
    if not records:
        return Listing(file_images([]), [])
    columns = list(dict.fromkeys(name for record in records for name in record))
    image, label, domain = (find_column(k, columns, request) for k in ("image", "label", "domain"))
    split = next((name for name in columns if name_key(name) == "split"), "")
    entries: list[Entry] = []
    for record in records:
        path = str(record.get(image or "") or "").strip().replace("\\", "/")
        if not path or name_key(path) == name_key(image or ""):  # a note, or the header again
            continue
        value = record.get(label) if label else None
        if isinstance(value, list | dict):
            raise InputError(f"{path} has several labels; each image can have one class.")
        part = label_text(record.get(split)) if split else None
        entries.append(
            Entry(
                row=len(entries),
                path=PurePosixPath(path).as_posix(),
                label=label_text(value),
                split=part and (split_named(part) or part),
                domain=label_text(record.get(domain)) if domain else None,
            )
        )
    entries = _without_repeats(entries)
    root = _image_root(file, [entry.path for entry in entries], request)
    listing = Listing(file_images(_locate(root, entry.path) for entry in entries), entries)
    _name_numbers(listing, request)
    return listing


def _records(file: Path, request: Request) -> list[Record]:
    kind = suffix(file.name)
    try:
        if kind == ".parquet":
            return pq.read_table(file).to_pylist()
        text = file.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        lines = text.split("\n")
        if kind not in (".json", ".jsonl"):
            return _delimited(lines, request) or _spaced(lines)
        whole = text.lstrip().startswith("[")
        records = json.loads(text) if whole else [json.loads(x) for x in lines if x.strip()]
    except UnicodeError as error:
        raise InputError("it is not UTF-8 text. Save it as UTF-8 and try again.") from error
    except (ValueError, csv.Error) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"it cannot be parsed: {first_line(error)}.") from error
    if not all(isinstance(record, dict) for record in records):
        raise InputError('each record must be an object, such as {"path": ..., "label": ...}.')
    return records


def _delimited(lines: list[str], request: Request) -> list[Record]:
    """Rows under the header, which is the last line before the data that names an image column."""
    wanted = column_names("image", request)
    header_at: dict[str, tuple[int, list[str]]] = {}
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        cuts = {separator: next(_rows([line], separator), []) for separator in _SEPARATORS}
        with_picture = [s for s, cells in cuts.items() if any(map(_names_picture, cells))]
        if with_picture:
            if not header_at:
                separator = max(with_picture, key=lambda s: len(cuts[s]))
                return _unnamed(lines, number, separator) if len(cuts[separator]) > 1 else []
            break
        for separator, cells in cuts.items():
            widest = len(header_at.get(separator, (0, []))[1])
            if len(cells) >= widest and any(name_key(cell) in wanted for cell in cells):
                header_at[separator] = number, cells
    if not header_at:
        return []
    separator = max(header_at, key=lambda s: len(header_at[s][1]))
    number, header = header_at[separator]
    return _under(header, lines, number + 1, separator)


def _unnamed(lines: list[str], first: int, separator: str) -> list[Record]:
    """A table whose header, if it has one, does not name its image column in a usual way."""
    cells = next(_rows([lines[first]], separator))
    above = [row for row in _rows(lines[:first], separator) if any(row)]
    if above and len(above[-1]) == len(cells) and all(above[-1][1:]):
        header = above[-1]
    else:
        filled = sum(map(bool, cells))
        header = [
            "label" if cell and filled == 2 else f"column {i + 1}" for i, cell in enumerate(cells)
        ]
        if len(cells) == 2:
            header = ["label", "label"]
    header[next(i for i, cell in enumerate(cells) if _names_picture(cell))] = "path"
    return _under(header, lines, first, separator)


def _under(header: list[str], lines: list[str], first: int, separator: str) -> list[Record]:
    records: list[Record] = []
    for number, cells in enumerate(_rows(lines[first:], separator), start=first + 1):
        if any(cells[len(header) :]):
            raise InputError(
                f"row {number} has {len(cells)} cells where {len(header)} were expected. "
                f"Put quotes around values that hold {separator!r}."
            )
        if any(cells):
            records.append(dict.fromkeys(header) | dict(zip(header, cells, strict=False)))
    return records


def _rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    rows = csv.reader((f"{x}\n" for x in lines), delimiter=separator, skipinitialspace=True)
    return ([cell.strip() for cell in row] for row in rows)


def _names_picture(cell: str) -> bool:
    return suffix(cell) in IMAGE_SUFFIXES


def _spaced(lines: list[str]) -> list[Record]:
    """`path label` lines. A path may hold spaces, so it ends at its image suffix."""
    records: list[Record] = []
    for line in map(str.strip, lines):
        if not line or line.startswith("#"):
            continue
        if match := _PATH_AND_LABEL.fullmatch(line):
            records.append({"path": match[1], "label": match[2]})
        elif records:  # Kept, so that it is reported as skipped and not lost.
            records.append({"path": line, "label": None})
    return records


def _without_repeats(entries: list[Entry]) -> list[Entry]:
    first: dict[str, Entry] = {}
    for entry in entries:
        earlier = first.setdefault(entry.path, entry)
        if earlier.label != entry.label:
            raise InputError(
                f"it lists {entry.path} as both {earlier.label!r} and {entry.label!r}."
            )
    return [entry._replace(row=row) for row, entry in enumerate(first.values())]


def _image_root(file: Path, paths: Sequence[str], request: Request) -> Path:
    """The folder that the listed paths start from: the first likely one that holds the most."""
    if request.image_root:
        return Path(request.image_root).expanduser().absolute()
    here = file.parent
    likely = [here, here / file.stem, here / "images", *here.parents[:2], Path.cwd()]
    sample = paths[:: max(len(paths) // 50, 1)]
    return max(likely, key=lambda root: sum(_exists(_locate(root, path)) for path in sample))


def _locate(root: Path, path: str) -> Path:
    """Lists and file systems often disagree on how accents are composed."""
    if path.isascii():
        return root / path
    forms = [root / unicodedata.normalize(form, path) for form in ("NFC", "NFD")]
    return next((file for file in (root / path, *forms) if _exists(file)), root / path)


def _exists(file: Path) -> bool:
    try:
        return file.exists()
    except OSError:
        return False


def _name_numbers(listing: Listing, request: Request) -> None:
    """Where each label number has a folder of its own, that folder's name is the class."""
    labelled = [entry for entry in listing.entries if entry.label is not None]
    pairs = {
        (entry.label or "", entry.path.rpartition("/")[0].rpartition("/")[2]) for entry in labelled
    }
    names = dict(pairs)
    if not all(number.isdecimal() and folder for number, folder in pairs):
        return
    if not len(pairs) == len(names) == len(set(names.values())):
        return
    if request.classes is not None:
        known = {name_key(name) for name in request.classes}
        by_folder = any(name_key(folder) in known for folder in names.values())
        if not by_folder and (len(names) == 1 or known.issuperset(names)):
            return
    listing.numbering = {number: names[number] for number in sorted(names, key=natural_key)}
    listing.entries = [e._replace(label=names.get(e.label or "")) for e in listing.entries]
