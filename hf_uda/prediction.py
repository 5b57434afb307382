"""`predict` and `evaluate`: a finished classifier on any input, streamed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_uda.classifiers import Classifier, load_classifier
from hf_uda.console import progress, say
from hf_uda.data.classes import class_ids
from hf_uda.data.decoding import Unreadable, map_pictures, read_bytes
from hf_uda.data.options import ScoringOptions
from hf_uda.data.readers import Input, read
from hf_uda.data.readers.listing import Entry, Listing, Skipped, natural_key
from hf_uda.data.screening import no_readable_images, skip
from hf_uda.data.summary import format_skipped
from hf_uda.errors import InputError
from hf_uda.evaluation.predictions import (
    Prediction,
    check_replaceable,
    top_class,
    write_predictions,
)
from hf_uda.files import staging
from hf_uda.flags import flag, sort_flags
from hf_uda.runtime import default_device, keep_freed_memory


@dataclass
class PredictOptions(ScoringOptions):
    """The options of `predict` and `evaluate`."""

    revision: str | None = flag(None, "The model's Hub revision.")
    batch_size: int | None = flag(None, "Default: what suits the device.")
    bf16: bool | None = flag(None, "Default: where it is native, unless the run was in fp32.")
    use_cpu: bool = flag(False, "Stay on the CPU even if there is a GPU.")
    trust_remote_code: bool = flag(False, "Run the code in someone else's checkpoint.")

    def load(self, model: str | os.PathLike[str]) -> Classifier:
        if self.batch_size is not None and self.batch_size < 1:
            raise InputError(f"--batch_size is {self.batch_size}; it must be at least 1.")
        return load_classifier(
            os.path.expanduser(model),  # noqa: PTH111  (a Hub id is not a path)
            torch.device("cpu") if self.use_cpu else default_device(),
            bf16=self.bf16,
            batch_size=self.batch_size,
            revision=self.revision,
            trust_remote_code=self.trust_remote_code,
        )


def predict(
    model: str | os.PathLike[str],
    images: Input,
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> list[dict[str, Any]] | None:
    """Classify every image of an input. Files that cannot be read are named on stderr.

    Args:
        model: A run folder, or the Hub id of any image classifier.
        images: Any input of `load_task`, or one image file.
        output: A `.csv` or `.parquet` file to stream the rows to, in place of returning them.
        overwrite: Replace `output` even if it is something other than earlier predictions.
        **options: The fields of `PredictOptions`.

    Returns:
        Without `output`: `path`, `label`, `confidence` and `label_id` for each image.
    """
    settings = PredictOptions(**sort_flags(options, PredictOptions)[0])
    file = None if output is None else Path(output).expanduser()
    if file is not None:
        check_replaceable(file, overwrite)
    listing = read(images, settings.request("data", ignore_labels=True))
    rows = (row for _, row in _classify(settings.load(model), listing))
    if file is None:
        return [row._asdict() for row in rows]
    with staging(file.parent) as scratch:
        write_predictions(rows, scratch / file.name)
        (scratch / file.name).replace(file)
    return None


def evaluate(model: str | os.PathLike[str], data: Input, **options: Any) -> dict[str, Any]:
    """Score a classifier on labelled images: the test split, else validation, else all of them.

    Args:
        model: A run folder, or the Hub id of any image classifier.
        data: Any input of `load_task` whose labels name the model's classes.
        **options: The fields of `PredictOptions`.

    Returns:
        `accuracy`, `mean_class_accuracy`, `macro_f1`, `calibration_error` and `per_class_recall`
        as fractions; the number of `images`; the `split` used; and the `skipped` files.
    """
    # Imported here, since `predict` can do without the time that the metrics' library takes.
    from hf_uda.evaluation.scoring import score_predictions

    settings = PredictOptions(**sort_flags(options, PredictOptions)[0])
    classifier = settings.load(model)
    classes = classifier.classes
    listing = read(data, settings.request("data", classes=classes, prefer_held_out=True))
    if all(entry.label is None for entry in listing.entries):
        raise InputError(
            f"The data {listing.name} has no labels that name a class of the model, such "
            f"as {classes[0]!r}."
        )
    skip(listing, lambda entry: "it has no label" if entry.label is None else None)
    ids = dict(
        zip(
            (entry.label for entry in listing.entries),
            class_ids(listing, "data", classes),
            strict=True,
        )
    )
    rows = [
        (row.label_id, row.confidence, ids[entry.label])
        for entry, row in _classify(classifier, listing)
    ]
    predicted, confidences, labels = map(np.array, zip(*rows, strict=True))
    metrics = score_predictions(predicted, confidences, labels, classes) or {}
    return metrics | {
        "split": listing.split,
        "skipped": [item._asdict() for item in listing.skipped],
    }


def _classify(classifier: Classifier, listing: Listing) -> Iterator[tuple[Entry, Prediction]]:
    entries = sorted(listing.entries, key=lambda entry: natural_key(entry.path))

    def readable() -> Iterator[tuple[Entry, Any]]:
        inputs = map_pictures(
            lambda one: classifier.prepare(read_bytes(one)), listing.encoded(entries)
        )
        for prepared, entry in zip(inputs, progress(entries, "Predicting"), strict=True):
            if isinstance(prepared, Unreadable):
                listing.skipped.append(Skipped(entry.path, str(prepared)))
            else:
                yield entry, prepared

    stream, any_read = readable(), False
    with keep_freed_memory(classifier.device):
        while batch := list(islice(stream, classifier.batch_size)):
            any_read = True
            predicted, confidences = top_class(classifier.logits([inputs for _, inputs in batch]))
            for (entry, _), k, p in zip(
                batch, predicted.tolist(), confidences.tolist(), strict=True
            ):
                yield entry, Prediction(entry.path, classifier.classes[k], p, k)
    if not any_read:
        raise no_readable_images(listing, "data")
    for line in format_skipped(
        [{"role": "image", **item._asdict()} for item in listing.skipped], complete=True
    ):
        say(line)
