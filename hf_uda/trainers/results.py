"""A trained trainer as plain data: the core of `results.json`, and all that the card reads."""

import platform
from importlib.metadata import version
from typing import Any

import numpy as np

import hf_uda
from hf_uda.evaluation.scoring import score_predictions

_LIBRARIES = ("torch", "transformers", "timm", "datasets", "accelerate", "evaluate")


def describe_run(trainer: Any, guesses: tuple[np.ndarray, np.ndarray] | None) -> dict[str, Any]:
    """`guesses` are the `top_class` of the task's `scored_role`; only labelled rows are used."""
    task, args, backbone = trainer.task, trainer.args, trainer.model.base
    metrics = guesses and score_predictions(*guesses, task.scored_labels, task.classes)
    summary, watch = task.summary(), trainer.stopwatch
    images = watch.steps * args.global_batch_size * len(trainer.views)
    return {
        "method": trainer.method.name,
        "method_summary": trainer.method.summary,
        "model": backbone.spec.name,
        "model_revision": backbone.revision,
        "model_hub_id": backbone.spec.hub_id,
        "model_licence": backbone.spec.licence,
        "model_is_local": backbone.spec.is_local,
        "architecture": backbone.spec.architecture,
        "mode": args.mode,
        "seed": args.seed,
        "exported": "adapted",
        "target_accuracy": metrics and metrics["accuracy"],
        "source_only_target_accuracy": None,
        "train_images_per_second": images / watch.seconds if watch.steps else None,
        "steps": trainer.state.global_step,
        "selected_step": trainer.selection.step if trainer.selection else trainer.state.global_step,
        "notes": trainer.notes,
        "scored_on": task.scored_role,
        "scored_digest": task.scored_digest(),
        "metrics": metrics,
        "baseline": None,
        "streams": sorted({view.stream for view in trainer.views}),
        "shots": task.shots,
        "classes": task.classes,
        "data": {
            role: summary[role] | {"origins": task.origins.get(role, [])} for role in task.roles
        },
        "skipped": task.skipped,
        "settings": args.settings(),
        "flags": trainer.given_flags,
        "data_flags": task.options,
        "inputs": trainer.identity()["inputs"],
        "hardware": {"device": args.device.type, "processes": args.world_size},
        "versions": {"hf_uda": hf_uda.__version__, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        "log_history": trainer.state.log_history,
    }
