"""One whole run: baseline, adaptation, evidence, export and upload."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from hf_uda import distributed, run_folder
from hf_uda.console import say, warn
from hf_uda.data.loading import load_task
from hf_uda.data.options import DataOptions
from hf_uda.data.readers import Input
from hf_uda.data.summary import format_summary
from hf_uda.data.task import AdaptationTask
from hf_uda.errors import InputError
from hf_uda.flags import flag, sort_flags
from hf_uda.hub.upload import Destination
from hf_uda.models.backbone import DEFAULT_MODEL, Backbone, describe_backbone
from hf_uda.models.given import describe_classifier, given_classes
from hf_uda.outcome import Outcome, Stage
from hf_uda.tracking import Tracker
from hf_uda.trainers.base import DomainAdaptationTrainer
from hf_uda.trainers.registry import get_method, needs_source
from hf_uda.trainers.resume import resume_request
from hf_uda.trainers.setup import get_backbone


@dataclass
class JobOptions:
    """What a run does, beyond the settings of its method."""

    method: str = flag("auto", "How to adapt.")
    model: str = flag(
        DEFAULT_MODEL,
        "The backbone, or without --source the classifier: a timm name, Hub id or folder.",
    )
    shots: int | None = flag(None, "Draw this many labels per class from a labelled target.")
    no_baseline: bool = flag(False, "Do not train the baseline that the result is compared with.")
    no_report: bool = flag(False, "Do not write report.html.")
    save_features: bool = flag(
        False, "Write the scored images' features and logits to features.npz."
    )
    public: bool = flag(False, "With push_to_hub: the same as --hub_private_repo false.")


def adapt(
    source: Input | Sequence[Input] | None = None,
    target: Input | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    *,
    target_labeled: Input | None = None,
    eval: Input | None = None,
    callbacks: Sequence[TrainerCallback] = (),
    **flags: Any,
) -> dict[str, Any]:
    """Adapt a classifier from `source` to `target`, and write it with its evidence.

    Args:
        source: Labelled images, in any form that `load_task` takes. None adapts the trained
            classifier that `model` names, with a method that needs no source.
        target: The images to adapt to.
        output_dir: Becomes the loadable model, with predictions, results and a report.
        target_labeled: A few labelled target images that training may use.
        eval: Labelled target images that are scored in place of the target.
        callbacks: Given to the trainer of the method.
        **flags: Any flag of `hf-uda adapt`, such as `method`, `model`, `mode` or `max_steps`.

    Returns:
        The contents of `results.json`.

    Raises:
        InputError: Something cannot be used. This is found before training starts.
    """
    method = get_method(flags.get("method", JobOptions.method))
    if target is None or output_dir is None:
        raise InputError("adapt needs a target and an output_dir.")
    if source is None and method.needs_source:
        raise needs_source(method.name)
    own, data, settings = sort_flags(flags, JobOptions, DataOptions, method.trainer.config_class)
    job = Job(JobOptions(**own), settings, Path(output_dir))
    if method.target_labels == "needed" and target_labeled is None and job.options.shots is None:
        raise InputError(
            f"{method.name} needs labelled target images: give --target_labeled or --shots."
        )
    if source is None and job.folder.resolve() == Path(job.options.model).expanduser().resolve():
        raise InputError("--output_dir would replace the --model that is adapted. Choose another.")
    job.check()
    describe = describe_classifier if source is None else describe_backbone
    spec = describe(str(job.options.model), job.config.image_size)
    task = load_task(
        source,
        target,
        target_labeled,
        job.options.shots,
        eval,
        classes=given_classes(spec) if source is None else None,
        seed=job.config.seed,
        preprocessing=spec.preprocessing,
        **data,
    )
    say(format_summary(task.summary()))
    return job.run(task, get_backbone(spec.name, job.config, source is None), callbacks)


class Job:
    """The stages of a run, for `adapt` and for the benchmark runner."""

    def __init__(self, options: JobOptions, settings: dict[str, Any], folder: Path) -> None:
        self.options, self.method = options, get_method(options.method)
        self.folder = folder.expanduser()
        self.settings = settings | {"output_dir": str(self.folder)}
        if options.public:
            self.settings["hub_private_repo"] = False
        self.config = self.method.config(**self.settings)
        self.resume = resume_request(self.config.resume_from_checkpoint)
        self.destination = Destination.from_args(self.config) if self.config.push_to_hub else None

    @property
    def _may_be_finished(self) -> bool:
        finished = (self.folder / run_folder.RESULTS_FILE).exists()
        return finished and self.resume is True and not self.config.overwrite

    def check(self) -> None:
        """Refuse now what would otherwise fail after the long work."""

        def check() -> None:
            if self._may_be_finished:
                return
            run_folder.check_usable(self.folder, self.config.overwrite, bool(self.resume))
            if self.destination:
                self.destination.check()

        distributed.on_main_process(check)

    def run(
        self,
        task: AdaptationTask,
        backbone: Backbone,
        callbacks: Sequence[TrainerCallback] = (),
        keep_model: bool = True,
        tracker: Tracker | None = None,
    ) -> dict[str, Any]:
        if task.target_labeled is not None and self.method.target_labels == "unused":
            warn(
                f"{self.method.name} does not train on target labels; they are only left "
                "out of the score."
            )
        config = self.method.config(**self.settings | {"push_to_hub": False})
        trainer = self.method.trainer(backbone, config, task, callbacks=callbacks)
        if tracker:
            tracker.attach(trainer)
        results = distributed.on_main_process(lambda: self._finished_results(trainer))
        if results is None:
            results = self._train(trainer, keep_model)
        if destination := self.destination:
            say(f"Pushed to {distributed.on_main_process(lambda: destination.upload(self.folder))}")
        return results

    def _finished_results(self, trainer: DomainAdaptationTrainer) -> dict[str, Any] | None:
        if not self._may_be_finished:
            return None
        results = run_folder.read_json(self.folder / run_folder.RESULTS_FILE)
        settings = {"method": results.get("method")} | results.get("settings", {})
        inputs = results.get("inputs", {}) | {"scored data": results.get("scored_digest")}
        now = trainer.identity()
        now["inputs"]["scored data"] = trainer.task.scored_digest()
        run_folder.require_same_run(self.folder, {"settings": settings, "inputs": inputs}, now)
        say(f"{self.folder} is already finished.")
        return results

    def _train(self, trainer: DomainAdaptationTrainer, keep_model: bool) -> dict[str, Any]:
        trainer.start(self.resume)
        options, before = self.options, None
        stage = partial(
            Stage,
            with_report=keep_model and not options.no_report,
            with_features=options.save_features,
        )
        if self.method.adapts and not options.no_baseline:
            given = trainer.task.source is None
            before = stage(trainer if given else trainer.baseline, untrained=given)
        trainer.train()
        outcome = Outcome(stage(trainer), before)

        def publish() -> dict[str, Any]:
            with run_folder.publishing(self.folder) as scratch:
                outcome.write(scratch, keep_model)
            # Checkpoints that nobody asked for served only to resume.
            if self.config.save_steps is None:
                run_folder.prune_checkpoints(self.folder, keep=0)
            shutil.rmtree(self.folder / run_folder.BASELINE_FOLDER, ignore_errors=True)
            return json.loads((self.folder / run_folder.RESULTS_FILE).read_bytes())

        return distributed.on_main_process(publish)
