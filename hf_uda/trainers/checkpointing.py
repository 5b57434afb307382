"""The part of the trainer that owns the output folder and its checkpoints."""

from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import Trainer
from transformers.trainer import OPTIMIZER_NAME, SCHEDULER_NAME

from hf_uda import distributed, run_folder
from hf_uda.models.checkpoints import WEIGHTS_FILE
from hf_uda.models.export import save_weights
from hf_uda.trainers.resume import find_checkpoint


class Checkpointing(Trainer):
    _started = _resuming = False

    def start(self, resume: Path | bool) -> None:
        """Claim the output folder and settle where training starts; else `train` does so."""
        folder = Path(self.args.output_dir)
        self.claim(folder, resume=bool(resume))
        self._checkpoint = find_checkpoint(folder, resume, self.identity())
        if self.args.should_save:
            run_folder.prune_checkpoints(folder, keep=None if resume else 0)
        if self._checkpoint and self.selection:
            self.selection.load(self._checkpoint)
        self._started, self._resuming = True, bool(resume)

    def claim(self, folder: Path, resume: bool = False) -> None:
        """Make sure, once, that writing to `folder` replaces nobody else's run."""
        if folder not in self._claimed:
            overwrite = self.args.overwrite
            distributed.on_main_process(
                lambda: run_folder.check_usable(folder, overwrite, resume, strict=False)
            )
            self._claimed.add(folder)

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        self._losses.check()
        args = self.args
        checkpoint = Path(args.output_dir) / f"checkpoint-{self.state.global_step}"
        if args.should_save:
            run_folder.begin_checkpoint(checkpoint, self.identity())
        # Trainer would delete older checkpoints before this one is known to be whole.
        limit, args.save_total_limit = args.save_total_limit, None
        try:
            super()._save_checkpoint(model, trial)
        finally:
            args.save_total_limit = limit
        if args.should_save:
            run_folder.finish_checkpoint(checkpoint)
            run_folder.prune_checkpoints(checkpoint.parent, keep=limit or None)
        distributed.barrier()

    def _save(self, output_dir: str, state_dict: Any = None) -> None:
        # Trainer would also pickle the arguments, and with them any token.
        if self.args.should_save:
            save_weights(self.model.state_dict(), Path(output_dir) / WEIGHTS_FILE)
            if self.selection:
                self.selection.save(Path(output_dir))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        # transformers 5.17 asks torch to load onto "cpu:0" when CPU processes resume, which fails.
        states = {OPTIMIZER_NAME: self.optimizer, SCHEDULER_NAME: self.lr_scheduler}
        for name, holder in states.items() if checkpoint else ():
            holder.load_state_dict(torch.load(f"{checkpoint}/{name}", "cpu", weights_only=True))

    def _unneeded(self, *_: Any, **__: Any) -> None:
        """Stands in for those of Trainer's steps that hf-uda does without."""

    # Randomness follows from (seed, step); and only `push_to_hub` ever touches the Hub.
    _save_rng_state = _load_rng_state = init_hf_repo = _push_from_checkpoint = _unneeded
