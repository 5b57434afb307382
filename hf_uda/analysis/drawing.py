"""What every analysis figure shares."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from hf_uda.console import say
from hf_uda.errors import InputError

# A row of the table, with its `results`, its tracked `points` and its `folder`.
Runs = Sequence[dict[str, Any]]
Drawing = Callable[[Runs], Figure]
# Class and domain names are drawn as they are, never as formulas.
_STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.titlesize": 10}


def save_figures(figures: Mapping[str, Drawing], runs: Runs, folder: Path) -> None:
    if figures and any(run["value"] is None for run in runs):
        raise InputError("The figures need target labels, and a target has none.")
    for name, draw in figures.items():
        folder.mkdir(parents=True, exist_ok=True)
        with rc_context(_STYLE):
            draw(runs).savefig(folder / name, dpi=100, metadata={"Software": None})
        say(f"Drew {folder / name}.")


def panels(
    rows: int, columns: int, size: tuple[float, float], runs: Runs = (), **sharing: Any
) -> tuple[Figure, Any]:
    """A grid of axes, each `size` inches, under a title that says what was run."""
    width = max(size[0] * columns, 7)
    figure = Figure(figsize=(width, size[1] * rows + 0.4), layout="constrained")
    if runs:
        tasks, seeds = ({run[key] for run in runs} for key in ("task", "seed"))
        first = runs[0]
        figure.suptitle(
            f"{first['model']}, {first['mode']}, "
            + (arrow(first["task"]) if len(tasks) == 1 else f"{len(tasks)} tasks")
            + (f", {len(seeds)} seeds" if len(seeds) > 1 else ", one seed"),
            fontsize=10,
        )
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def arrow(task: str) -> str:
    return task.replace(":", " → ")


def tracked(runs: Runs) -> Runs:
    if not all(run["points"] for run in runs):
        raise InputError("This figure needs tracked checkpoints; leave out --track 0.")
    return runs
