import os
import tempfile
from pathlib import Path

import pytest

# Set before the libraries read them. Only tests that ask for `online` may download, and they do
# so in a process of their own.
USER_ENVIRONMENT = dict(os.environ)
_SCRATCH = tempfile.TemporaryDirectory(prefix="hf-uda-tests-")
os.environ.update(HF_HOME=_SCRATCH.name, HF_HUB_OFFLINE="1")
for _name in ("HF_TOKEN", "HF_UDA_CACHE", "HF_HUB_CACHE"):
    os.environ.pop(_name, None)

from hypothesis import settings  # noqa: E402

import hf_uda  # noqa: E402
from hf_uda.cli import main  # noqa: E402
from tests import support  # noqa: E402
from tests.fake_hub import FakeHub  # noqa: E402

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def vit(tmp_path_factory):
    """A transformer without BatchNorm or dropout."""
    folder = tmp_path_factory.mktemp("vit")
    return support.write_timm_model(folder, "vit_tiny_patch16_224", **support.TINY_VIT)


@pytest.fixture(scope="session")
def resnet(tmp_path_factory):
    return support.write_timm_model(tmp_path_factory.mktemp("resnet"), "test_resnet")


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return support.write_folders(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="session")
def target(tmp_path_factory):
    return support.write_folders(tmp_path_factory.mktemp("target"), shift=25)


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    return support.write_folders(tmp_path_factory.mktemp("labelled"), 2, shift=26)


@pytest.fixture(scope="session")
def task(source, target, labelled):
    return hf_uda.load_task(source, target, labelled)


@pytest.fixture(scope="session")
def quick(vit):
    """Settings for a run that takes a moment."""
    return {"model": vit, "image_size": 32, "max_steps": 8, "global_batch_size": 8, "bf16": False}


@pytest.fixture(scope="session")
def make_trainer(quick, task, tmp_path_factory):
    def make(method, task=task, callbacks=None, **settings):
        settings = quick | {"output_dir": tmp_path_factory.mktemp("run")} | settings
        entry, model = hf_uda.METHODS[method], settings.pop("model")
        return entry.trainer(model, entry.config(**settings), task, callbacks=callbacks)

    return make


@pytest.fixture(scope="session")
def fit(make_trainer):
    def fit(method, **settings):
        trainer = make_trainer(method, **settings)
        trainer.train()
        return support.weights(trainer)

    return fit


@pytest.fixture(scope="session")
def run(source, target, quick, tmp_path_factory):
    """A finished run of the default method. Tests must not change it."""
    folder = tmp_path_factory.mktemp("finished") / "run"
    hf_uda.adapt(source, target, folder, **quick | {"max_steps": 40})
    return folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("HF_UDA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def cli(capsys):
    def cli(*arguments, code=0):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        assert status == code, printed.err
        return printed

    return cli


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub on loopback, which this process's client talks to."""
    from huggingface_hub import constants

    with FakeHub(tmp_path / "hf-home") as server:
        monkeypatch.setenv("HF_TOKEN", server.token)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        yield server


@pytest.fixture(scope="session")
def real_data():
    if "HF_UDA_TEST_DATA" not in os.environ:
        pytest.skip("HF_UDA_TEST_DATA does not name the folder of real data")
    return Path(os.environ["HF_UDA_TEST_DATA"]).absolute()


@pytest.fixture(scope="session")
def online():
    """Variables that give a subprocess the user's own Hub access and caches back."""
    home = str(Path("~/.cache/huggingface").expanduser())
    usual = {"HF_HOME": home, "HF_HUB_OFFLINE": "0"}
    return usual | {k: v for k, v in USER_ENVIRONMENT.items() if k.startswith("HF_")}
