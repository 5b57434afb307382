"""Settings that say which rows and columns of the inputs to read."""

from dataclasses import dataclass
from typing import Any

from hf_uda.data.readers.listing import Request
from hf_uda.errors import InputError
from hf_uda.flags import flag

_PICKS = ("domain", "split", "config", "revision")


def _pick(role: str, what: str) -> Any:
    return flag(None, f"The {what} of the {role} to read.")


@dataclass
class ColumnOptions:
    """How to find images and labels inside an input."""

    image_column: str | None = flag(None, "Column that holds the images or their paths.")
    label_column: str | None = flag(None, "Column that holds the classes.")
    domain_column: str | None = flag(None, "Column that holds the domains.")
    image_root: str | None = flag(None, "Folder that the paths in a list file start from.")

    def request(self, role: str, **settings: Any) -> Request:
        picks = {pick: getattr(self, f"{role}_{pick}", None) for pick in _PICKS}
        columns = {name: getattr(self, name) for name in ColumnOptions.__dataclass_fields__}
        values: dict[str, Any] = picks | columns | settings
        return Request(role=role, **values)


@dataclass
class DataOptions(ColumnOptions):
    """The options of `load_task`."""

    source_domain: list[str] | None = flag(None, "Source domains, from one input or one for each.")
    source_split: str | None = _pick("source", "split")
    source_config: str | None = _pick("source", "Hub configuration")
    source_revision: str | None = _pick("source", "Hub revision")
    target_domain: str | None = _pick("target", "domain")
    target_split: str | None = _pick("target", "split")
    target_config: str | None = _pick("target", "Hub configuration")
    target_revision: str | None = _pick("target", "Hub revision")
    target_labeled_domain: str | None = _pick("labelled target", "domain")
    target_labeled_split: str | None = _pick("labelled target", "split")
    target_labeled_config: str | None = _pick("labelled target", "Hub configuration")
    target_labeled_revision: str | None = _pick("labelled target", "Hub revision")
    eval_domain: str | None = _pick("evaluation data", "domain")
    eval_split: str | None = _pick("evaluation data", "split")
    eval_config: str | None = _pick("evaluation data", "Hub configuration")
    eval_revision: str | None = _pick("evaluation data", "Hub revision")
    label_depth: int | None = flag(None, "Folder level of the source that names the classes.")
    ignore_target_labels: bool = flag(False, "Treat the target as unlabelled, whatever it holds.")
    no_cache: bool = flag(False, "Decode images each time they are needed, to save disk space.")

    def __post_init__(self) -> None:
        if isinstance(self.source_domain, str | int):
            self.source_domain = [str(self.source_domain)]
        if self.label_depth is not None and self.label_depth < 1:
            raise InputError(f"label_depth is {self.label_depth}; the top level is 1.")


@dataclass
class ScoringOptions(ColumnOptions):
    """Which rows of a single input to read."""

    data_domain: str | None = _pick("data", "domain")
    data_split: str | None = _pick("data", "split")
    data_config: str | None = _pick("data", "Hub configuration")
    data_revision: str | None = _pick("data", "Hub revision")
