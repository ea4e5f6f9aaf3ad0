"""Warnings of arguments that play no part, and of a default that does not suit the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_CURVES
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES, Curves
from fastmetrics._accumulators.tagged import Tagged
from fastmetrics._evaluation.tally import Tally
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs.errors import warn, warn_of_unused
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import drift
from fastmetrics._metrics.entry import Recipe, View

DEFAULT_THRESHOLD = 0.5
_OF_TRUTH_ALONE = "n_positive", "n_negative", "prevalence"


def warn_of_keywords(task: Task) -> None:
    """Check `pos_label` and `max_bins`."""
    if task.pos_label != 1 and task.state not in (CELLS, CURVES):
        rule = "; an item is relevant if its truth is above 0" * bool(task.query)
        warn_of_unused("pos_label", task.pos_label, f"with {task.family}={rule}")
    if task.max_bins and not any(
        a.unbucketed in (CURVES, CLASS_CURVES) for a in task.accumulators()
    ):
        warn_of_unused("max_bins", task.max_bins, "on these metrics, which keep no curve")


def warn_of_positive_label(pos_label: Any) -> None:
    """Check `pos_label` beside the mean over the classes."""
    if pos_label != 1:
        reason = "on the mean over the classes; each class also has a value of its own"
        warn_of_unused("pos_label", pos_label, reason)


def needs_threshold(task: Task, recipes: Mapping[str, Recipe]) -> bool:
    """Say whether any of the metrics depends on where scores are cut."""
    cut = (name for name, recipe in recipes.items() if View.COUNTS in recipe.needs)
    return task.state == CURVES and any(name not in _OF_TRUTH_ALONE for name in cut)


def warn_of_threshold(task: Task, recipes: Mapping[str, Recipe], threshold: float) -> None:
    """Check a threshold that is not the default."""
    if threshold != DEFAULT_THRESHOLD and not needs_threshold(task, recipes):
        reason = "on these metrics" if task.state == CURVES else f"with {task.family}="
        warn_of_unused("threshold", threshold, f"{reason}; it cuts scores for f1 and its kin")


def warn_of_level(recipes: Mapping[str, Recipe], ci: float | None) -> None:
    """Check `ci`."""
    if (
        ci is not None
        and recipes
        and all(r.is_count or r is drift.RECIPE for r in recipes.values())
    ):
        warn_of_unused("ci", ci, "on counts and psi, which have no interval")


def warn_of_default_cut(name: str, scores: Array) -> None:
    """Doubt the default threshold if some of these scores cannot be probabilities."""
    if scores.min(initial=0) < 0 or scores.max(initial=0) > 1:
        warn(
            f"{name} has values outside 0 to 1, but is cut at the default threshold of "
            f"{DEFAULT_THRESHOLD} for f1 and its kin; give a threshold, such as 0 for logits",
            UserWarning,
        )


def warn_of_default_cuts(tally: Tally) -> None:
    """Do so for each model of a settled tally, by the two ends of each curve."""
    for name, values in zip(tally.task.models, tally.models, strict=True):
        for value in values.values():
            if isinstance(value, Curves | Tagged):
                own = value.bins if isinstance(value, Curves) else value.entries
                scores = value.bins.bin_max if isinstance(value, Curves) else value.entries.scores
                ends = np.append(own.offsets, own.offsets - 1).clip(0, len(scores) - 1)
                warn_of_default_cut(f"column {name!r}", scores[ends] if len(scores) else scores)
                break
