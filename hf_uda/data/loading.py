"""From what the user named to an `AdaptationTask`."""

import uuid
from collections.abc import Sequence
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from datasets import Dataset

from hf_uda.data.classes import class_ids, source_classes
from hf_uda.data.options import DataOptions
from hf_uda.data.readers import Input, read
from hf_uda.data.readers.listing import IMAGE_STORAGE, Listing, Request
from hf_uda.data.screening import READABILITY_PROBE, screen, skip
from hf_uda.data.task import AdaptationTask
from hf_uda.errors import InputError
from hf_uda.flags import sort_flags
from hf_uda.preprocessing import Preprocessing


def load_task(
    source: Input | Sequence[Input] | None,
    target: Input,
    target_labeled: Input | None = None,
    shots: int | None = None,
    eval: Input | None = None,
    *,
    classes: Sequence[str] | None = None,
    seed: int = 42,
    preprocessing: Preprocessing | None = None,
    **options: Any,
) -> AdaptationTask:
    """Read the domains, match their classes and set aside the images that cannot be read.

    Args:
        source: Labelled images in any supported form, or a list of such inputs.
        target: The images to adapt to. Labels found here are used only for scoring.
        target_labeled: A few labelled target images that training may use.
        shots: Instead, draw this many labels per class from the target.
        eval: Labelled target images that are scored in place of the target.
        classes: With `source=None`, the classes of the classifier that is to be adapted.
        seed: Seeds the draw of `shots`.
        preprocessing: If given, the check that images decode also fills the cache for it.
        **options: The fields of `DataOptions`, such as `source_domain` or `label_column`.

    Raises:
        InputError: An input is missing, empty or ambiguous, or the classes do not match.
    """
    settings = DataOptions(**sort_flags(options, DataOptions)[0])
    if shots is not None and target_labeled is not None:
        raise InputError("Give --shots or --target_labeled, not both.")
    if shots is not None and shots < 1:
        raise InputError(f"--shots is {shots}; it must be 1 or more.")
    if (source is None) == (classes is None):
        raise InputError("Give either a source or, to adapt without one, the model's classes.")

    # Everything that needs no decoding is checked first, so that mistakes show at once.
    sources = [] if source is None else _read_sources(source, settings)
    classes = source_classes(sources) if classes is None else list(classes)
    numbering = {k: v for listing in reversed(sources) for k, v in listing.numbering.items()}
    listings = {"source": sources} if sources else {}
    for role, data in {"target": target, "target_labeled": target_labeled, "eval": eval}.items():
        if data is not None:
            request = settings.request(
                role,
                classes=classes,
                ignore_labels=role == "target" and settings.ignore_target_labels,
                prefer_held_out=role == "eval",
            )
            listings[role] = [read(data, request)]
    for role, parts in listings.items():
        for listing in parts:
            if role != "target":
                _keep_labelled(listing, role)
            class_ids(listing, role, classes, numbering)

    decode_at = READABILITY_PROBE if settings.no_cache or not preprocessing else preprocessing
    for role, parts in listings.items():
        for listing in parts:
            screen(listing, role, decode_at)
    if sources:
        classes = source_classes(sources)  # A class may have had no readable image.
    built = {role: _dataset(parts, role, classes, numbering) for role, parts in listings.items()}
    task = AdaptationTask(
        classes=classes,
        hidden_labels=built["target"][1],
        skipped=[
            {"role": role, "path": path, "reason": reason}
            for role, parts in listings.items()
            for listing in parts
            for path, reason in sorted(listing.skipped)
        ],
        origins={role: [_origin(part) for part in parts] for role, parts in listings.items()},
        options={name: value for name, value in vars(settings).items() if value},
        **{role: dataset for role, (dataset, _) in built.items()},
    )
    return task.with_shots(shots, seed) if shots else task


def load_images(
    data: Input, classes: list[str], request: Request | None = None
) -> tuple[Dataset, np.ndarray]:
    """Further images of known classes, in the form of a task's target; and their labels."""
    listing = read(data, request or Request("data", classes))
    screen(listing, "data", READABILITY_PROBE)
    return _dataset([listing], "target", classes, {})


def _read_sources(source: Input | Sequence[Input], settings: DataOptions) -> list[Listing]:
    inputs: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    domains: list[str | None] = [*(settings.source_domain or ())] or [None]
    if not inputs:
        raise InputError("A source is needed.")
    if len(inputs) == 1:
        inputs *= len(domains)
    elif len(domains) == 1:
        domains *= len(inputs)
    if len(inputs) != len(domains):
        raise InputError(f"{len(inputs)} sources cannot be paired with {len(domains)} domains.")
    return [
        read(data, settings.request("source", domain=domain, label_depth=settings.label_depth))
        for data, domain in zip(inputs, domains, strict=True)
    ]


def _keep_labelled(listing: Listing, role: str) -> None:
    skip(listing, lambda entry: "it has no label" if entry.label is None else None)
    if not listing.entries:
        raise InputError(
            f"The {role} {listing.name} has no labels that name a class of the source"
            f" (it holds, for one, {listing.skipped[-1].path[:200]})."
        )


def _origin(listing: Listing) -> dict[str, Any]:
    domains = {entry.domain for entry in listing.entries}
    domain = domains.pop() if len(domains) == 1 else None
    return {
        "name": listing.name,
        "hub_id": listing.hub_id,
        "domain": domain,
        "split": listing.split,
    }


def _dataset(
    parts: Sequence[Listing], role: str, classes: list[str], numbering: dict[str, str]
) -> tuple[Dataset, np.ndarray]:
    """The entries in digest order, over the listings' own storage; and their labels."""
    images = pa.chunked_array([c for part in parts for c in part.images.chunks], IMAGE_STORAGE)
    paths, digests = [""] * len(images), [""] * len(images)
    labels = np.full(len(images), -1)
    rows, offset = [], 0
    for number, part in enumerate(parts, start=1):
        prefix = f"{number}/" if len(parts) > 1 else ""
        ids = class_ids(part, role, classes, numbering)
        for entry, label in zip(part.entries, ids, strict=True):
            row = offset + entry.row
            paths[row], digests[row], labels[row] = prefix + entry.path, entry.digest, label
            rows.append(row)
        offset += len(part.images)

    columns = {"image": images, "path": paths, "digest": digests}
    text = datasets.Value("string")
    features = datasets.Features({"image": datasets.Image(), "path": text, "digest": text})
    if role == "target":
        rows.sort(key=lambda row: digests[row])
    else:
        rows.sort(key=lambda row: (digests[row], labels[row]))
        columns["label"], features["label"] = labels, datasets.ClassLabel(names=classes)
    table = pa.table(columns, schema=features.arrow_schema)
    # Left to itself, `datasets` would hash every picture again to make a fingerprint.
    dataset = Dataset(table, fingerprint=uuid.uuid4().hex)
    return dataset.select(rows, new_fingerprint=uuid.uuid4().hex), labels[rows]
