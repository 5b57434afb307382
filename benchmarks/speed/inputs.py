"""Generated inputs of sizes that the real data sets lack."""

import json
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

MANY_CLASSES = 345
_TINY = {"img_size": 8, "patch_size": 4, "embed_dim": 96, "depth": 1, "num_heads": 2}


def write_photos(folder: Path, data: Path, count: int) -> list[Path]:
    """12-megapixel JPEGs of a camera's usual 3 MB: enlarged dslr pictures with sensor noise."""
    noise = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 1), dtype=np.int16)
    originals = sorted((data / "office31/dslr").rglob("*.jpg"))
    files = []
    for original in originals[:: len(originals) // count][:count]:
        pixels = np.asarray(Image.open(original).resize((4000, 3000), Image.Resampling.BILINEAR))
        files.append(folder / original.parent.name / original.name)
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)).save(files[-1], quality=90)
    return files


def write_many_classes(folder: Path, count: int) -> list[object]:
    """8 px images, half of them source and half target, and a tiny backbone. Returns the flags."""
    rng = np.random.default_rng(0)
    patterns = rng.integers(40, 200, (MANY_CLASSES, 8, 8, 3))
    for shift, domain in enumerate(("source", "target")):
        for label in range(MANY_CLASSES):
            (folder / domain / str(label)).mkdir(parents=True)
        for number in range(count // 2):
            pixels = patterns[number % MANY_CLASSES] + 15 * shift + rng.integers(40, size=(8, 8, 3))
            file = folder / domain / str(number % MANY_CLASSES) / f"{number}.ppm"
            file.write_bytes(b"P6 8 8 255\n" + pixels.astype(np.uint8).tobytes())
    architecture, model = "vit_tiny_patch16_224", folder / "model"
    model.mkdir()
    torch.manual_seed(0)
    save_file(timm.create_model(architecture, **_TINY).state_dict(), model / "model.safetensors")
    config = {
        "architecture": architecture,
        "model_args": _TINY,
        "pretrained_cfg": {"classifier": "head"},
    }
    (model / "config.json").write_text(json.dumps(config))
    return [
        "--source",
        folder / "source",
        "--target",
        folder / "target",
        "--model",
        model,
        "--image_size",
        8,
    ]
