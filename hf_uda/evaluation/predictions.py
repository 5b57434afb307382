"""Predictions from logits, written for spreadsheets (CSV) and for programs (parquet)."""

import csv
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import softmax

from hf_uda.errors import InputError

_SCHEMA = pa.schema(
    {"path": pa.string(), "label": pa.string(), "confidence": pa.float32(), "label_id": pa.int64()}
)


class Prediction(NamedTuple):
    path: str
    label: str
    confidence: float
    label_id: int


def top_class(logits: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's predicted class, and its probability."""
    values = np.asarray(logits, dtype=np.float32)
    chunks = np.array_split(values, len(values) // 4096 + 1)
    return values.argmax(axis=1), np.concatenate([softmax(x, axis=1).max(axis=1) for x in chunks])


def as_cell(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the text as a formula."""
    dangerous = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if dangerous else text


def write_predictions(rows: Iterable[Prediction], file: Path) -> None:
    """Stream to parquet if the suffix says so, else to CSV."""
    rows = iter(rows)
    if file.suffix.lower() == ".parquet":
        with pq.ParquetWriter(file, _SCHEMA) as parquet:
            while chunk := [row._asdict() for row in islice(rows, 10_000)]:
                parquet.write_table(pa.Table.from_pylist(chunk, _SCHEMA))
        return
    with file.open("w", encoding="utf-8", newline="") as text:
        plain = csv.writer(text, lineterminator="\n")
        # Where a spreadsheet splits on semicolons or tabs, unquoted text could start a new cell.
        quoted = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
        plain.writerow(Prediction._fields)
        for path, label, confidence, label_id in rows:
            writer = quoted if any(mark in path + label for mark in ";\t\r") else plain
            writer.writerow([as_cell(path), as_cell(label), f"{confidence:.4f}", label_id])


def check_replaceable(file: Path, overwrite: bool) -> None:
    """Earlier predictions may be replaced freely; any other file only on request."""
    if file.suffix.lower() not in (".csv", ".parquet") or file.is_dir():
        raise InputError(f"The output {file} must be a .csv or .parquet file.")
    if overwrite or not file.exists() or not file.stat().st_size:
        return
    if file.suffix.lower() == ".csv":
        with file.open("rb") as text:
            columns = text.readline(100).decode(errors="replace").strip().split(",")
    else:
        try:
            columns = pq.read_schema(file).names
        except pa.ArrowException:
            columns = []
    if tuple(columns) != Prediction._fields:
        raise InputError(
            f"{file} exists and does not hold predictions. To replace it, add --overwrite."
        )
