"""Loss and accuracy against the step."""

import numpy as np
from matplotlib.figure import Figure

from hf_uda.analysis.drawing import Runs, panels, tracked
from hf_uda.evaluation.table import group_by


def training_curves(runs: Runs) -> Figure:
    """Each variant's mean over tasks and seeds."""
    figure, ((losses, accuracies),) = panels(1, 2, (4.5, 3), tracked(runs))
    for variant, group in group_by("variant", runs).items():
        logs = [log for run in group for log in run["results"]["log_history"] if "loss" in log]
        points = [point for run in group for point in run["points"]]
        for axes, entries, key, unit in (
            (losses, logs, "loss", 1),
            (accuracies, points, "metric", 100),
        ):
            steps = dict(sorted(group_by("step", entries).items()))
            means = [unit * np.mean([entry[key] for entry in found]) for found in steps.values()]
            axes.plot(list(steps), means, label=variant)
    losses.set(xlabel="step", ylabel="training loss")
    accuracies.set(xlabel="step", ylabel="target accuracy, %")
    accuracies.legend(frameon=False)
    return figure
