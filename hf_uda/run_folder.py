"""The output folder: which files are hf-uda's, when it may be written, and its checkpoints."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from hf_uda.console import warn
from hf_uda.errors import InputError, some
from hf_uda.files import STAGING_PREFIX, staging

RESULTS_FILE, CARD_FILE, FEATURES_FILE = "results.json", "README.md", "features.npz"
# In the order in which they appear: the first marks the folder as ours, the last as finished.
RUN_FILES = (
    "config.json",
    "model.safetensors",
    "modeling_hf_uda.py",
    CARD_FILE,
    "predictions.csv",
    "predictions.parquet",
    FEATURES_FILE,
    "report.html",
    RESULTS_FILE,
)
BASELINE_FOLDER = "_baseline"
_LOG_FOLDER = "runs"  # TensorBoard's
# A checkpoint gets the first before its contents, and the second after them.
_IDENTITY_FILE, _SIZES_FILE = "hf_uda_run.json", "complete.json"


def read_json(file: Path) -> dict[str, Any]:
    """The object in `file`; empty if that is missing or damaged."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def check_usable(folder: Path, overwrite: bool, resume: bool, strict: bool = True) -> None:
    """Refuse a folder whose contents a new run would replace; if `strict`, one that has any."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"The output folder {folder} cannot be made: {existing} is a file.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"The output folder {folder} cannot be written to.")
    if overwrite or not folder.exists():
        return
    names = sorted(p.name for p in folder.iterdir() if not p.name.startswith(STAGING_PREFIX))
    started = bool(checkpoints(folder) or checkpoints(folder / BASELINE_FOLDER))
    if (folder / RESULTS_FILE).exists():
        raise InputError(f"{folder} holds a finished run. Choose another, or add --overwrite.")
    if resume and (started or _is_ours(folder)):
        return
    if started:
        raise InputError(
            f"{folder} holds an unfinished run. Continue it with --resume_from_checkpoint true, "
            "or start again with --overwrite."
        )
    # A run that stopped before its first checkpoint leaves folders with nothing worth keeping.
    names = [name for name in names if not _is_leftover(folder / name)]
    if resume and names == [_LOG_FOLDER]:
        return
    if in_the_way := [name for name in names if strict or name in RUN_FILES]:
        raise InputError(
            f"The output folder {folder} is not empty: it holds {some(in_the_way, 4)}. Choose "
            "another, or add --overwrite, which replaces only hf-uda's own files."
        )


def _is_leftover(path: Path) -> bool:
    ours = path.name == BASELINE_FOLDER or path.name.startswith("checkpoint-")
    return ours and path.is_dir() and not any(file.is_file() for file in path.rglob("*"))


def _is_ours(folder: Path) -> bool:
    versions = read_json(folder / RESULTS_FILE).get("versions") or ()
    return "hf_uda" in read_json(folder / RUN_FILES[0]) or "hf_uda" in versions


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files then replace the run in `folder`."""
    with staging(folder) as scratch:
        yield scratch
        ours = _is_ours(folder)
        wrote_features = ours and read_json(folder / RESULTS_FILE).get("saved_features")
        for old in (folder / name for name in reversed(RUN_FILES) if (folder / name).exists()):
            # Most runs write no features, so a file of that name may well be the user's own.
            foreign = old.name == FEATURES_FILE and not wrote_features
            if foreign and not (scratch / old.name).exists():
                continue
            if foreign or not ours:
                names = (old.with_name(f"{old.name}.old{number or ''}") for number in count())
                aside = old.rename(next(name for name in names if not name.exists()))
                warn(f"{old} was not hf-uda's. It is kept as {aside.name}.")
            elif old.name != RUN_FILES[0] or not (scratch / old.name).exists():
                old.unlink()
        for name in RUN_FILES:
            if (scratch / name).exists():
                (scratch / name).replace(folder / name)


def checkpoints(folder: Path) -> list[Path]:
    """hf-uda's checkpoints, complete or not, oldest first."""
    found = [file.parent for file in folder.glob(f"checkpoint-*/{_IDENTITY_FILE}")]
    numbered = [path for path in found if path.name.partition("-")[2].isdecimal()]
    return sorted(numbered, key=lambda path: int(path.name.partition("-")[2]))


def begin_checkpoint(checkpoint: Path, identity: dict[str, Any]) -> None:
    checkpoint.mkdir(parents=True, exist_ok=True)
    (checkpoint / _SIZES_FILE).unlink(missing_ok=True)
    (checkpoint / _IDENTITY_FILE).write_text(json.dumps(identity))


def finish_checkpoint(checkpoint: Path) -> None:
    sizes = {file.name: file.stat().st_size for file in checkpoint.iterdir()}
    (checkpoint / _SIZES_FILE).write_text(json.dumps(sizes))


def is_complete(checkpoint: Path) -> bool:
    files = {checkpoint / name: size for name, size in read_json(checkpoint / _SIZES_FILE).items()}
    return bool(files) and all(f.is_file() and f.stat().st_size == n for f, n in files.items())


def prune_checkpoints(folder: Path, keep: int | None) -> None:
    """Delete the incomplete checkpoints, and all but the newest `keep` of the others."""
    complete = [path for path in checkpoints(folder) if is_complete(path)]
    kept = complete if keep is None else complete[max(len(complete) - keep, 0) :]
    for path in set(checkpoints(folder)) - set(kept):
        shutil.rmtree(path)


def checkpoint_identity(checkpoint: Path) -> dict[str, Any]:
    return read_json(checkpoint / _IDENTITY_FILE)


def require_same_run(folder: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    """Refuse to go on with a run whose data or settings have changed."""
    now = json.loads(json.dumps(now))
    changes = []
    for section, values in now.items():
        old = before.get(section, {})
        for name in sorted(old.keys() | values.keys()):
            if old.get(name) != values.get(name):
                detail = f"{name} was {old.get(name)!r}, now {values.get(name)!r}"
                changes.append(detail if section == "settings" else f"the {name} changed")
    if changes:
        raise InputError(
            f"{folder} belongs to a different run: {'; '.join(changes[:6])}. Undo that, choose "
            "another output folder, or start again with --overwrite."
        )
