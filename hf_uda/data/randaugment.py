"""FixMatch's RandAugment and cutout, on whole batches, with a separate draw per image."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from hf_uda.data import image_ops as ops

# Takes images, their levels in 0.1..0.9, and their signs.
Operation = Callable[[Tensor, np.ndarray, np.ndarray], Tensor]
DRAWS = 10


def _enhance(operation: Callable[[Tensor, np.ndarray], Tensor]) -> Operation:
    return lambda images, level, _: operation(images, 0.05 + 0.9 * level)


def _move(settings: Callable[[np.ndarray], dict]) -> Operation:
    return lambda images, level, sign: ops.warp(
        images, ops.affine_matrices(len(images), **settings(level * sign))
    )


OPERATIONS: dict[str, Operation] = {
    "identity": lambda images, *_: images,
    "autocontrast": lambda images, *_: ops.autocontrast(images),
    "equalise": lambda images, *_: ops.equalise(images),
    "brightness": _enhance(ops.brightness),
    "colour": _enhance(ops.colour),
    "contrast": _enhance(ops.contrast),
    "sharpness": _enhance(ops.sharpness),
    "posterise": lambda images, level, _: ops.posterise(images, 4 + (4 * level).astype(int)),
    "solarise": lambda images, level, _: ops.solarise(images, 256 - (256 * level).astype(int)),
    "rotate": _move(lambda amount: {"degrees": 30 * amount}),
    "shear_x": _move(lambda amount: {"shear": (0.3 * amount, 0.0)}),
    "shear_y": _move(lambda amount: {"shear": (0.0, 0.3 * amount)}),
    "translate_x": _move(lambda amount: {"shift": (0.3 * amount, 0.0)}),
    "translate_y": _move(lambda amount: {"shift": (0.0, 0.3 * amount)}),
}


def rand_augment(images: Tensor, draws: np.ndarray) -> Tensor:
    """Two operations per image, each applied half of the time, then a grey cutout.

    Args:
        images: uint8, `(n, side, side, 3)`. Left unchanged.
        draws: Uniform numbers in [0, 1), `(n, DRAWS)`. Row `i` alone decides image `i`.
    """
    images = images.clone()
    for choice, applied, level, sign in (draws[:, :4].T, draws[:, 4:8].T):
        chosen = np.where(applied < 0.5, (choice * len(OPERATIONS)).astype(int), 0)
        levels, signs = (1 + (9 * level).astype(int)) / 10, np.where(sign < 0.5, -1, 1)
        for number, operation in enumerate(OPERATIONS.values()):
            rows = np.flatnonzero(chosen == number)
            if number and len(rows):
                index = ops.send(rows, images)
                changed = operation(images.index_select(0, index), levels[rows], signs[rows])
                images.index_copy_(0, index, changed)
    side = images.shape[1]
    size = max(round(side * 16 / 224), 1)
    top, left = (draws[:, 8:10] * (side - size + 1)).astype(int).T
    return ops.cutout(images, top, left, size)
