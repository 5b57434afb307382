"""Time and memory of a whole `hf-uda adapt` run, from a cold cache, as the data set grows.

The images are generated, 8 px, in 345 classes, half of them source and half target. The backbone
is tiny, so that hf-uda's own costs show. Memory is the peak, mapped files aside. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import save_file

from benchmarks import common

CLASSES = 345
MODEL_ARGS = {"img_size": 8, "patch_size": 4, "embed_dim": 96, "depth": 1, "num_heads": 2}


def write_inputs(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    patterns = rng.integers(40, 200, (CLASSES, 8, 8, 3))
    for shift, domain in enumerate(("source", "target")):
        for label in range(CLASSES):
            (folder / domain / str(label)).mkdir(parents=True)
        for number in range(count // 2):
            pixels = patterns[number % CLASSES] + 15 * shift + rng.integers(40, size=(8, 8, 3))
            file = folder / domain / str(number % CLASSES) / f"{number}.ppm"
            file.write_bytes(b"P6 8 8 255\n" + pixels.astype(np.uint8).tobytes())
    architecture = "vit_tiny_patch16_224"
    (folder / "model").mkdir()
    torch.manual_seed(0)
    save_file(
        timm.create_model(architecture, **MODEL_ARGS).state_dict(),
        folder / "model/model.safetensors",
    )
    config = {
        "architecture": architecture,
        "model_args": MODEL_ARGS,
        "pretrained_cfg": {"classifier": "head"},
    }
    (folder / "model/config.json").write_text(json.dumps(config))


def measure(count: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name), count)
        flags = (
            "adapt --source source --target target --model ./model --image_size 8 --output_dir run"
        )
        start, peak = time.perf_counter(), 0
        environment = os.environ | {"HF_UDA_CACHE": f"{name}/cache"}
        with subprocess.Popen(
            [sys.executable, "-m", "hf_uda", *flags.split()],
            cwd=name,
            env=environment,
            stdout=sys.stderr,
        ) as run:
            while run.poll() is None:
                status = Path(f"/proc/{run.pid}/status").read_text().splitlines()
                peak = max([peak, *(int(x.split()[1]) for x in status if x.startswith("RssAnon"))])
                time.sleep(0.02)
        if run.returncode:
            raise SystemExit(run.returncode)
        return time.perf_counter() - start, peak * 1024 / 1e9


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--counts", type=int, nargs="+", default=[4_000, 40_000, 400_000])
    rows, before = [], None
    for count in options.parse_args().counts:
        seconds, memory = measure(count)
        added = f"{(seconds - before[1]) / (count - before[0]) * 1e3:.3f}" if before else ""
        rows.append([f"{count:,}", f"{seconds:.1f}", added, f"{memory:.2f}"])
        before = count, seconds
    print(common.hardware())
    common.print_table(["images", "seconds", "ms per added image", "peak GB"], rows)


if __name__ == "__main__":
    main()
