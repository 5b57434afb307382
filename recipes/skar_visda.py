"""SKAR on VisDA-2017, synthetic to real: ResNet-101, 30,000 steps. Needs --data_dir."""

from hf_uda import Recipe, run_recipe

RECIPE = Recipe(
    dataset="visda",
    methods=["skar"],
    settings={"model": "resnet101.tv_in1k", "mode": "finetune", "max_steps": 30000},
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
