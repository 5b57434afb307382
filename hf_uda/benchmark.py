"""Methods x tasks x seeds. The recipes and `hf-uda benchmark` all run through here."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from hf_uda import distributed
from hf_uda.analysis.drawing import save_figures
from hf_uda.console import say
from hf_uda.data.registry import BenchmarkData, Pair, get_dataset, registered_name
from hf_uda.errors import InputError
from hf_uda.evaluation.published import published_for
from hf_uda.evaluation.table import Table
from hf_uda.models.backbone import describe_backbone
from hf_uda.preprocessing import Preprocessing
from hf_uda.recipe import Recipe, Run, plan
from hf_uda.tracking import Tracker, metric_chosen_by, tracked_points
from hf_uda.trainers.setup import get_backbone

TRACKED_POINTS = 10


def run_benchmark(
    recipe: Recipe,
    output_dir: str | Path,
    *,
    data_dir: str | None = None,
    tasks: Sequence[str] = (),
    methods: Sequence[str] = (),
    seeds: int = 1,
    splits_dir: str | None = None,
    track: int = TRACKED_POINTS,
    **flags: Any,
) -> Table:
    """Run everything that `output_dir` does not already hold, and write the table there."""
    data, folder = get_dataset(recipe.dataset), Path(output_dir).expanduser()
    if seeds < 1 or track < 0:
        raise InputError("--seeds must be at least 1, and --track at least 0.")
    if data_dir is not None and not Path(data_dir).expanduser().exists():
        raise InputError(f"--data_dir {data_dir}: no such folder exists.")
    pairs = list(dict.fromkeys(map(data.parse_task, tasks or recipe.tasks))) or data.tasks
    method = flags.pop("method", None)
    variants = recipe.rows(methods or ([method] if method else ()), flags)
    runs = plan(recipe, folder, pairs, variants, seeds, flags)
    for run in runs:
        run.job.check()

    # Runs that follow each other mostly share their task and their backbone.
    @lru_cache(maxsize=1)
    def load_task(pair: Pair, seed: int, shots: int | None, preprocessing: Preprocessing) -> Any:
        reading = run.data_options | {"seed": seed, "preprocessing": preprocessing}
        if shots is None:
            return data.load(pair, data_dir, **reading), None
        return data.load_few_shot(pair, data_dir, shots, splits_dir, **reading)

    @lru_cache(maxsize=1)
    def load_model(name: str, image_size: int | None, seed: int | None) -> Any:
        return get_backbone(name, run.job.config)

    describe = cache(describe_backbone)  # For a Hub id, each call is a request.
    rows, details = [], []
    for run in runs:
        job, options = run.job, run.job.options
        spec = describe(options.model, job.config.image_size)
        task, validation = load_task(run.pair, run.seed, options.shots, spec.preprocessing)
        results = job.run(
            task,
            load_model(options.model, job.config.image_size, None if spec.source else run.seed),
            keep_model=recipe.keep_models or bool(job.destination),
            tracker=Tracker(track, data.metric, validation) if track else None,
        )
        points = tracked_points(results, data.metric)
        rows.append(row := _row(data, run, results, points))
        if recipe.figures:
            details.append(row | {"results": results, "points": points, "folder": job.folder})
        value = "not scored" if row["value"] is None else f"{row['value']:.1%}"
        say(f"[{len(rows)}/{len(runs)}] {row['task']} {run.variant}, seed {run.seed}: {value}")

    shots = runs[0].job.options.shots
    known = published_for(registered_name(recipe.dataset) or "", shots, variants)
    table = Table(
        data.title if shots is None else f"{data.title}, {shots}-shot",
        data.metric,
        rows,
        recipe.published.get(shots, () if recipe.variants else known),
        list(map(":".join, data.tasks)),
    )
    distributed.on_main_process(lambda: table.write(folder))
    distributed.on_main_process(lambda: save_figures(recipe.figures, details, folder))
    return table


def _row(
    data: BenchmarkData, run: Run, results: dict[str, Any], points: list[dict[str, float]]
) -> dict[str, Any]:
    metrics = results["metrics"] or {}
    return {
        "task": ":".join(run.pair),
        "method": results["method"],
        "variant": run.variant,
        "seed": results["seed"],
        "model": results["architecture"] if results["model_is_local"] else results["model"],
        "mode": results["mode"],
        "select_by": results["settings"]["select_by"],
        "value": metrics.get(data.metric),
        "label_free": metric_chosen_by(points, "neighbour_agreement"),
        "validation": metric_chosen_by(points, "validation"),
        "oracle": metric_chosen_by(points, "metric"),
        "per_class_recall": metrics.get("per_class_recall", {}),
    }
