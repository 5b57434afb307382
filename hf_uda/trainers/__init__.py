"""One file per method or family. Importing this package registers them all."""

from hf_uda.trainers import auto, cssda, skar, source_only

__all__ = ["auto", "cssda", "skar", "source_only"]
