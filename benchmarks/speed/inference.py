"""Embedding and `predict`, beside the bare backbone and the stock pipeline."""

import argparse
import shutil
import subprocess
import tempfile

import numpy as np
import torch
from transformers import pipeline

import hf_uda
from benchmarks import common, peer
from hf_uda.data.pixels import Pixels
from hf_uda.inference import Embedder, default_batch_size
from hf_uda.runtime import default_device, has_native_bf16, keep_freed_memory


def report(args: argparse.Namespace) -> None:
    device, base, task = default_device(), common.backbone(), common.task_for("auto", args.data)
    bf16, preprocessing = has_native_bf16(device), base.spec.preprocessing
    dtype, size = torch.bfloat16 if bf16 else torch.float32, default_batch_size(224, device)
    bare = base.copy().module.to(device, dtype).requires_grad_(False)
    images = torch.randn(size, 3, 224, 224, device=device, dtype=dtype)
    embedder, pixels = (
        Embedder(base.module, preprocessing, device, bf16),
        Pixels(task.target, preprocessing),
    )

    def bare_pass() -> None:
        with keep_freed_memory(device):
            for _ in range(3):
                bare(images).cpu()

    # They take turns, so that the machine's changes of pace reach both.
    turns = [
        [common.timed(bare_pass)[1], common.timed(embedder.embed, pixels, range(3 * size))[1]]
        for _ in range(5)
    ]
    rates = dict(
        zip(("bare backbone", "embedding"), 3 * size / np.median(turns, axis=0), strict=True)
    )

    files = sorted((args.data / "office31/webcam").rglob("*.jpg"))[: 40 * size]
    with tempfile.TemporaryDirectory() as run, tempfile.TemporaryDirectory() as folder:
        common.train("auto", task).save_model(run)
        copies = [shutil.copy(file, f"{folder}/{i}.jpg") for i, file in enumerate(files)]
        rates[f"predict on {len(files)} files, loading included"] = (
            len(files) / common.timed(hf_uda.predict, run, folder)[1]
        )
        stock, sample = pipeline("image-classification", model=run), copies[: 4 * size]
        stock(sample[:2])
        stock_rates = {
            n: len(sample) / common.timed(stock, sample, batch_size=n)[1]
            for n in (1, size, 4 * size)
        }
    best = max(stock_rates, key=stock_rates.__getitem__)
    rates[f"stock pipeline, at its best batch of {best}"] = stock_rates[best]
    common.print_table(
        ["", "images/s", "of stock", "of bare"],
        [
            [name, f"{r:.1f}", f"{r / stock_rates[best]:.2f}", f"{r / rates['bare backbone']:.2f}"]
            for name, r in rates.items()
        ],
    )
    if device.type == "cpu":
        subprocess.run(
            [peer.python(), "-m", "benchmarks.peer.int8", "speed", "--data", args.data], check=True
        )
