"""One file per method or family. Importing this package registers them all."""

from hf_uda.trainers import (
    auto,
    cdan,
    coral,
    cssda,
    dan,
    dann,
    mcc,
    mcd,
    mdd,
    shot,
    skar,
    source_only,
)

__all__ = [
    "auto",
    "cdan",
    "coral",
    "cssda",
    "dan",
    "dann",
    "mcc",
    "mcd",
    "mdd",
    "shot",
    "skar",
    "source_only",
]
