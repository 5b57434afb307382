"""A whole `hf-uda adapt` run from a cold cache, as a data set of 345 classes grows.

The images and the backbone are tiny, so that hf-uda's own costs show.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import common
from benchmarks.speed import watching
from benchmarks.speed.inputs import write_many_classes


def report(args: argparse.Namespace) -> None:
    rows, before = [], None
    for count in args.counts:
        with tempfile.TemporaryDirectory() as name:
            flags = [*write_many_classes(Path(name), count), "--output_dir", Path(name, "run")]
            seconds, memory, _ = watching.run(
                [*watching.HF_UDA, "adapt", *flags], Path(name, "cache")
            )
        added = f"{(seconds - before[1]) / (count - before[0]) * 1e3:.3f}" if before else ""
        rows.append([f"{count:,}", f"{seconds:.1f}", added, f"{memory:.2f}"])
        before = count, seconds
    common.print_table(["images", "seconds", "ms per added image", "peak GB"], rows)
