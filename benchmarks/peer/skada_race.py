"""skada's side of the `race` section. It prints a JSON line each time that it is scored."""

import argparse
import json
import math

import torch
from torch import nn

from benchmarks import common
from benchmarks.peer import skada_mcc
from hf_uda.runtime import keep_freed_memory
from hf_uda.trainers.selection import is_milestone

CHECKS = 3


def say(**figures: object) -> None:
    print(json.dumps(figures), flush=True)


def finetune(args: argparse.Namespace) -> None:
    """The steps that skada's defaults take in the time allowed, scored at even intervals.

    To halve the wait they are computed with hf-uda's speed-ups, which change only the rounding.
    The clock counts them at the defaults' measured pace, with no time for reading or scoring.
    """
    torch.manual_seed(0)
    steps, allowed = 0, math.ceil(args.seconds / args.step_seconds)
    source, target = (skada_mcc.read(args.data, name) for name in ("amazon", "webcam"))
    network = skada_mcc.resnet("resnet50.tv_in1k", fast=True)

    def after_step() -> None:
        nonlocal steps
        steps += 1
        if is_milestone(steps, allowed, CHECKS):
            accuracy = skada_mcc.accuracy(network, target)
            way = f"skada, fine-tuning ResNet-50, {steps} steps"
            say(way=way, seconds=steps * args.step_seconds, accuracy=accuracy)
            if accuracy >= args.goal or steps == allowed:
                raise KeyboardInterrupt

    with keep_freed_memory(skada_mcc.DEVICE):
        skada_mcc.fit(network, source, target[0], after_step, batch_size=32, max_epochs=10**6)


def frozen(args: argparse.Namespace) -> None:
    """On hf-uda's own standardised embeddings; only the training is timed."""
    task = common.task_for("mcc", args.data)
    ours = common.train("mcc", task)
    say(
        way="hf-uda's MCC, on its embeddings",
        seconds=ours.stopwatch.seconds,
        accuracy=common.accuracy(ours),
    )
    source, target = (ours.feed.pooled(rows).numpy() for rows in (task.source, task.target))
    epochs = round(600 / (len(source) // 128))
    like_ours = {"T": 2.5, "optimizer__momentum": 0.9, "max_epochs": epochs}
    for way, settings in {
        "its defaults": {},
        "our temperature, momentum and length": like_ours,
    }.items():
        torch.manual_seed(0)
        network = skada_mcc.Network(nn.Linear(source.shape[1], skada_mcc.CLASSES))
        _, seconds = common.timed(
            skada_mcc.fit, network, (source, task.labels["source"]), target, **settings
        )
        accuracy = skada_mcc.accuracy(network, (target, task.hidden_labels))
        say(way=f"skada on those, with {way}", seconds=seconds, accuracy=accuracy)


if __name__ == "__main__":
    options = common.parser(__doc__)
    options.add_argument("way", choices=["finetune", "frozen"])
    options.add_argument("--seconds", type=float, default=600)
    options.add_argument("--step_seconds", type=float, default=1)
    options.add_argument("--goal", type=float, default=90)
    flags = options.parse_args()
    {"finetune": finetune, "frozen": frozen}[flags.way](flags)
