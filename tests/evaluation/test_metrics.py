import math

import evaluate
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as reference

import hf_uda
from hf_uda.evaluation.collapse import check_collapse
from hf_uda.evaluation.metrics import METRICS
from hf_uda.evaluation.scoring import compare, score_predictions


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_metrics_agree_with_scikit_learn(pairs):
    predicted, true = np.array(pairs).T
    found = score_predictions(predicted, np.ones(len(true)), true, "abcde")
    assert found["accuracy"] == pytest.approx(reference.accuracy_score(true, predicted))
    assert found["mean_class_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(true, predicted)
    )
    assert found["macro_f1"] == pytest.approx(reference.f1_score(true, predicted, average="macro"))
    recall = reference.recall_score(
        true, predicted, labels=range(5), average=None, zero_division=np.nan
    )
    assert list(found["per_class_recall"].values()) == [None if np.isnan(r) else r for r in recall]


@pytest.mark.parametrize("name", METRICS)
def test_modules_load_offline(name):
    expected = {
        "accuracy": 0.75,
        "mean_class_accuracy": 5 / 6,
        "per_class_recall": [2 / 3, 1],
        "macro_f1": (0.8 + 2 / 3) / 2,
        "calibration_error": 0.1,
    }
    more = {"confidences": [0.9, 0.9, 0.6, 0.6]} if name == "calibration_error" else {}
    found = evaluate.load(hf_uda.metric_path(name)).compute(
        predictions=[0, 0, 1, 1], references=[0, 0, 0, 1], **more
    )
    assert found[name] == pytest.approx(expected[name])


def test_label_free_scores_at_their_extremes():
    sure, same = 50 * torch.eye(4).repeat(8, 1), torch.tensor([[50.0, 0, 0, 0]]).repeat(32, 1)
    assert [hf_uda.mutual_information(x) for x in (sure, same)] == pytest.approx(
        [math.log(4), 0], abs=1e-5
    )
    assert [hf_uda.nuclear_norm(x) for x in (sure, same)] == pytest.approx([1, 0.5], abs=1e-5)
    assert [hf_uda.neighbour_agreement(x, sure) for x in (sure, same)] == [1, 0]
    assert hf_uda.neighbour_agreement(sure[sure.argmax(1).argsort()], sure) < 0.5
    assert hf_uda.source_accuracy(same, sure.argmax(1)) == 0.25


@pytest.mark.parametrize(
    ("before", "after", "collapsed"),
    [
        ([25, 25, 25, 25], [97, 1, 1, 1], True),
        ([25, 25, 25, 25], [30, 20, 28, 22], False),
        ([80, 10, 5, 5], [100, 0, 0, 0], False),
        ([80, 10, 5, 5], [25, 25, 25, 25], True),
    ],
)
def test_collapse_is_judged_against_the_baseline(before, after, collapsed):
    baseline, adapted = (np.repeat(range(4), counts) for counts in (before, after))
    assert check_collapse(adapted, baseline, np.ones(100), 4)["collapsed"] == collapsed


def test_the_comparison_is_mcnemars_exact_test():
    found = compare(
        np.array([0] * 9 + [1] * 3), np.array([1] * 9 + [0] * 3), np.array([0] * 11 + [-1])
    )
    assert found == {"fixed": 9, "broken": 2, "p_value": pytest.approx(binomtest(2, 11).pvalue)}
