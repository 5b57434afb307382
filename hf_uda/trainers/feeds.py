"""The two modes, as two ways of feeding a model: pixels, or embeddings of a frozen backbone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor

from hf_uda import distributed
from hf_uda.data.augment import Augmenter, EmbeddingAugmenter, ImageAugmenter
from hf_uda.data.pixels import Pixels
from hf_uda.data.task import AdaptationTask
from hf_uda.inference import Embedder, cached_embeddings
from hf_uda.models.classifier import AdaptationModel, Outputs
from hf_uda.trainers.config import DomainAdaptationConfig


class Feed:
    """Gives a task's images to a model, for training and for passes without gradients.

    Attributes:
        share: The rows of each global batch that this process feeds.
    """

    share: slice
    augmenter: Augmenter

    def __init__(self, model: AdaptationModel, task: AdaptationTask, args: DomainAdaptationConfig):
        self.model, self.task, self.args = model, task, args
        self.inputs = cache(self._inputs)

    def _inputs(self, dataset: Dataset) -> Pixels | np.ndarray:
        raise NotImplementedError

    def pooled(self, dataset: Dataset, rows: Sequence[int] | None = None) -> Tensor:
        raise NotImplementedError

    def pixels(self, dataset: Dataset) -> Pixels:
        return Pixels(dataset, self.model.base.spec.preprocessing, self.task.cache_images)

    @torch.no_grad()
    def outputs(self, dataset: Dataset, rows: Sequence[int] | None = None) -> Outputs:
        """The model's outputs in evaluation mode, on the CPU and the same on every process."""
        distributed.share_buffers(self.model)
        return self.model.classify_on_cpu(self.pooled(dataset, rows))


class ImageFeed(Feed):
    def __init__(self, model: AdaptationModel, task: AdaptationTask, args: DomainAdaptationConfig):
        super().__init__(model, task, args)
        spec = model.base.spec
        if spec.source is None:
            # A network without pretraining has no statistics of its own to respect.
            mean, std = self.pixels(task.source).channel_statistics()
            spec = replace(spec, preprocessing=replace(spec.preprocessing, mean=mean, std=std))
            model.base.spec = spec
        each = args.train_batch_size
        self.share = slice(args.process_index * each, (args.process_index + 1) * each)
        self.augmenter = ImageAugmenter(
            spec.preprocessing,
            digits=args.augmentation == "digits",
            flip=not args.no_flip,
            batch_size=each * args.world_size,
            share=self.share,
        )

    def _inputs(self, dataset: Dataset) -> Pixels:
        return self.pixels(dataset)

    def pooled(self, dataset: Dataset, rows: Sequence[int] | None = None) -> Tensor:
        base, args = self.model.base, self.args
        embedder = Embedder(
            base.module,
            base.spec.preprocessing,
            args.device,
            self.model.bf16,
            args.per_device_eval_batch_size,
        )
        return embedder.embed(self.inputs(dataset), rows)  # type: ignore[arg-type]


class EmbeddingFeed(Feed):
    """Every process trains the same head on the whole batch; only embedding is shared out."""

    def __init__(self, model: AdaptationModel, task: AdaptationTask, args: DomainAdaptationConfig):
        super().__init__(model, task, args)
        self.share = slice(None)
        self.augmenter = EmbeddingAugmenter(args.embedding_dropout or 0.0)
        self._weights = model.base.digest()
        # Centring on both assumes that the target's classes have the source's shares.
        roles = ("source", "target") if args.centre_on == "both" else (str(args.centre_on),)
        raw = {rows: self._embed(rows) for role, rows in task.roles.items() if role in roles}
        count = sum(map(len, raw.values()))
        centre: Any = sum(rows.sum(axis=0, dtype=np.float64) for rows in raw.values()) / count
        square = sum(np.einsum("ij,ij->", rows, rows, dtype=np.float64) for rows in raw.values())
        variance = (square / count - centre @ centre) / len(centre)
        self._centre = centre.astype(np.float32)
        self._spread = np.float32(np.sqrt(variance) if variance > 1e-12 else 1.0)
        model.centre.copy_(torch.from_numpy(self._centre))
        model.spread.fill_(float(self._spread))
        self._ready = raw

    def _embed(self, dataset: Dataset) -> np.ndarray:
        return cached_embeddings(
            self.model.base,
            self._weights,
            self.pixels(dataset),
            self.args.device,
            self.model.bf16,
            self.args.per_device_eval_batch_size,
        )

    def _inputs(self, dataset: Dataset) -> np.ndarray:
        rows = self._ready.pop(dataset) if dataset in self._ready else self._embed(dataset)
        rows -= self._centre
        rows /= self._spread
        return rows

    def pooled(self, dataset: Dataset, rows: Sequence[int] | None = None) -> Tensor:
        embeddings = self.inputs(dataset)
        return torch.from_numpy(embeddings if rows is None else embeddings[np.asarray(rows)])
