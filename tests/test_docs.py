"""The docs' Python examples run, and their flags and links exist."""

import re
import shutil

import pytest

import hf_uda
from hf_uda import job
from hf_uda.cli import COMMANDS
from hf_uda.trainers import setup
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example_runs(code, source, target, run, vit, tmp_path, monkeypatch):
    shutil.copytree(source, tmp_path / "photos")
    shutil.copytree(target, tmp_path / "webcam")
    shutil.copy(target / "cat/0.png", tmp_path / "photo.jpg")
    if "adapt(" not in code:
        shutil.copytree(run, tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    tiny = setup.describe_backbone(vit, 32)
    for module in (job, setup):
        monkeypatch.setattr(module, "describe_backbone", lambda *_: tiny)
    methods, printed = dict(hf_uda.METHODS), []
    try:
        exec(
            re.sub(r"max_steps=\d+", "max_steps=4", code),
            {"print": lambda *x: printed.append(x), "__name__": __name__},
        )
    finally:
        for name in hf_uda.METHODS.keys() - methods.keys():
            del hf_uda.METHODS[name]
    assert printed or list(tmp_path.glob("*/results.json"))


def test_adding_a_method_takes_under_40_lines():
    (example,) = [example for example in EXAMPLES if example.id.startswith("add-a-method")]
    (code,) = example.values
    assert "@register_method" in code and len(code.splitlines()) < 40


def test_documented_flags_exist(cli):
    helps = [cli("--help").out, *(cli(name, "--help").out for name in COMMANDS)]
    known = set(re.findall(r"--\w+", "".join(helps)))
    refused = {"--gradient_accumulation_steps", "--load_best_model_at_end"}
    launchers = set(
        """--config_file --num_processes --num_machines --machine_rank --main_process_ip
        --multi_gpu --nproc""".split()
    )
    for page in PAGES:
        prose = re.sub(r"python -m benchmarks[^`\n]*", "", page.read_text())
        flags = set(
            re.findall(
                r"(?<![\w-])--[a-z]\w+\b(?!\*|-->)",
                re.sub(r"```text.*?```", "", prose, flags=re.DOTALL),
            )
        )
        unknown = {flag for flag in flags - known if flag.replace("--no_", "--") not in known}
        assert unknown <= refused | launchers, page


def test_links_lead_somewhere_and_every_method_is_listed():
    for page in PAGES:
        for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
    assert all(f"`{name}`" in (ROOT / "docs/methods.md").read_text() for name in hf_uda.METHODS)
