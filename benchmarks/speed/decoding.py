"""Building the image cache, beside resizing with Pillow's defaults on the same cores."""

import argparse
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

from benchmarks import common
from benchmarks.speed.inputs import write_photos
from benchmarks.speed.watching import PeakMemory
from hf_uda.data.readers import read
from hf_uda.data.readers.listing import Request
from hf_uda.data.screening import screen
from hf_uda.preprocessing import Preprocessing


def with_pillow(folder: Path) -> None:
    def small(file: Path) -> np.ndarray:
        return np.asarray(Image.open(file).convert("RGB").resize((256, 256)))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(small, folder.rglob("*.jpg")))


def with_hf_uda(folder: Path) -> None:
    """Also lists, hashes and writes."""
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, HF_UDA_CACHE=cache):
        screen(read(folder, Request("source")), "source", Preprocessing())


def report(args: argparse.Namespace) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        write_photos(Path(name), args.data, 32)
        folders = {
            "12 megapixels": Path(name),
            "dslr, 1000 px": args.data / "office31/dslr",
            "amazon, 300 px": args.data / "office31/amazon",
        }
        for title, folder in folders.items():
            with PeakMemory() as peak:
                turns = [
                    [common.timed(way, folder)[1] for way in (with_pillow, with_hf_uda)]
                    for _ in range(3)
                ]
            theirs, ours = len(list(folder.rglob("*.jpg"))) / np.median(turns, axis=0)
            rows.append(
                [
                    title,
                    f"{theirs:.1f}",
                    f"{ours:.1f}",
                    f"{ours / theirs:.2f}",
                    f"{peak.gigabytes:.1f}",
                ]
            )
    common.print_table(["JPEGs", "Pillow: images/s", "hf-uda", "ratio", "peak GB of either"], rows)
