"""How well does each label-free score track accuracy? Frozen SKAR, ten checkpoints a run."""

from collections import defaultdict
from itertools import permutations

import numpy as np
from scipy.stats import spearmanr

import hf_uda
from benchmarks import common
from benchmarks.imbalance import DOMAINS, KINDS, variants
from hf_uda.data.task import AdaptationTask
from hf_uda.evaluation.scores import target_scores
from hf_uda.trainers.selection import CANDIDATES, hold_out_source, is_milestone


def trace(task: AdaptationTask) -> dict[str, np.ndarray]:
    task, held_out, labels = hold_out_source(task, seed=42)
    points: list[dict[str, float]] = []

    class Traced(hf_uda.SKARTrainer):
        def refresh(self, step: int) -> None:
            if step and is_milestone(step, self.args.max_steps, CANDIDATES):
                self.finish()

        def finish(self) -> None:
            pooled, _, logits = self.outputs("target")
            source = hf_uda.source_accuracy(self.feed.outputs(held_out).logits, labels)
            truth = 100 * np.mean(logits.argmax(dim=1).numpy() == task.hidden_labels)
            points.append(
                {"truth": truth, "source_accuracy": source} | target_scores(logits, pooled)
            )

    common.train("skar", task, trainer_class=Traced)
    return {name: np.array([point[name] for point in points]) for name in points[0]}


def main() -> None:
    data = common.parser(__doc__).parse_args().data
    traces = defaultdict(list)
    for dataset, domains in DOMAINS.items():
        for source, target in permutations(domains, 2):
            whole = common.whole_task(data, dataset, source, target)
            for kind, task in variants(whole, f"{source}:{target}", draws=1):
                traces[kind].append(trace(task))

    rows = [
        ["last checkpoint", *(f"{np.mean([t['truth'][-1] for t in traces[k]]):.1f}" for k in KINDS)]
    ]
    for name in traces["whole"][0]:
        row = ["oracle" if name == "truth" else name]
        for runs in (traces[kind] for kind in KINDS):
            chosen = np.mean([t["truth"][::-1][t[name][::-1].argmax()] for t in runs])
            varied = [t for t in runs if np.ptp(t[name]) and np.ptp(t["truth"])]
            rank = np.mean([spearmanr(t[name], t["truth"]).statistic for t in varied])
            row.append(f"{chosen:.1f}" + f" ({rank:+.2f})" * (name != "truth"))
        rows.append(row)
    common.print_table(["accuracy when chosen by (rank correlation)", *KINDS], rows)


if __name__ == "__main__":
    main()
