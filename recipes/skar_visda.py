"""SKAR on VisDA-2017, synthetic to real: ResNet-101, 30,000 steps. Needs --data_dir."""

from hf_uda import Published, Recipe, run_recipe

CLASSES = (
    "aeroplane bicycle bus car horse knife motorcycle person plant skateboard train truck".split()
)
SOURCE_ONLY = [55.1, 53.3, 61.9, 59.1, 80.6, 17.9, 79.7, 31.2, 81.0, 26.5, 73.5, 8.5]
SKAR = [93.3, 75.9, 83.8, 70.1, 93.1, 88.8, 92.7, 76.7, 90.2, 83.3, 89.2, 49.1]

RECIPE = Recipe(
    dataset="visda",
    methods=["skar"],
    settings={"model": "resnet101.tv_in1k", "mode": "finetune", "max_steps": 30000},
    published={
        None: [
            Published(
                "Source only", "ResNet-101", [52.4], dict(zip(CLASSES, SOURCE_ONLY, strict=True))
            ),
            Published("SKAR", "ResNet-101", [82.2], dict(zip(CLASSES, SKAR, strict=True))),
        ]
    },
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
