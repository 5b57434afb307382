"""Inputs as users really save them."""

import io
import json
import os
import tarfile
import unicodedata
import zipfile
from collections import Counter

import datasets
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_uda import InputError, load_task
from hf_uda.data.pixels import column
from hf_uda.data.readers import archives, read
from hf_uda.data.readers.listing import Request, name_key, natural_key
from tests.support import encode, picture, write, write_folders

COUNTS = {"bird": 2, "cat": 3, "dog": 1}


def counts(data, **request):
    return dict(Counter(entry.label for entry in read(data, Request(**request)).entries))


def as_target(data, classes=tuple(COUNTS), **request):
    return counts(data, role="target", classes=classes, **request)


@pytest.fixture
def rows(tmp_path):
    write_folders(tmp_path, COUNTS, pattern="my pics/{name} {i}.png")
    return [(f"my pics/{name} {i}.png", name) for name, n in COUNTS.items() for i in range(n)]


def dataset(names=tuple(COUNTS), label="label", **columns):
    labels = [name for name, n in COUNTS.items() for _ in range(n)]
    images = [{"bytes": encode(picture(0, i)), "path": None} for i in range(len(labels))]
    made = datasets.Dataset.from_dict({"image": images, label: labels, **columns})
    made = made.cast_column("image", datasets.Image())
    return made.cast_column(label, datasets.ClassLabel(names=list(names))) if names else made


class TestFolders:
    @pytest.mark.parametrize(
        "pattern",
        [
            "{name}/{i}.png",
            "{name}/IMG_{i}.PNG",
            "{name}/scan{i}",
            "export/images/{name}/{i}.png",
            "{name}/images/{i}.png",
            "{name}/day {i}/val_{i}.png",
            "data/Training Set/{name}/{i}.png",
            "seg_train/seg_train/{name}/{i}.png",
            "{name}/train/{i}.png",
        ],
    )
    def test_layouts(self, tmp_path, pattern):
        write_folders(tmp_path, COUNTS, pattern=pattern)
        for junk in (".git/a.png", "__MACOSX/cat/._1.png", "README", "notes.txt", "cat/Thumbs.db"):
            write(tmp_path / junk, "junk")
        assert counts(tmp_path) == as_target(tmp_path) == COUNTS

    def test_splits_are_merged_picked_or_preferred(self, tmp_path):
        write_folders(tmp_path / "train", COUNTS)
        write_folders(tmp_path / "valid", {"cat": 1})
        write_folders(tmp_path / "test", {"": 2}, pattern="{i}.png")
        assert counts(tmp_path) == COUNTS | {"cat": 4, None: 2}
        assert (
            counts(tmp_path, split="val") == as_target(tmp_path, prefer_held_out=True) == {"cat": 1}
        )

    def test_split_words_beside_other_names_are_classes(self, tmp_path):
        classes = {"train": 1, "test_tube": 2, "bus": 3}
        assert counts(write_folders(tmp_path, classes)) == classes

    def test_a_target_of_one_class_keeps_its_label(self, tmp_path):
        assert as_target(write_folders(tmp_path, {"Cat": 2}, pattern="new/{name}/{i}.png")) == {
            "Cat": 2
        }

    def test_target_folders_that_name_no_class_are_not_labels(self, tmp_path):
        assert as_target(write_folders(tmp_path, {"monday": 2, "cam/night": 1})) == {None: 3}

    def test_a_root_of_domains_is_not_taken_for_classes(self, tmp_path):
        for domain in ("Real World", "art"):
            write_folders(tmp_path / domain / "images", COUNTS)
        with pytest.raises(InputError, match="--source_domain"):
            counts(tmp_path)
        assert counts(tmp_path, domain="real_world") == COUNTS
        assert counts(tmp_path, label_depth=1) == {"Real World": 6, "art": 6}
        assert as_target(tmp_path) == {name: 2 * n for name, n in COUNTS.items()}
        with pytest.raises(InputError, match=r"'sketch'.*'art'"):
            counts(tmp_path, domain="sketch")

    def test_link_loops_end_and_bring_in_nothing(self, tmp_path):
        root = write_folders(tmp_path / "source", COUNTS)
        write_folders(tmp_path / "elsewhere", COUNTS)
        for name, points_to in {
            "cat/up": "..",
            "cat/out": "../..",
            "alias": "dog",
            "me": "me",
        }.items():
            (root / name).symlink_to(points_to)
        assert counts(root) == COUNTS

    def test_metadata_labels_pictures_and_loses_none(self, tmp_path, rows):
        lines = [json.dumps({"file_name": path, "label": label}) for path, label in rows[1:]]
        write(tmp_path / "metadata.jsonl", "\n".join(lines))
        assert as_target(tmp_path) == COUNTS | {"bird": 1, None: 1}

    def test_metadata_without_labels_leaves_the_folders_in_charge(self, tmp_path):
        write(write_folders(tmp_path, COUNTS) / "metadata.csv", "file_name,camera\ncat/0.png,a\n")
        assert counts(tmp_path) == COUNTS


class TestLists:
    @pytest.mark.parametrize(
        ("name", "head", "line"),
        [
            ("a.csv", "path,label\n", "{path},{label}\n"),
            ("a.CSV", "\ufeffFile Name;Class\r\n", "{path};{label}\r\n"),
            ("a.csv", "sep=;\nPhoto;;\n\nlabel;path;note\n", ' {label} ; {path} ;"a; b"\n;;\n'),
            ("a.csv", "Survey of image files, 2024\n,id,image,label\n", "0,7,{windows},{label}\n"),
            ("a.csv", "", "{path},{label}\n"),
            ("a.csv", "Bild,Category\n", "{path},{label}\n"),
            ("a.tsv", "path\tlabel\r", "./{path}\t{label}\r"),
            ("a.txt", "# my list\n", "{path} {label}\n\n"),
            ("a.txt", "path label\n", "{path}   {label}\n{path} {label}\n"),
            ("a.jsonl", "", '{{"image": "{path}", "label": "{label}"}}\n'),
        ],
    )
    def test_spellings(self, tmp_path, rows, name, head, line):
        body = "".join(line.format(path=p, windows=p.replace("/", "\\"), label=k) for p, k in rows)
        task = load_task(write(tmp_path / name, head + body), tmp_path / name)
        assert (
            task.summary()["source"]["per_class"] == task.summary()["target"]["per_class"] == COUNTS
        )
        assert not task.skipped

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            ("path,kind\n{0},a\n", "no label column.*'kind'.*--label_column"),
            ("path,label\n{0},a\n{0},b\n", "both 'a' and 'b'"),
            ("path,label\n{0},a,b\n", "row 2 has 3 cells"),
            ("path,label\n", "no images"),
        ],
    )
    def test_ambiguous_lists_are_refused(self, tmp_path, rows, content, message):
        with pytest.raises(InputError, match=message):
            counts(write(tmp_path / "a.csv", content.format(rows[0][0])))

    def test_other_encodings_get_a_message(self, tmp_path):
        with pytest.raises(InputError, match="UTF-8"):
            counts(write(tmp_path / "a.csv", "path,label\nb.png,é\n".encode("utf-16")))

    def test_numbers_take_their_folders_names_in_the_lists_order(self, tmp_path):
        write_folders(tmp_path / "d", COUNTS)
        write_folders(tmp_path, {"flat": 2})
        source = write(tmp_path / "lists/s.txt", "d/dog/0.png 0\nd/bird/0.png 10\nd/cat/0.png 2\n")
        target = write(tmp_path / "t.csv", "path,label\nflat/0.png,10.0\nflat/1.png,-1\n")
        task = load_task(source, target)
        assert task.classes == ["dog", "cat", "bird"]
        assert sorted(task.hidden_labels) == [-1, 2]

    def test_paths_may_start_elsewhere(self, tmp_path, rows):
        listed = write(tmp_path / "a/b/c/d/list.txt", "".join(f"{p} {k}\n" for p, k in rows))
        with pytest.raises(InputError, match=r"not found.*--image_root"):
            load_task(listed, listed)
        assert len(load_task(listed, listed, image_root=str(tmp_path)).source) == 6


class TestDatasets:
    def test_parquet_with_a_domain_column(self, tmp_path):
        dataset(domain=["Art"] * 4 + ["Real World"] * 2).to_parquet(
            tmp_path / "data/train-0.parquet"
        )
        assert counts(tmp_path) == COUNTS
        assert counts(tmp_path, domain="real world") == {"cat": 1, "dog": 1}

    def test_rows_without_file_names_go_by_split_and_row(self, source):
        task = load_task(source, datasets.DatasetDict(train=dataset(), test=dataset().select([4])))
        assert sorted(column(task.target, "path")) == ["test/0", *(f"train/{i}" for i in range(6))]

    def test_labels_match_by_name_and_not_by_number(self, source, tmp_path):
        dataset(["dog", "unused", "cat", "bird"]).shuffle(seed=0).save_to_disk(tmp_path)
        assert load_task(source, tmp_path).summary()["target"]["per_class"] == COUNTS

    def test_named_columns(self):
        data = dataset(None, label="species")
        assert counts(data, label_column="Species") == COUNTS
        assert as_target(data) == {None: 6}

    def test_a_rewritten_parquet_file_is_read_again(self, tmp_path):
        file = tmp_path / "a.parquet"
        dataset().to_parquet(file)
        assert counts(file) == COUNTS
        stamp = file.stat().st_mtime_ns
        dataset().select([0]).to_parquet(file)
        os.utime(file, ns=(stamp, stamp))
        assert counts(file) == {"bird": 1}

    def test_hub_id(self, monkeypatch):
        calls = []
        monkeypatch.setattr(
            datasets, "load_dataset", lambda *a, **k: calls.append((a, k)) or {"train": dataset()}
        )
        assert counts("me/pets", config="small", revision="v1") == COUNTS
        assert calls == [(("me/pets", "small"), {"revision": "v1"})]


def tar_of(file, *members):
    with tarfile.open(file, "w:gz") as tar:
        for name, content, settings in members:
            info = tarfile.TarInfo(name)
            info.size = len(content)
            for key, value in settings.items():
                setattr(info, key, value)
            tar.addfile(info, io.BytesIO(content))
    return file


class TestArchives:
    def test_zip_and_tar(self, tmp_path):
        root = write_folders(tmp_path / "pets", COUNTS)
        with (
            tarfile.open(tmp_path / "a.tar.xz", "w:xz") as tar,
            zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped,
        ):
            tar.add(root, "pets")
            for file in root.rglob("*.png"):
                zipped.write(file, file.relative_to(tmp_path))
        assert counts(tmp_path / "a.zip") == counts(tmp_path / "a.tar.xz") == COUNTS

    @pytest.mark.parametrize(
        "name", ["../escaped.png", "a/../../escaped.png", "{tmp}/escaped.png", "..\\escaped.png"]
    )
    def test_entries_cannot_leave_the_cache(self, tmp_path, cache, name):
        name = name.format(tmp=tmp_path)
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
            zipped.writestr(name, b"x")
        for archive in (tmp_path / "a.zip", tar_of(tmp_path / "a.tgz", (name, b"x", {}))):
            with pytest.raises(InputError, match="outside the archive"):
                counts(archive)
        assert not list(tmp_path.rglob("*escaped.png"))

    def test_links_are_not_written_through(self, tmp_path, cache):
        link = ("cat", b"", {"type": tarfile.SYMTYPE, "linkname": str(tmp_path)})
        copy = ("dog/b.png", b"", {"type": tarfile.LNKTYPE, "linkname": "cat/a.png"})
        assert counts(tar_of(tmp_path / "a.tgz", link, ("cat/a.png", b"x", {}), copy)) == {
            "cat": 1,
            "dog": 1,
        }
        assert not (tmp_path / "a.png").exists()

    def test_an_archive_that_balloons_is_refused_before_it_is_written(
        self, tmp_path, cache, monkeypatch
    ):
        monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1000)
        with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
            zipped.writestr("a.png", bytes(10**6))
        for archive in (
            tmp_path / "a.zip",
            tar_of(tmp_path / "a.tgz", ("a.png", bytes(10**6), {})),
        ):
            with pytest.raises(InputError, match="limit"):
                counts(archive)
        assert not list(cache.rglob("*.png"))

    def test_a_cut_archive_gets_a_message(self, tmp_path):
        whole = tar_of(tmp_path / "a.tgz", ("cat/a.png", encode(picture(0, 0)), {}))
        for name in ("b.tgz", "b.zip"):
            with pytest.raises(InputError, match="cannot be unpacked"):
                counts(write(tmp_path / name, whole.read_bytes()[:2000]))


@given(st.text("aAéÉ _1", min_size=1))
def test_names_match_across_case_spacing_and_unicode_form(name):
    variants = [
        name.upper(),
        name.replace(" ", "_"),
        unicodedata.normalize("NFD", name),
        f" {name} ",
    ]
    assert {name_key(variant) for variant in variants} == {name_key(name)}


@given(st.lists(st.integers(0, 10**9)))
def test_numbers_in_names_sort_as_numbers(numbers):
    assert sorted((f"c{n}" for n in numbers), key=natural_key) == [f"c{n}" for n in sorted(numbers)]
