"""What a benchmark is to run, and the jobs that this comes to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from hf_uda import distributed
from hf_uda.analysis.drawing import Drawing
from hf_uda.data.options import DataOptions
from hf_uda.data.registry import Pair
from hf_uda.errors import InputError, some
from hf_uda.evaluation.published import Published
from hf_uda.flags import field_names, sort_flags
from hf_uda.job import Job, JobOptions
from hf_uda.trainers.config import DomainAdaptationConfig
from hf_uda.trainers.registry import get_method

Settings = Mapping[str, Any]
# A flag on the left makes a recipe's setting on the right give way, and the other way round.
_RIVALS = (("num_train_epochs", "max_steps"), ("per_device_train_batch_size", "global_batch_size"))


@dataclass(frozen=True)
class Recipe:
    """A paper's table or analysis. Flags beat `settings`, which beat each method's defaults.

    Attributes:
        task_settings: Further settings for single tasks, by `source:target`.
        method_settings: Further settings for single methods.
        published: A paper's rows, by number of shots (None for no target labels). By default,
            those that hf-uda knows for the methods that are run.
        variants: In place of `methods`: each row's name, and the settings that set it apart.
        tasks: By default, all the data set's.
        figures: What to draw from the finished runs, by file name.
    """

    dataset: str
    methods: Sequence[str] = ("source_only", "auto")
    settings: Settings = field(default_factory=dict)
    task_settings: Mapping[str, Settings] = field(default_factory=dict)
    method_settings: Mapping[str, Settings] = field(default_factory=dict)
    published: Mapping[int | None, Sequence[Published]] = field(default_factory=dict)
    keep_models: bool = True
    variants: Mapping[str, Settings] = field(default_factory=dict)
    tasks: Sequence[str] = ()
    figures: Mapping[str, Drawing] = field(default_factory=dict)

    def rows(self, names: Sequence[str], flags: Settings) -> dict[str, Settings]:
        """The settings of each row of the table. `names` are methods or variants."""
        rows: dict[str, Settings] = {}
        for name in names or self.variants or self.methods:
            own = self.variants.get(name, {"method": name})
            if clashes := [f"--{key}" for key in own if key in flags]:
                raise InputError(f"This recipe varies {some(clashes)}, so it cannot be set.")
            rows[name] = {"method": self.settings.get("method", JobOptions.method), **own}
        if len(set(map(_folder_name, rows))) < len(rows):
            raise InputError("The variants' names must differ in more than punctuation or case.")
        return rows


class Run(NamedTuple):
    pair: Pair
    seed: int
    variant: str
    job: Job
    data_options: dict[str, Any]


def plan(
    recipe: Recipe,
    folder: Path,
    pairs: list[Pair],
    rows: Mapping[str, Settings],
    seeds: int,
    flags: dict[str, Any],
) -> list[Run]:
    """Every run's job, so that a mistake in any of them shows before the first one starts."""
    configs = {name: get_method(row["method"]).trainer.config_class for name, row in rows.items()}
    sort_flags(flags, JobOptions, DataOptions, *configs.values())
    DomainAdaptationConfig(use_cpu=flags.get("use_cpu", False))  # joins the other processes
    given = {other for rivals in _RIVALS if set(rivals) & set(flags) for other in rivals}
    several = len(rows) * seeds > 1
    continuing = distributed.on_main_process(folder.exists) and not flags.get("overwrite")
    runs = []
    for pair, offset, (name, row) in product(pairs, range(seeds), rows.items()):
        sort_flags(row, JobOptions, configs[name])
        preset = {
            **recipe.settings,
            **recipe.task_settings.get(":".join(pair), {}),
            **recipe.method_settings.get(row["method"], {}),
        }
        values = {key: value for key, value in preset.items() if key not in given} | flags
        seed = values.get("seed", configs[name].seed) + offset
        parts = ["-".join(pair), *([f"{_folder_name(name)}-{seed}"] if several else [])]
        values |= {**row, "seed": seed, "no_baseline": True}
        values.setdefault("resume_from_checkpoint", continuing)
        if len(pairs) > 1 or several:
            if values.get("push_to_hub") and not values.get("hub_model_id"):
                raise InputError(
                    "With several runs, --push_to_hub needs --hub_model_id as a prefix."
                )
            if values.get("hub_model_id"):
                values["hub_model_id"] = "-".join([values["hub_model_id"], *parts])
        known = field_names(JobOptions) | field_names(DataOptions) | field_names(configs[name])
        own, data, settings = sort_flags(
            {k: v for k, v in values.items() if k in known}, JobOptions, DataOptions, configs[name]
        )
        job = Job(JobOptions(**own), settings, folder.joinpath(*parts))
        if job.method.target_labels == "needed" and job.options.shots is None:
            raise InputError(f"{name} needs labelled target images: give --shots.")
        runs.append(Run(pair, seed, name, job, data))
    return runs


def _folder_name(variant: str) -> str:
    return re.sub(r"[^\w.]+", "_", variant).strip("_.").lower()
