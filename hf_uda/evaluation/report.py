"""`report.html`: one offline page whose size does not depend on the number of images."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from hf_uda.evaluation import plots
from hf_uda.evaluation.scoring import confusion_counts
from hf_uda.evaluation.verdict import baseline_name, verdict

MAP_POINTS = 500
_THUMBNAILS, _THUMBNAIL_SIDE, _ROWS_SHOWN = 16, 112, 40


@dataclass(frozen=True)
class ModelView:
    """One model's logits for the `sample_rows` of each domain, and its predictions."""

    source_sample: np.ndarray
    target_sample: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    scored_predicted: np.ndarray


@dataclass(frozen=True)
class Evidence:
    adapted: ModelView
    baseline: ModelView | None
    scored_labels: np.ndarray
    target_paths: Sequence[str]
    target_pixels: Callable[[Sequence[int]], np.ndarray]


def sample_rows(count: int) -> list[int]:
    """Rows are in digest order, so the first ones are a random sample."""
    return list(range(min(count, MAP_POINTS)))


def write_report(results: dict[str, Any], evidence: Evidence, file: Path) -> None:
    classes = results["classes"]
    adapted, baseline = evidence.adapted, evidence.baseline
    predicted, confidence = adapted.predicted, adapted.confidence
    before = None if baseline is None else baseline.predicted
    by_confidence = np.argsort(confidence, kind="stable")
    changed = [] if before is None else by_confidence[(predicted != before)[by_confidence]]

    def gallery(rows: Any) -> list[dict[str, Any]]:
        pictures: Any = evidence.target_pixels(rows) if len(rows) else []
        return [
            {
                "image": _thumbnail(picture),
                "path": evidence.target_paths[row],
                "label": classes[predicted[row]],
                "confidence": confidence[row],
                "before": None if before is None else classes[before[row]],
            }
            for row, picture in zip(rows, pictures, strict=True)
        ]

    panels = {} if baseline is None else {f"Before: {baseline_name(results)}": baseline}
    panels["After adapting" if baseline else "The trained model"] = adapted
    # Spread over the range of confidence, so that the changes shown are typical ones.
    typical = np.unique(
        np.linspace(0, len(changed) - 1, min(len(changed), _THUMBNAILS)).astype(int)
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        results=results,
        adapted=results.get("rejected", results),
        verdict=verdict(results),
        baseline_name=baseline_name(results),
        losses=_data_url(plots.loss_curves(results["log_history"])),
        domain_map=_data_url(
            plots.domain_map({t: (x.source_sample, x.target_sample) for t, x in panels.items()})
        ),
        unsure=gallery(by_confidence[:_THUMBNAILS]),
        changed=gallery(np.asarray(changed, dtype=int)[typical[::-1]]),
        changed_count=len(changed),
        rows_shown=_ROWS_SHOWN,
        **_class_table(results, predicted, before),
        **_confusions(classes, adapted.scored_predicted, evidence.scored_labels),
    )
    file.write_text(page, encoding="utf-8")


def _class_table(results: dict[str, Any], after: np.ndarray, before: np.ndarray | None) -> dict:
    classes = results["classes"]

    def shares(labels: np.ndarray | None) -> list:
        if labels is None:
            return [None] * len(classes)
        return (np.bincount(labels, minlength=len(classes)) / len(labels)).tolist()

    def recalls(run: dict[str, Any] | None) -> list:
        recall = ((run or {}).get("metrics") or {}).get("per_class_recall", {})
        return [recall.get(name) for name in classes]

    columns = {
        "number": range(len(classes)),
        "name": classes,
        "share_before": shares(before),
        "share": shares(after),
        "recall_before": recalls(results["baseline"]),
        "recall": recalls(results.get("rejected", results)),
    }
    rows = [
        dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)
    ]
    if len(rows) > _ROWS_SHOWN:
        rows.sort(key=lambda row: -abs(row["share"] - (row["share_before"] or 0)))
    largest = max(max(row["share"], row["share_before"] or 0) for row in rows)
    return {"class_rows": rows, "largest_share": largest}


def _confusions(classes: Sequence[str], predicted: np.ndarray, labels: np.ndarray) -> dict:
    known = labels >= 0
    if not known.any():
        return {"confusion": None, "mistakes": []}
    counts = confusion_counts(predicted[known], labels[known], len(classes))
    wrong = [
        (counts[true, guess], true, guess) for true, guess in np.argwhere(counts) if true != guess
    ]
    mistakes = [
        (n, classes[true], classes[guess]) for n, true, guess in sorted(wrong, reverse=True)[:10]
    ]
    return {"confusion": _data_url(plots.confusion_matrix(counts)), "mistakes": mistakes}


def _thumbnail(pixels: np.ndarray) -> str | None:
    buffer = io.BytesIO()
    Image.fromarray(pixels).resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)).save(
        buffer, "JPEG", quality=80
    )
    return _data_url(buffer.getvalue(), "jpeg")


def _data_url(image: bytes | None, kind: str = "png") -> str | None:
    return None if image is None else f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
