"""Exports, loaded by the stock libraries in a process that cannot import hf-uda."""

import json
import shutil

import numpy as np
import pytest

import hf_uda
from hf_uda.data.pixels import column
from hf_uda.models.backbone import describe_backbone
from tests.fake_hub import FakeHub, Repo
from tests.support import run_python, write_timm_model

CONSUMER = """
import json, sys
sys.modules["hf_uda"] = None
import timm, torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForImageClassification, pipeline

found = {}
for name, (stock, files) in json.loads(sys.argv[1]).items():
    trust = {} if stock else {"trust_remote_code": True}
    images = [Image.open(file).convert("RGB") for file in files]
    model = AutoModelForImageClassification.from_pretrained(name, **trust)
    inputs = AutoImageProcessor.from_pretrained(name, **trust)(images, return_tensors="pt")
    guesses = pipeline("image-classification", model=name, **trust)(files)
    found[name] = {"auto": model(**inputs).logits.tolist(), "pipeline": guesses}
    if stock:
        source = "hf-hub:" if name.startswith("me/") else "local-dir:"
        model = timm.create_model(source + name, pretrained=True).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        found[name]["timm"] = model(torch.stack([transform(x) for x in images])).tolist()
print(json.dumps(found))
"""


def check_exports(trainers, target, tmp_path):
    """`trainers` maps a name to (trainer, whether its export should be stock)."""
    requests, expected = {}, {}
    with FakeHub(tmp_path / "home") as hub:
        for name, (trainer, stock) in trainers.items():
            folder = tmp_path / name
            trainer.train()
            trainer.save_model(folder)
            assert (folder / "modeling_hf_uda.py").exists() != stock, name
            hub.repos[f"me/{name}"] = Repo(files={f.name: f.read_bytes() for f in folder.iterdir()})
            paths = column(trainer.task.target, "path")[:6]
            logits = trainer.outputs("target").logits[:6]
            own = {row["path"]: row["confidence"] for row in hf_uda.predict(folder, target)}
            assert [own[path] for path in paths] == pytest.approx(
                logits.softmax(1).amax(1).tolist(), abs=1e-4
            )
            for model in (str(folder), f"me/{name}"):
                requests[model], expected[model] = (stock, [str(target / p) for p in paths]), logits
        found = json.loads(
            run_python("-c", CONSUMER, json.dumps(requests), env=hub.env, cwd=tmp_path).stdout
        )
    for model, logits in expected.items():
        for way in found[model].keys() - {"pipeline"}:
            np.testing.assert_allclose(
                found[model][way], logits, atol=2e-4, err_msg=f"{model} {way}"
            )
        for guesses, probabilities in zip(found[model]["pipeline"], logits.softmax(1), strict=True):
            scores = {guess["label"]: guess["score"] for guess in guesses}
            assert [scores[name] for name in ("bird", "cat", "dog")] == pytest.approx(
                probabilities.tolist(), abs=1e-4
            )


def test_every_kind_of_export_gives_the_logits_of_training(make_trainer, resnet, target, tmp_path):
    trainers = {
        "default": (make_trainer("auto", image_size=48), True),
        "finetuned": (make_trainer("auto", model=resnet, mode="finetune"), True),
        "mlp": (make_trainer("skar", model=resnet, mode="finetune"), False),
        "cosine": (make_trainer("cssda"), False),
        "neck": (make_trainer("shot"), True),
        "shot": (make_trainer("shot", model=resnet, mode="finetune"), True),
        "mcd": (make_trainer("mcd", model=resnet, mode="finetune", hidden_size=16), False),
        "digits": (make_trainer("skar", model="digits_small", image_size=None), False),
    }
    check_exports(trainers, target, tmp_path)


@pytest.mark.slow
def test_backbones_with_unusual_heads_and_buffers(make_trainer, target, tmp_path):
    families = {
        "convnext_atto": True,
        "mobilenetv3_small_050": True,
        "deit_tiny_distilled_patch16_224": True,
        "dla34": True,
        "swin_tiny_patch4_window7_224": True,
        "vit_small_patch16_dinov3": True,
        "levit_128s": False,
    }
    trainers = {}
    for name, stock in families.items():
        settings = {
            "model": write_timm_model(tmp_path / f"base-{name}", name, 224),
            "image_size": None,
        }
        trainers[name] = make_trainer("skar", max_steps=2, **settings), stock
        if name.startswith(("swin", "vit")):
            trainers[f"{name}-mlp"] = (
                make_trainer("skar", max_steps=2, head="mlp", **settings),
                False,
            )
    check_exports(trainers, target, tmp_path)


@pytest.mark.parametrize("method", ["auto", "cssda"])
def test_an_export_serves_as_the_next_backbone(make_trainer, tmp_path, method):
    first = make_trainer(method, mode="finetune")
    first.train()
    first.save_model(tmp_path)
    assert (
        make_trainer("skar", model=str(tmp_path)).model.base.digest() == first.model.base.digest()
    )


def test_a_newer_format_is_refused(run, target, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    config = json.loads((folder / "config.json").read_text())
    assert config["hf_uda"]["format_version"] == 1
    config["hf_uda"]["format_version"] = 2
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(hf_uda.InputError, match="Upgrade"):
        hf_uda.predict(folder, target)


@pytest.mark.parametrize(
    ("name", "size"),
    [("vit_small_patch14_dinov2.lvd142m", 224), ("resnet50.tv_in1k", 224), ("digits_large", 32)],
)
def test_default_sizes_are_known_without_a_download(name, size):
    assert describe_backbone(name).preprocessing.size == size
