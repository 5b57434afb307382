"""The optimiser that the settings describe."""

import torch

from hf_uda.models.classifier import AdaptationModel
from hf_uda.trainers.config import DomainAdaptationConfig


def create_optimizer(model: AdaptationModel, args: DomainAdaptationConfig) -> torch.optim.Optimizer:
    """The head comes first, so that the logged rate is `learning_rate`."""
    settings = args.settings()
    rate = settings["learning_rate"]
    head = [p for name, p in model.named_parameters() if not name.startswith("backbone.")]
    groups = [{"params": head, "lr": rate}]
    if model.backbone is not None:
        slower = rate * settings["backbone_lr_scale"]
        groups.append({"params": list(model.backbone.parameters()), "lr": slower})
    shared = {
        "weight_decay": settings["weight_decay"],
        "fused": args.device.type in ("cpu", "cuda"),
    }
    if args.optim == "sgd":
        nesterov = bool(args.nesterov and args.momentum)
        return torch.optim.SGD(groups, momentum=args.momentum, nesterov=nesterov, **shared)
    betas = (args.adam_beta1, args.adam_beta2)
    return torch.optim.AdamW(groups, betas=betas, eps=args.adam_epsilon, **shared)
