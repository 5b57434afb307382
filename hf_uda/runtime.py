"""What the hardware offers, and the settings that make the most of it."""

import ctypes
import platform
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hf_uda.errors import TrainingError

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_KEEPING = threading.Lock()  # Held by the outermost `keep_freed_memory`.


def default_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so only hardware support counts."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu":
        return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return False


@contextmanager
def keep_freed_memory(device: torch.device) -> Iterator[None]:
    """Stop glibc from handing each step's activations back to the kernel.

    Faulting those pages in again can cost a third of a CPU training step. The setting is
    process-wide, so it is undone, and the memory returned, on leaving.
    """
    if device.type != "cpu" or platform.libc_ver()[0] != "glibc" or not _KEEPING.acquire(False):
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # Where glibc's own self-tuning ends up in a process that frees large blocks.
        libc.mallopt(_MMAP_MAX, 65536)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)
        _KEEPING.release()


def seed_torch(seed: int, step: int, device: torch.device) -> None:
    """Cheap enough for every step, unlike `torch.manual_seed`, which visits every backend."""
    mixed = zlib.crc32(f"{seed} {step}".encode())
    torch.default_generator.manual_seed(mixed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(mixed)


@contextmanager
def out_of_memory_advice() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        on_cpu = isinstance(error, MemoryError) or "can't allocate memory" in str(error)
        if not on_cpu and "out of memory" not in str(error):
            raise
        raise TrainingError(
            "Out of memory. Add --gradient_checkpointing, or lower --global_batch_size, "
            "--per_device_eval_batch_size or --image_size, or use a smaller --model."
        ) from error
