"""SKAR on Office-31: six tasks, ResNet-50, 50 epochs. Needs --data_dir."""

from hf_uda import Published, Recipe, run_recipe

RECIPE = Recipe(
    dataset="office31",
    methods=["skar"],
    settings={"model": "resnet50.tv_in1k", "mode": "finetune"},
    published={
        None: [
            Published("Source only", "ResNet-50", [68.4, 96.7, 99.3, 68.9, 62.5, 60.7]),
            Published("SKAR", "ResNet-50", [94.4, 98.9, 100.0, 93.4, 77.5, 76.0]),
        ]
    },
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
