"""How often the stock pipeline gives `predict`'s label, on pictures of several shapes."""

import tempfile
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from transformers import pipeline

import hf_uda
from benchmarks import common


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
    options.add_argument("run", help="The folder of a default run on Office-31.")
    args = options.parse_args()
    files = sorted(map(str, (args.data / "office31/webcam").rglob("*.jpg")))
    agreement(args.run, files, pipeline("image-classification", model=args.run))


if __name__ == "__main__":
    main()
