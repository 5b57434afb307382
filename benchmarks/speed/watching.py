"""Wall time and peak memory. Memory leaves out mapped files, which the system can drop."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

HF_UDA = (sys.executable, "-m", "hf_uda")


class PeakMemory(threading.Thread):
    """Samples one process, without its children, while the `with` block runs."""

    def __init__(self, pid: int | str = "self") -> None:
        super().__init__(daemon=True)
        self.gigabytes, self._status, self._done = (
            0.0,
            Path(f"/proc/{pid}/status"),
            threading.Event(),
        )

    def run(self) -> None:
        while not self._done.wait(0.02):
            with suppress(OSError, IndexError):  # The process has ended.
                kilobytes = int(self._status.read_text().partition("RssAnon:")[2].split()[0])
                self.gigabytes = max(self.gigabytes, kilobytes * 1024 / 1e9)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self.join()


class Finished(NamedTuple):
    seconds: float
    gigabytes: float
    printed: str


def run(command: Sequence[object], cache: Path | None = None, code: int = 0) -> Finished:
    """`cache` takes the place of the user's own hf-uda cache."""
    environment = os.environ | ({"HF_UDA_CACHE": str(cache)} if cache else {})
    words, pipe, start = list(map(str, command)), subprocess.PIPE, time.perf_counter()
    with (
        subprocess.Popen(words, env=environment, stdout=pipe, stderr=pipe, text=True) as process,
        PeakMemory(process.pid) as peak,
    ):
        printed, errors = process.communicate()
        seconds = time.perf_counter() - start
    if process.returncode != code:
        raise SystemExit(f"{' '.join(words)} failed:\n{errors[-3000:]}")
    return Finished(seconds, peak.gigabytes, printed)
