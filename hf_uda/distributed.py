"""Everything that knows about other processes. With one process, each function is a no-op."""

import atexit
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from hf_uda.errors import HfUdaError

if TYPE_CHECKING:
    from torch import Tensor, nn

T = TypeVar("T")


def _torch_distributed() -> Any:
    """The module, if a process group is up. `inspect` gets here without importing torch."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def rank() -> int:
    return dist.get_rank() if (dist := _torch_distributed()) else 0


def world_size() -> int:
    return dist.get_world_size() if (dist := _torch_distributed()) else 1


def machine_share() -> tuple[int, int]:
    """This process's index among those on its machine, and their number."""
    if world_size() == 1:
        return 0, 1
    return int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))


@cache
def _host_group() -> Any:
    """Messages between hosts go over gloo, so that they never wait for a GPU."""
    atexit.register(_close_host_group)
    return _torch_distributed().new_group(backend="gloo")


def _close_host_group() -> None:
    """A gloo thread that is still busy while Python shuts down aborts the process."""
    if dist := _torch_distributed():
        with suppress(ValueError):  # The program may have closed all groups and started others.
            dist.destroy_process_group(_host_group())
    _host_group.cache_clear()


def gather_objects(value: T) -> list[T]:
    """Every process's `value`, by rank. Also a barrier."""
    values = [value] * world_size()
    if len(values) > 1:
        _torch_distributed().all_gather_object(values, value, group=_host_group())
    return values


def barrier() -> None:
    gather_objects(None)


def on_main_process(work: Callable[[], T]) -> T:
    """Run `work` once, and give every process its result or its refusal."""
    outcome: Any = None
    if rank() == 0:
        try:
            outcome = work()
        except HfUdaError as error:
            outcome = error
    outcome = gather_objects(outcome)[0]
    if isinstance(outcome, HfUdaError):
        raise outcome
    return outcome


def share_buffers(module: "nn.Module") -> None:
    """Give every process the main one's buffers, which are those that get saved."""
    if world_size() > 1:
        for buffer in module.buffers():
            _torch_distributed().broadcast(buffer, src=0)


def gather_views(local: "Tensor", views: int) -> "Tensor":
    """Turn each process's rows of `views` stacked views into the global batch, with gradients.

    Every process goes on to compute the same loss, so the gradient of its own rows is already
    complete. It is multiplied by the process count because DDP then averages.
    """
    import torch

    count = world_size()
    if count == 1:
        return local
    detached = local.detach().contiguous()
    parts = [torch.empty_like(detached) for _ in range(count)]
    _torch_distributed().all_gather(parts, detached)
    parts[rank()] = detached + count * (local - detached)
    return torch.stack([part.unflatten(0, (views, -1)) for part in parts], dim=1).flatten(0, 2)


@contextmanager
def private_randomness(like: "Tensor") -> Iterator[None]:
    """Draw differently on each process inside the block, and alike again after it."""
    import torch

    if world_size() == 1:
        yield
        return
    # From the step's seed. Drawing one would shift the head's dropout from that of one process.
    seed = torch.initial_seed() + 1 + rank()
    with torch.random.fork_rng(devices=[like.device] if like.is_cuda else []):
        torch.default_generator.manual_seed(seed)
        if like.is_cuda:
            torch.cuda.manual_seed(seed)
        yield
