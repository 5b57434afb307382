"""Would ONNX Runtime, in fp32 or int8, embed faster at equal accuracy?

Each image is run alone, since int8's scales would otherwise depend on the rest of its batch.
`same label` compares a head that was trained on int8 embeddings with itself on exact ones, which
is what a user of the exported model would get.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from benchmarks import common
from hf_uda.data.pixels import Pixels
from hf_uda.inference import Embedder
from hf_uda.runtime import has_native_bf16, keep_freed_memory
from hf_uda.trainers.feeds import EmbeddingFeed

Embed = Callable[[np.ndarray], Any]
CPU = torch.device("cpu")


def runtimes(folder: Path) -> dict[str, Embed]:
    base = common.backbone()
    preprocessing, exact, rounded = base.spec.preprocessing, folder / "a.onnx", folder / "b.onnx"
    example = torch.zeros(1, 3, preprocessing.size, preprocessing.size)
    torch.onnx.export(base.module, (example,), exact, dynamo=False, input_names=["x"])
    quantize_dynamic(
        exact, rounded, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
    )

    def session(file: Path) -> Embed:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        model, centre = onnxruntime.InferenceSession(file, options), preprocessing.centre

        def embed(stored: np.ndarray) -> np.ndarray:
            images = preprocessing.normalise(torch.from_numpy(stored)[:, centre, centre])
            inputs = images.contiguous().numpy()[:, None]
            return np.concatenate([model.run(None, {"x": image})[0] for image in inputs])

        return embed

    own = Embedder(base.module, preprocessing, CPU, has_native_bf16(CPU), batch_size=8)
    return {"hf-uda": own, "ONNX Runtime": session(exact), "ONNX Runtime, int8": session(rounded)}


def speed(ways: dict[str, Embed], pixels: Pixels) -> None:
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    with keep_freed_memory(CPU):
        for name in [*ways] * 5:
            time.sleep(0.2)  # Lets the other runtime's threads stop spinning.
            seconds[name].append(common.timed(ways[name], pixels[range(8)])[1])
    rates = {name: 8 / np.median(times) for name, times in seconds.items()}
    common.print_table(
        ["embedding with", "images/s", "of hf-uda"],
        [[name, f"{rate:.1f}", f"{rate / rates['hf-uda']:.2f}"] for name, rate in rates.items()],
    )


def accuracy(embed: Embed, data: Path) -> None:
    preprocessing, known, rows = common.backbone().spec.preprocessing, {}, []

    def rounded(_: Any, images: Any) -> np.ndarray:
        pixels = Pixels(images, preprocessing)
        for row, digest in enumerate(pixels.digests):
            if digest not in known:
                known[digest] = embed(pixels[[row]])[0]
        return np.stack([known[digest] for digest in pixels.digests])

    for pair, amazon in ((("amazon", "webcam"), "source"), (("webcam", "amazon"), "target")):
        task = common.whole_task(data, "office31", *pair).select(amazon, range(1000))
        figures = []
        for seed in range(3):
            exact = common.train("auto", task, seed=seed)
            with patch.object(EmbeddingFeed, "_embed", rounded):
                quick = common.train("auto", task, seed=seed)
            raw = exact.feed.pooled(task.target) * exact.model.spread + exact.model.centre
            exported = quick.model.trained_head()(raw).argmax(dim=1)
            same = (exported == quick.outputs("target").logits.argmax(dim=1)).float().mean()
            figures.append([common.accuracy(exact), common.accuracy(quick), 100 * same.item()])
        rows.append([" to ".join(pair), *map(common.spread, np.transpose(figures))])
    common.print_table(["1,000 amazon images", "accuracy", "with int8", "same label"], rows)


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("check", choices=["speed", "accuracy"])
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ways = runtimes(Path(folder))
    if args.check == "accuracy":
        accuracy(ways["ONNX Runtime, int8"], args.data)
    else:
        task = common.whole_task(args.data, "office31", "amazon", "webcam")
        speed(ways, Pixels(task.target, common.backbone().spec.preprocessing))


if __name__ == "__main__":
    main()
