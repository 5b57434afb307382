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
from hf_uda.runtime import default_device, has_native_bf16


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


@torch.inference_mode()
def bare_rate(batch_size: int) -> float:
    device = default_device()
    dtype = torch.bfloat16 if has_native_bf16(device) else torch.float32
    module = common.backbone().copy().module.to(device, dtype)
    images = torch.randn(batch_size, 3, 224, 224, device=device, dtype=dtype)
    module(images)
    return 12 * batch_size / timed(lambda: [module(images).cpu() for _ in range(12)])[1]


def speed(run: str, data: Path, files: list[str], stock: Any) -> None:
    sample = files[:64]
    rates = {
        f"stock pipeline, batch {size}": len(sample)
        / timed(partial(stock, sample, batch_size=size))[1]
        for size in (1, 4, 8, 32)
    }
    best_stock = max(rates.values())
    rates["bare backbone"] = max(
        map(bare_rate, (4, 8, 16) if default_device().type == "cpu" else (128, 256))
    )
    rates["predict, loading included"] = len(files) / timed(lambda: hf_uda.predict(run, data))[1]
    common.print_table(
        ["", "images/s", "of the best stock", "of bare"],
        [
            [name, f"{r:.1f}", f"{r / best_stock:.2f}", f"{r / rates['bare backbone']:.2f}"]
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
