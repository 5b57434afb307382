"""cSSDA's sensitivity to the vMF loss's weight and temperature, 3-shot. Needs --data_dir."""

from functools import partial

from hf_uda import Recipe, run_recipe
from hf_uda.analysis import line_sweeps

CHOSEN = {"vmf_weight": 0.2, "vmf_temperature": 0.7}

RECIPE = Recipe(
    dataset="office_home",
    tasks=["Art:Clipart"],
    settings={"method": "cssda", "model": "resnet34.tv_in1k", "mode": "finetune", "shots": 3},
    variants={
        "as published": CHOSEN,
        **{f"weight {w}": CHOSEN | {"vmf_weight": w} for w in (0.0, 0.1, 0.5, 1.0, 2.0)},
        **{f"tau {tau}": CHOSEN | {"vmf_temperature": tau} for tau in (0.05, 0.1, 0.3, 1.0, 2.0)},
    },
    figures={"sweeps.png": partial(line_sweeps, usual=CHOSEN)},
    keep_models=False,
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
