"""The run that a method is compared with: the same one, without the unlabelled target."""

from pathlib import Path
from typing import TYPE_CHECKING

from hf_uda.data.task import AdaptationTask
from hf_uda.flags import field_names
from hf_uda.run_folder import BASELINE_FOLDER
from hf_uda.trainers.config import DomainAdaptationConfig
from hf_uda.trainers.registry import get_method

if TYPE_CHECKING:
    from hf_uda.trainers.base import DomainAdaptationTrainer


def baseline_of(
    trainer: "DomainAdaptationTrainer", task: AdaptationTask
) -> "DomainAdaptationTrainer":
    """Untrained. It copies the trainer's backbone, so it must be made before that trains."""
    labelled = any(view.stream == "target_labeled" for view in trainer.views)
    method, args = get_method("source_target" if labelled else "source_only"), trainer.args
    shared = field_names(DomainAdaptationConfig)
    decided = (args.settings().keys() & shared) - set(args.not_for_baseline)
    settings = {
        name: getattr(args if name in decided else trainer.given_args, name) for name in shared
    }
    settings |= {
        "output_dir": str(Path(args.output_dir) / BASELINE_FOLDER),
        "source_first": False,
        "push_to_hub": False,
        "report_to": "none",
        "overwrite": True,
    }
    return method.trainer(trainer.model.base, method.config(**settings), task)
