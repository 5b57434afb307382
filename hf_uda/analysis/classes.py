"""A few classes of one task, as each variant sees them. These need `save_features`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hf_uda.analysis.drawing import Runs, panels
from hf_uda.errors import InputError
from hf_uda.evaluation.plots import class_colours, draw_confusions, flatten
from hf_uda.evaluation.scoring import confusion_counts
from hf_uda.run_folder import FEATURES_FILE

_MAX_POINTS = 1500


def _first_runs(runs: Runs) -> Runs:
    return [r for r in runs if (r["task"], r["seed"]) == (runs[0]["task"], runs[0]["seed"])]


def _samples(runs: Runs, count: int) -> Iterator[tuple[str, np.ndarray, dict[str, Any]]]:
    """For each run: a title, the classes drawn, and its saved rows of those classes."""
    for run in runs:
        if not run["results"].get("saved_features"):
            raise InputError(f"{run['folder']} has no features. Add --save_features --overwrite.")
        with np.load(run["folder"] / FEATURES_FILE) as saved:
            labels = saved["label"]
            present = np.unique(labels[labels >= 0])
            chosen = np.sort(np.random.default_rng(0).permutation(present)[:count])
            rows = {name: saved[name][np.isin(labels, chosen)] for name in saved}
        accuracy = np.mean(rows["logits"].argmax(axis=1) == rows["label"])
        yield f"{run['variant']}: {accuracy:.1%} of these right", chosen, rows


def _names(runs: Runs, chosen: np.ndarray) -> list[str]:
    return [runs[0]["results"]["classes"][k][:20] for k in chosen]


def feature_maps(runs: Runs, classes: int, of: str = "features") -> Figure:
    """t-SNE of the target's `features` or `logits`, coloured by true class."""
    runs = _first_runs(runs)
    figure, (line,) = panels(1, len(runs), (3.4, 3.9), runs)
    for axes, (title, chosen, rows) in zip(line, _samples(runs, classes), strict=True):
        points, labels = flatten(rows[of][:_MAX_POINTS]), rows["label"][:_MAX_POINTS]
        colours = class_colours(np.arange(len(chosen)))
        marks = [
            axes.scatter(*points[labels == k].T, s=9, color=colour, linewidths=0)
            for k, colour in zip(chosen, colours, strict=True)
        ]
        axes.set(title=title, xticks=[], yticks=[])
    figure.legend(
        marks,
        _names(runs, chosen),
        loc="outside lower center",
        ncols=5,
        frameon=False,
        markerscale=2,
    )
    return figure


def confusion_matrices(runs: Runs, classes: int) -> Figure:
    """The last column counts predictions of any class that is not shown."""
    runs = _first_runs(runs)
    figure, (line,) = panels(1, len(runs), (3.6, 4), runs, sharey=True)
    for axes, (title, chosen, rows) in zip(line, _samples(runs, classes), strict=True):
        place = np.full(rows["logits"].shape[1], len(chosen))
        place[chosen] = range(len(chosen))
        predicted = place[rows["logits"].argmax(axis=1)]
        draw_confusions(
            axes, confusion_counts(predicted, place[rows["label"]], len(chosen) + 1)[:-1]
        )
        axes.set_xticks(range(len(chosen) + 1), [*_names(runs, chosen), "(other)"], rotation=90)
        axes.set_yticks(range(len(chosen)), _names(runs, chosen))
        axes.set(title=title, xlabel="predicted class", aspect="auto")
    line[0].set_ylabel("true class")
    return figure
