"""Is `auto` safe when the target's classes are not equally common?

Six Office-31 and six PACS tasks, each with the whole target, with long-tailed targets and with
targets that hold a third of the classes. One setting serves all, and `auto` keeps its guard.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np

from benchmarks import common
from hf_uda.data.batches import generator
from hf_uda.data.task import AdaptationTask

DOMAINS = {"office31": ("amazon", "dslr", "webcam"), "pacs": ("photo", "art_painting", "cartoon")}
KINDS = ("whole", "long tail", "third")


def variants(task: AdaptationTask, name: str, draws: int) -> Iterator[tuple[str, AdaptationTask]]:
    yield "whole", task
    labels, third = task.hidden_labels, round(len(task.classes) / 3)
    for draw in range(draws):
        rng = generator(name, draw)
        yield "long tail", task.select("target", common.long_tail(labels, rng))
        yield "third", task.select("target", common.some_classes(labels, third, rng))


def scores(task: AdaptationTask, baseline: Any, with_skar: bool) -> dict[str, float]:
    results = common.compared(common.train("auto", task), baseline)
    found = {
        "source only": 100 * results["source_only_target_accuracy"],
        "auto": 100 * results["target_accuracy"],
    }
    if with_skar:
        found["skar"] = common.accuracy(common.train("skar", task))
        found["source only, centred on both"] = common.accuracy(
            common.train("source_only", task, centre_on="both")
        )
    return found | {"kept the baseline": results["exported"] == "baseline"}


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--draws", type=int, default=5)
    options.add_argument("--datasets", nargs="+", default=list(DOMAINS))
    options.add_argument(
        "--with_skar", action="store_true", help="Add SKAR and a baseline centred as it is."
    )
    args = options.parse_args()

    cells: dict[tuple[str, str], list[dict[str, float]]] = defaultdict(list)
    for dataset in args.datasets:
        for source, target in permutations(DOMAINS[dataset], 2):
            whole = common.whole_task(args.data, dataset, source, target)
            baseline = common.train("source_only", whole)  # It does not depend on the target.
            for kind, task in variants(whole, f"{source}:{target}", args.draws):
                baseline.task = task
                cells[dataset, kind].append(scores(task, baseline, args.with_skar))
                print(
                    source,
                    target,
                    kind,
                    {k: round(v, 1) for k, v in cells[dataset, kind][-1].items()},
                    flush=True,
                )

    runs = [run for cell in cells.values() for run in cell]
    rows = []
    for name in (name for name in runs[0] if name != "kept the baseline"):
        gains = np.array([run[name] - run["source only"] for run in runs])
        means = [f"{np.mean([run[name] for run in cell]):.1f}" for cell in cells.values()]
        rows.append([name, *means, f"{(gains < -2).sum()} of {len(runs)}", f"{gains.min():+.1f}"])
    common.print_table(["", *map(", ".join, cells), "over 2 below source only", "worst"], rows)
    print(f"auto kept the baseline in {sum(run['kept the baseline'] for run in runs)} runs.")


if __name__ == "__main__":
    main()
