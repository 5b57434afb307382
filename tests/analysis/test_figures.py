"""Each analysis recipe on a small stand-in: its table, and that its figures show its runs."""

import dataclasses
import json
import runpy

import numpy as np
import pytest
from PIL import Image

from hf_uda import InputError, Recipe, run_benchmark, run_drawing, run_recipe
from hf_uda.analysis import gradient_plot, grid_sweep, line_sweeps
from tests.support import ROOT, as_flags, read_csv, write_folders


@pytest.fixture(scope="module")
def domains(tmp_path_factory):
    root = tmp_path_factory.mktemp("domains")
    for shift, name in enumerate(("day", "night $x_$")):
        write_folders(root / name, 6, 40 * shift, ("bird", "$cat_$", "dog"))
    return root


def load(name):
    return runpy.run_path(ROOT / "recipes" / f"{name}.py")["RECIPE"]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("skar_ablation", None),
        ("skar_sweep", ["a1=0.1, a2=0.1", "a1=0.1, a2=2", "a1=2, a2=0.1"]),
        ("skar_tsne", None),
        ("cssda_ablation", None),
        ("cssda_sweep", ["as published", "weight 1.0", "tau 0.1"]),
        ("cssda_comparison", None),
        ("comparison_office31", None),
    ],
)
def test_a_recipe_draws_its_figures_and_draws_them_again_without_training(
    domains, quick, tmp_path, capsys, name, rows
):
    recipe = load(name)
    flags = as_flags(
        **quick,
        dataset=domains,
        output_dir=tmp_path,
        tasks="day:night $x_$",
        mode="frozen",
        track=2,
        logging_steps=2,
    )
    flags += ["--methods", *rows] if rows else []
    assert run_recipe(recipe, flags) == 0, capsys.readouterr().err
    table = read_csv(tmp_path / "table.csv")
    assert [row["variant"] for row in table] == (rows or list(recipe.variants or recipe.methods))
    assert all(float(row["oracle"]) >= float(row["accuracy"]) for row in table)
    assert "published)" not in capsys.readouterr().out  # They are of another data set.
    drawn = {file: (tmp_path / file).read_bytes() for file in recipe.figures}
    for file in drawn:
        assert np.asarray(Image.open(tmp_path / file).convert("L")).std() > 5
        (tmp_path / file).unlink()
    assert run_recipe(recipe, flags) == 0
    assert capsys.readouterr().err.count("already finished") == len(table)
    assert drawn == {file: (tmp_path / file).read_bytes() for file in recipe.figures}


def fake_run(x, y, value, seed=0):
    run = {"task": "a:b", "seed": seed, "model": "m", "mode": "frozen", "points": [{}]}
    return run | {
        "value": value,
        "oracle": value + 0.1 * x,
        "results": {"settings": {"x": x, "y": y}},
    }


def test_sweeps_put_each_run_in_its_place():
    runs = [fake_run(x, y, x / 10 + y / 100) for x in (2, 1) for y in (3, 4)]
    last, _, gap = (axes.images[0].get_array() for axes in grid_sweep(runs, "x", "y").axes)
    np.testing.assert_allclose(last, [[13, 23], [14, 24]])
    np.testing.assert_allclose(gap, [[10, 20], [10, 20]])
    lines = [axes.lines[0].get_ydata() for axes in line_sweeps(runs, {"x": 1, "y": 4}).axes]
    np.testing.assert_allclose(lines, [[14, 24], [13, 14]])


def test_the_gradient_plot_needs_no_data(tmp_path):
    assert run_drawing({"g.png": gradient_plot}, ["--output_dir", str(tmp_path / "new")]) == 0
    assert Image.open(tmp_path / "new/g.png").width > 900


def test_a_flag_cannot_make_the_variants_alike(domains, tmp_path):
    recipe = dataclasses.replace(load("skar_sweep"), dataset=str(domains))
    with pytest.raises(InputError, match=r"varies.*--entropy_weight"):
        run_benchmark(recipe, tmp_path, entropy_weight=1.0)
    with pytest.raises(InputError, match="entropy_wieght"):
        run_benchmark(Recipe(str(domains), variants={"x": {"entropy_wieght": 1}}), tmp_path)


def test_each_variant_gets_its_own_model(domains, quick, resnet, vit, tmp_path):
    flags = {name: value for name, value in quick.items() if name != "model"}
    recipe = Recipe(
        str(domains), variants={"a": {"model": vit}, "b": {"model": resnet}}, keep_models=False
    )
    run_benchmark(recipe, tmp_path, tasks=["day:night $x_$"], **flags)
    runs = json.loads((tmp_path / "table.json").read_text())["runs"]
    assert [run["model"] for run in runs] == ["vit_tiny_patch16_224", "test_resnet"]
