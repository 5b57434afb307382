"""Tiny seeded images, models and runs."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

ROOT = Path(__file__).parents[1]
CLASSES = ("bird", "cat", "dog")
TINY_VIT = {"img_size": 32, "embed_dim": 32, "depth": 1, "num_heads": 2, "patch_size": 8}
SHAPES = ((40, 40), (60, 40), (36, 64))


def picture(kind, number, shift=0, size=(40, 40)):
    """Each kind has a colour and a stripe direction; `shift` tints a whole domain."""
    rng = np.random.default_rng([kind, number, shift])
    base = np.random.default_rng(kind).uniform(40, 200, 3)
    rows, columns = np.mgrid[: size[1], : size[0]]
    stripes = 35 * np.sin((rows * np.cos(kind) + columns * np.sin(kind)) / 2)
    values = base + shift + stripes[..., None] + rng.normal(0, 12, (*rows.shape, 3))
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def encode(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def write_folders(root, counts=8, shift=0, classes=CLASSES, pattern="{name}/{i}.png"):
    counts = counts if isinstance(counts, dict) else dict.fromkeys(classes, counts)
    for kind, (name, count) in enumerate(counts.items()):
        for i in range(count):
            image = picture(kind, i, shift, SHAPES[i % len(SHAPES)])
            write(root / pattern.format(name=name, i=i), encode(image))
    return root


def write_timm_model(folder, architecture, size=32, **model_args):
    torch.manual_seed(0)
    model = timm.create_model(architecture, num_classes=5, **model_args)
    settings = {
        k: model.pretrained_cfg[k] for k in ("first_conv", "classifier", "fixed_input_size")
    }
    settings |= {"input_size": [3, size, size], "interpolation": "bicubic", "license": "mit"}
    config = {"architecture": architecture, "num_classes": 5, "model_args": model_args}
    write(folder / "config.json", json.dumps(config | {"pretrained_cfg": settings}))
    save_file(model.state_dict(), folder / "model.safetensors")
    return str(folder)


def weights(trainer):
    return torch.cat([p.detach().flatten() for p in trainer.model.parameters()])


def read_csv(file):
    with open(file, encoding="utf-8", newline="") as text:  # noqa: PTH123
        return list(csv.DictReader(text))


def as_flags(**settings):
    return [str(part) for name, value in settings.items() for part in (f"--{name}", value)]


def run_python(*arguments, env=None, cwd=ROOT, code=0):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | (env or {}),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == code, done.stderr[-3000:]
    return done
