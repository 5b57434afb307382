"""A benchmark's runs as a table of means and deviations, beside published figures."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from hf_uda.evaluation.predictions import as_cell
from hf_uda.evaluation.published import Published
from hf_uda.markdown import as_text

# Other ways of choosing a checkpoint. None of them is the headline, and each says what it uses.
SELECTIONS = {
    "label_free": "Avg, label-free choice",
    "validation": "Avg, best validation",
    "oracle": "Avg, oracle (target labels)",
}
COLUMNS = ("task", "method", "seed", "model", "mode", "value", *SELECTIONS, "variant")


@dataclass
class Table:
    """Each run has the `COLUMNS`. A row of the table is a variant: by default, a method."""

    title: str
    metric: str
    runs: list[dict[str, Any]]
    published: Sequence[Published] = ()
    published_tasks: Sequence[str] = ()

    def markdown(self) -> str:
        tasks = list(dict.fromkeys(run["task"] for run in self.runs))
        extra = [name for name in SELECTIONS if any(run[name] is not None for run in self.runs)]
        rows = [
            [
                "Method",
                "Backbone",
                *(" → ".join(map(as_text, t.split(":"))) for t in tasks),
                "Avg",
                *(SELECTIONS[name] for name in extra),
            ]
        ]
        for method, runs in group_by("variant", self.runs).items():
            backbones = ", ".join(dict.fromkeys(f"{run['model']}, {run['mode']}" for run in runs))
            cells = [_cell([run for run in runs if run["task"] == task], "value") for task in tasks]
            rows.append(
                [method, backbones, *cells, *(_cell(runs, key) for key in ("value", *extra))]
            )
        for paper in self.published:
            figures = dict(zip(self.published_tasks, paper.figures, strict=False))
            values = [figures.get(task) for task in tasks]
            printed = paper.average if set(tasks) == set(self.published_tasks) else None
            average = printed if None in values else mean(values)  # type: ignore[type-var]
            if average is None and not any(values):
                continue
            rows.append(
                [
                    f"{paper.name} (published)",
                    paper.backbone,
                    *map(_number, [*values, average]),
                    *["-"] * len(extra),
                ]
            )
        seeds = len({run["seed"] for run in self.runs})
        spread = f"mean ± deviation over {seeds} seeds" if seeds > 1 else "one seed"
        chosen = {run["select_by"] for run in self.runs} - {"last"}
        checkpoint = f"checkpoint chosen by {', '.join(chosen)}" if chosen else "last checkpoint"
        heading = (
            f"{as_text(self.title)}: {self.metric.replace('_', ' ')} in percent, "
            f"{checkpoint}, {spread}."
        )
        return "\n\n".join(filter(None, [heading, _layout(rows), self._by_class()]))

    def _by_class(self) -> str:
        papers = [paper for paper in self.published if paper.by_class]
        if not papers:
            return ""
        classes = list(papers[0].by_class)
        rows = [["Method", "Backbone", *classes]]
        for method, runs in group_by("variant", self.runs).items():
            recalls = [run["per_class_recall"] | {"seed": run["seed"]} for run in runs]
            rows.append([method, runs[0]["model"], *(_cell(recalls, name) for name in classes)])
        rows += [
            [f"{p.name} (published)", p.backbone, *map(_number, p.by_class.values())]
            for p in papers
        ]
        return _layout(rows)

    def write(self, folder: Path) -> None:
        (folder / "table.md").write_text(self.markdown() + "\n", encoding="utf-8")
        (folder / "table.json").write_text(
            json.dumps({"metric": self.metric, "runs": self.runs}, indent=2)
        )
        with (folder / "table.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow([self.metric if name == "value" else name for name in COLUMNS])
            writer.writerows(
                [as_cell(v) if isinstance(v := run[name], str) else v for name in COLUMNS]
                for run in self.runs
            )


def group_by(key: str, runs: Sequence[dict[str, Any]]) -> dict[Any, list[dict[str, Any]]]:
    groups: dict[Any, list[dict[str, Any]]] = {}
    for run in runs:
        groups.setdefault(run[key], []).append(run)
    return groups


def by_seed(runs: Sequence[dict[str, Any]], key: str = "value") -> list[float]:
    """Each seed's mean over the tasks, in percent."""
    return [100 * mean(run[key] for run in group) for group in group_by("seed", runs).values()]


def _cell(runs: list[dict[str, Any]], key: str) -> str:
    if any(run.get(key) is None for run in runs):
        return "-"
    means = by_seed(runs, key)
    return _number(mean(means)) + (f" ± {stdev(means):.1f}" if len(means) > 1 else "")


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def _layout(rows: list[list[str]]) -> str:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
