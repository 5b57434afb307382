"""What the benchmark scripts share."""

import argparse
import gc
import os
import platform
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import TrainerCallback

import hf_uda
from hf_uda.data.registry import DATASETS
from hf_uda.data.task import AdaptationTask
from hf_uda.models.backbone import DEFAULT_MODEL, Backbone, describe_backbone, load_backbone
from hf_uda.outcome import Outcome, Stage
from hf_uda.runtime import default_device, has_native_bf16

gc.freeze()  # Trainer collects garbage at every start, which would rescan all that was imported.


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    default = os.environ.get("HF_UDA_TEST_DATA")
    options.add_argument(
        "--data",
        type=Path,
        default=default,
        required=default is None,
        help="Holds office31/, pacs/ and ssda_splits/.",
    )
    return options


def hardware() -> str:
    device = default_device()
    name = torch.cuda.get_device_name() if device.type == "cuda" else platform.machine() + " CPU"
    precision = "native bf16" if has_native_bf16(device) else "no native bf16"
    return f"{name}, {torch.get_num_threads()} threads, {precision}, torch {torch.__version__}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def now() -> float:
    """Once the device has finished what it was given."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def spread(values: Sequence[float] | np.ndarray) -> str:
    return f"{np.mean(values):.1f}" + (
        f" ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else ""
    )


@cache
def backbone(name: str = DEFAULT_MODEL, image_size: int | None = None) -> Backbone:
    return load_backbone(describe_backbone(name, image_size))


@cache
def whole_task(data: Path, dataset: str, source: str, target: str) -> AdaptationTask:
    return DATASETS[dataset].load((source, target), str(data / dataset))


def few_shot_task(data: Path, source: str, target: str, shots: int) -> AdaptationTask:
    folders = str(data / "office31"), shots, str(data / "ssda_splits")
    return DATASETS["office31"].load_few_shot((source, target), *folders)[0]


def long_tail(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows whose class sizes fall geometrically, in a random order of classes, to a twentieth."""
    order = rng.permutation(labels.max() + 1)
    sizes = np.sum(labels == order[0]) * 20.0 ** -np.linspace(0, 1, len(order))
    rows = [rng.permutation(np.flatnonzero(labels == k)) for k in order]
    return np.concatenate([r[: max(round(n), 1)] for r, n in zip(rows, sizes, strict=True)])


def some_classes(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.flatnonzero(np.isin(labels, rng.permutation(labels.max() + 1)[:count]))


def train(
    method: str,
    task: AdaptationTask,
    model: Backbone | None = None,
    trainer_class: Any = None,
    callbacks: Any = None,
    **settings: Any,
) -> Any:
    """A trained trainer; nothing is kept on disk."""
    entry = hf_uda.METHODS[method]
    with tempfile.TemporaryDirectory() as folder:
        config = entry.config(output_dir=folder, disable_tqdm=True, save_strategy="no", **settings)
        trainer = (trainer_class or entry.trainer)(
            model or backbone(), config, task, callbacks=callbacks
        )
        trainer.train()
    return trainer


class StepEnds(TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.times.append(now())


def task_for(method: str, data: Path) -> AdaptationTask:
    """Amazon to webcam, with three labels a class for a method that needs them."""
    task = whole_task(data, "office31", "amazon", "webcam")
    return task.with_shots(3, 0) if hf_uda.METHODS[method].target_labels == "needed" else task


def without_refreshes(method: str) -> dict[str, Any]:
    """Passes over the whole target are rare in a real run, but would fill a run of a few steps."""
    if method == "shot":
        return {"relabellings": 1}
    return {"sla_warmup": 0.99} if hf_uda.METHODS[method].preset.get("sla") else {}


def compared(trainer: Any, baseline: Any) -> dict[str, Any]:
    """The results that `adapt` would write, with the guard applied."""
    return Outcome(Stage(trainer), Stage(baseline)).results


def accuracy(trainer: Any, metric: str = "accuracy") -> float:
    return 100 * trainer.evaluate()[f"eval_{metric}"]
