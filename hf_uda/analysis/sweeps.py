"""Accuracy against settings."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from hf_uda.analysis.drawing import Runs, arrow, panels, tracked
from hf_uda.evaluation.table import by_seed, group_by


def _with_settings(runs: Runs) -> list[dict]:
    return [run["results"]["settings"] | run for run in runs]


def variant_dots(runs: Runs) -> Figure:
    """An ablation: each variant's mean, and a dot for each seed."""
    variants = group_by("variant", runs)
    figure, ((axes,),) = panels(1, 1, (7, 0.8 + 0.32 * len(variants)), runs)
    for place, group in enumerate(variants.values()):
        values = by_seed(group)
        axes.plot(values, [place] * len(values), "o", color="C0", alpha=0.5)
        axes.plot(np.mean(values), place, "|", color="black", markersize=14)
    axes.set_yticks(range(len(variants)), list(variants))
    axes.set(xlabel="accuracy, %", ylim=(len(variants) - 0.5, -0.5))
    axes.grid(color="0.92")
    return figure


def grid_sweep(runs: Runs, x: str, y: str) -> Figure:
    """Last and best accuracy, and their gap, over two settings: averaged, and for each task."""
    rows = _with_settings(tracked(runs))
    xs, ys = (sorted({row[name] for row in rows}) for name in (x, y))
    tasks = {arrow(task): group for task, group in group_by("task", rows).items()}
    groups = {"mean": rows} | tasks if len(tasks) > 1 else tasks
    figure, grid = panels(len(groups), 3, (3.4, 2.3), runs)
    for line, (title, group) in zip(grid, groups.items(), strict=True):
        last, best = np.full((2, len(ys), len(xs)), np.nan)
        for across, column in group_by(x, group).items():
            for up, cell in group_by(y, column).items():
                place = ys.index(up), xs.index(across)
                last[place], best[place] = (np.mean(by_seed(cell, k)) for k in ("value", "oracle"))
        low, high = np.nanmin(last), np.nanmax(best)
        maps = {
            "last": (last, "Blues", low, high),
            "oracle best": (best, "Blues", low, high),
            "gap": (best - last, "Reds", 0, max(np.nanmax(best - last), 3)),
        }
        for axes, (name, (values, colours, least, most)) in zip(line, maps.items(), strict=True):
            image = axes.imshow(
                values, colours, vmin=least, vmax=most, origin="lower", aspect="auto"
            )
            for up, across in np.argwhere(np.isfinite(values)):
                value = values[up, across]
                colour = "white" if image.norm(value) > 0.6 else "black"
                axes.text(across, up, f"{value:.1f}", ha="center", va="center", size=7, c=colour)
            axes.set_xticks(range(len(xs)), [f"{v:g}" for v in xs])
            axes.set_yticks(range(len(ys)), [f"{v:g}" for v in ys])
            axes.set_title(f"{title}: {name}")
    figure.supxlabel(x, fontsize=10)
    figure.supylabel(y, fontsize=10)
    return figure


def line_sweeps(runs: Runs, usual: Mapping[str, float]) -> Figure:
    """One panel for each setting, with the others at their `usual` values. Bars span the seeds."""
    figure, (line,) = panels(1, len(usual), (4, 2.8), runs, sharey=True)
    for axes, name in zip(line, usual, strict=True):
        held = [
            row
            for row in _with_settings(runs)
            if all(row[other] == value for other, value in usual.items() if other != name)
        ]
        cells = {value: by_seed(cell) for value, cell in sorted(group_by(name, held).items())}
        places = range(len(cells))
        axes.plot(places, [np.mean(values) for values in cells.values()], "o-")
        axes.vlines(places, [min(v) for v in cells.values()], [max(v) for v in cells.values()])
        axes.set_xticks(places, [f"{value:g}" for value in cells])
        axes.set_xlabel(f"{name} (the paper's: {usual[name]:g})")
    line[0].set_ylabel("accuracy, %")
    return figure
