"""SKAR's ablation on Office-31: each term left out in turn. Needs --data_dir."""

from hf_uda import Published, Recipe, run_recipe
from hf_uda.analysis import variant_dots

RECIPE = Recipe(
    dataset="office31",
    settings={"method": "skar", "model": "resnet50.tv_in1k", "mode": "finetune"},
    variants={
        "all terms": {},
        "a3=0": {"agreement_weight": 0},
        "eps=0": {"label_smoothing_factor": 0},
        "a2=0": {"balance_weight": 0},
        "a1=a2=0": {"entropy_weight": 0, "balance_weight": 0},
        "a1=0": {"entropy_weight": 0},
        "source only": {"method": "source_only"},
    },
    published={
        None: [
            Published("all terms", "ResNet-50", [94.4, 98.9, 100.0, 93.4, 77.5, 76.0]),
            Published("a3=0", "ResNet-50", [93.9, 98.7, 100.0, 92.8, 76.4, 75.7]),
            Published("eps=0", "ResNet-50", average=88.2),
            Published("a2=0", "ResNet-50", [91.2, 99.1, 100.0, 92.0, 68.4, 64.2]),
            Published("a1=a2=0", "ResNet-50", [86.9, 98.6, 99.9, 88.8, 67.9, 65.4]),
            Published("a1=0", "ResNet-50", [None, None, 93.2], average=73.6),
            Published("source only", "ResNet-50", average=76.1),
        ]
    },
    figures={"ablation.png": variant_dots},
    keep_models=False,
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
