"""Finding a checkpoint's files, in a folder or on the Hub."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from hf_uda.errors import InputError, first_line

CONFIG_FILE, WEIGHTS_FILE, CODE_FILE = "config.json", "model.safetensors", "modeling_hf_uda.py"
FORMAT_VERSION = 1


def is_folder(model: str) -> bool:
    return Path(model).expanduser().is_dir()


def checkpoint_file(model: str, name: str, revision: str | None = None) -> Path:
    if is_folder(model):
        file = Path(model).expanduser() / name
        if not file.is_file():
            raise InputError(f"The model folder {model} has no {name}.")
        return file
    try:
        return Path(hf_hub_download(model, name, revision=revision))
    except Exception as error:  # The type depends on the client's version and on being offline.
        raise InputError(
            f"Unknown model {model!r}: no such folder exists, and the Hub did not give its {name} "
            f"({first_line(error)})."
        ) from error


def read_config(model: str, revision: str | None = None) -> dict[str, Any]:
    file = checkpoint_file(model, CONFIG_FILE, revision)
    try:
        config = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"The {CONFIG_FILE} of {model} is not a JSON object.") from error
    version = config.get("hf_uda", {}).get("format_version", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise InputError(
            f"{model} has checkpoint format {version}, and this hf-uda reads up to "
            f"{FORMAT_VERSION}. Upgrade hf-uda."
        )
    return config
