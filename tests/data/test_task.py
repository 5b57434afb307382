import numpy as np
import pytest

from hf_uda import InputError, load_task
from hf_uda.data.pixels import column
from tests.support import encode, picture, write, write_folders


def test_the_target_has_no_labels_and_is_ordered_by_content(task):
    assert task.target.column_names == ["image", "path", "digest"]
    assert task.digests["target"] == sorted(task.digests["target"])
    folders = [path.split("/")[0] for path in column(task.target, "path")]
    assert [task.classes[k] for k in task.hidden_labels] == folders
    assert task.source[0]["image"].mode == "RGB"


def test_several_sources_make_one_class_list(tmp_path, target):
    first = write_folders(tmp_path / "a", {"Cat": 1, "dog": 2})
    second = write_folders(tmp_path / "b", {"bird": 1, "cat": 2}, shift=3)
    task = load_task([first, second], target)
    assert task.summary()["source"]["per_class"] == {"Cat": 3, "bird": 1, "dog": 2}


def test_unreadable_files_are_skipped_with_reasons(tmp_path, target):
    root = write_folders(tmp_path, 2)
    write(root / "cat/cut.jpg", encode(picture(0, 0), "JPEG")[:-99])
    write(root / "cat/empty.png", b"")
    write(root / "cat/raw.CR2", b"x")
    write(root / "fish/page.jpg", "<html>")
    write(root / "cover.png", encode(picture(0, 0)))
    task = load_task(root, target)
    reasons = {item["path"]: item["reason"] for item in task.skipped}
    expected = {
        "cat/cut.jpg": "damaged",
        "cat/empty.png": "empty",
        "cat/raw.CR2": "not supported",
        "fish/page.jpg": "not an image",
        "cover.png": "no label",
    }
    assert reasons.keys() == expected.keys() and all(expected[p] in reasons[p] for p in reasons)
    assert (task.classes, len(task.source)) == (["bird", "cat", "dog"], 6)


def test_shots_are_seeded_and_left_out_of_the_score(source, target):
    first, again, other = (load_task(source, target, shots=2, seed=seed) for seed in (0, 0, 1))
    drawn = first.digests["target_labeled"]
    assert drawn == again.digests["target_labeled"] != other.digests["target_labeled"]
    truth = dict(zip(first.digests["target"], first.hidden_labels, strict=True))
    assert [truth[digest] for digest in drawn] == first.labels["target_labeled"].tolist()
    assert np.bincount(first.labels["target_labeled"]).tolist() == [2, 2, 2]
    assert (first.scored_labels < 0).tolist() == [d in drawn for d in first.digests["target"]]


def test_own_labels_that_copy_target_images_are_left_out_of_the_score(source, target, tmp_path):
    write(tmp_path / "cat/mine.png", (target / "cat/0.png").read_bytes())
    assert (load_task(source, target, tmp_path).scored_labels >= 0).sum() == 23


def test_too_many_shots_name_the_class(source, tmp_path):
    with pytest.raises(InputError, match=r"'dog \(1\)'"):
        load_task(source, write_folders(tmp_path, {"cat": 3, "dog": 1}), shots=2)


@pytest.mark.parametrize("classes", [{"zebra": 1}, {"cat": 1, "zebra": 1}])
def test_a_labelled_class_that_the_source_lacks_is_named(source, target, tmp_path, classes):
    with pytest.raises(InputError, match="zebra"):
        load_task(source, target, write_folders(tmp_path, classes))


def test_eval_replaces_the_target_for_scoring(source, target, labelled):
    task = load_task(source, target, eval=labelled)
    assert (task.scored_role, len(task.scored_labels)) == ("eval", 6)
    assert task.fingerprint() == load_task(source, target).fingerprint()
