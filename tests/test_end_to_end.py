"""The product as users get it: installed outside the checkout, and on real images."""

import json
import subprocess
import sysconfig
import venv

import pytest

from tests.support import ROOT, as_flags, run_python

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(origin, tmp_path):
    if origin == "wheel":
        run_python("-m", "build", "--wheel", "--outdir", tmp_path)
    package = next(tmp_path.glob("*.whl")) if origin == "wheel" else f"git+{ROOT.as_uri()}"
    venv.create(tmp_path / "venv", with_pip=True)
    programs = tmp_path / "venv/bin"
    subprocess.run([programs / "pip", "install", "--quiet", "--no-deps", package], check=True)
    # The dependencies are borrowed, to save gigabytes. The checkout is not: nested .pth files,
    # such as that of an editable install, are not followed.
    packages = next((tmp_path / "venv").glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = [programs / "python", "-c", "import hf_uda; print(hf_uda.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(str(packages))

    printed = subprocess.check_output([programs / "hf-uda", "demo"], cwd=tmp_path, text=True)
    results = json.loads((tmp_path / "runs/demo/results.json").read_text())
    assert results["target_accuracy"] >= max(0.88, results["source_only_target_accuracy"] + 0.12)
    assert f"{results['target_accuracy']:.1%}" in printed


def test_the_office31_recipe_under_accelerate(real_data, online, tmp_path):
    flags = as_flags(
        data_dir=real_data / "office31",
        output_dir=tmp_path,
        mode="frozen",
        model="vit_small_patch14_dinov2.lvd142m",
    )
    run_python(
        "-m",
        "accelerate.commands.launch",
        "recipes/skar_office31.py",
        *flags,
        "--no_report",
        env=online,
    )
    runs = json.loads((tmp_path / "table.json").read_text())["runs"]
    assert len(runs) == 6 and sum(run["value"] for run in runs) / 6 >= 0.923


def test_the_default_run_on_office31(real_data, online, tmp_path):
    domains = {"source": real_data / "office31/amazon", "target": real_data / "office31/webcam"}
    run_python("-m", "hf_uda", "adapt", *as_flags(**domains, output_dir=tmp_path), env=online)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["target_accuracy"] > results["source_only_target_accuracy"] + 0.05
    printed = run_python(
        "-m",
        "hf_uda",
        "evaluate",
        *as_flags(model=tmp_path, data=domains["target"]),
        "--json",
        env=online,
    )
    assert json.loads(printed.stdout)["accuracy"] == results["target_accuracy"]
    assert f"{results['target_accuracy']:.1%}" in (tmp_path / "README.md").read_text()
