"""SKAR on Office-31: six tasks, ResNet-50, 50 epochs. Needs --data_dir."""

from hf_uda import Recipe, run_recipe

RECIPE = Recipe(
    dataset="office31",
    methods=["skar"],
    settings={"model": "resnet50.tv_in1k", "mode": "finetune"},
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
