"""Run by `make gpu`."""

import numpy as np
import pytest
import torch
from transformers import TrainerCallback

import hf_uda
from hf_uda import METHODS
from hf_uda.data.augment import KINDS, ImageAugmenter
from hf_uda.preprocessing import Preprocessing
from tests.support import picture, read_csv

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"),
]


class ForbidWaiting(TrainerCallback):
    """Watches one step that falls between SLA's and SHOT's refreshes and between logs."""

    watched = False

    def on_step_begin(self, args, state, control, **_):
        if state.global_step == 19:
            self.watched = True
            torch.cuda.set_sync_debug_mode("error")

    def on_step_end(self, *_, **__):
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("method", sorted(METHODS))
def test_a_step_never_waits_for_the_host(fit, resnet, method):
    watch = ForbidWaiting()
    try:
        fit(method, mode="finetune", model=resnet, max_steps=64, bf16=None, callbacks=[watch])
    finally:
        watch.on_step_end()
    assert watch.watched


@pytest.mark.parametrize("kind", KINDS)
def test_views_are_the_cpus(kind):
    images = torch.tensor(np.stack([picture(i, i) for i in range(32)]))
    augmenter = ImageAugmenter(Preprocessing(35), False, True, 32, slice(None))
    on_cpu, on_gpu = (augmenter.view(x, kind, (0,)).cpu().int() for x in (images, images.cuda()))
    assert ((on_cpu - on_gpu).abs() > 2).float().mean() < 0.01


@pytest.mark.parametrize("mode", ["frozen", "finetune"])
def test_a_model_trained_on_the_gpu_predicts_alike_on_the_cpu(
    source, target, quick, tmp_path, mode
):
    results = hf_uda.adapt(
        source, target, tmp_path, **quick | {"mode": mode, "max_steps": 60, "bf16": None}
    )
    assert results["hardware"]["device"] == "cuda"
    labels = [row["label"] for row in hf_uda.predict(tmp_path, target, use_cpu=True)]
    assert labels == [row["label"] for row in read_csv(tmp_path / "predictions.csv")]
