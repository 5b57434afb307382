"""Image domain adaptation on the Hugging Face stack."""

from typing import TYPE_CHECKING, Any

from hf_uda.importing import import_quickly

__version__ = "0.1.0"

if TYPE_CHECKING:
    from hf_uda.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `hf-uda --help` must not pay.
    if (name.startswith("_") and name != "__all__") or _is_submodule(name):
        raise AttributeError(f"module 'hf_uda' has no attribute {name!r}")
    return getattr(import_quickly("hf_uda.api"), name)


def _is_submodule(name: str) -> bool:
    from importlib.util import find_spec

    return find_spec(f"hf_uda.{name}") is not None
