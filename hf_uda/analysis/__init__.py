"""The papers' figures, drawn from a recipe's finished runs. These are a `Recipe`'s `figures`."""

from hf_uda.analysis.classes import confusion_matrices, feature_maps
from hf_uda.analysis.curves import training_curves
from hf_uda.analysis.gradients import gradient_plot
from hf_uda.analysis.sweeps import grid_sweep, line_sweeps, variant_dots

__all__ = [
    "confusion_matrices",
    "feature_maps",
    "gradient_plot",
    "grid_sweep",
    "line_sweeps",
    "training_curves",
    "variant_dots",
]
