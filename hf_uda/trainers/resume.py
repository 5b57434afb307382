"""Picking the checkpoint to resume from."""

import os
from pathlib import Path
from typing import Any

from hf_uda import distributed, run_folder
from hf_uda.console import say
from hf_uda.errors import InputError


def resume_request(value: str | bool | os.PathLike | None) -> Path | bool:
    """The flag's value as True (the newest), False (start afresh) or a checkpoint."""
    text = str(value).lower()
    return text == "true" if text in ("true", "false", "none", "") else Path(str(value))


def find_checkpoint(folder: Path, request: Path | bool, identity: dict[str, Any]) -> Path | None:
    """The same complete checkpoint on every process, or None to start at step 0."""
    if request is False:
        return None
    candidates = run_folder.checkpoints(folder) if request is True else [request]
    complete = [path for path in candidates if run_folder.is_complete(path)]
    seen = distributed.gather_objects(complete)
    shared = [path for path in complete if all(path.name in {p.name for p in one} for one in seen)]
    if not shared:
        if seen[0]:
            raise InputError(
                f"Not every machine can see {seen[0][-1]}. Copy it to each, use a shared "
                "--output_dir, or train with --save_on_each_node."
            )
        if request is not True:
            raise InputError(f"{request} is not a complete hf-uda checkpoint.")
        say(f"No complete checkpoint in {folder}; starting at step 0.")
        return None
    run_folder.require_same_run(shared[-1], run_folder.checkpoint_identity(shared[-1]), identity)
    say(f"Resuming from {shared[-1]}.")
    return shared[-1]
