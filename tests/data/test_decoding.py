import numpy as np
import pytest
import timm.data
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from hf_uda.data import decoding
from hf_uda.data.decoding import Unreadable, stored_pixels
from hf_uda.preprocessing import Preprocessing
from tests.support import encode, picture

SMALL = Preprocessing(size=8, crop_pct=1.0, interpolation="box")
QUADRANTS = np.array([[(220, 30, 30), (30, 180, 30)], [(30, 30, 220), (230, 220, 30)]], np.uint8)


def enlarged(grid, times=32):
    return Image.fromarray(grid.repeat(times, axis=0).repeat(times, axis=1))


def corners(data):
    return stored_pixels(data, SMALL)[1::5, 1::5].astype(int)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("JPEG", "RGB"),
        ("JPEG", "CMYK"),
        ("PNG", "P"),
        ("GIF", "P"),
        ("WEBP", "RGB"),
        ("BMP", "RGB"),
        ("TIFF", "RGBA"),
        ("HEIF", "RGB"),
        ("AVIF", "RGB"),
    ],
)
def test_formats(kind, mode):
    image = enlarged(QUADRANTS).quantize(4) if mode == "P" else enlarged(QUADRANTS).convert(mode)
    assert np.abs(corners(encode(image, kind)) - QUADRANTS).max() < 25


@pytest.mark.parametrize(
    ("kind", "times"), [("JPEG", 32), ("JPEG", 800), ("HEIF", 32), ("AVIF", 32)]
)
def test_photos_are_turned_upright_once(kind, times):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = enlarged(QUADRANTS, times).transpose(Image.Transpose.ROTATE_90)
    assert np.abs(corners(encode(sideways, kind, exif=exif.tobytes())) - QUADRANTS).max() < 25


def test_transparency_becomes_white():
    layer = np.dstack([QUADRANTS, np.array([[255, 0], [0, 255]], np.uint8)])
    assert corners(encode(enlarged(layer)))[0].tolist() == [[220, 30, 30], [255, 255, 255]]


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("<u2", 0, 4095), (">u2", 900, 65535), ("<i4", -900, 900), ("<f4", 0, 0.003)],
)
def test_deep_pictures_keep_their_tones(dtype, low, high):
    tones = np.linspace(low, high, 4).reshape(2, 2).astype(dtype)
    assert corners(encode(enlarged(tones), "TIFF"))[..., 0].ravel() == pytest.approx(
        [0, 85, 170, 255], abs=1
    )


def test_the_pixel_limit(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 40 * 40)
    decoding.decode(encode(picture(0, 0)))
    with pytest.raises(Unreadable, match="megapixels"):
        decoding.decode(encode(picture(0, 0, size=(41, 40))))


@given(size=st.integers(8, 64), width=st.integers(4, 200), grey=st.booleans())
def test_pixels_equal_those_of_the_exported_transform(size, width, grey):
    preprocessing, image = Preprocessing(size), picture(0, 0, size=(width, 50))
    image = image.convert("L") if grey else image
    stored = torch.tensor(stored_pixels(encode(image), preprocessing))
    ours = preprocessing.normalise(stored[None, preprocessing.centre, preprocessing.centre])[0]
    assert torch.equal(
        ours, timm.data.create_transform(**preprocessing.to_timm())(image.convert("RGB"))
    )
