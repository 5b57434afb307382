"""Values worked out from the papers' formulas, independently of this code."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from hf_uda import SKARConfig
from hf_uda.analysis.gradients import derivatives
from hf_uda.losses import cdac
from hf_uda.losses.information import bounded_log_prior, entropy_loss, information_terms
from hf_uda.losses.reversal import reverse_gradient
from hf_uda.losses.sla import adapted_labels
from hf_uda.models.classifier import Outputs


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


S, Y = tensor([[2, 0, -1], [0.5, 1.5, 0]]), torch.tensor([0, 1])
U = tensor([[4, 0, -1], [0, 1, 0.5]])
V = tensor([[1, 0.5, 0], [0, 2, -1]])
X = tensor([[2, 1, 0], [1, 0, 0]])


def close(value, expected):
    torch.testing.assert_close(torch.as_tensor(value).double(), tensor(expected), atol=1e-6, rtol=0)


def loss_on(trainer, logits, step=0, **labels):
    """The trainer's own `compute_loss`, on given logits."""
    trainer.forward_views = lambda *_: [Outputs(x, x, x) for x in logits]
    return trainer.compute_loss(trainer.model, {"step": step, "source_labels": Y, **labels})


class TestSKAR:
    @pytest.mark.parametrize(("smoothing", "expected"), [(0.0, 0.317107), (None, 0.567107)])
    def test_fidelity(self, make_trainer, smoothing, expected):
        close(loss_on(make_trainer("skar", label_smoothing_factor=smoothing), [S, U, V]), expected)

    def test_target_terms(self):
        close(entropy_loss(U), 0.574637)
        close(information_terms(U)["balance"], -0.957086)
        close(information_terms(U, V)["agreement"], 0.505292)

    def test_total_at_epoch_25(self, make_trainer):
        close(loss_on(make_trainer("skar", max_steps=50), [S, U, V], step=25), 0.601172)

    def test_gradient(self):
        logits = U.clone().requires_grad_()
        (entropy_loss(logits) + information_terms(logits)["balance"]).backward()
        close(logits.grad, [[-0.039762, 0.027899, 0.011863], [0.136502, -0.083677, -0.052826]])

    @pytest.mark.parametrize(
        ("share", "total"), [(0.2, -0.346574), (0.6, 0.101366), (0.1, -0.549306)]
    )
    def test_the_gradient_plot(self, share, total):
        close(sum(derivatives(tensor([0.5, share]).numpy(), share)), [total, 0])

    def test_schedules_are_constant_within_an_epoch(self, make_trainer):
        trainer = make_trainer("skar", max_steps=500)
        assert isinstance(trainer.args, SKARConfig)
        for offset in (0, 9):
            steps = [10 * t + offset for t in (0, 1, 25, 49)]
            close([trainer.args.ramp(step) for step in steps], [0, 0.024995, 0.554600, 0.841123])
            close([trainer.lr_factor(step) for step in steps], [1, 0.964069, 0.544331, 0.395035])

    @pytest.mark.parametrize(
        ("share", "expected"), [(0.2, -0.346574), (0.6, 0.101366), (0.1, -0.549306)]
    )
    def test_gradient_plot(self, share, expected):
        def row(first):
            return [first, *[(1 - first) / 4] * 4]

        # The other rows bring the batch's mean to `share`; the factor undoes the 1 / n.
        logits = tensor([row(0.5), *[row((10 * share - 0.5) / 9)] * 9]).log().requires_grad_()
        (entropy_loss(logits) + information_terms(logits)["balance"]).backward()
        close(10 * logits.grad[0, 0], expected)

    def test_agreement_moves_both_views(self):
        first, second = U.clone().requires_grad_(), V.clone().requires_grad_()
        information_terms(first, second)["agreement"].backward()
        assert first.grad.abs().sum() > 0 < second.grad.abs().sum()


class TestSemiSupervised:
    @pytest.mark.parametrize(("method", "expected"), [("ent", 0.057464), ("mme", -0.057464)])
    def test_entropy_terms(self, make_trainer, method, expected):
        trainer = make_trainer(method)
        trainer.model.classifier = torch.nn.Identity()
        close(loss_on(trainer, [S, S, U], target_labeled_labels=Y) - 0.317107, expected)

    def test_mme_is_ent_below_the_reversal_and_its_opposite_on_the_classifier(self, make_trainer):
        gradients = {}
        for method in ("ent", "mme"):
            trainer = make_trainer(method)
            model = trainer.model
            pooled = torch.randn(4, 32, generator=torch.Generator().manual_seed(0))
            trainer._unlabelled_loss(0, [model.classify(pooled)]).backward()
            gradients[method] = model.neck[0].weight.grad, model.classifier.weight.grad
        torch.testing.assert_close(gradients["mme"][0], gradients["ent"][0])
        torch.testing.assert_close(gradients["mme"][1], -gradients["ent"][1])

    def test_cdac_terms(self):
        close(cdac.clustering_loss(U, V, torch.eye(2)), -0.491809)
        close(cdac.pseudo_label_loss(U, X), 0.203803)
        close(cdac.consistency_loss(V, X), 0.113311)
        close(
            [30 * cdac.consistency_ramp(i / 2000) for i in (0, 1000, 2000, 9000)],
            [0.202138, 8.595144, 30, 30],
        )

    def test_similarity_compares_sets_of_coordinates(self):
        rows = tensor([[5, 4, 3, 2, 1, 0], [1, 2, 3, 4, 5, 0], [0, 4, 3, 2, 1, 5]])
        assert cdac.same_top_coordinates(rows).int().tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]

    def test_sla(self):
        features, centres = tensor([[20, 0], [12, 16]]), tensor([[16, 12], [0, 20], [12, -16]])
        soft = adapted_labels(features, Y, centres)
        close(soft, [[0.987574, 0.000024, 0.012402], [0.295547, 0.704453, 0]])
        close(F.cross_entropy(S, soft), 0.483508)
        without = adapted_labels(features, Y, centres, torch.tensor([True, True, False]))
        assert without[:, 2].eq(0).all()
        close(without.sum(dim=1), [1, 1])

    def test_reversal(self):
        values = U.clone().requires_grad_()
        result = reverse_gradient(values, 0.5)
        result.sum().backward()
        assert torch.equal(result, U) and values.grad.eq(-0.5).all()


@given(seed=st.integers(0, 1000), scale=st.sampled_from([1, 100, 1e4]), half=st.booleans())
def test_losses_stay_finite_on_extreme_logits(seed, scale, half):
    logits = torch.randn(2, 6, 4, generator=torch.Generator().manual_seed(seed)) * scale
    first, second = (logits.bfloat16() if half else logits).requires_grad_()
    terms = [
        entropy_loss(first),
        information_terms(first)["balance"],
        information_terms(first, second)["agreement"],
        cdac.clustering_loss(first, second, torch.eye(6)),
        cdac.pseudo_label_loss(first, second),
        cdac.consistency_loss(first, second),
    ]
    assert all(term.dtype == torch.float32 and term.isfinite() for term in terms)
    assert torch.autograd.grad(sum(terms), first)[0].isfinite().all()
    assert terms[0] + terms[1] <= 1e-5  # minus a mutual information


def test_bounded_prior_is_uniform_near_balance_and_caps_the_push_beyond():
    close(bounded_log_prior(tensor([0.3, 0.33, 0.37]), 0.3, 1.0).exp(), [1 / 3] * 3)
    shares = tensor([0.99, 0.01 - 1e-9, 1e-9])
    push = shares.log() - bounded_log_prior(shares, 0.3, 1.0)
    close(push[0] - push[1:], [1.3, 1.3])
