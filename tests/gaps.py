"""Simulations of the intervals of gaps, ratios and the parts of a change.

The rows are those of `nights`: weighted, and in customers. The truths come from very many of them.
"""

from collections import defaultdict
from functools import cache

import numpy as np

import fastmetrics as fm
from tests import nights

METRICS = ["roc_auc", "log_loss", "recall", "selection_rate"]
TASK = {"truth": "y", "score": "new", "weight": "w", "threshold": 0.3, "metrics": METRICS}
CONTRASTS = {
    "a named segment": ({"reference": {"segment": 1}}, "gap"),
    "a named segment, as a ratio": ({"reference": {"segment": 1}, "ratio": True}, "ratio"),
    "the rest": ({"reference": "rest"}, "gap"),
    "the best": ({"reference": "best"}, "gap"),
    "the best, from the second segment": ({"reference": "best"}, "gap"),
}
_MANY = 600_000


def groups(random, n_customers, by_row):
    """Three segments of customers, or `by_row` of their rows. The first has worse scores."""
    data = nights.draw(random, n_customers, 3)
    if by_row:
        data["segment"] = random.integers(0, 3, len(data["y"]))
    odds = np.exp(random.normal(size=len(data["y"])) * np.array([1.2, 0.6, 0])[data["segment"]])
    return data | {"new": odds * data["new"] / (odds * data["new"] + 1 - data["new"])}


def _row_of(data, contrast, ci=None):
    evaluation = fm.evaluate(data, **TASK, by="segment", resample=ci and "customer")
    return evaluation.report(ci=ci, **CONTRASTS[contrast][0]).rows[1 + ("second" in contrast)]


def _covered(rows, truth, fields):
    hits = defaultdict(list)
    for row in rows:
        for name in fields:
            hits[name].append(row[f"{name}_low"] <= truth[name] <= row[f"{name}_high"])
    return [np.mean(own) for own in hits.values()]


@cache
def _true_gaps(contrast, by_row):
    return _row_of(groups(np.random.default_rng(0), _MANY, by_row), contrast)


def gap_coverage(contrast, by_row, n_customers, rounds):
    """Return for each metric the share of 95% intervals that hold one segment's true gap."""
    random, fields = np.random.default_rng(1), [f"{m}_{CONTRASTS[contrast][1]}" for m in METRICS]
    rows = (_row_of(groups(random, n_customers, by_row), contrast, 0.95) for _ in range(rounds))
    return _covered(rows, _true_gaps(contrast, by_row), fields)


def told_apart(n_segments, per_segment, rounds):
    """Return for each metric the share of runs that tell any equal segment from the best."""
    random, found = np.random.default_rng(n_segments), []
    for _ in range(rounds):
        data = nights.draw(random, n_segments * per_segment, n_segments)
        evaluation = fm.evaluate(data, **TASK, by="segment", resample="customer")
        columns = evaluation.report(ci=0.95, reference="best").columns
        found.append(
            [
                ((columns[f"{m}_gap_low"] > 0) | (columns[f"{m}_gap_high"] < 0)).any()
                for m in METRICS
            ]
        )
    return np.mean(found, axis=0)


def _decomposed(random, n_customers, ci=None):
    """The later period has twice the share of the worst segment, and worse scores throughout."""
    before, now = groups(random, n_customers, False), groups(random, 2 * n_customers, False)
    kept = (now["segment"] == 0) | (now["customer"] % 2 == 0)
    now = {name: column[kept] for name, column in now.items()}
    now["new"] = now["new"] ** np.exp(random.normal(0, 0.2, len(now["y"])))
    task = TASK | {"by": "segment", "resample": ci and "customer"}
    earlier, later = (fm.evaluate(data, **task) for data in (before, now))
    return later.report(baseline=earlier, decompose=True, ci=ci).rows[0]


@cache
def _true_parts():
    return _decomposed(np.random.default_rng(0), _MANY)


def part_coverage(n_customers, rounds):
    """Return the coverage of each metric's mix, and then that of its change within."""
    random, fields = (
        np.random.default_rng(1),
        [f"{m}_{p}" for p in ("mix", "within") for m in METRICS],
    )
    rows = (_decomposed(random, n_customers, 0.95) for _ in range(rounds))
    return np.reshape(_covered(rows, _true_parts(), fields), (2, -1))
