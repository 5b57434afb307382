"""Image operations on whole batches, with one parameter per image.

Images are uint8 `(n, height, width, 3)` on any device. Parameters are NumPy arrays: drawn on the
host, they can pick rows and build matrices without ever waiting for the device.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms.v2 import functional as tv


def send(values: np.ndarray, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return torch.as_tensor(np.ascontiguousarray(values), dtype=dtype).to(
        like.device, non_blocking=True
    )


def _per_image(values: np.ndarray, images: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    return send(values, images, dtype).view(-1, 1, 1, 1)


def _planar(images: Tensor) -> Tensor:
    return images.permute(0, 3, 1, 2)


def _packed(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1)


def crop(images: Tensor, top: np.ndarray, left: np.ndarray, size: int, flip: np.ndarray) -> Tensor:
    """Square crops, mirrored where `flip` is true, as one gather of whole pixels."""
    count, height, width, _ = images.shape
    span = np.arange(size)
    rows = (np.arange(count) * height + top)[:, None] + span
    columns = left[:, None] + np.where(flip[:, None], span[::-1], span)
    starts, offsets = (
        send(part, images) for part in (rows, columns[:, :, None] * 3 + np.arange(3))
    )
    lines = images.reshape(count * height, width * 3).index_select(0, starts.flatten())
    picks = offsets.view(count, 1, size * 3).expand(-1, size, -1)
    return lines.view(count, size, width * 3).gather(2, picks).view(count, size, size, 3)


def warp(
    images: Tensor, matrices: np.ndarray, mode: str = "nearest", edge: str = "zeros"
) -> Tensor:
    """Resample square images. `matrices`, `(n, 2, 3)`, take output to input places in -1..1."""
    planar = _planar(images).float()
    grid = F.affine_grid(send(matrices, images, torch.float32), list(planar.shape), False)
    return _packed(F.grid_sample(planar, grid, mode, edge, align_corners=False).round_().byte())


def affine_matrices(
    count: int,
    degrees: np.ndarray | float = 0.0,
    scale: np.ndarray | float = 1.0,
    shift: tuple[np.ndarray | float, np.ndarray | float] = (0.0, 0.0),
    shear: tuple[np.ndarray | float, np.ndarray | float] = (0.0, 0.0),
) -> np.ndarray:
    """Matrices for `warp`: anticlockwise turns, and (x, y) shifts as shares of the side."""
    cos, sin = np.cos(np.radians(degrees)) / scale, np.sin(np.radians(degrees)) / scale
    entries = [cos, shear[0] - sin, -2 * shift[0], shear[1] + sin, cos, -2 * shift[1]]
    return np.stack([np.broadcast_to(entry, count) for entry in entries], axis=1).reshape(-1, 2, 3)


def luminance(images: Tensor) -> Tensor:
    return _packed(tv.rgb_to_grayscale(_planar(images)))


def greyscale(images: Tensor) -> Tensor:
    return luminance(images).expand(-1, -1, -1, 3)


def _blend(images: Tensor, other: Tensor, factor: np.ndarray) -> Tensor:
    weight = _per_image(factor, images)
    return (images * weight).add_(other * (1 - weight)).clamp_(0, 255).byte()


def brightness(images: Tensor, factor: np.ndarray) -> Tensor:
    return (images * _per_image(factor, images)).clamp_(0, 255).byte()


def colour(images: Tensor, factor: np.ndarray) -> Tensor:
    return _blend(images, luminance(images), factor)


def contrast(images: Tensor, factor: np.ndarray) -> Tensor:
    return _blend(images, luminance(images).float().mean((1, 2, 3), keepdim=True), factor)


def sharpness(images: Tensor, factor: np.ndarray) -> Tensor:
    values = images.short()
    across = values[:, :, :-2] + values[:, :, 1:-1] + values[:, :, 2:]
    around = across[:, :-2] + across[:, 1:-1] + across[:, 2:]
    smooth = values.float()
    smooth[:, 1:-1, 1:-1] = ((around + 4 * values[:, 1:-1, 1:-1]) / 13).round_()
    return _blend(images, smooth, factor)


def posterise(images: Tensor, bits: np.ndarray) -> Tensor:
    return images & _per_image(256 - 2 ** (8 - bits), images, torch.uint8)


def solarise(images: Tensor, threshold: np.ndarray) -> Tensor:
    inverted = images >= _per_image(threshold, images, torch.uint8)
    return images ^ (inverted.byte() * 255)


def autocontrast(images: Tensor) -> Tensor:
    return _packed(tv.autocontrast(_planar(images).contiguous()))


def equalise(images: Tensor) -> Tensor:
    return _packed(tv.equalize(_planar(images).contiguous()))


def cutout(images: Tensor, top: np.ndarray, left: np.ndarray, size: int) -> Tensor:
    """Paint a grey square on each image, in place."""
    span = np.arange(size)
    which = send(np.arange(len(images))[:, None, None], images)
    rows = send((top[:, None] + span)[:, :, None], images)
    columns = send((left[:, None] + span)[:, None, :], images)
    return images.index_put_((which, rows, columns), images.new_full((), 127))
