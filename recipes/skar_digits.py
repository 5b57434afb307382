"""SKAR on SVHN, MNIST and USPS: networks trained from scratch for 200 epochs."""

from hf_uda import Published, Recipe, run_recipe

RECIPE = Recipe(
    dataset="digits",
    methods=["skar"],
    settings={"model": "digits_small", "mode": "finetune"},
    task_settings={"svhn:mnist": {"model": "digits_large"}},
    published={
        None: [
            Published("Source only", "digit networks", [67.1, 76.7, 79.7, 63.4]),
            Published("SKAR", "digit networks", [99.3, 95.5, 97.8, 96.7]),
        ]
    },
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
