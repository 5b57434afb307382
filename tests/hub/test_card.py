import json
import re
import shlex
import shutil

import pytest
from huggingface_hub import ModelCard

from hf_uda.hub.card import write_card
from tests.support import ROOT


def block(card, language):
    return re.search(rf"```{language}\n(.*?)```", card, re.DOTALL)[1]


@pytest.fixture
def results(run):
    return json.loads((run / "results.json").read_text())


def test_metadata_and_figures_are_the_runs(run, results):
    card = ModelCard.load(run / "README.md")
    assert (card.data.pipeline_tag, card.data.library_name, card.data.license) == (
        "image-classification",
        "transformers",
        "mit",
    )
    assert card.data.eval_results[0].metric_value == pytest.approx(
        results["target_accuracy"], abs=1e-6
    )
    assert (
        f"| {results['source_only_target_accuracy']:.1%} | {results['target_accuracy']:.1%} |"
        in card.text
    )


@pytest.mark.parametrize(
    ("licence", "expected"),
    [(None, None), ("cc-by-nc-4.0", "cc-by-nc-4.0"), ("dinov3-license", "other")],
)
def test_the_licence_is_the_base_models(results, tmp_path, licence, expected):
    results["data"]["source"]["origins"][0] |= {"hub_id": "me/photos", "domain": "day"}
    write_card(results | {"model_licence": licence, "model_hub_id": "timm/base"}, tmp_path)
    card = ModelCard.load(tmp_path / "README.md")
    assert (card.data.license, card.data.base_model, card.data.datasets) == (
        expected,
        "timm/base",
        ["me/photos"],
    )
    assert "--source me/photos" in card.text


@pytest.mark.parametrize("method", ["auto", "cssda"])
def test_the_snippet_runs(make_trainer, target, tmp_path, monkeypatch, capsys, method):
    make_trainer(method).save_model(tmp_path / "run")
    shutil.copy(target / "cat/0.png", tmp_path / "photo.jpg")
    monkeypatch.chdir(tmp_path)
    exec(block((tmp_path / "run/README.md").read_text(), "python").replace("<model>", "run"), {})
    assert "'label': 'cat'" in capsys.readouterr().out


def test_the_command_reproduces_the_weights(run, cli, source, target, vit, tmp_path, monkeypatch):
    words = shlex.split(block((run / "README.md").read_text(), "bash").replace("\\\n", ""))
    local = {"<source>": source, "<target>": target, "<base_model>": vit}
    monkeypatch.chdir(tmp_path)
    cli(*(local.get(word, word) for word in words[1:]), "--no_report")
    assert (tmp_path / "run/model.safetensors").read_bytes() == (
        run / "model.safetensors"
    ).read_bytes()


def test_the_kept_cards_are_valid():
    cards = [
        ModelCard.load(f) for f in (ROOT / "model_cards").glob("*.md") if f.name != "template.md"
    ]
    assert cards and all(card.data.eval_results and card.data.base_model for card in cards)
