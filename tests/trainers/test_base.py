import dataclasses
import os
import signal

import numpy as np
import pytest
import timm
import torch
from transformers import TrainerCallback

import hf_uda
from hf_uda import InputError, SKARConfig, SKARTrainer, TrainingError, run_folder
from hf_uda.errors import TrainingInterrupted
from hf_uda.evaluation.scores import TARGET_SCORES
from tests.support import weights, write


class At(TrainerCallback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_step_end(self, args, state, control, model=None, **_):
        if state.global_step == self.step:
            self.action(model)


def test_the_documented_trainer_calls(task, vit, target, tmp_path):
    args = SKARConfig(output_dir=tmp_path, image_size=32, max_steps=30, bf16=False)
    trainer = SKARTrainer(model=vit, args=args, task=task)
    trainer.train()
    metrics = trainer.evaluate()
    trainer.save_model()
    assert {file.name for file in tmp_path.iterdir()} == {
        "config.json",
        "model.safetensors",
        "README.md",
    }
    assert hf_uda.evaluate(tmp_path, target)["accuracy"] == metrics["eval_accuracy"] > 0.5
    assert trainer.evaluate(target) == metrics
    assert args.learning_rate is None and trainer.args.learning_rate == 0.01
    with pytest.raises(InputError, match="--overwrite"):
        SKARTrainer(model=vit, args=args, task=task).train()


def test_a_config_can_be_copied_with_changes():
    args = SKARConfig(learning_rate=0.5)
    assert dataclasses.replace(args, seed=1).settings() == args.settings() | {"seed": 1}


def test_own_model_optimiser_and_metrics(task, tmp_path):
    args = SKARConfig(output_dir=tmp_path, mode="finetune", image_size=32, max_steps=2)
    model = SKARTrainer(timm.create_model("test_resnet"), args, task).model
    optimizer = torch.optim.Adam(model.parameters())
    trainer = SKARTrainer(
        model,
        args,
        task,
        optimizers=(optimizer, None),
        compute_metrics=lambda p: {"rows": len(p.label_ids)},
    )
    trainer.train()
    assert optimizer.state[model.classifier.weight]["step"] == 2
    assert trainer.evaluate() == {"eval_rows": 24}


def test_fine_tuning_follows_the_paper(make_trainer, resnet):
    trainer = make_trainer(
        "skar", mode="finetune", model=resnet, max_steps=-1, global_batch_size=None
    )
    head, backbone = trainer.create_optimizer().param_groups
    assert (head["lr"], backbone["lr"], head["momentum"], head["nesterov"]) == (
        0.01,
        0.001,
        0.9,
        False,
    )
    assert head["weight_decay"] == backbone["weight_decay"] == 1e-3
    assert (trainer.args.global_batch_size, trainer.args.max_steps, trainer.args.head) == (
        32,
        50,
        "mlp",
    )


@pytest.mark.parametrize(("agreement", "rows"), [(0.5, 24), (0.0, 16)])
def test_views_share_one_channels_last_forward(make_trainer, resnet, agreement, rows):
    trainer = make_trainer(
        "skar", mode="finetune", model=resnet, max_steps=2, agreement_weight=agreement
    )
    seen = []
    trainer.model.backbone.register_forward_pre_hook(lambda _, x: seen.append(x[0]))
    trainer.train()
    assert [len(x) for x in seen] == [rows, rows]
    assert seen[0].is_contiguous(memory_format=torch.channels_last)


def test_each_term_is_logged(make_trainer, tmp_path):
    trainer = make_trainer("skar", logging_steps=4, report_to="tensorboard", output_dir=tmp_path)
    trainer.train()
    assert {"loss", "supervised", "entropy", "balance", "agreement"} <= set(
        trainer.state.log_history[0]
    )
    assert b"train/agreement" in next(tmp_path.rglob("events.out.*")).read_bytes()


@pytest.mark.parametrize(
    "settings",
    [
        {"fp16": True},
        {"gradient_accumulation_steps": 2},
        {"load_best_model_at_end": True},
        {"deepspeed": "x.json"},
        {"mode": "thawed"},
        {"max_steps": 0},
        {"learning_rate": float("nan")},
        {"save_strategy": "epoch"},
    ],
)
def test_flags_that_cannot_work_are_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        SKARConfig(**settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"optim": "sgd"},
        {"lr_scheduler_type": "cosine"},
        {"warmup_steps": 4},
        {"max_grad_norm": 0.01},
        {"data_seed": 3},
        {"bf16": True},
        {"per_device_train_batch_size": 4, "global_batch_size": None},
        {"no_flip": True},
    ],
)
def test_flags_that_are_accepted_take_effect(fit, settings):
    assert not torch.equal(fit("skar", mode="finetune", **settings), fit("skar", mode="finetune"))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "settings", [{"gradient_checkpointing": True}, {"dataloader_num_workers": 1}, {"eval_steps": 3}]
)
def test_flags_that_should_not_change_the_result_do_not(fit, settings):
    assert torch.equal(fit("skar", mode="finetune", **settings), fit("skar", mode="finetune"))


def test_a_loss_that_is_not_finite_is_named_with_its_step(make_trainer):
    spoil = At(3, lambda model: model.classifier.weight.data.fill_(torch.nan))
    with pytest.raises(TrainingError, match=r"'(agreement|supervised)' is not finite at step 4"):
        make_trainer("skar", callbacks=[spoil]).train()


def test_running_out_of_memory_says_what_to_lower(make_trainer):
    with pytest.raises(TrainingError, match="--global_batch_size"):
        make_trainer("skar", callbacks=[At(1, lambda _: torch.empty(2**58))]).train()


class TestCheckpoints:
    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
    def test_a_signal_saves_first(self, make_trainer, fit, tmp_path, number):
        before = signal.getsignal(number)
        with pytest.raises(TrainingInterrupted, match="step 3"):
            make_trainer(
                "auto",
                callbacks=[At(3, lambda _: os.kill(os.getpid(), number))],
                output_dir=tmp_path,
            ).train()
        assert signal.getsignal(number) == before
        with pytest.raises(InputError, match="--resume_from_checkpoint"):
            fit("auto", output_dir=tmp_path)
        assert torch.equal(
            fit("auto", output_dir=tmp_path, resume_from_checkpoint="true"), fit("auto")
        )

    @pytest.mark.parametrize("damaged", ["optimizer.pt", "model.safetensors", "complete.json"])
    def test_a_half_written_checkpoint_is_passed_over(self, make_trainer, fit, tmp_path, damaged):
        expected = fit("skar", output_dir=tmp_path, save_steps=3)
        write(tmp_path / "checkpoint-8" / damaged, b"cut")
        trainer = make_trainer("skar", output_dir=tmp_path, save_steps=3)
        trainer.train(True)
        assert trainer.stopwatch.steps == 2 and torch.equal(weights(trainer), expected)

    def test_with_none_the_run_starts_afresh_and_says_so(self, fit, capsys):
        assert torch.equal(fit("skar", resume_from_checkpoint=True), fit("skar"))
        assert "starting at step 0" in capsys.readouterr().err

    def test_changes_are_refused_by_name(self, fit, task, tmp_path):
        settings = {"output_dir": tmp_path, "save_steps": 4, "resume_from_checkpoint": True}
        fit("skar", **settings)
        with pytest.raises(InputError, match=r"learning_rate was 0\.01, now 0\.5"):
            fit("skar", learning_rate=0.5, **settings)
        with pytest.raises(InputError, match="the target changed"):
            fit("skar", task=task.select("target", range(20)), **settings)
        assert len(run_folder.checkpoints(tmp_path)) == 2

    def test_no_token_is_written(self, fit, tmp_path):
        fit(
            "skar",
            output_dir=tmp_path,
            save_steps=2,
            save_total_limit=1,
            hub_token="hf_secret",
            report_to="tensorboard",
        )
        assert [path.name for path in run_folder.checkpoints(tmp_path)] == ["checkpoint-8"]
        assert not any(b"hf_secret" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


class TestSelection:
    def test_the_best_scoring_weights_are_kept_across_a_resume(
        self, make_trainer, monkeypatch, tmp_path
    ):
        scores, kept = iter([1, 5, 2, 0, 0, 0, 0, 0, 0, 0]), []
        monkeypatch.setitem(TARGET_SCORES, "nuclear_norm", lambda *_: next(scores))
        settings = {"select_by": "nuclear_norm", "save_steps": 3, "output_dir": tmp_path}
        remember = At(2, lambda model: kept.append(model.classifier.weight.detach().clone()))
        with pytest.raises(ZeroDivisionError):
            make_trainer("skar", callbacks=[remember, At(4, lambda _: 1 / 0)], **settings).train()
        trainer = make_trainer("skar", **settings)
        trainer.train(True)
        assert trainer.selection.step == 2 and torch.equal(trainer.model.classifier.weight, kept[0])

    def test_source_validation_images_are_not_trained_on(self, make_trainer):
        trainer = make_trainer("skar", select_by="source_accuracy")
        trainer.train()
        images, labels = trainer.selection.validation
        assert not set(images["digest"]) & set(trainer.task.digests["source"])
        assert np.bincount(labels).tolist() == [1, 1, 1] and 0 <= trainer.selection.score <= 1
