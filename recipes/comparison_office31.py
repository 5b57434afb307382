"""The comparison methods on Office-31, with TLlib's settings and ResNet-50. Needs --data_dir."""

from hf_uda import Recipe, run_recipe

RECIPE = Recipe(
    dataset="office31",
    methods=["source_only", "dann", "cdan", "mcc", "mdd", "dan", "coral", "mcd", "shot", "skar"],
    settings={"model": "resnet50.tv_in1k", "mode": "finetune"},
    method_settings={"dan": {"linear_mmd": True}},
    keep_models=False,
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
