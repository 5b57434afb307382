"""Loss terms, held on the device between logs so that a step never waits for the host."""

from collections import defaultdict

import torch
from torch import Tensor

from hf_uda.errors import TrainingError

# How many steps may pass between checks when logging is rare or off.
_CHECK_EVERY = 100


class LossLog:
    def __init__(self) -> None:
        self._pending: dict[str, list[tuple[int, Tensor]]] = defaultdict(list)
        self._values: dict[str, list[float]] = defaultdict(list)

    def add(self, step: int, terms: dict[str, Tensor]) -> None:
        for name, value in terms.items():
            self._pending[name].append((step, value.detach()))

    def end_step(self, step: int) -> None:
        if step % _CHECK_EVERY == 0:
            self.check()

    def check(self) -> None:
        """Fetch what is pending, and stop at the earliest value that is not finite."""
        faults = []
        for name, entries in self._pending.items():
            values = torch.stack([value.float() for _, value in entries]).cpu()
            self._values[name] += values.tolist()
            if not (finite := values.isfinite()).all():
                faults.append((entries[int(finite.byte().argmin())][0], name == "loss", name))
        self._pending.clear()
        if faults:
            step, _, name = min(faults)
            raise TrainingError(
                f"The loss term {name!r} is not finite at step {step}, so training was stopped "
                "and nothing was exported. Lower --learning_rate, or try --bf16 false."
            )

    def means(self) -> dict[str, float]:
        """Each term's mean since the last call."""
        self.check()
        means = {name: sum(values) / len(values) for name, values in self._values.items()}
        self._values.clear()
        return means
