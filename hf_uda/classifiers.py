"""Loading a finished classifier, hf-uda's or anyone's, as two steps: prepare and classify."""

from typing import Any, Protocol

import numpy as np
import torch

from hf_uda.data.decoding import decode, stored_pixels
from hf_uda.errors import InputError, first_line
from hf_uda.inference import Embedder, default_batch_size
from hf_uda.models.checkpoints import read_config
from hf_uda.models.export import Export, load_export
from hf_uda.runtime import has_native_bf16


class Classifier(Protocol):
    classes: list[str]
    batch_size: int
    device: torch.device

    def prepare(self, data: bytes) -> Any:
        """One encoded picture as the model's input. Called on several threads."""

    def logits(self, prepared: list[Any]) -> np.ndarray: ...


class OwnClassifier:
    """Runs an export exactly as the evaluation at the end of its training did."""

    def __init__(self, export: Export, device: torch.device, bf16: bool, batch_size: int | None):
        self.device = device
        self.embedder = Embedder(export.backbone, export.preprocessing, device, bf16, batch_size)
        self.head, self.classes, self.batch_size = (
            export.head,
            export.classes,
            self.embedder.batch_size,
        )

    def prepare(self, data: bytes) -> np.ndarray:
        return stored_pixels(data, self.embedder.preprocessing)

    @torch.no_grad()
    def logits(self, prepared: list[np.ndarray]) -> np.ndarray:
        return self.head(self.embedder(np.stack(prepared)).cpu()).numpy()


class TransformersClassifier:
    """Any `AutoModelForImageClassification`, with its own image processor."""

    def __init__(
        self, name: str, device: torch.device, bf16: bool, batch_size: int | None, **loading: Any
    ):
        from transformers import AutoImageProcessor, AutoModelForImageClassification

        try:
            model, report = AutoModelForImageClassification.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, **loading
            )
            self.processor = AutoImageProcessor.from_pretrained(name, **loading)
        except (
            Exception
        ) as error:  # Downloads, formats and each architecture's checks all end here.
            if "trust_remote_code" in str(error):
                raise InputError(
                    f"The model {name} runs its own code. If you trust it, add --trust_remote_code."
                ) from error
            raise InputError(
                f"Cannot load {name} as an image classifier: {first_line(error)}"
            ) from error
        if report["missing_keys"] or model.config.num_labels < 2:
            raise InputError(
                f"The model {name} has no trained classifier; `hf-uda adapt` makes one."
            )
        self.model, self.device, self.bf16 = model.eval().to(device), device, bf16
        self.classes = [str(model.config.id2label[i]) for i in range(model.config.num_labels)]
        self.batch_size = batch_size or default_batch_size(224, device)

    def prepare(self, data: bytes) -> Any:
        return self.processor(
            images=decode(data, at_least=1024).convert("RGB"), return_tensors="pt"
        )

    @torch.no_grad()
    def logits(self, prepared: list[Any]) -> np.ndarray:
        if len({one["pixel_values"].shape for one in prepared}) > 1:
            return np.concatenate([self.logits([one]) for one in prepared])
        inputs = {
            key: torch.cat([one[key] for one in prepared]).to(self.device) for key in prepared[0]
        }
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return self.model(**inputs).logits.float().cpu().numpy()


def load_classifier(
    name: str,
    device: torch.device,
    *,
    bf16: bool | None = None,
    batch_size: int | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
) -> Classifier:
    config = read_config(name, revision)
    if "hf_uda" in config:
        export = load_export(name, config, revision)
        # A model that was scored in fp32 stays in fp32, so that its figures repeat.
        bf16 = export.bf16 and has_native_bf16(device) if bf16 is None else bf16
        return OwnClassifier(export, device, bf16, batch_size)
    bf16 = has_native_bf16(device) if bf16 is None else bf16
    return TransformersClassifier(
        name, device, bf16, batch_size, revision=revision, trust_remote_code=trust_remote_code
    )
