"""What every registered method promises, in both modes. Registering a method enrols it."""

import shutil

import numpy as np
import pytest
import torch
from transformers import TrainerCallback

import hf_uda
from hf_uda.trainers.registry import METHODS
from tests.support import CLASSES, read_csv, weights, write_folders

pytestmark = [
    pytest.mark.parametrize("mode", ["frozen", "finetune"]),
    pytest.mark.parametrize("method", sorted(METHODS)),
]


@pytest.fixture(scope="module")
def relabelled_tasks(source, target, labelled, tmp_path_factory):
    moved = tmp_path_factory.mktemp("permuted")
    for number, file in enumerate(sorted(target.rglob("*.png"), reverse=True)):
        (moved / CLASSES[number % 3]).mkdir(exist_ok=True)
        shutil.copy(file, moved / CLASSES[number % 3] / f"{number}.png")
    hidden = hf_uda.load_task(source, target, labelled, ignore_target_labels=True)
    return hidden, hf_uda.load_task(source, moved, labelled)


@pytest.fixture(scope="module")
def tiny_task(labelled, tmp_path_factory):
    source = write_folders(tmp_path_factory.mktemp("few"), 1)
    target = write_folders(tmp_path_factory.mktemp("one"), {"bird": 1}, shift=9)
    return hf_uda.load_task(source, target, labelled)


def test_adaptation_reaches_the_weights(method, mode, fit):
    on, off = (fit(method, mode=mode, adaptation_weight=weight) for weight in (1.0, 0.0))
    assert on.isfinite().all()
    assert torch.equal(on, off) != METHODS[method].adapts


def test_weights_follow_the_seed_and_not_the_target_labels(
    method, mode, fit, task, relabelled_tasks
):
    expected = fit(method, mode=mode)
    for other in relabelled_tasks:
        assert not np.array_equal(other.hidden_labels, task.hidden_labels)
        assert torch.equal(fit(method, mode=mode, task=other), expected)
    assert not torch.equal(fit(method, mode=mode, seed=1), expected)


def test_domains_smaller_than_a_batch_train(method, mode, make_trainer, tiny_task, resnet):
    trainer = make_trainer(method, tiny_task, mode=mode, model=resnet)
    before = weights(trainer)
    trainer.train()
    assert weights(trainer).isfinite().all() and not torch.equal(weights(trainer), before)


def test_reloaded_model_reproduces_the_predictions(
    method, mode, source, target, labelled, quick, resnet, tmp_path
):
    settings = quick | {"method": method, "mode": mode, "model": resnet, "no_report": True}
    hf_uda.adapt(source, target, tmp_path, target_labeled=labelled, no_baseline=True, **settings)
    written, again = read_csv(tmp_path / "predictions.csv"), hf_uda.predict(tmp_path, target)
    assert [(r["path"], r["label"]) for r in written] == [(r["path"], r["label"]) for r in again]
    assert [float(r["confidence"]) for r in written] == pytest.approx(
        [r["confidence"] for r in again], abs=2e-4
    )


def test_resume_is_exact(method, mode, make_trainer, resnet, tmp_path):
    class Crash(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            if state.global_step == 7:
                raise ZeroDivisionError

    settings = {"mode": mode, "model": resnet, "save_steps": 5}
    unbroken = make_trainer(method, **settings)
    unbroken.train()
    with pytest.raises(ZeroDivisionError):
        make_trainer(method, callbacks=[Crash()], output_dir=tmp_path, **settings).train()
    resumed = make_trainer(method, output_dir=tmp_path, **settings)
    resumed.train(resume_from_checkpoint=True)
    assert resumed.stopwatch.steps == 3
    torch.testing.assert_close(
        resumed.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0
    )
