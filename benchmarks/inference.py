"""`predict` beside the stock pipeline and the bare backbone, and how well their labels agree."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import pipeline

import hf_uda
from benchmarks import common
from hf_uda.data.pixels import Pixels
from hf_uda.inference import Embedder, default_batch_size
from hf_uda.runtime import default_device, has_native_bf16, keep_freed_memory


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def speed(run: str, data: Path, files: list[str], stock: Any) -> None:
    device, base = default_device(), common.backbone()
    bf16, preprocessing = has_native_bf16(device), base.spec.preprocessing
    dtype, size = torch.bfloat16 if bf16 else torch.float32, default_batch_size(224, device)
    bare = base.copy().module.to(device, dtype).requires_grad_(False)
    images = torch.randn(size, 3, 224, 224, device=device, dtype=dtype)
    embedder = Embedder(base.module, preprocessing, device, bf16)
    pixels = Pixels(hf_uda.load_task(data, data).target, preprocessing)

    def bare_pass() -> None:
        with keep_freed_memory(device):
            for _ in range(6):
                bare(images).cpu()

    # They take turns, so that the machine's changes of pace reach both.
    turns = [
        [timed(bare_pass)[1], timed(lambda: embedder.embed(pixels, range(6 * size)))[1]]
        for _ in range(7)
    ]
    rates = dict(
        zip(("bare backbone", "embedding"), 6 * size / np.median(turns, axis=0), strict=True)
    )
    rates["predict, loading included"] = len(files) / timed(lambda: hf_uda.predict(run, data))[1]
    sample = files[:64]
    stock_rates = {
        n: len(sample) / timed(partial(stock, sample, batch_size=n))[1] for n in (1, 4, 8, 32)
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


def agreement(run: str, files: list[str], stock: Any) -> None:
    rows = []
    for name, ratio in {"as they are": None, "3:2": (3, 2), "9:16": (9, 16)}.items():
        with tempfile.TemporaryDirectory() as folder:
            copies = [f"{folder}/{number}.png" for number in range(len(files))]
            for file, copy in zip(files, copies, strict=True):
                image = Image.open(file)
                width, height = ratio or image.size
                unit = min(image.width / width, image.height / height)
                ImageOps.fit(image, (int(unit * width), int(unit * height))).save(
                    copy, compress_level=0
                )
            ours = [row["label"] for row in hf_uda.predict(run, folder) or ()]
            theirs = [guesses[0]["label"] for guesses in stock(copies, batch_size=8)]
        rows.append([name, f"{np.mean(np.array(ours) == theirs):.2%}"])
    common.print_table(["pictures", "same label"], rows)


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("check", choices=["speed", "agreement"])
    options.add_argument("run", help="The folder of a default run on Office-31.")
    args = options.parse_args()
    data = args.data / "office31" / "webcam"
    files = sorted(map(str, data.rglob("*.jpg")))
    stock = pipeline("image-classification", model=args.run)
    stock(files[:2])
    print(common.hardware())
    if args.check == "speed":
        speed(args.run, data, files, stock)
    else:
        agreement(args.run, files, stock)


if __name__ == "__main__":
    main()
