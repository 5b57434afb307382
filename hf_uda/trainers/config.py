"""The settings that every method shares."""

import copy
import math
import os
from dataclasses import MISSING, dataclass, fields
from enum import Enum
from typing import Any, ClassVar, Literal, Self

from transformers import TrainingArguments
from transformers.trainer_pt_utils import AcceleratorConfig

from hf_uda.data.batches import steps_per_pass
from hf_uda.errors import InputError, first_line
from hf_uda.flags import field_names, flag
from hf_uda.models.modeling_hf_uda import HEADS, HIDDEN_SIZE
from hf_uda.runtime import default_device, has_native_bf16

# Inherited flags that change the weights.
_RESULT_FLAGS = """adam_beta1 adam_beta2 adam_epsilon bf16 data_seed label_smoothing_factor
    learning_rate lr_scheduler_kwargs lr_scheduler_type max_grad_norm max_steps optim seed tf32
    warmup_steps weight_decay""".split()
# Inherited flags that work but leave the weights alone, or are turned into one of the above.
_OTHER_FLAGS = """activation_checkpointing dataloader_multiprocessing_context dataloader_num_workers
    dataloader_pin_memory dataloader_prefetch_factor ddp_backend ddp_bucket_cap_mb
    ddp_find_unused_parameters ddp_timeout disable_tqdm do_eval do_train eval_delay eval_on_start
    eval_steps eval_strategy full_determinism gradient_checkpointing hub_model_id hub_private_repo
    hub_token local_rank log_level log_level_replica logging_first_step logging_steps
    logging_strategy num_train_epochs output_dir per_device_eval_batch_size
    per_device_train_batch_size project push_to_hub report_to resume_from_checkpoint run_name
    save_on_each_node save_steps save_strategy save_total_limit skip_memory_metrics torch_compile
    torch_compile_backend torch_compile_mode torch_empty_cache_steps use_cpu""".split()
REFUSED_FLAGS = field_names(TrainingArguments) - {*_RESULT_FLAGS, *_OTHER_FLAGS}
_WHY_REFUSED = {
    "gradient_accumulation_steps": "The losses and BatchNorm couple the images of a batch, so "
    "accumulating is not the same as a larger batch. To save memory, use --gradient_checkpointing.",
    "load_best_model_at_end": "It would choose by the target's labels. Use --select_by.",
    "metric_for_best_model": "It would choose by the target's labels. Use --select_by.",
    "fp16": "Use --bf16 true or --bf16 false.",
}
_FIXED = {
    "logging_nan_inf_filter": False,
    "remove_unused_columns": False,
    "dataloader_drop_last": True,
    "average_tokens_across_devices": False,
}
_CHOICES = {
    "mode": ("frozen", "finetune"),
    "head": HEADS,
    "centre_on": ("source", "target", "both"),
    "augmentation": ("photos", "digits"),
    "optim": ("sgd", "adamw_torch", "adamw_torch_fused"),
    "select_by": (
        "last",
        "source_accuracy",
        "mutual_information",
        "nuclear_norm",
        "neighbour_agreement",
    ),
    "save_strategy": ("no", "steps"),
    "eval_strategy": ("no", "steps"),
    "logging_strategy": ("no", "steps"),
}


def _choice(name: str, default: str | None, help: str) -> Any:
    return flag(default, help, choices=_CHOICES[name])


@dataclass(frozen=True)
class Situation:
    """What the defaults depend on."""

    kind: Literal["frozen", "convolutional", "transformer", "digits"]
    classes: int

    @property
    def crowding(self) -> float:
        """How many times more classes there are than the plain defaults suit; at least 1."""
        return max(self.classes / 32, 1)


@dataclass
class DomainAdaptationConfig(TrainingArguments):
    """`TrainingArguments` for adaptation.

    A setting left at None takes the default for the method, the mode and the backbone.
    `trainer.args` holds the values that were used. An inherited flag either works or is refused.
    """

    # Shared settings that the baseline does not take over from the method that it is compared with.
    not_for_baseline: ClassVar[tuple[str, ...]] = ("centre_on",)

    mode: str | None = _choice("mode", None, "Train the head alone (default), or the backbone too.")
    image_size: int | None = flag(None, "Side of the model's input. Default: 224.")
    head: str | None = _choice("head", None, "What is put on the backbone.")
    hidden_size: int | None = flag(None, "Units in each hidden layer of the head.")
    linear_neck: bool | None = flag(
        None, "Put a layer that starts as the identity before the head."
    )
    source_first: bool | None = flag(None, "Train the baseline first, and adapt from its weights.")
    global_batch_size: int | None = flag(None, "Images per stream and step, over all processes.")
    backbone_lr_scale: float | None = flag(None, "The backbone's rate, as a share of the head's.")
    adaptation_weight: float = flag(1.0, "Scales all adaptation terms.")
    momentum: float = flag(0.9, "SGD's momentum.")
    nesterov: bool | None = flag(None, "Use Nesterov momentum.")
    lr_decay: float | None = flag(None, "The rate is scaled by (1 + lr_decay * progress) ** -0.75.")
    schedule_stages: int | None = flag(None, "Progress moves in this many jumps; 0 is smoothly.")
    augmentation: str | None = _choice("augmentation", None, "Digits are never cropped or flipped.")
    no_flip: bool = flag(False, "Never mirror images.")
    embedding_dropout: float | None = flag(None, "Makes the further views in frozen mode.")
    centre_on: str | None = _choice("centre_on", None, "Whose mean embedding frozen mode removes.")
    select_by: str = _choice("select_by", "last", "Label-free score that picks the checkpoint.")
    overwrite: bool = flag(False, "Replace an earlier run in output_dir, or model in the Hub repo.")

    learning_rate: float | None = flag(None, "The head's starting rate.")
    weight_decay: float | None = flag(None, "Applied to every parameter.")
    label_smoothing_factor: float | None = flag(None, "Label smoothing of the supervised loss.")
    optim: str | None = _choice("optim", None, "The optimiser.")
    lr_scheduler_type: str | None = flag(None, "A transformers schedule, in place of lr_decay.")
    # Smaller, and Adam takes full steps on rounding noise where a gradient is exactly zero.
    adam_epsilon: float = flag(1e-6, "AdamW's epsilon.")
    max_grad_norm: float = flag(0.0, "Clip gradients at this norm; 0 is off.")
    num_train_epochs: float | None = flag(None, "Passes over the larger domain, if no max_steps.")
    per_device_train_batch_size: int | None = flag(None, "Images per stream, step and process.")
    per_device_eval_batch_size: int | None = flag(None, "Batch size of passes without gradients.")
    bf16: bool | None = flag(None, "Run the backbone in bf16. Default: where that is native.")
    logging_steps: float = flag(20, "Log every loss term this often.")
    save_steps: float | None = flag(None, "Checkpoint this often. Default: 500 when fine-tuning.")
    save_total_limit: int | None = flag(
        None, "Checkpoints to keep. Default: 2, or with save_steps all."
    )
    dataloader_num_workers: int | None = flag(None, "Default: 4 when fine-tuning on a GPU, else 0.")
    ddp_find_unused_parameters: bool | None = flag(False, "For backbones with unused weights.")
    disable_tqdm: bool | None = flag(False, "Hide the training progress bar.")

    def defaults(self, situation: Situation) -> dict[str, Any]:
        """Values for the settings left at None. Those here are SKAR's; a method overrides them."""
        shared = {
            "head": "mlp",
            "hidden_size": HIDDEN_SIZE,
            "linear_neck": False,
            "source_first": False,
            "optim": "sgd",
            "learning_rate": 0.01,
            "backbone_lr_scale": 0.1,
            "weight_decay": 1e-3,
            "nesterov": False,
            "label_smoothing_factor": 0.2,
            "global_batch_size": 32,
            "num_train_epochs": 50,
            "schedule_stages": 50,
            "lr_decay": 2.5,
            "augmentation": "photos",
            "embedding_dropout": 0.1,
            "centre_on": "source",
        }
        # A class is pulled on by its share of each batch, so many classes need longer strides, and
        # a batch far smaller than their number says little about their shares.
        crowding = situation.crowding
        by_kind: dict[str, dict[str, Any]] = {
            "frozen": {
                "head": "linear",
                "max_steps": 600,
                "global_batch_size": 128 * min(round(crowding), 4),
                "learning_rate": 0.01 * crowding,
                "weight_decay": 1e-3 / crowding,
            },
            "convolutional": {},
            # SGD at the papers' rates destroys a pretrained transformer within a hundred steps.
            "transformer": {
                "optim": "adamw_torch",
                "learning_rate": 1e-3,
                "backbone_lr_scale": 0.01,
                "weight_decay": 0.01,
            },
            "digits": {
                "head": "linear",
                "backbone_lr_scale": 1.0,
                "global_batch_size": 128,
                "num_train_epochs": 200,
                "schedule_stages": 200,
                "lr_decay": 10.0,
                "augmentation": "digits",
            },
        }
        return shared | by_kind[situation.kind]

    def __post_init__(self) -> None:
        self._refuse_unsupported()
        self._check_values()
        if default_device().type == "cpu":
            self.use_cpu = True  # Without it, CPU processes do not find each other.
        if self.eval_steps is not None:
            self.eval_strategy = "steps"
        stand_ins = {
            "optim": "sgd",
            "lr_scheduler_type": "linear",
            "save_steps": 500,
            "dataloader_num_workers": 0,
        }
        unset = [name for name in stand_ins if getattr(self, name) is None]
        self.__dict__.update({name: stand_ins[name] for name in unset}, **_FIXED)
        self.output_dir = self.output_dir and os.fspath(self.output_dir)  # type: ignore[has-type]
        try:
            super().__post_init__()
        except ValueError as error:
            raise InputError(first_line(error)) from error
        self.__dict__.update(dict.fromkeys(unset))
        # The model applies autocast itself, to the backbone alone.
        self.mixed_precision = "no"
        self._check_processes()

    def _refuse_unsupported(self) -> None:
        for item in fields(TrainingArguments):
            value = getattr(self, item.name)
            default = None if item.default is MISSING else item.default
            # `dataclasses.replace` passes back defaults that TrainingArguments has normalised.
            is_default = value == default or not (value or default) or value == AcceleratorConfig()
            if (
                item.name in REFUSED_FLAGS
                and not is_default
                and value != _FIXED.get(item.name, default)
            ):
                why = _WHY_REFUSED.get(item.name, "")
                raise InputError(f"hf-uda does not support --{item.name}. {why}".strip())

    def _check_values(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(
                    f"--{name} is {getattr(self, name)!r}; use {' or '.join(choices)}."
                )
        self.require(
            1, "global_batch_size", "per_device_train_batch_size", "per_device_eval_batch_size"
        )
        self.require(1, "hidden_size", below=2**14)
        self.require(1e-12, "num_train_epochs", "save_steps")
        self.require(0, "learning_rate", "weight_decay", "backbone_lr_scale", "adaptation_weight")
        self.require(0, "lr_decay", "schedule_stages", "dataloader_num_workers")
        self.require(0, "label_smoothing_factor", "momentum", "embedding_dropout", below=1)
        self.require(0, "seed", "data_seed", below=2**32)
        if self.max_steps != -1:  # type: ignore[has-type]
            self.require(1, "max_steps")

    def require(self, least: float, *names: str, below: float = math.inf) -> None:
        """Refuse any of these settings that is set and outside the range."""
        for name in names:
            value = getattr(self, name)
            if value is not None and not least <= value < below:
                lower = "above 0" if 0 < least < 1e-6 else f"at least {least}"
                upper = f" and below {below}" if below < math.inf else ""
                raise InputError(f"--{name} is {value}; it must be {lower}{upper}.")

    def _check_processes(self) -> None:
        launched = int(os.environ.get("WORLD_SIZE", 1))
        if launched != self.world_size:
            raise InputError(
                f"{launched} processes were launched, but they did not join into one group, so "
                "each would train alone. Launch with torchrun or `accelerate launch --multi_gpu`."
            )
        # Several GPUs without a launcher would mean DataParallel, which splits the views apart.
        self._n_gpu: int = min(self._n_gpu, 1)

    def resolved(self, situation: Situation, epoch_size: int) -> Self:
        """A copy with every default filled in. An epoch is a pass over `epoch_size` images."""
        args = copy.copy(self)
        frozen = situation.kind == "frozen"
        args.mode = "frozen" if frozen else "finetune"
        if args.per_device_train_batch_size is not None:
            total = args.per_device_train_batch_size * args.world_size
            if args.global_batch_size not in (None, total):
                raise InputError(
                    f"--global_batch_size {args.global_batch_size} contradicts "
                    f"--per_device_train_batch_size, which gives {total}. Set only one."
                )
            args.global_batch_size = total
        defaults = self.defaults(situation) | {
            "bf16": has_native_bf16(args.device),
            "dataloader_num_workers": 4 if args.device.type == "cuda" and not frozen else 0,
        }
        if args.max_steps < 0 and args.num_train_epochs is None:
            args.max_steps = defaults.get("max_steps", -1)
        if args.save_steps is None:
            # Training a head takes seconds, so there is nothing worth saving on the way.
            defaults |= {"save_steps": 500, "save_total_limit": 2}
            args.save_strategy = type(args.save_strategy)("no") if frozen else args.save_strategy  # type: ignore[has-type]
        args.__dict__.update({k: v for k, v in defaults.items() if getattr(args, k) is None})

        batch: Any = args.global_batch_size
        if batch % args.world_size and not frozen:
            raise InputError(
                f"The global batch of {batch} does not divide among {args.world_size} processes. "
                "Change --global_batch_size or the number of processes."
            )
        args.per_device_train_batch_size = max(batch // args.world_size, 1)
        if args.max_steps < 0:
            passes: Any = args.num_train_epochs
            args.max_steps = math.ceil(passes * steps_per_pass(epoch_size, batch))
        return args

    def settings(self) -> dict[str, Any]:
        """The values that decide the weights, as plain data. No path or token is among them."""
        own = field_names(type(self)) - field_names(TrainingArguments) - {"overwrite"}
        values = {name: getattr(self, name) for name in sorted({*own, *_RESULT_FLAGS})}
        return {k: v.value if isinstance(v, Enum) else v for k, v in values.items()}

    def changed_settings(self, preset: dict[str, Any]) -> dict[str, Any]:
        """The settings that differ from the class's defaults and from a method's `preset`."""
        usual = {item.name: item.default for item in fields(self)} | preset
        values = self.settings() | {"num_train_epochs": self.num_train_epochs}
        if self.per_device_train_batch_size:
            values["global_batch_size"] = self.per_device_train_batch_size * self.world_size
        return {name: value for name, value in values.items() if value != usual[name]}

    def progress(self, step: int) -> float:
        """The clock that every warm-up, ramp and decay reads: 0 at the start, 1 at `max_steps`."""
        stages = self.schedule_stages or self.max_steps
        return stages * step // self.max_steps / stages
