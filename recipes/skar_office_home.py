"""SKAR on Office-Home: twelve tasks, ResNet-50, 50 epochs."""

from hf_uda import Published, Recipe, run_recipe

RECIPE = Recipe(
    dataset="office_home",
    methods=["skar"],
    settings={"model": "resnet50.tv_in1k", "mode": "finetune", "global_batch_size": 64},
    published={
        None: [
            Published(
                "Source only",
                "ResNet-50",
                [34.9, 50.0, 58.0, 37.4, 41.9, 46.2, 38.5, 31.2, 60.4, 53.9, 41.2, 59.9],
            ),
            Published(
                "SKAR",
                "ResNet-50",
                [57.1, 78.0, 81.7, 67.2, 76.8, 78.9, 66.7, 56.1, 82.4, 74.6, 59.6, 85.2],
            ),
        ]
    },
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
