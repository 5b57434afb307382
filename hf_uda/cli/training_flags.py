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
    for config in dict.fromkeys(method.trainer.config_class for method in METHODS.values()):
        names = [
            method.name for method in METHODS.values() if method.trainer.config_class is config
        ]
        parser.add_fields(", ".join(names), config, only=field_names(config) - inherited)
    parser.add_fields("reading the inputs", DataOptions)
    parser.add_fields(
        "from TrainingArguments",
        DomainAdaptationConfig,
        only=inherited - {"output_dir"},
        hidden=REFUSED_FLAGS,
    )
