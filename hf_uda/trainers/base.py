"""The trainer that every method extends."""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, ClassVar

import torch
from accelerate.optimizer import AcceleratedOptimizer
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import EvalPrediction, PrinterCallback, TrainerCallback
from transformers.trainer import DEFAULT_PROGRESS_CALLBACK

from hf_uda import distributed
from hf_uda.data.augment import check_kind
from hf_uda.data.batches import Batch, Batches, View
from hf_uda.data.task import AdaptationTask
from hf_uda.errors import InputError, TrainingInterrupted
from hf_uda.evaluation.scoring import compute_metrics as default_metrics
from hf_uda.hub.upload import Destination
from hf_uda.losses.information import cross_entropy
from hf_uda.models.backbone import DEFAULT_MODEL
from hf_uda.models.classifier import AdaptationModel, Outputs
from hf_uda.runtime import keep_freed_memory, out_of_memory_advice, seed_torch
from hf_uda.trainers import optimisation, setup
from hf_uda.trainers.baseline import baseline_of
from hf_uda.trainers.callbacks import ProgressBar, StopOnSignal, Stopwatch
from hf_uda.trainers.checkpointing import Checkpointing
from hf_uda.trainers.config import DomainAdaptationConfig
from hf_uda.trainers.feeds import EmbeddingFeed, Feed, ImageFeed
from hf_uda.trainers.loss_log import LossLog
from hf_uda.trainers.publishing import Publishing
from hf_uda.trainers.registry import method_of, needs_source
from hf_uda.trainers.resume import resume_request
from hf_uda.trainers.selection import Selection, hold_out_source

LossOutput = Tensor | tuple[Tensor, list[Outputs]]


class DomainAdaptationTrainer(Checkpointing, Publishing):
    """Trains on the source alone. A method overrides `compute_loss`, and `get_views` with it.

    Args:
        model: A timm name, a Hub id, a folder, a timm model, or another trainer's `model`.
        args: The settings, of type `config_class`.
        task: The data, from `load_task`.
        callbacks: As for `Trainer`.
        compute_metrics: As for `Trainer`. By default, hf-uda's own metrics.
        optimizers: An optimiser and a schedule, either of which may be None.
    """

    config_class: ClassVar[type[DomainAdaptationConfig]] = DomainAdaptationConfig
    loss_is_scaled_for_ga = False
    args: Any
    model: AdaptationModel

    def __init__(
        self,
        model: setup.ModelInput = DEFAULT_MODEL,
        args: DomainAdaptationConfig | None = None,
        task: AdaptationTask | None = None,
        *,
        callbacks: Sequence[TrainerCallback] | None = None,
        compute_metrics: Callable[[EvalPrediction], dict] | None = None,
        optimizers: tuple[torch.optim.Optimizer | None, Any] = (None, None),
    ) -> None:
        args = args or self.config_class()
        if not isinstance(args, self.config_class):
            raise InputError(
                f"{type(self).__name__} needs its args as a {self.config_class.__name__}."
            )
        if not isinstance(task, AdaptationTask):
            raise InputError(f"{type(self).__name__} needs task=load_task(source, target).")
        self.destination = Destination.from_args(args) if args.push_to_hub else None
        if self.destination:
            distributed.on_main_process(self.destination.check)

        self.given_args = self.args = args
        self.method, source_free = method_of(self), task.source is None
        if source_free and self.method.needs_source:
            raise needs_source(self.method.name)
        backbone = setup.get_backbone(model, args, source_free)
        self._given_head = setup.get_head(model, backbone, task) if source_free else None
        if source_free and isinstance(model, AdaptationModel):
            model = backbone
        args = self.args = setup.resolve(
            args, backbone, task, self.method.needs_source, self._given_head
        )
        self._whole_task = task
        self.selection = None
        if args.select_by == "source_accuracy":
            task, images, labels = hold_out_source(task, args.seed)
            self.selection = Selection(self, (images, labels))
        elif args.select_by != "last":
            self.selection = Selection(self, None)
        self.task = task
        self.views = self._checked_views()
        self.model = setup.build_model(model, backbone, args, len(task.classes))
        if not self.model.auxiliary:
            self.model.auxiliary.update(self.create_auxiliary())
        self._check_trainable(optimizers[0])

        self._losses, self._signals, self.stopwatch = LossLog(), StopOnSignal(), Stopwatch()
        self._start_digest = backbone.digest() + (
            self._given_head.digest() if self._given_head else ""
        )
        self._claimed: set[Path] = set()
        self.notes: dict[str, Any] = {}
        self.given_flags = self.given_args.changed_settings(self.method.preset)
        own = [self.stopwatch, ProgressBar(f"Training {self.method.name}"), self.selection]
        super().__init__(
            model=self.model,
            args=args,
            callbacks=[*filter(None, own), *(callbacks or ()), self._signals],
            compute_metrics=compute_metrics or default_metrics,
            optimizers=optimizers,
            # Evaluation reads the task; Trainer only checks that there is something to read.
            eval_dataset=task.roles[task.scored_role],
        )
        self.remove_callback(PrinterCallback)
        self.remove_callback(DEFAULT_PROGRESS_CALLBACK)

    # What a method overrides.

    def get_views(self) -> list[View]:
        """The views of each step, in the order in which `forward_views` returns them."""
        return [View("source")]

    def create_auxiliary(self) -> dict[str, nn.Module]:
        """Modules for `model.auxiliary`, such as memory banks: checkpointed, never exported."""
        return {}

    def refresh(self, step: int) -> None:
        """Called before each step; the place to update state from `outputs("target")`."""

    def finish(self) -> None:
        """Called once after the last step. What it puts in `notes` appears in `results.json`."""

    def view_inputs(self, inputs: Batch, number: int) -> Tensor:
        """What view `number` is an augmented copy of."""
        return inputs[self.views[number].stream]

    def lr_factor(self, step: int) -> float:
        return (1 + self.args.lr_decay * self.args.progress(step)) ** -0.75

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any
    ) -> LossOutput:
        outputs = self.forward_views(model, inputs)
        loss = self.supervised_loss(inputs, [view.logits for view in outputs])
        return (loss, outputs) if return_outputs else loss

    # What a method calls.

    def labelled_target_views(self) -> list[View]:
        """One view of the labelled target, if the task has one."""
        return [] if self.task.target_labeled is None else [View("target_labeled")]

    def forward_views(self, model: nn.Module, inputs: Batch) -> list[Outputs]:
        """Augment, and run all views as one batch. Each result covers the global batch."""
        return self.forward_stacked(model, inputs).split(len(self.views))

    def forward_stacked(self, model: nn.Module, inputs: Batch) -> Outputs:
        """As `forward_views`, with the views' rows left one after the other."""
        augmenter, step = self.feed.augmenter, inputs["step"]
        views = [
            augmenter.view(
                self.view_inputs(inputs, number), kind, (self.data_seed, step, stream, number)
            )
            for number, (stream, kind) in enumerate(self.views)
        ]
        return model(augmenter.combine(views), len(views))

    def supervised_loss(
        self, inputs: Batch, logits: Sequence[Tensor], source_labels: Tensor | None = None
    ) -> Tensor:
        """The mean cross-entropy of the labelled views, recorded as `supervised`.

        Args:
            inputs: The batch.
            logits: Those of the first views, which must be the labelled ones.
            source_labels: Soft labels to use in place of the source's own.
        """
        labels = inputs if source_labels is None else inputs | {"source_labels": source_labels}
        smoothing = self.args.label_smoothing_factor
        losses = [
            cross_entropy(values, labels[f"{view.stream}_labels"], smoothing)
            for view, values in zip(self.views, logits, strict=False)
        ]
        loss = losses[0] if len(losses) == 1 else torch.stack(losses).mean()
        self.record(supervised=loss)
        return loss

    def record(self, **terms: Tensor) -> None:
        """Log scalar loss terms. They stay on the device until the next log."""
        self._losses.add(self.state.global_step + 1, terms)

    def weigh(self, terms: dict[str, Tensor], scale: float = 1.0) -> Tensor:
        """Record adaptation terms and add them up.

        Each is multiplied by `scale`, by `adaptation_weight` and by the setting `<name>_weight`,
        where the config has one.
        """
        self.record(**terms)
        scale *= self.args.adaptation_weight
        (total, weight), *rest = (
            (term, scale * getattr(self.args, f"{name}_weight", 1.0))
            for name, term in terms.items()
        )
        total = total * weight
        for term, weight in rest:
            total = total.add(term, alpha=weight)
        return total

    def outputs(self, role: str, rows: Sequence[int] | None = None) -> Outputs:
        """Evaluation-mode outputs, on the CPU, for a role of the task such as `target`."""
        return self.feed.outputs(self.task.roles[role], rows)

    @cached_property
    def feed(self) -> Feed:
        kind = EmbeddingFeed if self.args.mode == "frozen" else ImageFeed
        feed = kind(self.model, self.task, self.args)
        if self._given_head:  # Only now is the standardisation known.
            self.model.start_from(self._given_head)
        return feed

    @cached_property
    def baseline(self) -> "DomainAdaptationTrainer":
        """The same run without the unlabelled target; trained when first read, after `start`."""
        baseline = baseline_of(self, self._whole_task)
        baseline.train(self._resuming)
        baseline.optimizer = baseline.lr_scheduler = None  # type: ignore[assignment]
        return baseline

    # Training.

    def train(self, resume_from_checkpoint: str | bool | None = None, **kwargs: Any) -> Any:
        """Train. `resume_from_checkpoint=True` takes the newest complete checkpoint, if any."""
        args = self.args
        if resume_from_checkpoint is not None:
            self.start(resume_request(resume_from_checkpoint))
        elif not self._started:
            self.start(resume_request(args.resume_from_checkpoint))
        checkpoint, self._started = self._checkpoint, False
        if args.device.type == "cuda" and not args.full_determinism:
            torch.backends.cudnn.benchmark = True  # Every step has the same shapes.
        with out_of_memory_advice():
            self.get_train_dataloader()  # Fills the caches while a signal still stops at once.
            if args.source_first and not checkpoint:
                trained = self.baseline.model
                self.model.base.module.load_state_dict(trained.base.module.state_dict())
                self.model.start_from(trained.trained_head())
            with self._signals.listening(), keep_freed_memory(args.device):
                result = super().train(checkpoint and str(checkpoint), **kwargs)
        if self._signals.stopped:
            raise TrainingInterrupted(
                f"Stopped at step {self.state.global_step} of {args.max_steps}, with a checkpoint. "
                "Continue with --resume_from_checkpoint true."
            )
        if self.selection:
            self.selection.restore_best()
        self.finish()
        return result

    def identity(self) -> dict[str, Any]:
        """Equal for two runs exactly if one may continue the other."""
        inputs = self.task.fingerprint() | {"model": self._start_digest}
        return {"settings": {"method": self.method.name} | self.args.settings(), "inputs": inputs}

    def get_train_dataloader(self) -> DataLoader:
        # A plain loader, which Accelerate neither shards nor reseeds.
        args, roles = self.args, self.task.roles
        batches = Batches(
            {view.stream: self.feed.inputs(roles[view.stream]) for view in self.views},
            self.task.labels,
            batch_size=args.global_batch_size,
            steps=args.max_steps,
            seed=self.data_seed,
            share=self.feed.share,
        )
        workers = args.dataloader_num_workers
        return DataLoader(
            batches,
            collate_fn=itemgetter(0),
            num_workers=workers,
            prefetch_factor=args.dataloader_prefetch_factor if workers else None,
            pin_memory=args.dataloader_pin_memory and args.device.type == "cuda",
        )

    def create_optimizer(self, *_: Any) -> torch.optim.Optimizer:
        self.optimizer: Any = self.optimizer or optimisation.create_optimizer(self.model, self.args)
        return self.optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        # Accelerate has just wrapped the optimiser, for accumulation and loss scaling. Neither is
        # used, and the wrapper searches the disk for an optional package twice a step.
        if isinstance(self.optimizer, AcceleratedOptimizer) and self.args.device.type != "xla":
            self.optimizer = self.optimizer.optimizer
        if self.lr_scheduler is None and self.args.lr_scheduler_type is None:  # type: ignore[has-type]
            warm_up = max(self.args.get_warmup_steps(num_training_steps), 1)
            self.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(
                optimizer or self.optimizer,
                lambda step: min((step + 1) / warm_up, 1) * self.lr_factor(step),
            )
            self._created_lr_scheduler = True
        return super().create_scheduler(num_training_steps, optimizer)

    def training_step(self, model: nn.Module, inputs: Batch, *args: Any, **kwargs: Any) -> Tensor:
        step = inputs["step"]
        self.refresh(step)
        # Dropout, too, depends on (seed, step) alone, so no generator's state has to be restored.
        seed_torch(self.args.seed, step, self.args.device)
        loss = super().training_step(model, inputs, *args, **kwargs)
        self.record(loss=loss)
        self._losses.end_step(step + 1)
        return loss

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        if "loss" in logs or "train_loss" in logs:
            logs = logs | self._losses.means()
        super().log(logs, *args, **kwargs)

    def _prepare_inputs(self, inputs: Batch) -> Batch:
        device = self.args.device
        return {
            k: v.to(device, non_blocking=True) if torch.is_tensor(v) else v
            for k, v in inputs.items()
        }

    def _get_grad_norm(self, model: nn.Module, grad_norm: Any = None) -> Any:
        # Without clipping, Trainer would still pass over every gradient just to log their norm.
        return grad_norm

    @property
    def data_seed(self) -> int:
        return self.args.seed if self.args.data_seed is None else self.args.data_seed

    def _checked_views(self) -> list[View]:
        views = self.get_views()
        if not (self.method.needs_source or self.args.source_first or self._given_head):
            raise InputError(
                f"{self.method.name} adapts a trained model, so it needs --source_first."
            )
        for stream, kind in views:
            check_kind(kind)
            if stream not in self.task.roles:
                raise InputError(
                    "This method needs labelled target images: give --target_labeled or --shots."
                )
        return views

    def _check_trainable(self, optimizer: torch.optim.Optimizer | None) -> None:
        if not any(p.requires_grad for p in self.model.parameters()):
            raise InputError(f"{self.method.name} has nothing to train here. Add --linear_neck.")
        if optimizer is None:
            return
        held = {id(p) for group in optimizer.param_groups for p in group["params"]}
        if id(self.model.classifier.weight) not in held:
            raise InputError(
                "The optimiser lacks the head's parameters. Build it on `trainer.model` of a "
                "trainer with the same settings, and pass that model here."
            )
