"""What each kind of view means for photos, for digits and for embeddings."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from hf_uda.data import image_ops as ops
from hf_uda.data import randaugment
from hf_uda.data.batches import generator
from hf_uda.errors import InputError, some
from hf_uda.preprocessing import Preprocessing

Seed = tuple[int | str, ...]
KINDS = ("weak", "jitter", "grey", "strong")


class Augmenter(Protocol):
    def view(self, inputs: Tensor, kind: str, seed: Seed) -> Tensor:
        """One view of a stream's batch."""

    def combine(self, views: list[Tensor]) -> Tensor:
        """All the views of a step, as the model's one input."""


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"Unknown view {kind!r}; the kinds are {some(KINDS)}.")


@dataclass(frozen=True)
class ImageAugmenter:
    """Draws for the global batch, of which `share` picks this process's rows."""

    preprocessing: Preprocessing
    digits: bool
    flip: bool
    batch_size: int
    share: slice

    def view(self, inputs: Tensor, kind: str, seed: Seed) -> Tensor:
        draws = generator(*seed).random((self.batch_size, 3 + randaugment.DRAWS))[self.share]
        images, rest = self._weak(inputs, draws[:, :3]), draws[:, 3:]
        if kind == "weak":
            return images
        if kind == "strong":
            return randaugment.rand_augment(images, rest)
        spread = 2 * rest.T - 1
        if self.digits:
            # Collections of digits differ most in how much of the frame they fill, and in slant.
            turn, scale, slant = 30 * spread[2], 1.35 ** spread[3], 0.4 * spread[6]
            shift = 0.1 * spread[4], 0.1 * spread[5]
            matrices = ops.affine_matrices(len(images), turn, scale, shift, (slant, 0.0))
            images = ops.warp(images, matrices, mode="bilinear", edge="border")
        elif kind == "grey":
            return ops.greyscale(images)
        return ops.contrast(ops.brightness(images, 1 + 0.4 * spread[0]), 1 + 0.4 * spread[1])

    def combine(self, views: list[Tensor]) -> Tensor:
        return self.preprocessing.normalise(torch.cat(views))

    def _weak(self, images: Tensor, draws: np.ndarray) -> Tensor:
        size, centre = self.preprocessing.size, self.preprocessing.centre
        if self.digits:
            return images[:, centre, centre]
        top, left = (draws[:, :2] * (images.shape[1] - size + 1)).astype(int).T
        return ops.crop(images, top, left, size, flip=(draws[:, 2] < 0.5) & self.flip)


@dataclass(frozen=True)
class EmbeddingAugmenter:
    """In frozen mode the weak view is the embedding itself, and the others drop coordinates."""

    dropout: float

    def view(self, inputs: Tensor, kind: str, seed: Seed) -> Tensor:
        if kind == "weak":
            return inputs
        # Sixteen raw bits a coordinate are cheaper to draw than a float.
        count = inputs.numel()
        bits = generator(*seed).bit_generator.random_raw(-(-count // 4)).view(np.uint16)[:count]
        kept = (bits >= round(self.dropout * 2**16)).reshape(inputs.shape).astype(np.float32)
        return ops.send(kept, inputs).mul_(inputs).mul_(1 / (1 - self.dropout))

    def combine(self, views: list[Tensor]) -> Tensor:
        return torch.cat(views)
