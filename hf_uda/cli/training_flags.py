"""The flags that `adapt`, `benchmark` and the recipes share, all made from the dataclasses."""

from transformers import TrainingArguments

from hf_uda.cli.parsing import Parser
from hf_uda.data.options import DataOptions
from hf_uda.flags import field_names
from hf_uda.job import JobOptions
from hf_uda.trainers.config import REFUSED_FLAGS, DomainAdaptationConfig
from hf_uda.trainers.registry import METHODS


def add_training_flags(parser: Parser) -> None:
    parser.epilog = "Methods. " + " ".join(f"{m.name}: {m.summary}." for m in METHODS.values())
    parser.add_fields("the run", JobOptions)
    inherited = field_names(TrainingArguments)
    own = field_names(DomainAdaptationConfig) - inherited
    parser.add_fields("all methods", DomainAdaptationConfig, only=own)
    # Each flag is listed under all the methods that have it.
    fields = {name: field_names(method.trainer.config_class) for name, method in METHODS.items()}
    groups: dict[tuple[str, ...], set[str]] = {}
    for flag in set().union(*fields.values()) - inherited - own:
        groups.setdefault(tuple(name for name in fields if flag in fields[name]), set()).add(flag)
    for names, flags in sorted(groups.items()):
        parser.add_fields(", ".join(names), METHODS[names[0]].trainer.config_class, only=flags)
    parser.add_fields("reading the inputs", DataOptions)
    parser.add_fields(
        "from TrainingArguments",
        DomainAdaptationConfig,
        only=inherited - {"output_dir"},
        hidden=REFUSED_FLAGS,
    )
