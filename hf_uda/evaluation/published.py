"""Published figures for the registered data sets.

Rows that name TLlib are from its benchmark page, and SHOT's are from its paper. The others are as
the SKAR and cSSDA papers print them, leaving out rows that do not add up to their own mean.
"""

import csv
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files


@dataclass(frozen=True)
class Published:
    """A paper's row, in percent.

    Attributes:
        figures: In the order of the data set's tasks; None, or left out, where there is none.
        average: Over all the tasks, for a row that lacks some of their figures.
    """

    name: str
    backbone: str
    figures: Sequence[float | None] = ()
    by_class: Mapping[str, float] = field(default_factory=dict)
    average: float | None = None


def published_for(dataset: str, shots: int | None, methods: Collection[str]) -> list[Published]:
    """The rows of these methods, and of the baselines that they were compared with."""
    text = files(__package__).joinpath("published.csv").read_text(encoding="utf-8")
    wanted = {*methods, "source_only", "source_target"}
    return [
        Published(
            row["name"],
            row["backbone"],
            [None if figure == "-" else float(figure) for figure in row["figures"].split()],
            {k: float(v) for k, v in (pair.split("=") for pair in row["by_class"].split())},
            float(row["average"]) if row["average"] else None,
        )
        for row in csv.DictReader(text.splitlines())
        if (row["dataset"], row["shots"]) == (dataset, str(shots or "")) and row["method"] in wanted
    ]
