import doctest
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from hf_uda import VMFClasses, fit_vmf, vmf_contrastive_loss
from hf_uda.losses import vmf
from hf_uda.trainers.cssda_state import Banks

# kappa, log I_255, log C_512, A_512; from mpmath at 50 digits.
BESSEL = [
    (0, None, 867.968103160394, 0),
    (1e-3, -3099.94222830066, 867.968103159418, 1.953125e-6),
    (1, -1338.46365560054, 867.967126599750, 0.001953117578),
    (10, -751.207795742323, 867.870465455012, 0.01952383402),
    (100, -154.557397027120, 858.379265453291, 0.1884047640),
    (1e3, 963.271879799705, 327.709187339948, 0.7765309329),
    (1e4, 9991.22466739692, -8113.08440154378, 0.9747751034),
    (1e5, 99992.9994735349, -97527.7000089682, 0.9974482513),
    (1e6, 999992.140793797, -996939.682130517, 0.9997445325),
]
# d, kappa, kappa~, r, positive term, logsumexp term, loss
WORKED = [
    (64, (100, 50), (101.146489, 50.869982), (0.841116, 0.480192), -0.837006, 0.762352, -0.074654),
    (
        512,
        (1000, 500),
        (1001.143224, 500.858447),
        (0.887875, 0.525359),
        -0.887464,
        0.808811,
        -0.078653,
    ),
]
Y = torch.tensor([0])


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def example(dimension, kappa):
    z = F.pad(tensor([[0.8, 0.6]]), (0, dimension - 2)).requires_grad_()
    return z, VMFClasses(torch.eye(dimension)[:2].double(), tensor(kappa), tensor([0.75, 0.25]))


@pytest.mark.parametrize(("kappa", "log_i", "log_c", "length"), BESSEL)
def test_bessel_values(kappa, log_i, log_c, length):
    value = tensor(kappa).requires_grad_()
    found = vmf.log_normaliser(value, 512)
    assert found.item() == pytest.approx(log_c, abs=1e-8)
    assert vmf.mean_length(value, 512).item() == pytest.approx(length, abs=1e-8)
    assert torch.autograd.grad(found, value)[0].item() == pytest.approx(-length, abs=1e-8)
    if log_i is not None:
        implied = 255 * math.log(kappa) - 256 * math.log(2 * math.pi) - found.item()
        assert implied == pytest.approx(log_i, abs=1e-8)


@given(dimension=st.integers(16, 128), exponent=st.floats(0, 5))
def test_normaliser_agrees_with_scipy(dimension, exponent):
    kappa, order = 10**exponent, dimension / 2 - 1
    log_i = math.log(special.ive(order, kappa)) + kappa
    expected = order * math.log(kappa) - dimension / 2 * math.log(2 * math.pi) - log_i
    assert vmf.log_normaliser(tensor(kappa), dimension).item() == pytest.approx(expected, abs=3e-6)


@pytest.mark.parametrize(
    ("dimension", "kappa", "tilted", "ratio", "positive", "total", "loss"), WORKED
)
def test_worked_loss(dimension, kappa, tilted, ratio, positive, total, loss):
    z, classes = example(dimension, kappa)
    moved = (classes.concentration[:, None] * classes.mean + z / 0.7).norm(dim=1)
    r = vmf.log_normaliser(classes.concentration, dimension) - vmf.log_normaliser(moved, dimension)
    pull = -vmf.mean_length(classes.concentration, dimension)[0] * 0.8 / 0.7
    found = [
        *moved,
        *r,
        pull,
        (classes.prior.log() + r).logsumexp(0),
        vmf_contrastive_loss(z, Y, classes),
    ]
    assert [x.item() for x in found] == pytest.approx(
        [*tilted, *ratio, positive, total, loss], abs=1e-6
    )


def test_worked_gradient():
    z, classes = example(512, (1000, 500))
    vmf_contrastive_loss(z, Y, classes).backward()
    assert z.grad[0].tolist() == pytest.approx([-0.209655, 0.164402] + [0] * 510, abs=1e-6)


@pytest.mark.parametrize(("dimension", "kappa"), [(64, (100, 50)), (512, (1000, 500))])
def test_loss_agrees_with_monte_carlo(dimension, kappa):
    z, classes = example(dimension, kappa)
    samples = [
        stats.vonmises_fisher(mean, k, seed=0).rvs(8000) @ z[0].detach().numpy() / 0.7
        for mean, k in zip(classes.mean.numpy(), kappa, strict=True)
    ]
    estimate = -samples[0].mean() + np.log(np.exp(samples).mean(axis=1) @ [0.75, 0.25])
    assert vmf_contrastive_loss(z, Y, classes).item() == pytest.approx(estimate, abs=1.5e-3)


@pytest.mark.parametrize("counts", [[0, 0, 0], [1, 0, 0], [1, 1, 1], [0, 5, 1], [2, 2, 0]])
@pytest.mark.parametrize("cancelling", [False, True])
def test_finite_for_empty_single_and_capped_classes(counts, cancelling):
    counts = tensor(counts)
    classes = fit_vmf(torch.eye(32)[:3] * counts[:, None] * (not cancelling), counts)
    assert classes.concentration.tolist() == [1e5 * bool(n and not cancelling) for n in counts]
    z = torch.cat([torch.eye(32)[:2], -torch.eye(32)[:1]]).requires_grad_()
    loss = vmf_contrastive_loss(z, torch.arange(3), classes)
    loss.backward()
    assert loss.isfinite() and z.grad.isfinite().all()


def test_few_dimensions_are_refused():
    with pytest.raises(ValueError, match="8 dimensions"):
        vmf_contrastive_loss(torch.eye(8)[:1], Y, fit_vmf(torch.eye(8)[:2], torch.ones(2)))


def test_documented_example():
    assert doctest.testmod(vmf) == (0, 2)


@pytest.mark.parametrize("batch", [1, 2])
def test_bank_does_not_depend_on_batching(batch):
    banks = Banks(2, 512)
    for rows in F.pad(tensor([[1, 0], [0.6, 0.8]]), (0, 510)).split(batch):
        banks.add(rows, torch.zeros(len(rows), dtype=torch.long))
    assert (banks.sums[0, 0] / 2).norm().item() == pytest.approx(0.894427, abs=1e-6)
    assert banks.densities("cpu").concentration[0].item() == pytest.approx(2286.1559, abs=1e-4)


def test_a_pass_replaces_only_the_classes_that_it_saw():
    banks, unit = Banks(2, 16), torch.eye(16)
    banks.add(unit[:2], torch.tensor([0, 1]))
    banks.end_pass()
    banks.add(unit[2:3], torch.tensor([0]))
    assert banks.counts.tolist() == [[2, 1], [1, 0]]
    banks.end_pass()
    assert banks.counts.tolist() == [[1, 1], [0, 0]]
    assert torch.equal(banks.sums[0].float(), unit[[2, 1]])
