"""The real `huggingface_hub` client against a Hub on loopback."""

import shutil

import pytest

import hf_uda
from tests.fake_hub import Repo
from tests.support import as_flags, write

STOCK = {"config.json", "model.safetensors", "README.md"}


@pytest.fixture
def push(cli, run, hub):
    return lambda *flags, code=0: cli("push", run, "--repo_id", "me/pets", *flags, code=code)


@pytest.fixture
def adapt(cli, source, target, quick, tmp_path, hub):
    flags = as_flags(
        source=source, target=target, output_dir=tmp_path / "run", hub_model_id="me/pets", **quick
    )
    return lambda *more, code=0: cli(
        "adapt", *flags, "--push_to_hub", "--no_report", *more, code=code
    )


def test_round_trip_of_the_allowed_files_alone(hub, cli, run, target, source, vit, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    for name in (".env", "training_args.bin", "photo.jpg"):
        write(folder / name, hub.token)
    assert "class names" in cli("push", folder, "--repo_id", "me/pets").err
    repo = hub.repos["me/pets"]
    assert repo.private and set(repo.files) == STOCK
    for secret in (hub.token, str(source), source.name, target.name, vit, str(run.parent), "0.png"):
        assert not any(secret.encode() in content for content in repo.files.values()), secret
    assert b'model="me/pets"' in repo.files["README.md"]
    assert hf_uda.predict("me/pets", target) == hf_uda.predict(run, target)


def test_adapt_pushes_once_at_the_end(hub, adapt):
    adapt("--save_steps", 2, "--method", "cssda", "--shots", 1)
    assert hub.repos["me/pets"].commits == 1 and hub.repos["me/pets"].private
    assert set(hub.repos["me/pets"].files) == STOCK | {"modeling_hf_uda.py"}


def test_the_trainer_pushes_only_when_asked(hub, make_trainer):
    trainer = make_trainer("skar", push_to_hub=True, hub_model_id="pets", save_steps=2)
    trainer.train()
    assert not hub.writes
    assert trainer.push_to_hub() == f"{hub.url}/me/pets"
    assert set(hub.repos["me/pets"].files) == STOCK and hub.repos["me/pets"].private


@pytest.mark.parametrize("flags", [["--public"], ["--hub_private_repo", "false"]])
def test_public_only_on_request(hub, adapt, flags):
    adapt(*flags)
    assert not hub.repos["me/pets"].private


def test_a_public_repository_is_not_written_to_by_default(hub, push):
    hub.repos["me/pets"] = Repo(private=False)
    assert "--public" in push("--overwrite", code=2).err and not hub.writes
    push("--public")
    assert set(hub.repos["me/pets"].files) == STOCK


def test_visibility_is_never_changed(hub, push):
    hub.repos["me/pets"] = Repo(
        files={".gitattributes": b"", "README.md": b"---\nlicense: mit\n---\n"}
    )
    assert "stays so" in push("--public").err
    assert hub.repos["me/pets"].private and not any("settings" in path for path in hub.writes)


def test_another_model_needs_overwrite_and_the_same_one_does_not(hub, push):
    files = {"config.json": b"{}", "preprocessor_config.json": b"{}", "LICENSE": b"mine"}
    hub.repos["me/pets"] = Repo(files=dict(files))
    assert "another model" in push(code=2).err and hub.repos["me/pets"].files == files
    push("--overwrite")
    push()
    assert set(hub.repos["me/pets"].files) == STOCK | {"LICENSE"}


@pytest.mark.parametrize("fault", ["no token", "wrong token", "read token", "occupied"])
def test_what_would_stop_the_push_is_found_before_training(
    hub, adapt, monkeypatch, tmp_path, fault
):
    if fault == "no token":
        monkeypatch.delenv("HF_TOKEN")
    elif fault == "wrong token":
        monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    elif fault == "read token":
        hub.role = "read"
    else:
        hub.repos["me/pets"] = Repo(files={"model.safetensors": b""})
    assert ("another model" if fault == "occupied" else "token") in adapt(code=2).err
    assert not (tmp_path / "run").exists() and not hub.writes


@pytest.mark.parametrize(("failure", "code"), [(401, 2), (403, 2), ("drop", 1)])
def test_a_failed_upload_loses_nothing_and_says_how_to_retry(
    hub, adapt, cli, tmp_path, failure, code
):
    hub.failures["/commit/"] = failure
    message = adapt(code=code).err.splitlines()[-1]
    assert (tmp_path / "run/results.json").exists() and hub.token not in message
    hub.failures.clear()
    cli(*message.partition("To try again: hf-uda ")[2].split())
    assert set(hub.repos["me/pets"].files) == STOCK
