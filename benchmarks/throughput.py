"""Training images per second for SKAR: hf-uda, a plain loop, and the bare model step.

Each runs in a process of its own, on the same backbone, size and batch; every view counts.
`tuned` is the plain loop with autocast, channels-last and a fused optimiser added.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np
import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms
from transformers import TrainerCallback

from benchmarks import common
from hf_uda.losses.information import agreement_loss, balance_loss, entropy_loss
from hf_uda.runtime import default_device, has_native_bf16, keep_freed_memory

CLASSES, VIEWS = 31, 3
DEVICE = default_device()


def _now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def _model_step(args: argparse.Namespace, tuned: bool) -> Callable[[Tensor, Tensor], None]:
    backbone = timm.create_model(args.model, pretrained=True, num_classes=0)
    head = (
        nn.Linear(backbone.num_features, 512),
        nn.BatchNorm1d(512),
        nn.ReLU(),
        nn.Linear(512, CLASSES),
    )
    layout = torch.channels_last if tuned else torch.contiguous_format
    model = nn.Sequential(backbone, *head).to(DEVICE, memory_format=layout)  # type: ignore[call-overload]
    optimizer = torch.optim.SGD(
        model.parameters(), 1e-3, 0.9, weight_decay=1e-3, fused=tuned or None
    )
    torch.backends.cudnn.benchmark = True

    def step(images: Tensor, labels: Tensor) -> None:
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=tuned and has_native_bf16(DEVICE)):
            source, target, second = (
                model(images.contiguous(memory_format=layout)).float().chunk(VIEWS)
            )
        adaptation = entropy_loss(target) + balance_loss(target) + agreement_loss(target, second)
        optimizer.zero_grad()
        (F.cross_entropy(source, labels, label_smoothing=0.2) + 0.1 * adaptation).backward()
        optimizer.step()

    return step


class _TwoViews:
    def __init__(self, base: Any) -> None:
        self.base = base

    def __call__(self, image: Any) -> tuple[Tensor, Tensor]:
        return self.base(image), self.base(transforms.functional.to_grayscale(image, 3))


def plain_loop(args: argparse.Namespace, tuned: bool = False) -> Iterator[float]:
    """As the field's scripts write it: per-image PIL transforms in a DataLoader, in fp32."""
    side = round(args.image_size / 0.875)
    base = transforms.Compose(
        [
            transforms.Resize((side, side)),
            transforms.RandomCrop(args.image_size),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )

    def batches(domain: str, transform: Any) -> Iterator[Any]:
        folder = datasets.ImageFolder(args.data / "office31" / domain / "images", transform)
        loader = DataLoader(folder, args.batch_size, shuffle=True, drop_last=True, num_workers=2)
        return chain.from_iterable(repeat(loader))

    step = _model_step(args, tuned)
    streams = zip(batches("amazon", base), batches("webcam", _TwoViews(base)), strict=True)
    for _, ((source, labels), (target, _)) in zip(
        range(args.warm_up + args.steps), streams, strict=False
    ):
        step(torch.cat([source, *target]).to(DEVICE), labels.to(DEVICE))
        yield _now()


def bare_step(args: argparse.Namespace) -> Iterator[float]:
    """The limit: a resident tensor, with every setting in its favour."""
    step = _model_step(args, tuned=True)
    shape = (VIEWS * args.batch_size, args.image_size, args.image_size, 3)
    images = torch.randn(shape, device=DEVICE).permute(0, 3, 1, 2)
    labels = torch.randint(CLASSES, (args.batch_size,), device=DEVICE)
    with keep_freed_memory(DEVICE):
        for _ in range(args.warm_up + args.steps):
            step(images, labels)
            yield _now()


def product(args: argparse.Namespace, **settings: Any) -> list[float]:
    times = []

    class Clock(TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            times.append(_now())

    common.train(
        "skar",
        common.whole_task(args.data, "office31", "amazon", "webcam"),
        common.backbone(args.model, args.image_size),
        callbacks=[Clock()],
        mode="finetune",
        global_batch_size=args.batch_size,
        max_steps=args.warm_up + args.steps,
        **settings,
    )
    return times


LOOPS: dict[str, Callable[[argparse.Namespace], Any]] = {
    "plain": plain_loop,
    "tuned": lambda args: plain_loop(args, tuned=True),
    "hf-uda": product,
    "hf-uda-fp32": lambda args: product(args, bf16=False),
    "limit": bare_step,
}


def main() -> None:
    on_gpu = DEVICE.type == "cuda"
    options = common.parser(__doc__)
    options.add_argument("--model", default="resnet50.tv_in1k")
    options.add_argument("--image_size", type=int, default=224)
    options.add_argument("--batch_size", type=int, default=32, help="Images per stream.")
    options.add_argument("--warm_up", type=int, default=10 if on_gpu else 2)
    options.add_argument("--steps", type=int, default=60 if on_gpu else 3)
    options.add_argument("--rounds", type=int, default=1)
    options.add_argument("--loops", nargs="+", choices=LOOPS, default=list(LOOPS))
    options.add_argument("--worker", choices=LOOPS, help=argparse.SUPPRESS)
    args = options.parse_args()
    if args.worker:
        print(np.diff(list(LOOPS[args.worker](args))[args.warm_up - 1 :]).mean())
        return

    seconds: dict[str, list[float]] = {name: [] for name in args.loops}
    for name in args.loops * args.rounds:
        command = [sys.executable, "-m", "benchmarks.throughput", *sys.argv[1:], "--worker", name]
        seconds[name].append(
            float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        )
    rates = {name: VIEWS * args.batch_size / np.median(times) for name, times in seconds.items()}
    against = [name for name in ("plain", "limit") if name in rates]
    print(f"{args.model} at {args.image_size} px; {common.hardware()}")
    common.print_table(
        ["loop", "images/s", *(f"of {name}" for name in against)],
        [
            [name, f"{rate:.1f}", *(f"{rate / rates[other]:.2f}" for other in against)]
            for name, rate in rates.items()
        ],
    )


if __name__ == "__main__":
    main()
