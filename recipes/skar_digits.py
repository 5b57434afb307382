"""SKAR on SVHN, MNIST and USPS: networks trained from scratch for 200 epochs."""

from hf_uda import Recipe, run_recipe

RECIPE = Recipe(
    dataset="digits",
    methods=["skar"],
    settings={"model": "digits_small", "mode": "finetune"},
    task_settings={"svhn:mnist": {"model": "digits_large"}},
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
