"""cSSDA beside its forerunners, 3-shot: curves, confusion matrices and t-SNE. Needs --data_dir."""

from functools import partial

from hf_uda import Recipe, run_recipe
from hf_uda.analysis import confusion_matrices, feature_maps, training_curves

RECIPE = Recipe(
    dataset="office_home",
    tasks=["Art:Clipart"],
    methods=["cdac", "mme_sla", "cdac_sla", "cssda"],
    settings={"model": "resnet34.tv_in1k", "mode": "finetune", "shots": 3, "save_features": True},
    figures={
        "curves.png": training_curves,
        "confusion.png": partial(confusion_matrices, classes=10),
        "tsne.png": partial(feature_maps, classes=10),
    },
    keep_models=False,
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
