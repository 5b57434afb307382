"""Messages and progress bars. All go to stderr, from the main process alone."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm


def is_main_process() -> bool:
    """Read from the launcher's environment, so that it works before torch is imported."""
    return os.environ.get("RANK", "0") == "0"


def say(message: str) -> None:
    if is_main_process():
        tqdm.write(message, file=sys.stderr)


def warn(message: str) -> None:
    say(f"Warning: {message}")


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """A bar that appears only once the work has proved long."""
    options.setdefault("disable", not is_main_process())
    options.setdefault("unit", "image")
    # A log file keeps every redraw, so it gets few of them.
    interval = 0.2 if sys.stderr.isatty() else 10.0
    return tqdm(items, desc=description, delay=2.0, mininterval=interval, **options)
