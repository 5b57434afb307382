"""The comparison methods' losses, against worked values and against their plain definitions."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from hf_uda.losses.adversarial import classifier_discrepancy, domain_loss, margin_disparity
from hf_uda.losses.centroids import centroid_labels
from hf_uda.losses.discrepancy import coral_loss, mmd_loss
from hf_uda.losses.information import confusion_loss
from tests.losses.test_worked_values import S, U, V, X, close, tensor

A, B = tensor([[1, 0], [0, 1], [2, 2]]), tensor([[1, 1], [3, 0], [2, 5]])
seeds = st.integers(0, 1000)


def noise(seed, *shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def test_worked_values():
    close(confusion_loss(U), 0.590160)
    close(classifier_discrepancy(U, V), 0.268798)
    close(coral_loss(A, B), 10.5)
    close(coral_loss(A, B, original=True), 2.375)
    close(mmd_loss(A, B), -0.674166)
    disparity = margin_disparity(torch.cat([S, U]), torch.cat([X, V]))
    assert disparity.item() == pytest.approx(5.1995, abs=1e-4)


@given(seeds, st.integers(1, 9), st.integers(2, 9))
def test_mcc_and_its_gradient_follow_the_confusion_matrix(seed, rows, classes):
    logits = (5 * noise(seed, rows, classes)).requires_grad_()
    q = (logits / 2.5).softmax(dim=1)
    weights = (1 + (q * q.log()).sum(dim=1).exp()).detach()
    matrix = F.normalize(q.T @ (weights[:, None] * q), p=1, dim=1)
    losses = (matrix.sum() - matrix.trace()) / classes, confusion_loss(logits)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in losses))


@given(seeds, st.integers(2, 8))
def test_linear_mmd_pairs_each_row_with_the_next(seed, n):
    s, t = noise(seed, 2, n, 3)
    mean = torch.cdist(*[torch.cat([s, t])] * 2).square().mean()

    def k(x, y):
        return sum((-(x - y).square().sum(1) / (2 * 2.0**j * mean)).exp() for j in range(-3, 2))

    s_next, t_next = s.roll(-1, 0), t.roll(-1, 0)
    expected = (k(s, s_next) + k(t, t_next) - k(s, t_next) - k(s_next, t)).mean()
    torch.testing.assert_close(mmd_loss(s, t, linear=True), expected)


def test_the_source_is_the_first_half_of_the_domain_loss():
    scores = tensor([2, 1, -1, 0.5])
    expected = -(F.logsigmoid(scores[:2]).mean() + F.logsigmoid(-scores[2:]).mean()) / 2
    close(domain_loss(scores), expected.item())


@pytest.mark.parametrize("scale", [0.0, 1e4])
def test_extreme_inputs_give_finite_losses_and_gradients(scale):
    values = (scale * noise(0, 8, 4)).float().requires_grad_()
    halves = values.chunk(2)
    for loss in (
        confusion_loss(values),
        mmd_loss(*halves),
        coral_loss(*halves),
        margin_disparity(values, values),
    ):
        assert (
            loss.isfinite()
            and torch.autograd.grad(loss, values, retain_graph=True)[0].isfinite().all()
        )


def test_centroids_correct_a_stray_prediction_and_invent_no_class():
    truth = torch.arange(20) % 2
    features = 5 * F.one_hot(truth, 4) + 0.1 * noise(0, 20, 4)
    guesses = truth.clone()
    guesses[0] = 1
    assert torch.equal(centroid_labels(features, 2.0 * F.one_hot(guesses, 3).double()), truth)
