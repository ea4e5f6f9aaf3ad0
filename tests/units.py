"""Back-tests and evals from known populations, to count how often means over units are covered.

Units differ in size and in difficulty, and two models share each unit's luck.
"""

from functools import cache

import numpy as np

import fastmetrics as fm

POPULATION = 400_000  # units, whose mean stands for the true value


def series(random, n_units):
    """The errors of a series are log-normal in size, for their scale."""
    unit = np.arange(n_units).repeat(random.integers(4, 15, n_units))
    size = random.lognormal(0, 0.5, n_units)[unit]
    shared, own, other = size * random.normal(size=(3, len(unit)))
    data = {"y": np.zeros(len(unit)), "new": shared + 0.5 * own, "old": shared + 0.6 * other}
    return data | {"unit": unit, "scale": random.lognormal(0, 0.2, n_units)[unit]}


def questions(random, n_units):
    """Many questions are nearly always passed, or nearly never."""
    unit = np.arange(n_units).repeat(8)
    ease = random.normal(-0.5, 2.5, n_units)
    logits = {"new": ease + 0.3 + random.normal(0, 0.7, n_units), "old": ease}
    noise = (random.logistic(size=len(unit)) for _ in logits)
    return {"unit": unit} | {name: own[unit] > next(noise) for name, own in logits.items()}


def users(random, n_units):
    """About a fifth of the users have rows of one class only, and so no AUC."""
    unit = np.arange(n_units).repeat(random.integers(3, 20, n_units))
    y = random.random(len(unit)) < random.beta(2, 5, n_units)[unit]
    shared = y * random.normal(1, 0.5, n_units)[unit] + random.normal(size=len(unit))
    own, other = random.normal(size=(2, len(unit)))
    return {"unit": unit, "y": y, "new": shared + 0.4 * own, "old": shared + 0.6 * other}


MODELS = ["new", "old"]
JOBS = {
    "mase": (series, {"truth": "y", "estimate": MODELS, "scale": "scale"}),
    "rmsse": (series, {"truth": "y", "estimate": MODELS, "scale": "scale"}),
    "pass@1": (questions, {"value": MODELS}),
    "pass@5": (questions, {"value": MODELS}),
    "roc_auc": (users, {"truth": "y", "score": MODELS}),
    "spearman": (users, {"truth": "y", "estimate": MODELS}),
}


def first_row(metric, seed, n_units, ci=None):
    draw, task = JOBS[metric]
    data = draw(random := np.random.default_rng(seed), n_units)
    data["unit"] = data["unit"] + random.integers(1 << 40)  # so that each run has other buckets
    evaluation = fm.evaluate(data, **task, metrics=metric, average_over="unit", resample=True)
    return evaluation.report(ci=ci, baseline="old").rows[0]


@cache
def true_values(metric):
    return first_row(metric, 0, POPULATION)


def coverage(metric, n_units, rounds):
    """Return how often the 95% intervals of the mean, and of its change, hold the true values."""
    truth, fields = true_values(metric), (metric, f"{metric}_change")
    rows = [first_row(metric, [n_units, seed], n_units, 0.95) for seed in range(rounds)]
    return [np.mean([r[f"{f}_low"] <= truth[f] <= r[f"{f}_high"] for r in rows]) for f in fields]


def pooled_coverage(metric, n_rows, rounds):
    """Do the same for a metric of all rows together: insurance claims, of which 70% are 0."""

    def first(seed, size, ci=None):
        random = np.random.default_rng(seed)
        risk, own, other = random.normal(size=(3, size))
        y = (random.random(size) < 0.3) * random.gamma(2, np.exp(0.5 * risk))
        data = {
            "y": y,
            "new": np.exp(0.4 * (risk + 0.5 * own)),
            "old": np.exp(0.4 * (risk + other)),
        }
        evaluation = fm.evaluate(data, truth="y", estimate=MODELS, metrics=metric, resample=True)
        return evaluation.report(ci=ci, baseline="old").rows[0]

    truth, fields = first(0, 5 * POPULATION), (metric, f"{metric}_change")
    rows = [first([n_rows, seed], n_rows, 0.95) for seed in range(rounds)]
    return [np.mean([r[f"{f}_low"] <= truth[f] <= r[f"{f}_high"] for r in rows]) for f in fields]
