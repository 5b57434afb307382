"""The errors that hf-uda raises on purpose. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class HfUdaError(Exception):
    """A failure whose message tells the user what to do."""

    exit_code = 1


class InputError(HfUdaError, ValueError):
    """A path, name, setting or data set that cannot be used."""

    exit_code = 2


class TrainingError(HfUdaError, RuntimeError):
    """Training failed; nothing was exported."""


class TrainingInterrupted(HfUdaError):
    """A signal stopped training, after a checkpoint was saved."""

    exit_code = 130


class UploadError(HfUdaError):
    """The Hub did not take an upload; the local run is intact."""


def some(names: Iterable[object], most: int = 8) -> str:
    """List names in a message without letting it grow with the data."""
    quoted = [repr(str(name)[:60]) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def suggestion(name: str, known: Iterable[str]) -> str:
    """A "Did you mean" sentence with a leading space, or nothing if no name is close."""
    close = get_close_matches(name, list(known), n=3)
    return f" Did you mean {some(close)}?" if close else ""


def first_line(error: BaseException) -> str:
    """The gist of another library's error."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
