"""`adapt`, and the folder that it writes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import hf_uda
from hf_uda import AutoTrainer, InputError, TrainingError
from tests.support import as_flags, read_csv, write, write_folders

FILES = {
    "config.json",
    "model.safetensors",
    "README.md",
    "predictions.csv",
    "predictions.parquet",
    "report.html",
    "results.json",
}


@pytest.fixture
def adapt(source, target, quick, tmp_path):
    def adapt(folder=tmp_path / "run", target=target, **flags):
        return hf_uda.adapt(source, target, folder, **quick | {"no_report": True} | flags)

    return adapt


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_run_holds_what_the_docs_say(run, target):
    assert set(contents(run)) == FILES
    results, rows = (
        json.loads((run / "results.json").read_text()),
        read_csv(run / "predictions.csv"),
    )
    assert list(rows[0]) == ["path", "label", "confidence", "label_id"]
    assert {row["path"] for row in rows} == {
        f.relative_to(target).as_posix() for f in target.rglob("*.png")
    }
    assert (
        results["target_accuracy"] == sum(row["path"].startswith(row["label"]) for row in rows) / 24
    )
    assert [results[key] for key in ("method", "mode", "seed", "exported")] == [
        "auto",
        "frozen",
        42,
        "adapted",
    ]
    assert results["train_images_per_second"] > 0 and "torch" in results["versions"]
    assert pq.read_table(run / "predictions.parquet")["label"].to_pylist() == [
        r["label"] for r in rows
    ]


@pytest.mark.parametrize("mode", ["frozen", "finetune"])
@pytest.mark.parametrize(
    ("method", "baseline", "shots"), [("skar", "source_only", None), ("cssda", "source_target", 2)]
)
def test_the_baseline_is_the_same_run_as_that_method_alone(
    adapt, tmp_path, mode, method, baseline, shots
):
    compared = adapt(method=method, mode=mode, shots=shots)
    alone = adapt(tmp_path / "alone", method=baseline, mode=mode, shots=shots)
    assert compared["baseline"] == {key: alone[key] for key in ("method", "metrics", "scores")}
    assert compared["source_only_target_accuracy"] == alone["target_accuracy"]
    assert compared["metrics"]["images"] == 24 - 3 * (shots or 0)


def test_auto_uses_a_few_labels_and_still_exports_a_stock_model(adapt, tmp_path):
    results = adapt(shots=1)
    assert (
        results["baseline"]["method"] == "source_target" and "target_labeled" in results["streams"]
    )
    assert set(contents(tmp_path / "run")) == FILES - {"report.html"}
    assert len(read_csv(tmp_path / "run/predictions.csv")) == 24


def test_without_labels_nothing_is_claimed(adapt, tmp_path):
    results = adapt(ignore_target_labels=True, no_report=False)
    assert results["target_accuracy"] is None is results["source_only_target_accuracy"]
    assert "Accuracy was not measured" in (tmp_path / "run/README.md").read_text()
    assert "As a proxy" in (tmp_path / "run/report.html").read_text()


def test_eval_data_is_scored_but_changes_no_weight(adapt, labelled, tmp_path):
    assert adapt(eval=labelled)["metrics"]["images"] == 6
    adapt(tmp_path / "plain")
    assert (
        contents(tmp_path / "run")["model.safetensors"]
        == contents(tmp_path / "plain")["model.safetensors"]
    )


@pytest.mark.parametrize("count", [1, 5])
def test_a_tiny_target_of_one_class_gets_a_whole_run(adapt, tmp_path, count):
    results = adapt(
        target=write_folders(tmp_path / "few", {"bird": count}, 2), max_steps=60, no_report=False
    )
    assert results["target_accuracy"] >= results["source_only_target_accuracy"]
    assert set(contents(tmp_path / "run")) == FILES
    json.dumps(results, allow_nan=False)


def test_auto_keeps_the_baseline_when_adapting_collapses(
    adapt, monkeypatch, tmp_path, target, capsys
):
    monkeypatch.setattr(
        AutoTrainer, "finish", lambda self: self.model.classifier.bias.data[:1].fill_(99)
    )
    results = adapt(max_steps=40, no_report=False)
    assert results["exported"] == "baseline" and "collapsed" in capsys.readouterr().err
    assert results["rejected"]["metrics"]["accuracy"] == pytest.approx(1 / 3)
    assert (
        hf_uda.evaluate(tmp_path / "run", target)["accuracy"]
        == results["target_accuracy"]
        == results["source_only_target_accuracy"]
    )
    assert "weights are the baseline's" in (tmp_path / "run/README.md").read_text()


class TestOutputFolder:
    def test_features_are_saved_on_request_and_a_users_own_are_left_alone(self, adapt, tmp_path):
        file = tmp_path / "run/features.npz"
        results = adapt(save_features=True)
        with np.load(file) as saved:
            assert (
                np.mean(saved["logits"].argmax(1) == saved["label"]) == results["target_accuracy"]
            )
            assert saved["features"].shape == (len(saved["path"]), 32)
        adapt(overwrite=True)
        assert not file.exists()
        file.write_text("mine")
        adapt(overwrite=True)
        assert file.read_text() == "mine"
        adapt(overwrite=True, save_features=True)
        assert file.with_name("features.npz.old").read_text() == "mine"

    def test_a_finished_run_is_refused_or_recognised(self, adapt, run, tmp_path):
        folder = Path(shutil.copytree(run, tmp_path / "run"))
        with pytest.raises(InputError, match=r"finished run.*--overwrite"):
            adapt()
        with pytest.raises(InputError, match="max_steps was 40"):
            adapt(resume_from_checkpoint=True)
        assert adapt(resume_from_checkpoint=True, max_steps=40) == json.loads(
            contents(run)["results.json"]
        )
        assert contents(folder) == contents(run)

    def test_overwrite_loses_nothing_that_is_not_ours(self, adapt, tmp_path):
        for name in ("notes.txt", "README.md"):
            write(tmp_path / "run" / name, "mine")
        with pytest.raises(InputError, match=r"notes\.txt"):
            adapt()
        adapt(overwrite=True, method="cssda", shots=1)
        adapt(overwrite=True)
        found = contents(tmp_path / "run")
        assert found["notes.txt"] == found["README.md.old"] == b"mine"
        assert "modeling_hf_uda.py" not in found

    def test_a_failed_run_leaves_the_earlier_one_whole(self, adapt, run, tmp_path):
        folder = Path(shutil.copytree(run, tmp_path / "run"))
        with pytest.raises(TrainingError, match="not finite"):
            adapt(overwrite=True, learning_rate=1e30)
        assert all((folder / name).read_bytes() == data for name, data in contents(run).items())


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ({"source": "no/such/folder"}, "no/such/folder"),
        ({"target": "{empty}"}, "empty"),
        ({"model": "resnet19"}, "resnet19"),
        ({"model": "resnet18.nope"}, "resnet18.nope"),
        ({"model": "{empty}"}, "config.json"),
        ({"method": "scar"}, "'scar'. Did you mean 'skar'"),
        ({"method": "cssda"}, "--shots"),
        ({"shots": 9}, "bird"),
        ({"vmf_weight": 1}, "vmf_weight"),
        ({"max_steps": "many"}, "max_steps"),
        ({"image_size": 4}, "image_size 4"),
        ({"model": "digits_small", "image_size": 28, "mode": "frozen"}, "--mode finetune"),
        ({"push_to_hub": True, "hub_model_id": "me/x"}, "HF_TOKEN"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(
    cli, source, target, quick, tmp_path, flags, named
):
    (tmp_path / "empty").mkdir()
    given = {"source": source, "target": target, "output_dir": tmp_path / "run"} | quick
    given |= {name: str(value).format(empty=tmp_path / "empty") for name, value in flags.items()}
    assert named in cli("adapt", *as_flags(**given), code=2).err.splitlines()[-1]
    assert not (tmp_path / "run").exists()
