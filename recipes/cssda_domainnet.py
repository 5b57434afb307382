"""cSSDA on DomainNet-126: seven tasks, ResNet-34, 50,000 steps."""

from hf_uda import Published, Recipe, run_recipe

RECIPE = Recipe(
    dataset="domainnet",
    methods=["cssda"],
    settings={
        "model": "resnet34.tv_in1k",
        "mode": "finetune",
        "shots": 3,
        "max_steps": 50000,
        "lr_decay": 5.0,
        "consistency_ramp": 0.4,
    },
    method_settings={
        "mme_sla": {"sla_warmup": 0.06},
        "cdac_sla": {"sla_warmup": 0.1},
        "cssda": {"sla_warmup": 0.1},
    },
    published={
        1: [
            Published("S+T", "ResNet-34", [55.6, 60.6, 56.8, 50.8, 56.0, 46.3, 71.8]),
            Published("CDAC+SLA", "ResNet-34", [79.2, 75.2, 77.2, 68.1, 71.7, 71.7, 80.4]),
            Published("cSSDA", "ResNet-34", [80.5, 76.1, 77.8, 68.9, 71.9, 72.0, 81.1]),
        ],
        3: [
            Published("S+T", "ResNet-34", [60.0, 62.2, 59.4, 55.0, 59.5, 50.1, 73.9]),
            Published("CDAC+SLA", "ResNet-34", [80.9, 75.2, 80.2, 70.8, 72.4, 73.5, 82.5]),
            Published("cSSDA", "ResNet-34", [82.0, 76.4, 81.2, 72.1, 74.1, 73.8, 82.9]),
        ],
    },
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
