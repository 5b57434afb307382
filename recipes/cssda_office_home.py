"""cSSDA on Office-Home: twelve tasks, ResNet-34, 10,000 steps. Needs --data_dir."""

from hf_uda import Recipe, run_recipe

RECIPE = Recipe(
    dataset="office_home",
    methods=["cssda"],
    settings={"model": "resnet34.tv_in1k", "mode": "finetune", "shots": 3},
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
