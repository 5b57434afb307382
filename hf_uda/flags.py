"""Dataclass fields that double as command-line flags and keyword arguments."""

from collections.abc import Mapping
from dataclasses import field, fields
from typing import Any

from hf_uda.errors import InputError, suggestion


def flag(default: Any, help: str, **argparse_options: Any) -> Any:
    return field(default=default, metadata={"help": help, **argparse_options})


def field_names(cls: type) -> set[str]:
    return {item.name for item in fields(cls) if item.init}


def sort_flags(flags: Mapping[str, Any], *classes: type) -> list[dict[str, Any]]:
    """Hand each flag to the first dataclass that has it, and refuse any that none has."""
    known = [field_names(cls) for cls in classes]
    sorted_flags: list[dict[str, Any]] = [{} for _ in classes]
    for name, value in flags.items():
        owner = next((i for i, names in enumerate(known) if name in names), None)
        if owner is None:
            raise InputError(f"Unknown setting {name!r}.{suggestion(name, set().union(*known))}")
        sorted_flags[owner][name] = value
    return sorted_flags
