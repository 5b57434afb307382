"""skada's MCC on Office-31's amazon and webcam, as its examples set it up."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from skada.deep import MCC
from skorch.callbacks import Callback
from torch import Tensor, nn
from torchvision import datasets, transforms

from hf_uda.runtime import default_device, has_native_bf16

CLASSES, DEVICE = 31, default_device()
Domain = tuple[np.ndarray, np.ndarray]


class Network(nn.Module):
    """skada passes a `sample_weight`. `fast` adds what a module can do for itself."""

    def __init__(self, model: nn.Module, fast: bool = False) -> None:
        super().__init__()
        self.model, self.fast = model, fast
        if fast:
            self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, inputs: Tensor, sample_weight: None = None) -> Tensor:
        if not self.fast:
            return self.model(inputs)
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=has_native_bf16(DEVICE)):
            return self.model(inputs.contiguous(memory_format=torch.channels_last)).float()


def resnet(name: str, fast: bool = False) -> Network:
    return Network(timm.create_model(name, pretrained=True, num_classes=CLASSES), fast)


def read(data: Path, domain: str, size: int = 224, count: int | None = None) -> Domain:
    """skada trains on arrays in memory, so it has no decoding or augmentation to pay for later."""
    side = round(size / 0.875)
    steps = [
        transforms.Resize((side, side)),
        transforms.CenterCrop(size),
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
    folder = datasets.ImageFolder(data / "office31" / domain / "images", transforms.Compose(steps))
    rows = np.resize(np.random.default_rng(0).permutation(len(folder)), count or len(folder))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        images, labels = zip(*pool.map(folder.__getitem__, rows), strict=True)
    return np.stack(images), np.array(labels)


class AfterEachStep(Callback):
    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def on_batch_end(self, *_: Any, **__: Any) -> None:
        self.action()


def fit(
    network: Network,
    source: Domain,
    target: np.ndarray,
    after_step: Callable[[], None] = lambda: None,
    **settings: Any,
) -> None:
    """Settings that are not given stay at skada's defaults. Raise KeyboardInterrupt to stop."""
    net = MCC(
        network,
        "model",
        train_split=None,
        verbose=0,
        device=DEVICE.type,
        callbacks=[AfterEachStep(after_step)],
        **settings,
    )
    labels = np.concatenate([source[1], np.full(len(target), -1)])
    net.fit(np.concatenate([source[0], target]), labels, sample_domain=np.where(labels < 0, -1, 1))


@torch.no_grad()
def accuracy(network: Network, domain: Domain) -> float:
    was_training = network.training
    batches = torch.from_numpy(domain[0]).split(8)
    predicted = torch.cat([network.eval()(batch.to(DEVICE)).argmax(dim=1) for batch in batches])
    network.train(was_training)
    return 100 * float(np.mean(predicted.cpu().numpy() == domain[1]))
