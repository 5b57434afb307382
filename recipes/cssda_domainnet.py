"""cSSDA on DomainNet-126: seven tasks, ResNet-34, 50,000 steps."""

from hf_uda import Recipe, run_recipe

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
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
