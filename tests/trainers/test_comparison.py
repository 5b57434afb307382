"""What sets each comparison method apart, beyond the contract."""

import pytest
import torch

import hf_uda
from hf_uda import InputError
from hf_uda.losses.adversarial import classifier_discrepancy, domain_loss, margin_disparity
from hf_uda.models.classifier import Outputs
from tests.support import weights


def plain_dann(model, features, logits):
    return domain_loss(model.auxiliary["discriminator"](features))


def plain_cdan(model, features, logits):
    joint = torch.einsum("nk,nd->nkd", logits.softmax(1), features).flatten(1)
    return domain_loss(model.auxiliary["discriminator"](joint))


def plain_mdd(model, features, logits):
    return margin_disparity(logits, model.auxiliary["adversary"](features))


def plain_mcd(model, features, logits):
    heads = model.classifier, model.auxiliary["second"]
    return -3 * classifier_discrepancy(*(head(features[8:]) for head in heads))


@pytest.mark.parametrize(
    ("method", "plain", "settings"),
    [
        ("dann", plain_dann, {}),
        ("cdan", plain_cdan, {"random_map": False}),
        ("mdd", plain_mdd, {}),
        ("mcd", plain_mcd, {"discrepancy_weight": 3, "diversity_weight": 0}),
    ],
)
def test_the_adversary_descends_its_loss_and_the_features_climb_it(
    make_trainer, method, plain, settings
):
    trainer = make_trainer(method, head="mlp", hidden_size=6, reversal_strength=0.5, **settings)
    model = trainer.model
    features = torch.randn(16, 6, requires_grad=True)
    logits = torch.randn(16, 3)
    parts = zip(features.chunk(2), features.chunk(2), logits.chunk(2), strict=True)
    trainer.forward_views = lambda *_: [Outputs(*part) for part in parts]
    trainer.supervised_loss = lambda *_: 0.0
    wanted = [features, next(model.auxiliary.parameters())]
    found = torch.autograd.grad(trainer.compute_loss(model, {"step": 4}), wanted)
    expected = torch.autograd.grad(plain(model, features, logits), wanted)
    assert expected[0].abs().sum() > 0
    torch.testing.assert_close(found[0], -trainer.args.reversal(4) * expected[0])
    torch.testing.assert_close(found[1], expected[1])


@pytest.mark.parametrize("method", ["dann", "cdan", "mdd", "dan", "coral", "mcd"])
def test_a_set_up_that_could_adapt_nothing_is_refused(make_trainer, method):
    with pytest.raises(InputError, match="would adapt nothing"):
        make_trainer(method, head="linear")
    with pytest.raises(InputError, match="global_batch_size is 1"):
        make_trainer(method, global_batch_size=1)


def test_dann_trains_on_labelled_target_images(source, target, quick, tmp_path):
    results = hf_uda.adapt(
        source, target, tmp_path, method="dann", shots=1, no_report=True, **quick
    )
    assert "target_labeled" in results["streams"]
    assert results["baseline"]["method"] == "source_target"


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("cdan", {"entropy_conditioning": True}),
        ("cdan", {"random_map": False}),
        ("dan", {"linear_mmd": True}),
        ("coral", {"original_coral": True}),
        ("shot", {"pseudo_label_weight": 0}),
        ("skar", {"source_first": True}),
    ],
)
def test_an_option_reaches_the_weights(make_trainer, method, option):
    trainers = make_trainer(method), make_trainer(method, **option)
    for trainer in trainers:
        trainer.train()
    assert not torch.equal(*(trainer.outputs("target").logits for trainer in trainers))


@pytest.mark.parametrize(
    ("method", "rate", "steps", "size", "decayed"),
    [
        ("dann", 0.01, 20_000, 256, 1 + 1e-3 * 5000),
        ("mcc", 5e-3, 10_000, 1024, 1 + 1e-3 * 5000),
        ("mdd", 4e-3, 20_000, 1024, 1 + 2e-4 * 5000),
        ("dan", 3e-3, 10_000, 256, 1 + 3e-4 * 5000),
        ("mcd", 1e-3, 10_000, 1024, 1),
    ],
)
def test_a_resnet_gets_the_published_settings(
    make_trainer, resnet, method, rate, steps, size, decayed
):
    trainer = make_trainer(method, model=resnet, mode="finetune", max_steps=-1)
    args = trainer.args
    assert (args.learning_rate, args.max_steps, args.hidden_size) == (rate, steps, size)
    assert trainer.lr_factor(5000) == pytest.approx(decayed**-0.75)


@pytest.mark.parametrize("mode", ["frozen", "finetune"])
def test_shot_starts_from_the_baseline_and_holds_its_classifier(make_trainer, resnet, mode):
    still, moved = (
        make_trainer("shot", mode=mode, model=resnet, adaptation_weight=w, weight_decay=0)
        for w in (0, 1)
    )
    for trainer in (still, moved):
        trainer.train()
    assert torch.equal(still.model.classifier.weight, moved.model.classifier.weight)
    assert not torch.equal(weights(still), weights(moved))
    if mode == "frozen":  # BatchNorm's statistics move even without a gradient.
        torch.testing.assert_close(*(t.outputs("target").logits for t in (still, still.baseline)))
    else:
        assert torch.equal(weights(still), weights(still.baseline))
