"""`auto` on embeddings whose clusters and class shares are known."""

import numpy as np
import pytest
import torch

from benchmarks.speed.inputs import write_many_classes
from hf_uda import AutoConfig, adapt, load_task
from hf_uda.trainers.auto_heads import RivalHeads
from hf_uda.trainers.config import Situation
from hf_uda.trainers.feeds import EmbeddingFeed
from tests.support import write_folders

CLASSES = tuple("abcde")


@pytest.fixture(scope="module")
def balanced(tmp_path_factory):
    source = write_folders(tmp_path_factory.mktemp("s"), 20, classes=CLASSES)
    return load_task(source, write_folders(tmp_path_factory.mktemp("t"), 40, 5, CLASSES))


@pytest.fixture
def score(balanced, make_trainer, monkeypatch):
    def score(method, rows, shift=0.0):
        def embed(feed, dataset):
            is_source = dataset is feed.task.source
            labels = feed.task.labels["source"] if is_source else feed.task.hidden_labels
            points = 6 * np.eye(32)[labels] + np.random.default_rng(is_source).normal(
                size=(len(labels), 32)
            )
            points[:, 0] += 0 if is_source else shift
            return points.astype(np.float32)

        monkeypatch.setattr(EmbeddingFeed, "_embed", embed)
        trainer = make_trainer(
            method, balanced.select("target", rows), max_steps=300, global_batch_size=64
        )
        trainer.train()
        return trainer.evaluate()["eval_accuracy"]

    return score


def test_a_target_of_one_class_is_not_spread_over_the_others(score, balanced):
    rows = np.flatnonzero(balanced.hidden_labels == 2)
    assert score("skar", rows) < score("auto", rows) == 1


def test_five_images_are_enough(score):
    assert score("auto", range(5)) == 1


def test_a_shift_that_hides_the_classes_is_removed(score):
    assert score("source_only", range(200), shift=7) < 0.7
    assert score("auto", range(200), shift=7) > 0.97


def test_the_head_learns_as_fast_with_many_classes():
    few, many = (AutoConfig().defaults(Situation("frozen", count)) for count in (31, 320))
    assert (few["learning_rate"], few["global_batch_size"]) == (0.01, 128)
    assert (many["learning_rate"], many["global_batch_size"]) == (0.1, 512)


@pytest.mark.slow
def test_hundreds_of_classes_do_not_collapse(tmp_path):
    write_many_classes(tmp_path, 8000)
    inputs = (tmp_path / "source", tmp_path / "target", tmp_path / "run")
    results = adapt(*inputs, model=tmp_path / "model", image_size=8, no_report=True)
    assert results["exported"] == "adapted"
    assert results["target_accuracy"] >= results["source_only_target_accuracy"] > 0.8


def test_the_chosen_head_gives_the_logits_that_it_was_trained_on():
    torch.manual_seed(0)
    rivals, classifier = RivalHeads(2, 4), torch.nn.Linear(4, 2)
    target = torch.cat([torch.randn(20, 4) + 9 * torch.eye(4)[k] for k in (0, 1)])
    classifier.weight.data[:] = rivals.weight.data[:] = torch.eye(4)[:2]
    rivals.set_difference(torch.tensor([1.0, 0, 2, 0]))
    assert rivals.settle(classifier, target) == "balanced"
    torch.testing.assert_close(classifier(target), rivals(target, source_rows=0).mean(dim=0))
