"""Encoded pictures to upright RGB pixels, in parallel."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from hf_uda.errors import first_line
from hf_uda.preprocessing import Preprocessing

T = TypeVar("T")
R = TypeVar("R")
# The storage form of `datasets.Image`: the file's `bytes`, or else its `path`.
Encoded = dict[str, Any]

MAX_PIXELS = 250_000_000
# Part of every cache key. Raise it when a change here alters any picture's pixels.
DECODER_VERSION = 1
# Naming the formats keeps out those, such as EPS, that Pillow hands to other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "PPM", "JPEG2000")

pillow_heif.register_heif_opener()


class Unreadable(Exception):
    """One picture cannot be used; the message says why."""


def read_bytes(encoded: Encoded | None) -> bytes:
    if encoded and encoded["bytes"] is not None:
        return encoded["bytes"]
    if not encoded or not encoded["path"]:
        raise Unreadable("the row holds no image")
    path = Path(encoded["path"])
    try:
        if not path.is_file():
            raise Unreadable("file not found")
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error


def decode(data: bytes, at_least: int | None = None) -> Image.Image:
    """The first frame, upright and opaque, in mode L or RGB.

    With `at_least`, a JPEG may be decoded at a reduced scale that keeps that many pixels a side.
    """
    if not data:
        raise Unreadable("the file is empty")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if at_least:
            image.draft(None, (at_least, at_least))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return _plain_colours(image)
    except Image.DecompressionBombError as error:
        raise Unreadable(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise Unreadable("not an image, or in an unsupported format") from error
    except Exception as error:  # Pillow's plugins raise many types on damaged data.
        raise Unreadable(f"damaged image: {first_line(error)}") from error


def _plain_colours(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        return _stretch_tones(np.array(image, dtype=np.float32))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        canvas = Image.new("RGB", image.size, "white")
        canvas.paste(layer, mask=layer)
        return canvas
    if image.mode in ("L", "RGB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _stretch_tones(values: np.ndarray) -> Image.Image:
    """Deep pictures do not say which range they use, so each one's own range becomes 0..255."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    np.nan_to_num(values, copy=False, nan=low, posinf=high, neginf=low)
    return Image.fromarray(((values - low) * (255 / (high - low or 1))).round().astype(np.uint8))


def stored_pixels(data: bytes, preprocessing: Preprocessing) -> np.ndarray:
    """uint8 `(stored_size, stored_size, 3)`."""
    side = preprocessing.stored_size
    # Twice the final size leaves the resampling filter enough to do its usual work.
    image = decode(data, at_least=max(2 * side, 256))
    resized = image.resize((side, side), Image.Resampling[preprocessing.interpolation.upper()])
    return np.asarray(resized if resized.mode == "RGB" else resized.convert("RGB"))


def as_png(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def map_pictures(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R | Unreadable]:
    """Apply `work` on all cores, in order, holding only a few results at a time."""

    def run(chunk: list[T]) -> list[R | Unreadable]:
        results: list[R | Unreadable] = []
        for item in chunk:
            try:
                results.append(work(item))
            except Unreadable as error:
                results.append(Unreadable(str(error)))  # without the traceback's hold on the data
        return results

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(cores or 1, 16)
    remaining = iter(items)
    pending: deque[Future[list[R | Unreadable]]] = deque()
    with _own_pixel_limit(), ThreadPoolExecutor(workers) as pool:
        while chunk := list(islice(remaining, 8)):
            pending.append(pool.submit(run, chunk))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


@contextmanager
def _own_pixel_limit() -> Iterator[None]:
    """Pillow's limit is a global, and lower than ours."""
    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = before
