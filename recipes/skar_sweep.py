"""SKAR's sensitivity to a1 and a2 on Office-31: 36 settings of six tasks. Needs --data_dir."""

from functools import partial
from itertools import product

from hf_uda import Recipe, run_recipe
from hf_uda.analysis import grid_sweep

WEIGHTS = (0.1, 0.25, 0.5, 1.0, 1.5, 2.0)

RECIPE = Recipe(
    dataset="office31",
    settings={"method": "skar", "model": "resnet50.tv_in1k", "mode": "finetune"},
    variants={
        f"a1={a1:g}, a2={a2:g}": {"entropy_weight": a1, "balance_weight": a2}
        for a1, a2 in product(WEIGHTS, WEIGHTS)
    },
    figures={"sweep.png": partial(grid_sweep, x="entropy_weight", y="balance_weight")},
    keep_models=False,
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
