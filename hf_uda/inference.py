"""The one batched pass without gradients: embedding, prediction and mid-training refreshes."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from timm.layers import Mlp
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

from hf_uda import distributed
from hf_uda.console import progress
from hf_uda.data.pixels import Pixels, decoder_settings
from hf_uda.data.store import Rows, RowStore
from hf_uda.models.backbone import Backbone
from hf_uda.preprocessing import Preprocessing
from hf_uda.runtime import keep_freed_memory


class Embedder:
    """Maps stored pixels to a backbone's pooled output, in evaluation mode.

    Short batches are padded, so an image's result does not depend on what it is batched with.
    """

    def __init__(
        self,
        module: nn.Module,
        preprocessing: Preprocessing,
        device: torch.device,
        bf16: bool,
        batch_size: int | None = None,
    ) -> None:
        self.preprocessing, self.device, self.bf16 = preprocessing, device, bf16
        self.batch_size = batch_size or default_batch_size(preprocessing.size, device)
        self.module = copy.deepcopy(module).eval().requires_grad_(False)
        self.module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        skip_unread_tokens(self.module)
        if bf16:
            # Autocast would otherwise convert these weights again for every batch.
            for layer in self.module.modules():
                if type(layer) in (nn.Linear, nn.Conv2d):
                    layer.bfloat16()

    @torch.no_grad()
    def __call__(self, stored: np.ndarray) -> Tensor:
        """uint8 `(n, stored_size, stored_size, 3)`, at most one batch, to float32 `(n, width)`."""
        centre = self.preprocessing.centre
        padded = np.resize(stored, (self.batch_size, *stored.shape[1:]))
        images = torch.from_numpy(padded).to(self.device, non_blocking=True)[:, centre, centre]
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return self.module(self.preprocessing.normalise(images))[: len(stored)].float()

    def batches(self, pixels: Pixels, rows: Sequence[int], description: str) -> Iterator[Tensor]:
        with progress(None, description, total=len(rows)) as bar, keep_freed_memory(self.device):
            for start in range(0, len(rows), self.batch_size):
                batch = self(pixels[rows[start : start + self.batch_size]])
                bar.update(len(batch))
                yield batch

    def embed(self, pixels: Pixels, rows: Sequence[int] | None = None) -> Tensor:
        """The outputs for `rows`, by default all, on the CPU. The processes share the work."""
        wanted = np.arange(len(pixels)) if rows is None else np.asarray(rows)
        mine = np.array_split(wanted, distributed.world_size())[distributed.rank()].tolist()
        batches = [batch.cpu() for batch in self.batches(pixels, mine, "Predicting")]
        shares = distributed.gather_objects([torch.cat(batches)] if batches else [])
        return torch.cat([part for share in shares for part in share])


def skip_unread_tokens(module: nn.Module) -> None:
    """A ViT that pools by its class token never reads what its last block does to the others.

    So that block's final layers get the class token alone. Their result is added to every token
    by broadcasting, and is right for the one that is kept.
    """
    vit: Any = module
    if type(vit) is VisionTransformer and vit.global_pool == "token" and vit.attn_pool is None:
        last = vit.blocks[-1]
        if type(last) is Block and type(last.mlp) is Mlp:
            for layer in (last.attn.proj, last.mlp):
                layer.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])


def default_batch_size(image_size: int, device: torch.device) -> int:
    """A CPU is fastest while a batch's activations fit its cache; a GPU wants far more."""
    at_224 = 8 if device.type == "cpu" else 128
    return int(np.clip(at_224 * (224 / image_size) ** 2, 1, 32 * at_224))


def cached_embeddings(
    backbone: Backbone,
    weights_digest: str,
    pixels: Pixels,
    device: torch.device,
    bf16: bool,
    batch_size: int | None = None,
) -> np.ndarray:
    """Each image's embedding, computed only if no earlier run left it in the cache."""
    preprocessing = backbone.spec.preprocessing
    batch_size = batch_size or default_batch_size(preprocessing.size, device)
    settings = {
        "weights": weights_digest,
        "preprocessing": asdict(preprocessing) | decoder_settings(preprocessing),
        "arithmetic": [device.type, bf16, batch_size],
    }
    store = RowStore("embeddings", settings, (backbone.width,), np.float32, pixels.digests)

    def embed_missing(rows: list[int]) -> Rows:
        embedder = Embedder(backbone.module, preprocessing, device, bf16, batch_size)
        batches = embedder.batches(pixels, rows, "Embedding")
        vectors = (vector for batch in batches for vector in batch.cpu().numpy())
        return ((pixels.digests[row], vector) for vector, row in zip(vectors, rows, strict=True))

    store.fill(embed_missing)
    return store.take(pixels.digests)
