"""cSSDA's ablation on Office-Home, 3-shot: where the vMF loss is applied. Needs --data_dir."""

from hf_uda import Published, Recipe, run_recipe
from hf_uda.analysis import variant_dots

PAPER = {"no vMF term": 65.6, "on the source": 67.24, "on the target": 67.36, "on both": 67.94}

RECIPE = Recipe(
    dataset="office_home",
    tasks=["Art:Clipart"],
    settings={"method": "cssda", "model": "resnet34.tv_in1k", "mode": "finetune", "shots": 3},
    variants={
        "no vMF term": {"vmf_source": False, "vmf_target": False},
        "on the source": {"vmf_target": False},
        "on the target": {"vmf_source": False},
        "on both": {},
    },
    published={3: [Published(name, "ResNet-34", [figure]) for name, figure in PAPER.items()]},
    figures={"ablation.png": variant_dots},
    keep_models=False,
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
