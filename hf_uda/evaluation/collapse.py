"""Did adapting drain the classes that the baseline was sure of?"""

from typing import Any

import numpy as np

MAX_LOST_SHARE = 0.3


def check_collapse(
    adapted: np.ndarray, baseline: np.ndarray, baseline_confidence: np.ndarray, classes: int
) -> dict[str, Any]:
    """Compare the two models' predicted classes on the target. Equal shares are never assumed.

    Adapting rightly moves the baseline's unsure guesses, and empties classes that the target lacks.
    But a class should keep about as many images as the baseline's surer half of predictions gives
    it. Falling short of that catches both the merging of classes and the scattering of a large one.
    """
    sure = baseline[baseline_confidence >= np.median(baseline_confidence)]
    expected, found = (np.bincount(labels, minlength=classes) for labels in (sure, adapted))
    lost = float(np.maximum(expected - found, 0).sum() / len(sure))
    return {
        "collapsed": lost > MAX_LOST_SHARE,
        "lost_share": lost,
        "changed_share": float((adapted != baseline).mean()),
    }
