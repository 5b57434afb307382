"""Methods x tasks x seeds. The recipes and `hf-uda benchmark` both run through here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, product
from pathlib import Path
from typing import Any, NamedTuple

from hf_uda import distributed
from hf_uda.console import say
from hf_uda.data.options import DataOptions
from hf_uda.data.registry import BenchmarkData, Pair, get_dataset
from hf_uda.errors import InputError
from hf_uda.evaluation.table import Published, Table
from hf_uda.flags import field_names, sort_flags
from hf_uda.job import Job, JobOptions
from hf_uda.models.backbone import describe_backbone
from hf_uda.tracking import Tracker, metric_chosen_by
from hf_uda.trainers.config import DomainAdaptationConfig
from hf_uda.trainers.registry import get_method
from hf_uda.trainers.setup import get_backbone

# A flag on the left makes a recipe's setting on the right give way, and the other way round.
_RIVALS = (("num_train_epochs", "max_steps"), ("per_device_train_batch_size", "global_batch_size"))


@dataclass(frozen=True)
class Recipe:
    """A paper's table. Flags beat `settings`, which beat each method's defaults.

    Attributes:
        task_settings: Further settings for single tasks, by `source:target`.
        method_settings: Further settings for single methods.
        published: The paper's rows, by number of shots (None for no target labels).
    """

    dataset: str
    methods: Sequence[str] = ("source_only", "auto")
    settings: Mapping[str, Any] = field(default_factory=dict)
    task_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    method_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    published: Mapping[int | None, Sequence[Published]] = field(default_factory=dict)
    keep_models: bool = True


class _Run(NamedTuple):
    pair: Pair
    seed: int
    job: Job
    data_options: dict[str, Any]


def run_benchmark(
    recipe: Recipe,
    output_dir: str | Path,
    *,
    data_dir: str | None = None,
    tasks: Sequence[str] = (),
    methods: Sequence[str] = (),
    seeds: int = 1,
    splits_dir: str | None = None,
    track: int | None = None,
    **flags: Any,
) -> Table:
    """Run everything that `output_dir` does not already hold, and write the table there."""
    data = get_dataset(recipe.dataset)
    if seeds < 1 or (track or 0) < 0:
        raise InputError("--seeds must be at least 1, and --track at least 0.")
    if data_dir is not None and not Path(data_dir).expanduser().exists():
        raise InputError(f"--data_dir {data_dir}: no such folder exists.")
    pairs = list(dict.fromkeys(map(data.parse_task, tasks))) or data.tasks
    method = flags.pop("method", None)
    names = list(dict.fromkeys(methods or ([method] if method else recipe.methods)))
    runs = _plan(recipe, Path(output_dir).expanduser(), pairs, names, seeds, flags)
    for run in runs:
        run.job.check()

    rows = []
    for (pair, seed), group in groupby(runs, key=lambda run: (run.pair, run.seed)):
        first, *others = group
        options, config = first.job.options, first.job.config
        spec = describe_backbone(options.model, config.image_size)
        reading = first.data_options | {"seed": seed, "preprocessing": spec.preprocessing}
        if options.shots is None:
            task, validation = data.load(pair, data_dir, **reading), None
        else:
            task, validation = data.load_few_shot(
                pair, data_dir, options.shots, splits_dir, **reading
            )
        backbone = get_backbone(options.model, config)
        # The few-shot papers report the best validation step, so that column is there by default.
        points = track if track is not None else 0 if validation is None else 10
        for job in (run.job for run in (first, *others)):
            tracker = Tracker(points, data.metric, validation) if points else None
            results = job.run(
                task,
                backbone,
                keep_model=recipe.keep_models or bool(job.destination),
                tracker=tracker,
            )
            rows.append(_row(data, pair, results))
            value = "not scored" if rows[-1]["value"] is None else f"{rows[-1]['value']:.1%}"
            say(
                f"[{len(rows)}/{len(runs)}] {rows[-1]['task']} {job.method.name}, seed "
                f"{seed}: {value}"
            )

    shots = runs[0].job.options.shots
    title = data.title if shots is None else f"{data.title}, {shots}-shot"
    table = Table(
        title, data.metric, rows, recipe.published.get(shots, ()), list(map(":".join, data.tasks))
    )
    distributed.on_main_process(lambda: table.write(Path(output_dir).expanduser()))
    return table


def _plan(
    recipe: Recipe,
    folder: Path,
    pairs: list[Pair],
    names: list[str],
    seeds: int,
    flags: dict[str, Any],
) -> list[_Run]:
    """Every run's job, so that a mistake in any of them shows before the first one starts."""
    configs = {name: get_method(name).trainer.config_class for name in names}
    sort_flags(flags, JobOptions, DataOptions, *configs.values())
    DomainAdaptationConfig(use_cpu=flags.get("use_cpu", False))  # joins the other processes
    given = {other for rivals in _RIVALS if set(rivals) & set(flags) for other in rivals}
    several = len(names) * seeds > 1
    continuing = distributed.on_main_process(folder.exists) and not flags.get("overwrite")
    runs = []
    for pair, offset, name in product(pairs, range(seeds), names):
        preset = {
            **recipe.settings,
            **recipe.task_settings.get(":".join(pair), {}),
            **recipe.method_settings.get(name, {}),
        }
        values = {key: value for key, value in preset.items() if key not in given} | flags
        seed = values.get("seed", configs[name].seed) + offset
        parts = ["-".join(pair), *([f"{name}-{seed}"] if several else [])]
        values |= {"method": name, "seed": seed, "no_baseline": True}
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
        runs.append(_Run(pair, seed, job, data))
    return runs


def _row(data: BenchmarkData, pair: Pair, results: dict[str, Any]) -> dict[str, Any]:
    metrics = results["metrics"] or {}
    return {
        "task": ":".join(pair),
        "method": results["method"],
        "seed": results["seed"],
        "model": results["architecture"] if results["model_is_local"] else results["model"],
        "mode": results["mode"],
        "select_by": results["settings"]["select_by"],
        "value": metrics.get(data.metric),
        "label_free": metric_chosen_by(results, "neighbour_agreement"),
        "validation": metric_chosen_by(results, "validation"),
        "oracle": metric_chosen_by(results, "metric"),
        "per_class_recall": metrics.get("per_class_recall", {}),
    }
