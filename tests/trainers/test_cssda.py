import pytest
import torch

from hf_uda import InputError, load_task
from tests.support import write_folders

MODES = pytest.mark.parametrize("mode", ["frozen", "finetune"])


@MODES
def test_without_its_vmf_terms_cssda_is_cdac_sla_bit_for_bit(fit, mode, resnet):
    settings = {"mode": mode, "model": resnet}
    expected = fit("cdac_sla", **settings)
    assert torch.equal(fit("cssda", vmf_source=False, vmf_target=False, **settings), expected)
    for one_off in ("vmf_source", "vmf_target"):
        assert not torch.equal(fit("cssda", **{one_off: False}, **settings), expected)


@pytest.mark.parametrize(
    "change",
    [
        {"sla": False},
        {"consistency_weight": 0.0},
        {"vmf_weight": 0.0},
        {"pseudo_label_threshold": 0.0},
    ],
)
def test_a_short_run_uses_every_term(fit, change):
    assert not torch.equal(fit("cssda", **change), fit("cssda"))


def test_a_full_run_has_the_papers_schedule(make_trainer, resnet):
    trainer = make_trainer(
        "cssda", mode="finetune", model=resnet, max_steps=-1, global_batch_size=None
    )
    args = trainer.args
    assert (args.max_steps, args.global_batch_size, args.weight_decay) == (10_000, 24, 1e-3)
    assert [trainer.lr_factor(i) for i in (1999, 2000, 3000)] == pytest.approx(
        [1.1999**-0.75, 1, 1.1**-0.75]
    )
    refreshed, outputs = [], trainer.outputs("target")
    for step in range(3001):
        trainer.outputs = lambda _, step=step: refreshed.append(step) or outputs
        trainer.refresh(step)
    assert refreshed == [2000, 2500, 3000]
    assert make_trainer("source_target").args.weight_decay == 5e-4


def test_evaluation_leaves_banks_and_centres_alone(make_trainer):
    trainer = make_trainer("cssda")
    trainer.train()
    before = {k: v.clone() for k, v in trainer.model.auxiliary.state_dict().items()}
    trainer.evaluate()
    assert before["banks.counts"].sum() > 0 and before["centres.known"].any()
    torch.testing.assert_close(trainer.model.auxiliary.state_dict(), before, rtol=0, atol=0)


@MODES
def test_classes_may_lack_labelled_images(fit, source, target, tmp_path, mode):
    task = load_task(source, target, write_folders(tmp_path, {"bird": 1}, shift=26))
    assert fit("cssda", task=task, mode=mode).isfinite().all()


def test_labels_are_required(make_trainer, source, target):
    with pytest.raises(InputError, match="--shots"):
        make_trainer("cssda", load_task(source, target))
