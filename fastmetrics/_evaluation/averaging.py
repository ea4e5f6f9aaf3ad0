"""What `Metrics.compute` makes of the estimates of its classes, labels or outputs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmetrics._estimates.estimate import Estimate
from fastmetrics._estimates.operations import reduce
from fastmetrics._estimates.sections import Section
from fastmetrics._inputs.labels import positions
from fastmetrics._kernels.layout import Array


def typed(estimate: Estimate) -> Array:
    """Return the values, as integers if they are counts."""
    return estimate.value.astype(np.int64) if estimate.is_integer else estimate.value


def by_label(each: Section, names: Iterable[str], labels: Array) -> dict[str, Any]:
    """Put the classes in the order of `labels`. One that never occurred gets NaN."""
    assert each.index.labels is not None
    places, found = positions(labels, each.index.labels), each.estimates
    values = {name: np.append(own.value, np.nan).take(places) for name, own in found.items()}
    return {name: values.get(name, np.full(len(labels), np.nan)) for name in names}


def without_class(each: Section, ignored: Any) -> dict[str, Estimate]:
    """Take the macro averages again, if a class is ignored as a truth but was predicted."""
    assert each.index.labels is not None
    if ignored is None or (kept := each.index.labels.astype(object) != ignored).all():
        return {}
    means = {name: own for name, own in each.estimates.items() if own.recipe.is_macro_average}
    return {name: reduce(_some(own, kept), "class") for name, own in means.items()}


def over_columns(section: Section, has_weight: Array) -> dict[str, Estimate]:
    """Reduce over the columns of a matrix. A macro average skips a label that never occurs."""
    found, occurs = section.estimates, has_weight
    if "n_positive" in found and "fp" in found:
        occurs = (found["n_positive"].value > 0) | (found["fp"].value > 0)
    kept = {"mean with zeros": occurs}
    some = {name: _some(e, kept.get(e.recipe.reduction, has_weight)) for name, e in found.items()}
    return {name: reduce(own, 0) for name, own in some.items()}


def _some(estimate: Estimate, kept: Array) -> Estimate:
    return estimate.take(np.flatnonzero(kept), estimate.index.select(kept))


def is_approximate(sections: list[Section], name: str) -> bool:
    """Say whether merged scores leave a metric uncertain. One with hard bounds is their middle."""
    estimates = (section.estimates[name] for section in sections if name in section.estimates)
    bounds = (own.bounds for own in estimates if not own.recipe.binning.hard_bounds)
    return any(np.less(*pair).any() for pair in bounds if pair)
