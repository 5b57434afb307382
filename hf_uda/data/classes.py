"""One class list for all domains."""

import unicodedata
from collections.abc import Mapping, Sequence

from hf_uda.data.readers.listing import Listing, name_key, natural_key
from hf_uda.errors import InputError, some


def source_classes(sources: Sequence[Listing]) -> list[str]:
    """The classes that have images: in the source's own numbering, else in natural order."""
    names = [source.name for source in sources]
    found = {entry.label for source in sources for entry in source.entries if entry.label}
    if not found:
        raise InputError(
            f"The source {', '.join(names)} has no labels. Put its images into one folder per "
            "class, or list them with their labels in a CSV file."
        )
    numbered = [name for source in sources for name in source.numbering.values() if name in found]
    first = {entry.label for entry in sources[0].entries if entry.label}
    spelling: dict[str, str] = {}
    for name in (*numbered, *sorted(first, key=natural_key), *sorted(found, key=natural_key)):
        spelling.setdefault(name_key(name), unicodedata.normalize("NFC", name))
    classes = list(spelling.values())
    if len(classes) < 2:
        raise InputError(
            f"The source {', '.join(names)} has one class, {some(classes)}. Two or more are needed."
        )
    return classes if numbered else sorted(classes, key=natural_key)


def class_ids(
    listing: Listing, role: str, classes: Sequence[str], numbering: Mapping[str, str] | None = None
) -> list[int]:
    """Each entry's position in `classes`, or -1. Bare numbers are read through `numbering`."""
    by_key = {name_key(name): i for i, name in reversed(list(enumerate(classes)))}
    ids = {}
    for label in {entry.label for entry in listing.entries if entry.label is not None}:
        numbered = (numbering or {}).get(label, label)
        ids[label] = by_key.get(name_key(label), by_key.get(name_key(numbered), -1))
    if unknown := sorted((label for label, i in ids.items() if i < 0), key=natural_key):
        hint = " To adapt without its labels, add --ignore_target_labels." * (role == "target")
        raise InputError(
            f"The {role} {listing.name} has the label{'s' * (len(unknown) > 1)} "
            f"{some(unknown, 5)}, "
            f"but the known classes are {some(classes, 5)}.{hint}"
        )
    return [-1 if entry.label is None else ids[entry.label] for entry in listing.entries]
