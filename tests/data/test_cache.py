import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hf_uda import InputError, load_task
from hf_uda.data import pixels as pixels_module
from hf_uda.data import store
from hf_uda.data.decoding import stored_pixels
from hf_uda.data.pixels import Pixels, column
from hf_uda.preprocessing import Preprocessing
from tests.support import encode, picture, write, write_folders

SMALL = Preprocessing(16)


@pytest.fixture
def decoded(monkeypatch):
    calls = []
    monkeypatch.setattr(
        pixels_module, "stored_pixels", lambda *a: calls.append(1) or stored_pixels(*a)
    )
    return calls


def assert_fresh(root, preprocessing=SMALL, **options):
    task = load_task(root, root, preprocessing=preprocessing, **options)
    expected = [
        stored_pixels((root / p).read_bytes(), preprocessing) for p in column(task.source, "path")
    ]
    cached = Pixels(task.source, preprocessing, task.cache_images)
    assert np.array_equal(cached[range(len(cached))], expected)
    return len(cached)


def test_each_image_is_decoded_once_and_never_served_stale(tmp_path, cache, decoded):
    root = write_folders(tmp_path / "data", 2)
    assert assert_fresh(root) == assert_fresh(root) == len(decoded) == 6
    file = root / "cat/0.png"
    stamp = file.stat().st_mtime_ns
    os.utime(write(file, encode(picture(7, 7))), ns=(stamp, stamp))
    write(root / "dog/new.png", encode(picture(8, 8)))
    (root / "bird/0.png").unlink()
    assert (assert_fresh(root), len(decoded)) == (6, 8)
    assert_fresh(root, Preprocessing(16, interpolation="nearest"))


def test_a_damaged_shard_is_made_again(source, cache):
    assert_fresh(source)
    os.truncate(next(cache.rglob("*.rows")), 100)
    assert assert_fresh(source) == 24


def test_runs_may_build_one_cache_at_once(source, cache, monkeypatch):
    monkeypatch.setattr(store, "ROWS_PER_SHARD", 5)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(assert_fresh, [source] * 3)) == [24] * 3


def test_space_is_checked_first_and_no_cache_needs_almost_none(source, cache, monkeypatch, decoded):
    usage = shutil.disk_usage(source)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"disk space.*--no_cache"):
        assert_fresh(source)
    assert not decoded
    assert assert_fresh(source, no_cache=True) == 24


def test_a_disk_that_fills_up_leaves_no_broken_cache(source, cache, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(store.np, "ascontiguousarray", full)
        with pytest.raises(InputError, match="is full"):
            assert_fresh(source)
    assert not [file for file in cache.rglob("*") if file.is_file()]
    assert assert_fresh(source) == 24


def test_one_command_clears_the_cache_and_nothing_else(source, cache, cli):
    assert_fresh(source)
    mine = write(cache / "mine.txt", "keep")
    assert str(cache) in cli("cache").out
    cli("cache", "--clear")
    assert list(cache.rglob("*")) == [mine]


def test_embeddings_are_the_same_bits_from_a_cold_partial_or_warm_cache(
    make_trainer, task, cache, cli
):
    def embed(task):
        trainer = make_trainer("source_only", task, bf16=True)
        return trainer.feed.inputs(task.target)

    cold, warm = embed(task), embed(task)
    cli("cache", "--clear")
    embed(task.select("target", [3, 4, 20]))
    assert np.array_equal(cold, warm) and np.array_equal(cold, embed(task))
    assert not np.array_equal(cold, make_trainer("source_only").feed.inputs(task.target))
