"""Fine-tuning, in images a second: hf-uda, skada, a plain loop, and the bare model step.

Each runs in a process of its own, on the same backbone, size and batch; every view counts.
"""

import argparse
import sys

import numpy as np

from benchmarks import common, peer
from benchmarks.speed import watching
from hf_uda.runtime import default_device, has_native_bf16

VIEWS = {"mcc": 2, "skar": 3, "cssda": 5}
_STEP_FLAGS = ("data", "image_size", "warm_up", "steps")


def add_flags(options: argparse.ArgumentParser) -> None:
    on_gpu = default_device().type == "cuda"
    options.add_argument("--image_size", type=int, default=224)
    options.add_argument("--warm_up", type=int, default=10 if on_gpu else 1)
    options.add_argument("--steps", type=int, default=60 if on_gpu else 2, help="Timed steps.")
    options.add_argument("--methods", nargs="+", choices=VIEWS, default=list(VIEWS))
    options.add_argument(
        "--loops",
        nargs="+",
        help="Any of skada, skada-best, plain, tuned, hf-uda-fp32, hf-uda, limit.",
    )


def worker_flags(description: str | None) -> argparse.Namespace:
    options = common.parser(description)
    add_flags(options)
    for name in ("loop", "method", "model"):
        options.add_argument(name)
    options.add_argument("batch_size", type=int)
    return options.parse_args()


def print_step_time(ends: list[float], args: argparse.Namespace) -> None:
    """How a worker answers."""
    print(np.median(np.diff(ends[args.warm_up - 1 :])))


def time_step(
    loop: str, method: str, model: str, batch: int, args: argparse.Namespace
) -> tuple[float, float]:
    """A step's seconds, and the peak memory."""
    worker = [sys.executable, "-m", "benchmarks.speed.loops"]
    if loop.startswith("skada"):
        worker = [peer.python(), "-m", "benchmarks.peer.skada_steps"]
    shared = [f"--{name}={getattr(args, name)}" for name in _STEP_FLAGS]
    done = watching.run([*worker, loop, method, model, batch, *shared])
    return float(done.printed.split()[-1]), done.gigabytes


def _loops(method: str, chosen: list[str] | None) -> list[str]:
    """Of the three methods, skada has only MCC. A CPU times the plain loops only for that."""
    device = default_device()
    plain = ["plain", "tuned"] * (method == "mcc" or device.type != "cpu")
    ours = ["hf-uda-fp32"] * has_native_bf16(device) + ["hf-uda", "limit"]
    loops = chosen or ["skada", "skada-best", *plain, *ours]
    return [loop for loop in loops if method == "mcc" or not loop.startswith("skada")]


def report(args: argparse.Namespace) -> None:
    for model in args.models:
        rows = []
        for method in args.methods:
            batch, rates, memory = 24 if method == "cssda" else 32, {}, {}
            for loop in _loops(method, args.loops):
                seconds, memory[loop] = time_step(loop, method, model, batch, args)
                rates[loop] = VIEWS[method] * batch / seconds
            rows += [
                [
                    method,
                    loop,
                    f"{rate:.1f}",
                    f"{rates.get('hf-uda', np.nan) / rate:.2f}",
                    f"{memory[loop]:.1f}",
                ]
                for loop, rate in rates.items()
            ]
        title = f"{model}, {args.image_size} px"
        common.print_table([title, "loop", "images/s", "hf-uda against it", "peak GB"], rows)
