"""Checks of the semi-supervised family on Office-31, with the standard lists."""

import argparse
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import hf_uda
from benchmarks import common
from hf_uda.data.augment import ImageAugmenter
from hf_uda.data.batches import Batch, generator
from hf_uda.inference import Embedder
from hf_uda.models.classifier import AdaptationModel, Outputs
from hf_uda.preprocessing import Preprocessing
from hf_uda.runtime import default_device, has_native_bf16, keep_freed_memory
from hf_uda.trainers.cssda_state import Banks

SEEDS = (42, 43, 44)


def long_tail(args: argparse.Namespace) -> None:
    """cSSDA beside CDAC+SLA when the source's largest class is 20 times its smallest."""
    rows = []
    for source, target in (("webcam", "amazon"), ("dslr", "amazon"), ("amazon", "webcam")):
        whole = common.few_shot_task(args.data, source, target, 3)
        tasks = {
            s: whole.select("source", common.long_tail(whole.labels["source"], generator(s)))
            for s in SEEDS
        }
        row = [f"{source} → {target}"]
        for method in ("source_target", "cdac_sla", "cssda"):
            runs = [common.train(method, task, seed=seed) for seed, task in tasks.items()]
            row.append(common.spread([common.accuracy(run, "mean_class_accuracy") for run in runs]))
        rows.append(row)
    common.print_table(["mean class accuracy", "source_target", "cdac_sla", "cssda"], rows)


def views(args: argparse.Namespace) -> None:
    """In frozen mode, should a strong view be dropout, or the embedding of an augmented copy?"""
    base, device, rows = common.backbone(), default_device(), []
    preprocessing = base.spec.preprocessing
    whole = Preprocessing(preprocessing.size, 1.0, mean=preprocessing.mean, std=preprocessing.std)
    embedder = Embedder(base.module, whole, device, has_native_bf16(device))
    copies: dict[str, Tensor] = {}

    class WithCopies(hf_uda.CSSDATrainer):
        def forward_views(self, model: nn.Module, inputs: Batch) -> list[Outputs]:
            digests = self.task.digests["target"]
            pairs = torch.stack(
                [copies[digests[row]] for row in inputs["target_rows"].tolist()], dim=1
            )
            strong = (
                pairs.to(device).roll(inputs["step"], 0) - self.model.centre
            ) / self.model.spread
            return [
                model(x)
                for x in (inputs["source"], inputs["target_labeled"], inputs["target"], *strong)
            ]

    for source in ("webcam", "dslr"):
        task = common.few_shot_task(args.data, source, "amazon", 3)
        if not copies:
            pixels = common.train("source_only", task, max_steps=1).feed.pixels(task.target)
            for batch in np.array_split(
                np.arange(len(pixels)), -(-len(pixels) // embedder.batch_size)
            ):
                augmenter = ImageAugmenter(preprocessing, False, True, len(batch), slice(None))
                images = torch.from_numpy(pixels[batch])
                two = [
                    embedder(augmenter.view(images, "strong", (int(batch[0]), i)).numpy())
                    for i in (0, 1)
                ]
                copies |= {
                    pixels.digests[row]: pair.cpu()
                    for row, pair in zip(batch, torch.stack(two, 1), strict=True)
                }
        variants: list[dict[str, Any]] = [{}, {"trainer_class": WithCopies}]
        runs = [
            [common.accuracy(common.train("cssda", task, seed=s, **how)) for s in SEEDS]
            for how in variants
        ]
        rows.append([f"{source} → amazon", *map(common.spread, runs)])
    common.print_table(["cssda, 3-shot", "dropout", "two augmented copies"], rows)


def _train_with_two_updates(trainer: Any) -> None:
    """As the references do: a labelled update, then an unlabelled one, in separate passes."""
    model, augmenter = trainer.model, trainer.feed.augmenter
    optimizer = trainer.create_optimizer()
    schedule = trainer.create_scheduler(trainer.args.max_steps)

    def update(loss: Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    for batch in map(trainer._prepare_inputs, trainer.get_train_dataloader()):
        step = batch["step"]
        trainer.refresh(step)
        model.train()
        images = [
            augmenter.view(batch[stream], kind, (trainer.args.seed, step, stream, i))
            for i, (stream, kind) in enumerate(trainer.views)
        ]
        both = model(augmenter.combine(images[:2]))
        source, labelled = (
            Outputs(*parts) for parts in zip(*(x.chunk(2) for x in both), strict=True)
        )
        supervised = trainer.supervised_loss(
            batch, [source.logits, labelled.logits], trainer._source_labels(batch, source)
        )
        update(supervised + trainer._vmf_loss(batch, source, labelled))
        update(
            trainer._unlabelled_loss(
                step, [model(augmenter.combine([view])) for view in images[2:]]
            )
        )
        schedule.step()


def updates(args: argparse.Namespace) -> None:
    """The one summed update beside a plain loop with two updates a step, on images."""
    task = common.few_shot_task(args.data, "webcam", "amazon", 3)
    model = common.backbone("resnet18.tv_in1k", args.image_size)
    summed, separate = [], []
    for seed in SEEDS:
        settings = {"mode": "finetune", "max_steps": args.max_steps, "seed": seed}
        summed.append(common.accuracy(common.train("cssda", task, model, **settings)))
        with tempfile.TemporaryDirectory() as folder:
            config = hf_uda.CSSDAConfig(output_dir=folder, weight_decay=5e-4, **settings)
            trainer = hf_uda.CSSDATrainer(model, config, task)
            _train_with_two_updates(trainer)
            separate.append(common.accuracy(trainer))
        print(f"seed {seed}: {summed[-1]:.1f} and {separate[-1]:.1f}", flush=True)
    common.print_table(
        ["one summed update", "two updates"], [[common.spread(summed), common.spread(separate)]]
    )


def _seconds(work: Callable[[int], object], repeats: int) -> float:
    times = []
    for number in range(repeats + 1):
        start = time.perf_counter()
        work(number)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def cost(_: argparse.Namespace) -> None:
    """The vMF terms and the strong views, as shares of a ResNet-34 step with 126 classes."""
    device, base = default_device(), common.backbone("resnet34.tv_in1k")
    model = AdaptationModel(base, 126, frozen=False, head="cosine").to(device).train()
    model.bf16 = has_native_bf16(device)
    augmenter = ImageAugmenter(base.spec.preprocessing, False, True, 24, slice(None))
    stored = torch.randint(256, (24, 256, 256, 3), dtype=torch.uint8, device=device)
    images = augmenter.combine([augmenter.view(stored, "weak", (0,))] * 5)
    features = torch.randn(48, 512, device=device, requires_grad=True)
    labels, banks = torch.randint(126, (48,), device=device), Banks(126, 512).to(device)

    def vmf(_: int) -> None:
        unit = F.normalize(features)
        banks.add(unit, labels)
        hf_uda.vmf_contrastive_loss(unit, labels, banks.densities(device)).backward()

    with keep_freed_memory(device):
        step = _seconds(lambda _: model(images).logits.sum().backward(), 3)
        parts = {
            "vMF terms, with banks and gradient": _seconds(vmf, 20),
            "two strong views": _seconds(
                lambda n: [augmenter.view(stored, "strong", (n, i)) for i in (0, 1)], 20
            ),
        }
    print(f"{common.hardware()}; a step takes {step * 1e3:.0f} ms")
    common.print_table(
        ["", "ms", "share"],
        [[name, f"{t * 1e3:.1f}", f"{t / step:.2%}"] for name, t in parts.items()],
    )


def main() -> None:
    checks = {check.__name__: check for check in (long_tail, views, updates, cost)}
    options = common.parser(__doc__)
    options.add_argument("check", choices=checks)
    options.add_argument("--image_size", type=int, default=64, help="For `updates`.")
    options.add_argument("--max_steps", type=int, default=200, help="For `updates`.")
    args = options.parse_args()
    checks[args.check](args)


if __name__ == "__main__":
    main()
