"""The demo's two domains, made from what matplotlib and scikit-learn install."""

from pathlib import Path

import datasets
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_digits

from hf_uda.data.decoding import as_png

_FONTS = (
    "DejaVuSans[-.]*",
    "DejaVuSansMono*",
    "DejaVuSerif[-.]*",
    "STIXGeneral*",
    "cm[bs]*[0-9].ttf",
    "cmr10.ttf",
    "cmtt10.ttf",
)
_WITHOUT_DIGITS = {"cmsy10.ttf"}
_SIDE, _COPIES = 10, 10


def printed_digits(seed: int = 0) -> datasets.Dataset:
    """Each digit in each font, several times over with a little tilt, slant, weight and width."""
    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    files = sorted({file for pattern in _FONTS for file in folder.glob(pattern)})
    rng = np.random.default_rng(seed)
    fonts = [ImageFont.truetype(file, 48) for file in files if file.name not in _WITHOUT_DIGITS]
    jobs = [(font, digit) for font in fonts for digit in range(10) for _ in range(_COPIES)]
    return _dataset(
        [_render(font, digit, rng) for font, digit in jobs], [digit for _, digit in jobs]
    )


def handwritten_digits() -> datasets.Dataset:
    """The 1,797 8x8 digits of Alpaydin and Kaynak (UCI, 1998) that scikit-learn ships."""
    digits = load_digits()
    pictures = [Image.fromarray((image * 255 / 16).astype(np.uint8)) for image in digits.images]
    return _dataset(pictures, digits.target.tolist())


def _render(font: ImageFont.FreeTypeFont, digit: int, rng: np.random.Generator) -> Image.Image:
    canvas = Image.new("L", (96, 96))
    weight = int(rng.integers(0, 3))
    ImageDraw.Draw(canvas).text(
        (48, 48), str(digit), 255, font, "mm", stroke_width=weight, stroke_fill=255
    )
    slant = rng.uniform(-0.2, 0.35)
    canvas = canvas.transform(canvas.size, Image.Transform.AFFINE, (1, slant, -48 * slant, 0, 1, 0))
    canvas = canvas.rotate(rng.uniform(-12, 12), Image.Resampling.BILINEAR)
    left, top, right, bottom = canvas.getbbox() or (0, 0, 96, 96)
    half = (bottom - top) / 2 * rng.uniform(0.95, 1.3)
    x = (left + right) / 2 + rng.uniform(-2, 2)
    return canvas.resize((_SIDE, _SIDE), Image.Resampling.BOX, (x - half, top, x + half, bottom))


def _dataset(pictures: list[Image.Image], labels: list[int]) -> datasets.Dataset:
    return datasets.Dataset.from_dict(
        {"image": [as_png(picture) for picture in pictures], "label": labels}
    )
