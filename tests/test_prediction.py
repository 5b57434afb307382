import json
import shutil

import pytest
import torch
from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessor, pipeline

import hf_uda
from hf_uda import InputError
from tests.support import CLASSES, read_csv, write, write_folders


def test_the_commands_repeat_the_runs_own_figures(cli, run, target, tmp_path):
    cli("predict", "--model", run, "--images", target, "--output", tmp_path / "new/p.csv")
    assert [r["label"] for r in read_csv(tmp_path / "new/p.csv")] == [
        r["label"] for r in read_csv(run / "predictions.csv")
    ]
    printed = json.loads(cli("evaluate", "--model", run, "--data", target, "--json").out)
    metrics = json.loads((run / "results.json").read_text())["metrics"]
    assert printed["per_class_recall"] == metrics.pop("per_class_recall")
    assert {key: printed[key] for key in metrics} == pytest.approx(metrics, abs=1e-5)
    assert f"{metrics['accuracy']:.1%}" in (run / "README.md").read_text()


def test_evaluate_takes_the_test_split_and_says_so(run, tmp_path, capsys):
    write_folders(tmp_path / "train", 3)
    write_folders(tmp_path / "test", 1)
    assert hf_uda.evaluate(run, tmp_path)["images"] == 3
    assert "test split" in capsys.readouterr().err
    assert hf_uda.evaluate(run, tmp_path, data_split="train")["images"] == 9


def test_unreadable_files_are_named_and_the_rest_predicted(run, tmp_path, capsys):
    write(write_folders(tmp_path, {"anything": 2}) / "bad.jpg", "no")
    assert len(hf_uda.predict(run, tmp_path)) == 2
    assert "bad.jpg" in capsys.readouterr().err
    with pytest.raises(InputError, match="no readable images"):
        hf_uda.predict(run, tmp_path / "bad.jpg")
    with pytest.raises(InputError, match="no labels"):
        hf_uda.evaluate(run, tmp_path)


def test_only_earlier_predictions_are_replaced(run, target, tmp_path):
    labels = write(tmp_path / "labels.csv", "path,label\n")
    with pytest.raises(InputError, match="--overwrite"):
        hf_uda.predict(run, target, labels)
    assert labels.read_text() == "path,label\n"
    hf_uda.predict(run, target, labels, overwrite=True)
    hf_uda.predict(run, target / "cat/0.png", labels)
    assert [row["path"] for row in read_csv(labels)] == ["0.png"]


@pytest.fixture
def foreign(tmp_path):
    torch.manual_seed(0)
    sizes = {
        "image_size": 32,
        "patch_size": 8,
        "hidden_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 32,
    }
    config = ViTConfig(id2label=dict(enumerate(CLASSES[::-1])), initializer_range=0.5, **sizes)
    ViTForImageClassification(config).save_pretrained(tmp_path / "vit")
    ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path / "vit")
    return tmp_path / "vit"


def test_any_transformers_classifier_works(foreign, target):
    rows = hf_uda.predict(foreign, target, bf16=False)
    stock = pipeline("image-classification", model=str(foreign), device="cpu")(
        [str(target / row["path"]) for row in rows]
    )
    assert [row["label"] for row in rows] == [guesses[0]["label"] for guesses in stock]
    right = sum(row["path"].startswith(row["label"]) for row in rows)
    assert hf_uda.evaluate(foreign, target, bf16=False)["accuracy"] == right / 24


def test_code_in_a_checkpoint_is_not_run(make_trainer, target, tmp_path):
    ours, marker = tmp_path / "ours", tmp_path / "ran"
    make_trainer("cssda").save_model(ours)
    with (ours / "modeling_hf_uda.py").open("a") as code:
        code.write(f"\nopen({str(marker)!r}, 'w').close()\n")
    assert len(hf_uda.predict(ours, target)) == 24

    theirs = shutil.copytree(ours, tmp_path / "theirs")
    config = json.loads((theirs / "config.json").read_text())
    del config["hf_uda"]
    (theirs / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="--trust_remote_code"):
        hf_uda.predict(theirs, target)
    assert not marker.exists()
    assert len(hf_uda.predict(theirs, target, trust_remote_code=True)) == 24 and marker.exists()
