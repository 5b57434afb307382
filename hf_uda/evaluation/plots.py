"""The report's pictures, as PNG bytes. No user's text is drawn: that stays in the page's HTML."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

_NOT_TERMS = {"step", "epoch", "learning_rate", "grad_norm"}


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return buffer.getvalue()


def loss_curves(history: Sequence[Mapping[str, Any]]) -> bytes | None:
    """One panel per term, since their scales differ."""
    logs = [entry for entry in history if "loss" in entry]
    terms = [
        name for name in dict.fromkeys(k for log in logs for k in log) if name not in _NOT_TERMS
    ]
    terms = [name for name in terms if not name.startswith(("train_", "total_"))]
    if not terms:
        return None
    columns = min(len(terms), 5 if len(terms) == 5 else 4)
    rows = -(-len(terms) // columns)
    figure = Figure(figsize=(10, 2.2 * rows), layout="constrained")
    for number, name in enumerate(terms, start=1):
        axes = figure.add_subplot(rows, columns, number)
        points = np.array([(log["step"], log[name]) for log in logs if name in log])
        axes.plot(*points.T, color="#1f6fb2", marker="." if len(points) < 10 else None)
        axes.set_title(
            "total" if name == "loss" else name.replace("_", " "), fontsize=10, parse_math=False
        )
        axes.set_xlabel("step", fontsize=9)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    return _png(figure)


def domain_map(panels: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> bytes:
    """t-SNE of (source logits, target logits) per panel; the target is coloured by prediction."""
    figure = Figure(figsize=(5 * len(panels), 4.8), layout="constrained")
    for number, (title, (source, target)) in enumerate(panels.items(), start=1):
        points = flatten(np.concatenate([source, target]))
        axes = figure.add_subplot(1, len(panels), number, xticks=[], yticks=[], title=title)
        (x, y), count = points.T, len(source)
        axes.scatter(x[:count], y[:count], s=42, color="#cfd4da", linewidths=0, label="source")
        colours = class_colours(target.argmax(axis=1))
        axes.scatter(x[count:], y[count:], s=11, c=colours, linewidths=0, label="target")
        axes.spines[:].set_color("#cfd4da")
    if count:
        figure.legend(
            *axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
        )
    return _png(figure)


def class_colours(classes: np.ndarray) -> np.ndarray:
    # The order separates tab20's pairs of like shades, and leaves out its greys.
    palette = colormaps["tab20"](
        [i for start in (0, 1) for i in range(start, 20, 2) if i // 2 != 7]
    )
    return palette[classes % len(palette)]


def flatten(logits: np.ndarray) -> np.ndarray:
    """t-SNE, or for too few points their first two coordinates."""
    centred = logits - logits.mean(axis=1, keepdims=True)
    if len(centred) < 10 or not centred.std(axis=0).any():
        return centred[:, :2]
    tsne = TSNE(perplexity=min(30, len(centred) / 4), max_iter=500, random_state=0)
    return tsne.fit_transform(centred)


def confusion_matrix(counts: np.ndarray) -> bytes:
    """Rows are true classes, scaled to sum to 1. Ticks are the page's class numbers."""
    figure = Figure(figsize=(6.4, 5.6) if len(counts) <= 100 else (10, 9), layout="constrained")
    axes = figure.add_subplot(xlabel="predicted class number", ylabel="true class number")
    image = draw_confusions(axes, counts)
    if len(counts) <= 32:
        axes.set(xticks=range(len(counts)), yticks=range(len(counts)))
        axes.tick_params(labelsize=7)
    figure.colorbar(image, label="share of the true class", shrink=0.8)
    return _png(figure)


def draw_confusions(axes: Any, counts: np.ndarray) -> Any:
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    for row, column in np.argwhere(counts) if len(counts) <= 12 else ():
        colour = "white" if shares[row, column] > 0.35 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=8)
    return axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="nearest")
