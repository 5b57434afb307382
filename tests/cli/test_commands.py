import json

import pytest
from PIL import Image

from hf_uda import __version__
from hf_uda.cli import COMMANDS
from tests.support import run_python, write, write_folders


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert f"usage: hf-uda {command}" in cli(command, "--help").out


def test_version_and_unknown_commands(cli):
    assert cli("--version").out == f"hf-uda {__version__}\n"
    assert "adopt" in cli("adopt", code=2).err


def test_light_commands_do_not_import_the_model_libraries(source):
    script = f"""
import sys
from hf_uda.cli import main
assert "numpy" not in sys.modules
main(["inspect", "--source", {str(source)!r}, "--target", {str(source)!r}])
assert not {{"transformers", "timm"}} & set(sys.modules)"""
    assert "3 classes" in run_python("-c", script).stdout


def test_inspect_prints_json_alone_and_keeps_thumbnails_inside_their_folder(cli, source, tmp_path):
    write_folders(tmp_path / "pics", {"cat": 1})
    listed = write(tmp_path / "lists/a.csv", "path,label\n../pics/cat/0.png,Cat\ngone.png,dog\n")
    summary = json.loads(
        cli(
            "inspect",
            "--source",
            source,
            "--target",
            listed,
            "--json",
            "--thumbnails",
            tmp_path / "thumbs",
        ).out
    )
    assert summary["target"] == {"images": 1, "labeled": 1, "per_class": {"cat": 1}}
    assert summary["skipped"] == [
        {"role": "target", "path": "gone.png", "reason": "file not found"}
    ]
    assert Image.open(tmp_path / "thumbs/source/cat/1.png.png").size == (224, 224)
    assert (tmp_path / "thumbs/target/__/pics/cat/0.png.png").exists()


def test_help_lists_a_flag_under_every_method_that_has_it(cli):
    sections = cli("adapt", "--help").out.split("\n\n")
    (section,) = [text for text in sections if "--reversal_strength" in text]
    assert set(section.partition(":")[0].split(", ")) == {"cdan", "dann", "mcd", "mdd"}
