"""What runs beside the training steps: the progress bar, the stopwatch and the stop signal."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers import TrainerCallback

from hf_uda import distributed
from hf_uda.console import is_main_process, progress


class ProgressBar(TrainerCallback):
    """Trainer's own bar prints every log to stdout."""

    def __init__(self, description: str) -> None:
        self.description = description

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        hidden = args.disable_tqdm or not is_main_process()
        self.bar = progress(
            None,
            self.description,
            total=state.max_steps,
            initial=state.global_step,
            unit="step",
            disable=hidden,
        )

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict, **_: Any) -> None:
        if "loss" in logs:
            terms = {k: f"{v:.3f}" for k, v in logs.items() if k not in ("epoch", "learning_rate")}
            self.bar.set_postfix(terms, refresh=False)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self.bar.close()


class Stopwatch(TrainerCallback):
    """Times the steps, with their batch loading but without set-up or checkpoints."""

    steps, seconds = 0, 0.0

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self.steps, self.seconds, self._since = 0, 0.0, time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        now = time.perf_counter()
        self.steps, self.seconds, self._since = (
            self.steps + 1,
            self.seconds + now - self._since,
            now,
        )

    def on_save(self, *_: Any, **__: Any) -> None:
        self._since = time.perf_counter()

    on_evaluate = on_save


class StopOnSignal(TrainerCallback):
    """Turns SIGINT and SIGTERM into a checkpoint at the end of the step, on all processes."""

    received = stopped = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        self.received = self.stopped = False
        in_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        before = {number: signal.signal(number, self._note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def _note(self, *_: Any) -> None:
        # A launcher passes on the signal that the terminal has already sent to its workers.
        if self.received and distributed.world_size() == 1:
            raise KeyboardInterrupt
        self.received = True

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if any(distributed.gather_objects(self.received)):
            self.stopped = control.should_save = control.should_training_stop = True
