"""Adapting a classifier that the user already has, with no source."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hf_uda
from hf_uda import InputError, SHOTConfig, SHOTTrainer
from hf_uda.models.given import describe_classifier, given_classes
from hf_uda.models.modeling_hf_uda import HEADS
from tests.fake_hub import Repo
from tests.support import CLASSES, read_csv, write_folders

SHORT = {"method": "shot", "max_steps": 8, "global_batch_size": 8, "bf16": False}


def confidences(model, target):
    return [row["confidence"] for row in hf_uda.predict(model, target)]


def test_the_command_needs_only_a_run_and_a_target(cli, run, target, tmp_path):
    printed = cli(
        "adapt",
        "--method",
        "shot",
        "--model",
        run,
        "--target",
        target,
        "--output_dir",
        tmp_path,
        "--max_steps",
        20,
    )
    results = json.loads((tmp_path / "results.json").read_text())
    assert "the given model" in printed.out and list(results["data"]) == ["target"]
    assert results["settings"]["image_size"] == 32 and results["classes"] == list(CLASSES)
    assert results["baseline"]["metrics"]["accuracy"] == hf_uda.evaluate(run, target)["accuracy"]
    assert results["target_accuracy"] == hf_uda.evaluate(tmp_path, target)["accuracy"]
    card = (tmp_path / "README.md").read_text()
    assert "No source image was read" in card and "--source" not in card and str(run) not in card
    assert "The target, as the model sees it" in (tmp_path / "report.html").read_text()
    # The linear neck is folded in: only the last layer of a stock model has changed.
    before, after = (load_file(folder / "model.safetensors") for folder in (run, tmp_path))
    assert before.keys() == after.keys()
    assert {k for k in before if not torch.equal(before[k], after[k])} == {
        "head.weight",
        "head.bias",
    }


@pytest.mark.parametrize("mode", ["frozen", "finetune"])
@pytest.mark.parametrize("head", HEADS)
def test_every_head_is_taken_up_whole_and_exported_again(
    make_trainer, target, tmp_path, head, mode
):
    first = make_trainer("source_only", head=head, hidden_size=16)
    first.train()
    first.save_model(tmp_path / "given")
    task = hf_uda.load_task(None, target, classes=CLASSES)
    args = SHOTConfig(
        output_dir=tmp_path / "new", mode=mode, max_steps=8, global_batch_size=8, bf16=False
    )
    trainer = SHOTTrainer(str(tmp_path / "given"), args, task)
    start = trainer.outputs("target").logits
    torch.testing.assert_close(start, first.outputs("target").logits, atol=1e-3, rtol=1e-3)
    trainer.train()
    trainer.save_model()
    end = trainer.outputs("target").logits
    assert not torch.equal(start, end)
    expected = sorted(end.softmax(1).amax(1).tolist())
    assert sorted(confidences(tmp_path / "new", target)) == pytest.approx(expected, abs=1e-3)


def test_a_hub_model_becomes_the_cards_base_model(hub, run, target, tmp_path):
    hub.repos["me/pets"] = Repo(files={f.name: f.read_bytes() for f in run.iterdir()})
    hf_uda.adapt(
        target=target, output_dir=tmp_path / "out", model="me/pets", no_report=True, **SHORT
    )
    assert "base_model: me/pets" in (tmp_path / "out/README.md").read_text()


def test_a_plain_timm_classifier_keeps_its_classes(resnet, target, tmp_path):
    hf_uda.adapt(
        None, target, tmp_path, model=resnet, ignore_target_labels=True, no_report=True, **SHORT
    )
    names = {f"LABEL_{k}" for k in range(5)}
    assert {row["label"] for row in read_csv(tmp_path / "predictions.csv")} <= names
    assert set(json.loads((tmp_path / "config.json").read_text())["label_names"]) == names


def test_classes_that_share_a_name_stay_apart(resnet, tmp_path):
    folder = Path(shutil.copytree(resnet, tmp_path / "model"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"label_names": list("abcad")}))
    assert given_classes(describe_classifier(str(folder))) == ["a (0)", "b", "c", "a (3)", "d"]


def test_another_classifier_on_the_same_backbone_is_another_run(
    run, source, target, quick, tmp_path
):
    hf_uda.adapt(source, target, tmp_path / "other", no_report=True, **quick)
    flags = SHORT | {"no_report": True, "resume_from_checkpoint": True}
    hf_uda.adapt(None, target, tmp_path / "out", model=str(run), **flags)
    with pytest.raises(InputError, match="the model changed"):
        hf_uda.adapt(None, target, tmp_path / "out", model=str(tmp_path / "other"), **flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"method": "auto"}, "auto needs --source.*--method shot"),
        ({"model": "digits_small"}, "must be a trained classifier"),
        ({"head": "mlp"}, "--head mlp needs --source"),
        ({"select_by": "source_accuracy"}, "needs --source"),
        ({"centre_on": "source"}, "needs --source"),
        ({"linear_neck": False}, "nothing to train"),
    ],
)
def test_what_cannot_work_is_refused(run, target, tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        hf_uda.adapt(None, target, tmp_path, **SHORT | {"model": str(run)} | flags)
    assert not list(tmp_path.iterdir())


def test_the_given_model_is_never_replaced(run, target):
    with pytest.raises(InputError, match="would replace the --model"):
        hf_uda.adapt(None, target, run, model=str(run), overwrite=True, **SHORT)


def test_target_labels_must_be_the_models_classes(run, tmp_path):
    target = write_folders(tmp_path / "target", 2, classes=("bird", "fish"))
    with pytest.raises(InputError, match="fish"):
        hf_uda.adapt(None, target, tmp_path / "out", model=str(run), **SHORT)
