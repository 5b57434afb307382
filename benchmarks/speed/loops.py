"""One timed loop of the `training` section.

`tuned` is the plain loop with autocast, channels-last and a fused optimiser added. For cSSDA,
these and the limit compute only SKAR's loss, which is in their favour.
"""

import argparse
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from benchmarks import common
from benchmarks.speed.training import VIEWS, print_step_time, worker_flags
from hf_uda.losses.information import confusion_loss, information_terms
from hf_uda.runtime import default_device, has_native_bf16, keep_freed_memory

CLASSES = 31
DEVICE = default_device()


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
            logits = model(images.contiguous(memory_format=layout)).float()
        source, target, *more = logits.chunk(VIEWS[args.method])
        adaptation = (
            sum(information_terms(target, more[0]).values()) if more else confusion_loss(target)
        )
        optimizer.zero_grad()
        (F.cross_entropy(source, labels) + 0.1 * adaptation).backward()
        optimizer.step()

    return step


class _TargetViews:
    """All views but the source's. For cSSDA, a second weak one stands for the labelled target."""

    def __init__(self, base: Any, method: str) -> None:
        same, strong = transforms.Compose([]), transforms.RandAugment()
        further = {"mcc": [], "skar": [transforms.Grayscale(3)], "cssda": [same, strong, strong]}
        self.base, self.changes = base, [same, *further[method]]

    def __call__(self, image: Any) -> list[Tensor]:
        return [self.base(change(image)) for change in self.changes]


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
    streams = zip(
        batches("amazon", base),
        batches("webcam", _TargetViews(base, args.method)),
        strict=True,
    )
    for _, ((source, labels), (target, _)) in zip(
        range(args.warm_up + args.steps), streams, strict=False
    ):
        step(torch.cat([source, *target]).to(DEVICE), labels.to(DEVICE))
        yield common.now()


def bare_step(args: argparse.Namespace) -> Iterator[float]:
    """The limit: a resident tensor, with every setting in its favour."""
    step = _model_step(args, tuned=True)
    shape = (VIEWS[args.method] * args.batch_size, args.image_size, args.image_size, 3)
    images = torch.randn(shape, device=DEVICE).permute(0, 3, 1, 2)
    labels = torch.randint(CLASSES, (args.batch_size,), device=DEVICE)
    with keep_freed_memory(DEVICE):
        for _ in range(args.warm_up + args.steps):
            step(images, labels)
            yield common.now()


def product(args: argparse.Namespace, **settings: Any) -> list[float]:
    clock = common.StepEnds()
    common.train(
        args.method,
        common.task_for(args.method, args.data),
        common.backbone(args.model, args.image_size),
        callbacks=[clock],
        mode="finetune",
        global_batch_size=args.batch_size,
        max_steps=args.warm_up + args.steps,
        **settings | common.without_refreshes(args.method),
    )
    return clock.times


LOOPS: dict[str, Callable[[argparse.Namespace], Any]] = {
    "plain": plain_loop,
    "tuned": lambda args: plain_loop(args, tuned=True),
    "hf-uda": product,
    "hf-uda-fp32": lambda args: product(args, bf16=False),
    "limit": bare_step,
}


if __name__ == "__main__":
    flags = worker_flags(__doc__)
    print_step_time(list(LOOPS[flags.loop](flags)), flags)
