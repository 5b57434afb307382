"""Every method at its defaults, in both modes, with Trainer's own costs included."""

import argparse
from typing import Any

import numpy as np

from benchmarks import common
from benchmarks.speed.watching import PeakMemory
from hf_uda import METHODS

FROZEN_STEPS, SMALL_SIZE = 300, 96


def measure(
    method: str, args: argparse.Namespace, model: Any = None, **settings: Any
) -> tuple[np.ndarray, int, float]:
    """Each step's seconds, the images in a step, and the peak memory."""
    clock, task = common.StepEnds(), common.task_for(method, args.data)
    with PeakMemory() as peak:
        trainer = common.train(method, task, model, callbacks=[clock], **settings)
    return np.diff(clock.times), trainer.args.global_batch_size * len(trainer.views), peak.gigabytes


def report(args: argparse.Namespace) -> None:
    small = common.backbone("resnet18.tv_in1k", SMALL_SIZE)
    measure("auto", args, max_steps=FROZEN_STEPS)  # Warms up the caches and the thread pool.
    frozen = {name: measure(name, args, max_steps=FROZEN_STEPS) for name in METHODS}
    rows = []
    for name, (seconds, _, memory) in frozen.items():
        rare = common.without_refreshes(name)
        steps, images, peak = measure(name, args, small, mode="finetune", max_steps=5, **rare)
        rows.append(
            [
                name,
                f"{1e3 * seconds.mean():.1f}",
                f"{memory:.1f}",
                f"{images / np.median(steps):.0f}",
                f"{peak:.1f}",
            ]
        )
    finetuning = f"ResNet-18 at {SMALL_SIZE} px: images/s"
    common.print_table(["method", "frozen: ms a step", "peak GB", finetuning, "peak GB"], rows)
