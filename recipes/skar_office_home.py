"""SKAR on Office-Home: twelve tasks, ResNet-50, 50 epochs."""

from hf_uda import Recipe, run_recipe

RECIPE = Recipe(
    dataset="office_home",
    methods=["skar"],
    settings={"model": "resnet50.tv_in1k", "mode": "finetune", "global_batch_size": 64},
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
