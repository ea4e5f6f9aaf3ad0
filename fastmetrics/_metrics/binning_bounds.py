"""How far the scores that `max_bins` has merged can move an area."""

import numpy as np

from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._kernels.layout import Floats

_ROUNDING = 1e-14  # how far bounds are widened, so that rounding cannot put the truth outside


def area_bounds(auc: Floats, bins: SortedCurves) -> tuple[Floats, Floats]:
    """Return hard limits on each exact AUC, given that of the bins."""
    if bins.dropped is None:
        return auc, auc
    share = bins.measure("tied_share", 0, bins.mixed)
    margin = share / 2 + _ROUNDING * (share > 0)
    return np.maximum(auc - margin, 0), np.minimum(auc + margin, 1)


def precision_from_ties(bins: SortedCurves, weighted: bool) -> Floats:
    """Bound the average precision that the worst curve owes to tying the positives of a bin."""
    return bins.measure("precision_from_ties", 0 if weighted else 1, bins.mixed)
