"""Each recipe on a small stand-in with the real layout, in folder form and in Hub form."""

import functools
import hashlib
import json
import runpy
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import datasets
import numpy as np
import pytest
from scipy.io import savemat

from hf_uda import METHODS, run_recipe
from hf_uda.data import splits
from hf_uda.data.registry import DATASETS
from hf_uda.evaluation.published import published_for
from tests.support import ROOT, as_flags, encode, picture, read_csv, write, write_folders

OFFICE_HOME = ("Art", "Clipart", "Product", "Real World")
VISDA = (
    "aeroplane bicycle bus car horse knife motorcycle person plant skateboard train truck".split()
)


@pytest.fixture
def recipe(quick, tmp_path, capsys):
    def recipe(name, *more, code=0, **flags):
        flags = quick | {"max_steps": 2, "output_dir": tmp_path / "out", "no_report": True} | flags
        given = as_flags(**{k: v for k, v in flags.items() if v is not None})
        status = run_recipe(
            runpy.run_path(ROOT / "recipes" / f"{name}.py")["RECIPE"], [*given, *more]
        )
        printed = capsys.readouterr()
        assert status == code, printed.err
        return printed

    return recipe


@pytest.fixture
def hub_data(monkeypatch):
    """What `load_dataset` returns, by (id, config)."""
    held = {}
    monkeypatch.setattr(datasets, "load_dataset", lambda name, config, **_: held[name, config])
    return held


def table(labels, names, shift=0, **columns):
    images = [{"bytes": encode(picture(k, i, shift)), "path": None} for i, k in enumerate(labels)]
    made = datasets.Dataset.from_dict({"image": images, "label": labels, **columns})
    return made.cast_column("image", datasets.Image()).cast_column(
        "label", datasets.ClassLabel(names=list(names))
    )


def results(tmp_path, name):
    return json.loads((tmp_path / "out" / name / "results.json").read_text())


def test_office31_compares_methods_and_skips_what_is_finished(recipe, tmp_path):
    for shift, domain in enumerate(("amazon", "dslr", "webcam")):
        write_folders(tmp_path / "data" / domain / "images", 2, shift)
    flags = [
        "--tasks",
        "amazon:webcam",
        "--methods",
        "source_only",
        "skar",
        "--seeds",
        "2",
        "--track",
        "2",
    ]
    printed = recipe("skar_office31", *flags, data_dir=tmp_path / "data")
    assert (
        "SKAR (published)" in printed.out
        and "94.4" in printed.out
        and "±" in printed.out
        and "oracle" in printed.out
    )
    found = results(tmp_path, "amazon-webcam/skar-43")
    assert (found["mode"], found["seed"], found["baseline"]) == ("finetune", 43, None)
    assert float(read_csv(tmp_path / "out/table.csv")[-1]["accuracy"]) == found["target_accuracy"]
    again = recipe("skar_office31", *flags, data_dir=tmp_path / "data")
    assert again.out == printed.out and again.err.count("already finished") == 4
    assert (
        "learning_rate"
        in recipe("skar_office31", *flags, data_dir=tmp_path / "data", learning_rate=1, code=2).err
    )


@pytest.mark.parametrize(
    "name", ["skar_office31", "skar_visda", "cssda_office31", "cssda_office_home"]
)
def test_a_recipe_says_which_folder_it_needs(recipe, name):
    assert "--data_dir" in recipe(name, code=2).err


@pytest.mark.parametrize("form", ["folder", "hub"])
def test_office_home(recipe, hub_data, tmp_path, form):
    for shift, domain in enumerate(OFFICE_HOME):
        write_folders(
            tmp_path / "data/OfficeHomeDataset_10072016" / domain, 2, shift, ("Alarm_Clock", "TV")
        )
    hub_data["flwrlabs/office-home", None] = {
        "train": table([0, 1] * 8, ("Alarm_Clock", "TV"), domain=np.repeat(OFFICE_HOME, 4).tolist())
    }
    printed = recipe(
        "skar_office_home",
        "--tasks",
        "Art:Real World",
        data_dir=tmp_path / "data" if form == "folder" else None,
        global_batch_size=None,
    )
    found = results(tmp_path, "Art-Real")
    assert "81.7" in printed.out and found["settings"]["global_batch_size"] == 64
    assert found["data"]["source"]["images"] == found["data"]["target"]["images"] == 4


@pytest.mark.parametrize("form", ["folder", "parquet"])
def test_visda(recipe, tmp_path, form):
    for count, split in enumerate(("train", "validation"), start=1):
        if form == "folder":
            write(
                write_folders(tmp_path / "data" / split, count, count, VISDA) / "image_list.txt", ""
            )
            write_folders(tmp_path / "data/test", {"trunk01": 1})
        else:
            table(list(range(12)) * count, VISDA).to_parquet(
                tmp_path / f"data/{split}-00000-of-00001.parquet"
            )
    printed = recipe("skar_visda", data_dir=tmp_path / "data").out
    found = results(tmp_path, "synthetic-real")
    assert "mean class accuracy" in printed and "82.2" in printed and "skateboard" in printed
    assert (found["classes"], found["data"]["target"]["images"]) == (VISDA, 24)


@pytest.mark.parametrize("form", ["folder", "hub"])
def test_svhn(recipe, hub_data, tmp_path, form):
    sizes, digits = {"train": 2, "test": 1, "extra": 3}, list(range(10))
    parts = {split: table(digits * n, map(str, digits), n) for split, n in sizes.items()}
    hub_data["ylecun/mnist", None] = hub_data["ufldl-stanford/svhn", "cropped_digits"] = parts
    (tmp_path / "data/svhn").mkdir(parents=True)
    parts["train"].to_parquet(tmp_path / "data/mnist/train.parquet")
    parts["test"].to_parquet(tmp_path / "data/mnist/test.parquet")
    images = np.stack([picture(k, 0, size=(32, 32)) for k in digits * 2], axis=3)
    savemat(
        tmp_path / "data/svhn/train_32x32.mat",
        {"X": images, "y": np.array([[k or 10] for k in digits * 2])},
    )
    recipe(
        "skar_digits",
        "--tasks",
        "svhn:mnist",
        model=None,
        image_size=None,
        data_dir=tmp_path / "data" if form == "folder" else None,
    )
    found = results(tmp_path, "svhn-mnist")
    assert (found["model"], found["scored_on"], found["classes"]) == (
        "digits_large",
        "eval",
        list("0123456789"),
    )
    assert {role: data["images"] for role, data in found["data"].items()} == {
        "source": 20,
        "target": 20,
        "eval": 10,
    }


def write_lists(folder, source, target, classes):
    """Lists in the standard form, numbered out of sorted order. Returns every path in them."""
    files = {
        f"labeled_source_images_{source}.txt": (source, range(3)),
        f"labeled_target_images_{target}_1.txt": (target, range(1)),
        f"unlabeled_target_images_{target}_1.txt": (target, range(1, 5)),
        f"validation_target_images_{target}_3.txt": (target, range(1, 4)),
    }
    paths = {}
    for name, (domain, numbers) in files.items():
        rows = {f"{domain}/{c}/{i:05}.jpg": k for k, c in enumerate(classes) for i in numbers}
        write(folder / name, "".join(f"{path} {k}\n" for path, k in rows.items()))
        paths |= rows
    return paths


def write_images(root, paths):
    for i, (path, k) in enumerate(paths.items()):
        write(root / path.replace("Real/", "Real World/"), encode(picture(k, i, size=(8, 8))))


@pytest.mark.parametrize(
    ("name", "pair", "form", "published"),
    [
        ("cssda_office31", ("webcam", "amazon"), "folder", "1-shot"),
        ("cssda_office_home", ("Art", "Real"), "folder", "80.2"),
        ("cssda_domainnet", ("real", "clipart"), "folder", "80.5"),
        ("cssda_domainnet", ("real", "clipart"), "hub", "80.5"),
    ],
)
def test_few_shot_recipes(recipe, hub_data, tmp_path, name, pair, form, published):
    classes = ["Table", "TV"]
    paths = write_lists(tmp_path / "lists", *pair, classes)
    write_images(tmp_path / "data", paths)
    whole = table(
        [*paths.values(), 2], [*classes, "zigzag"], image_path=[*paths, "real/zigzag/1.jpg"]
    )
    hub_data["wltjr1007/DomainNet", None] = {
        "train": whole.select(range(9)),
        "test": whole.select(range(9, len(whole))),
    }
    data_dir = tmp_path / "data" if form == "folder" else None
    printed = recipe(
        name,
        "--no_vmf_source",
        tasks=":".join(pair),
        shots=1,
        data_dir=data_dir,
        splits_dir=tmp_path / "lists",
    ).out
    found = results(tmp_path, "-".join(pair))
    assert published in printed and "best validation" in printed
    assert found["classes"] == classes and not found["settings"]["vmf_source"]
    assert {role: data["images"] for role, data in found["data"].items()} == {
        "source": 6,
        "target": 8,
        "target_labeled": 2,
    }


def test_lists_are_fetched_once_and_checked(recipe, tmp_path, cache, monkeypatch):
    served = tmp_path / "served/office"
    write_images(tmp_path / "data", write_lists(served, "webcam", "amazon", ["a", "b"]))
    flags = {"tasks": "webcam:amazon", "shots": 1, "data_dir": tmp_path / "data"}
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=served.parent)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_UDA_SPLITS_URL", f"http://127.0.0.1:{server.server_port}")
        assert "SHA-256" in recipe("cssda_office31", code=2, **flags).err and not list(
            cache.rglob("*.txt")
        )
        pins = "".join(
            f"{hashlib.sha256(f.read_bytes()).hexdigest()}  office/{f.name}\n"
            for f in served.iterdir()
        )
        write(tmp_path / "splits.sha256", pins)
        monkeypatch.setattr(splits, "files", lambda _: tmp_path)
        recipe("cssda_office31", **flags)
        server.shutdown()
    assert "already finished" in recipe("cssda_office31", **flags).err


@pytest.mark.parametrize(
    ("dataset", "pair", "classes"),
    [("office_home", ("Art", "Real"), 65), ("domainnet", ("real", "sketch"), 126)],
)
def test_stand_ins_built_from_the_real_lists(recipe, real_data, tmp_path, dataset, pair, classes):
    lists, paths = DATASETS[dataset].lists, {}
    pinned = (ROOT / "hf_uda/data/splits.sha256").read_text()
    for name in (
        f"labeled_source_images_{pair[0]}.txt",
        f"labeled_target_images_{pair[1]}_1.txt",
        f"unlabeled_target_images_{pair[1]}_1.txt",
        f"validation_target_images_{pair[1]}_3.txt",
    ):
        content = lists._file(name, str(real_data / "ssda_splits")).read_bytes()
        assert f"{hashlib.sha256(content).hexdigest()}  {lists.folder}/{name}" in pinned
        one_each = {
            int(line.split()[-1]): line.rpartition(" ")[0] for line in content.decode().splitlines()
        }
        write(tmp_path / "lists" / name, "".join(f"{path} {k}\n" for k, path in one_each.items()))
        paths |= {path: k for k, path in one_each.items()}
    write_images(tmp_path / "data", paths)
    recipe(
        f"cssda_{dataset}",
        tasks=":".join(pair),
        shots=1,
        data_dir=tmp_path / "data",
        splits_dir=tmp_path / "lists",
    )
    found = results(tmp_path, "-".join(pair))
    assert len(found["classes"]) == classes and all(
        found["classes"][k] == path.split("/")[1] for path, k in paths.items()
    )


def test_benchmark_names_its_columns_and_the_published_backbones(cli, quick, tmp_path):
    for shift, domain in enumerate(("amazon", "webcam")):
        write_folders(tmp_path / "data" / domain, 2, shift)
    flags = as_flags(
        dataset="Office-31",
        data_dir=tmp_path / "data",
        output_dir=tmp_path / "out",
        tasks="amazon:webcam",
        methods="dann",
        **quick,
    )
    header, _, ours, *published = cli("benchmark", *flags).out.splitlines()[2:]
    assert "label-free" in header and "oracle (target labels)" in header and "dann" in ours
    assert all("(published)" in row and "ResNet-50" in row for row in published)
    assert "DANN by TLlib; oracle epoch" in published[-1] and "91.4" in published[-1]


def test_published_rows_have_one_figure_for_each_task():
    for name, data in DATASETS.items():
        for shots in (None, 1, 3):
            for row in published_for(name, shots, METHODS):
                assert len(row.figures) == (0 if row.average else len(data.tasks)), row


def test_recipes_push_under_a_prefix_and_a_users_folder_is_a_data_set(cli, hub, quick, tmp_path):
    for shift, domain in enumerate(("day", "night")):
        write_folders(tmp_path / "data" / domain, 2, shift)
    flags = as_flags(
        dataset=tmp_path / "data",
        output_dir=tmp_path / "out",
        methods="skar",
        hub_model_id="me/pets",
        **quick,
    )
    assert "day → night" in cli("benchmark", *flags, "--push_to_hub", "--no_report").out
    assert set(hub.repos) == {"me/pets-day-night", "me/pets-night-day"}
    assert b"night" not in hub.repos["me/pets-day-night"].files["README.md"].replace(b"-night", b"")
