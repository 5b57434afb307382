"""Each batched operation against torchvision on single images; and how batches are drawn."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import functional as tv

from hf_uda.data import image_ops as ops
from hf_uda.data.augment import KINDS, ImageAugmenter
from hf_uda.data.batches import draw_rows
from hf_uda.data.randaugment import DRAWS, OPERATIONS, rand_augment
from hf_uda.preprocessing import Preprocessing
from tests.support import picture

IMAGES = torch.tensor(np.stack([picture(i, i) for i in range(6)]))
LEVELS, SIGNS = np.array([0.1, 0.3, 0.5, 0.6, 0.8, 0.9]), np.array([1, -1, 1, -1, 1, -1])


def affine(image, translate=(0, 0), shear=(0, 0)):
    return tv.affine(image, 0, list(translate), 1, [math.degrees(math.atan(s)) for s in shear])


REFERENCES = {
    "identity": lambda x, level, sign: x,
    "autocontrast": lambda x, level, sign: tv.autocontrast(x),
    "equalise": lambda x, level, sign: tv.equalize(x),
    "brightness": lambda x, level, sign: tv.adjust_brightness(x, 0.05 + 0.9 * level),
    "colour": lambda x, level, sign: tv.adjust_saturation(x, 0.05 + 0.9 * level),
    "contrast": lambda x, level, sign: tv.adjust_contrast(x, 0.05 + 0.9 * level),
    "sharpness": lambda x, level, sign: tv.adjust_sharpness(x, 0.05 + 0.9 * level),
    "posterise": lambda x, level, sign: tv.posterize(x, 4 + int(4 * level)),
    "solarise": lambda x, level, sign: tv.solarize(x, 256 - int(256 * level)),
    "rotate": lambda x, level, sign: tv.rotate(x, 30 * level * sign),
    "shear_x": lambda x, level, sign: affine(x, shear=(0.3 * level * sign, 0)),
    "shear_y": lambda x, level, sign: affine(x, shear=(0, 0.3 * level * sign)),
    "translate_x": lambda x, level, sign: affine(x, translate=(12 * level * sign, 0)),
    "translate_y": lambda x, level, sign: affine(x, translate=(0, 12 * level * sign)),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_matches_torchvision(name):
    ours = OPERATIONS[name](IMAGES, LEVELS, SIGNS)
    assert ours.dtype == torch.uint8
    for image, result, level, sign in zip(
        IMAGES, ours, LEVELS.tolist(), SIGNS.tolist(), strict=True
    ):
        expected = REFERENCES[name](image.permute(2, 0, 1), level, sign).permute(1, 2, 0)
        far = (result.int() - expected.int()).abs() > 1
        # Nearest-neighbour sampling may break an exact tie the other way.
        assert far.float().mean() <= (0.01 if name.startswith(("rotate", "shear")) else 0)


@given(top=st.integers(0, 8), left=st.integers(0, 8))
def test_crop_and_flip_match_torchvision(top, left):
    tops, lefts, flips = (np.arange(6) + top) % 9, (2 * np.arange(6) + left) % 9, SIGNS < 0
    for i, result in enumerate(ops.crop(IMAGES, tops, lefts, 32, flips)):
        expected = tv.crop(IMAGES[i].permute(2, 0, 1), int(tops[i]), int(lefts[i]), 32, 32)
        assert torch.equal(result.permute(2, 0, 1), tv.hflip(expected) if flips[i] else expected)


def test_cutout_is_sixteen_grey_pixels_at_224():
    draws = np.full((2, DRAWS), 0.999)
    draws[1, 8:] = 0
    images = torch.zeros(2, 224, 224, 3, dtype=torch.uint8)
    result = rand_augment(images, draws)
    assert result[0, -16:, -16:].eq(127).all() and result[1, :16, :16].eq(127).all()
    assert result.count_nonzero() == 2 * 16 * 16 * 3 and not images.any()


def augmenter(digits=False, flip=True, share=slice(None)):
    return ImageAugmenter(
        Preprocessing(40, 1.0) if digits else Preprocessing(35), digits, flip, 6, share
    )


@given(seed=st.integers(0, 99), kind=st.sampled_from(KINDS), digits=st.booleans())
def test_a_share_of_a_batch_is_augmented_as_in_the_whole(seed, kind, digits):
    whole = augmenter(digits).view(IMAGES, kind, (seed,))
    assert torch.equal(
        augmenter(digits, share=slice(3, 6)).view(IMAGES[3:], kind, (seed,)), whole[3:]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_each_image_has_its_own_draw_and_only_grey_removes_colour(kind):
    views = augmenter().view(IMAGES[:1].expand(6, -1, -1, -1), kind, (0,))
    assert len(views.unique(dim=0)) == 6
    assert torch.equal(views[..., 0], views[..., 1]) == (kind == "grey")


@pytest.mark.parametrize(
    ("settings", "mirrors"), [({}, True), ({"flip": False}, False), ({"digits": True}, False)]
)
def test_flips_can_be_turned_off(settings, mirrors):
    ramp = torch.arange(40, dtype=torch.uint8).view(1, 1, 40, 1).expand(6, 40, 40, 3)
    views = augmenter(**settings).view(ramp, "weak", (0,))
    assert bool((views[:, 0, 0, 0] > views[:, 0, -1, 0]).any()) == mirrors


@given(size=st.integers(1, 50), batch=st.integers(1, 16), number=st.integers(0, 3))
def test_batches_are_full_and_a_pass_repeats_no_row(size, batch, number):
    steps = max(size // batch, 1)
    rows = np.concatenate(
        [draw_rows(size, batch, 0, "source", number * steps + i) for i in range(steps)]
    )
    assert len(rows) == steps * batch and len(set(rows)) == min(len(rows), size)
    assert np.ptp(np.bincount(rows, minlength=size)) <= 1
