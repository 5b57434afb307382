"""The one description of how a picture becomes a model's input."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Preprocessing:
    """Squash to `stored_size` square, crop `size`, scale to 0..1, standardise.

    This is timm's `squash` mode. The cache, `predict` and the export all read this value.
    """

    size: int = 224
    crop_pct: float = 0.875
    interpolation: str = "bicubic"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    @property
    def stored_size(self) -> int:
        return math.floor(self.size / self.crop_pct)

    @property
    def centre(self) -> slice:
        """The rows, and the columns, of the evaluation crop, rounded as torchvision does."""
        start = round((self.stored_size - self.size) / 2)
        return slice(start, start + self.size)

    def normalise(self, images: "Tensor") -> "Tensor":
        """uint8 `(n, height, width, 3)` to float32 `(n, 3, height, width)`, channels last."""
        import torch

        count, height, width, _ = images.shape
        # Whole rows of constants vectorise; three at a time do not.
        constants = torch.tensor([self.mean * width, self.std * width])
        mean, std = constants.to(images.device, non_blocking=True)
        rows = images.reshape(count, height, width * 3).float().div_(255).sub_(mean).div_(std)
        return rows.view(count, height, width, 3).permute(0, 3, 1, 2)

    def to_timm(self) -> dict[str, Any]:
        return {
            "input_size": [3, self.size, self.size],
            "crop_pct": self.crop_pct,
            "crop_mode": "squash",
            "interpolation": self.interpolation,
            "mean": list(self.mean),
            "std": list(self.std),
        }

    @classmethod
    def from_timm(cls, config: dict[str, Any]) -> Self:
        return cls(
            size=config["input_size"][-1],
            crop_pct=config["crop_pct"],
            interpolation=config["interpolation"],
            mean=tuple(config["mean"]),
            std=tuple(config["std"]),
        )
