import numpy as np
import pytest
import timm
import torch

from hf_uda.inference import Embedder
from hf_uda.preprocessing import Preprocessing
from tests.support import TINY_VIT, picture


@pytest.mark.parametrize(
    ("architecture", "options", "tokens"),
    [
        ("vit_tiny_patch16_224", {}, 1),
        ("vit_small_patch14_reg4_dinov2", {}, 1),
        ("vit_tiny_patch16_224", {"global_pool": "avg"}, 17),
        ("vit_tiny_patch16_224", {"global_pool": "map"}, 17),
        ("deit_tiny_distilled_patch16_224", {}, 18),
    ],
)
def test_skipping_unread_tokens_changes_no_embedding(architecture, options, tokens):
    model = timm.create_model(
        architecture, num_classes=0, **TINY_VIT | options | {"depth": 2}
    ).eval()
    preprocessing, seen = Preprocessing(32, crop_pct=1.0), []
    stored = np.stack([picture(k, 0, size=(32, 32)) for k in range(3)])
    embedder = Embedder(model, preprocessing, torch.device("cpu"), bf16=False, batch_size=4)
    embedder.module.blocks[-1].mlp.register_forward_hook(
        lambda _, __, out: seen.append(out.shape[1])
    )
    torch.testing.assert_close(
        embedder(stored), model(preprocessing.normalise(torch.tensor(stored)))
    )
    assert seen == [tokens]
