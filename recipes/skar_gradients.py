"""SKAR's gradient plot: how its two target terms pull on one logit. Needs no data."""

from hf_uda import run_drawing
from hf_uda.analysis import gradient_plot

if __name__ == "__main__":
    raise SystemExit(run_drawing({"gradients.png": gradient_plot}))
