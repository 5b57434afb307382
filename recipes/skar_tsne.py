"""SKAR's t-SNE on Office-31: a source-only model, and that model adapted. Needs --data_dir."""

from functools import partial

from hf_uda import Recipe, run_recipe
from hf_uda.analysis import feature_maps

FURTHER = {"method": "skar", "source_first": True, "agreement_weight": 0}

RECIPE = Recipe(
    dataset="office31",
    tasks=["dslr:webcam"],
    settings={"model": "resnet50.tv_in1k", "mode": "finetune", "save_features": True},
    variants={
        "source only": {"method": "source_only"},
        "then entropy": FURTHER | {"balance_weight": 0},
        "then entropy and balance": FURTHER,
    },
    figures={"tsne.png": partial(feature_maps, classes=15, of="logits")},
    keep_models=False,
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
