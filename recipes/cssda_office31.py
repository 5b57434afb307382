"""cSSDA on Office-31 with its Office-Home settings; the paper has no table for it.

Needs --data_dir.
"""

from hf_uda import Recipe, run_recipe

RECIPE = Recipe(
    dataset="office31",
    methods=["cssda"],
    settings={"model": "resnet34.tv_in1k", "mode": "finetune", "shots": 3},
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
