"""What a finished run shows: its figures, its predictions and its files."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from hf_uda.console import warn
from hf_uda.data.pixels import column
from hf_uda.data.readers.listing import natural_key
from hf_uda.errors import TrainingError
from hf_uda.evaluation import report
from hf_uda.evaluation.collapse import check_collapse
from hf_uda.evaluation.predictions import Prediction, top_class, write_predictions
from hf_uda.evaluation.scores import target_scores
from hf_uda.evaluation.scoring import compare
from hf_uda.evaluation.verdict import GIVEN_MODEL
from hf_uda.hub.card import write_card
from hf_uda.run_folder import FEATURES_FILE, RESULTS_FILE
from hf_uda.trainers.base import DomainAdaptationTrainer
from hf_uda.trainers.results import describe_run


class Stage:
    """One model's outputs and figures. `untrained` is a given classifier, before it is adapted."""

    def __init__(
        self,
        trainer: DomainAdaptationTrainer,
        *,
        with_report: bool = False,
        with_features: bool = False,
        untrained: bool = False,
    ) -> None:
        task, self.trainer, self.with_report = trainer.task, trainer, with_report
        pooled, _, target = outputs = trainer.outputs("target")
        if not target.sum().isfinite():
            raise TrainingError(
                "The outputs are not finite, so nothing was exported. Lower --learning_rate."
            )
        source = target[:0]
        if with_report and task.source is not None:
            source = trainer.outputs("source", report.sample_rows(len(task.source))).logits
        guesses = top_class(target)
        outputs = outputs if task.eval is None else trainer.outputs("eval")
        scored = guesses if task.eval is None else top_class(outputs.logits)
        self.outputs = outputs if with_features else None
        # Logits are large with many images and classes, so only what they decide is kept.
        self.view = report.ModelView(
            source.numpy().copy(),
            target[report.sample_rows(len(target))].numpy(),
            *guesses,
            scored[0],
        )
        self.results = describe_run(trainer, scored) | {"scores": target_scores(target, pooled)}
        if untrained:
            self.results["method"] = GIVEN_MODEL

    def figures(self) -> dict[str, Any]:
        return {name: self.results[name] for name in ("method", "metrics", "scores")}


class Outcome:
    """Every process builds it, as they share the inference; the main one then writes it."""

    def __init__(self, adapted: Stage, before: Stage | None) -> None:
        trainer, self.kept = adapted.trainer, adapted
        self.task = task = trainer.task
        self.paths = column(task.target, "path")
        self.results: dict[str, Any] = adapted.results | {"collapse": None, "comparison": None}
        self.results["saved_features"] = adapted.outputs is not None
        if before is not None:
            self._compare(adapted, before)
        self.evidence = None
        if adapted.with_report:
            pixels, centre = (
                trainer.feed.pixels(task.target),
                trainer.model.base.spec.preprocessing.centre,
            )
            self.evidence = report.Evidence(
                adapted.view,
                before.view if before else None,
                task.scored_labels,
                self.paths,
                lambda rows: pixels[rows][:, centre, centre],
            )

    def _compare(self, adapted: Stage, baseline: Stage) -> None:
        results, labels = self.results, self.task.scored_labels
        results["baseline"] = baseline.figures()
        results["source_only_target_accuracy"] = baseline.results["target_accuracy"]
        results["collapse"] = check_collapse(
            adapted.view.predicted,
            baseline.view.predicted,
            baseline.view.confidence,
            len(self.task.classes),
        )
        if results["metrics"]:
            after, before = (stage.view.scored_predicted for stage in (adapted, baseline))
            results["comparison"] = compare(after, before, labels)
        if not results["collapse"]["collapsed"]:
            return
        with_source = self.task.source is not None
        guarded = adapted.trainer.method.guarded and with_source
        advice = "--method auto guards against this." if with_source else "Prefer the given model."
        warn(
            "adapting collapsed: it drained classes that the baseline was sure of. "
            + ("The baseline is kept." if guarded else advice)
        )
        if guarded:
            self.kept = baseline
            taken = ("metrics", "scores", "target_accuracy", "selected_step")
            results |= {"exported": "baseline", "rejected": adapted.figures()}
            results |= {name: baseline.results[name] for name in taken}

    def write(self, folder: Path, keep_model: bool) -> None:
        if keep_model:
            self.kept.trainer.export(folder)
            write_card(self.results, folder)
        classes, predicted, confidence = (
            self.task.classes,
            self.kept.view.predicted.tolist(),
            self.kept.view.confidence.tolist(),
        )
        order = sorted(range(len(self.paths)), key=lambda row: natural_key(self.paths[row]))
        for name in ("predictions.csv", "predictions.parquet"):
            rows = (
                Prediction(self.paths[i], classes[predicted[i]], confidence[i], predicted[i])
                for i in order
            )
            write_predictions(rows, folder / name)
        if outputs := self.kept.outputs:
            np.savez(
                folder / FEATURES_FILE,
                path=column(self.task.roles[self.task.scored_role], "path"),
                label=self.task.scored_labels,
                features=outputs.features.numpy(),
                logits=outputs.logits.numpy(),
            )
        if self.evidence:
            report.write_report(self.results, self.evidence, folder / "report.html")
        (folder / RESULTS_FILE).write_text(json.dumps(self.results, indent=2) + "\n")
