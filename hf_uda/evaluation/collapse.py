"""Did adapting merge classes that the baseline kept apart?"""

from typing import Any

import numpy as np

# The share of the baseline's surest predictions that may lie in classes which adapting emptied.
MAX_LOST_SHARE = 0.3
_EMPTIED_BELOW = 0.1


def check_collapse(
    adapted: np.ndarray, baseline: np.ndarray, baseline_confidence: np.ndarray, classes: int
) -> dict[str, Any]:
    """Compare the two models' predicted classes on the target. Equal shares are never assumed.

    A target that lacks classes rightly empties them, but the baseline's guesses for such classes
    are unsure ones. So only the more confident half of its predictions is counted.
    """
    before, after = (np.bincount(labels, minlength=classes) for labels in (baseline, adapted))
    emptied = after < _EMPTIED_BELOW * before
    sure = baseline[baseline_confidence >= np.median(baseline_confidence)]
    lost = float(emptied[sure].mean())
    return {
        "collapsed": lost > MAX_LOST_SHARE,
        "lost_share": lost,
        "emptied_classes": int(emptied.sum()),
        "changed_share": float((adapted != baseline).mean()),
    }
