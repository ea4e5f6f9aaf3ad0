"""Hard workloads, to count how often each end of a resampled interval is on the wrong side.

Each draws the scores of two models, `new` and `old`. True values are those of a sample so large
that its own error is negligible.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

import fastmetrics as fm

METRICS = ["roc_auc", "average_precision", "log_loss"]
FIELDS = [*METRICS, *(f"{name}_change" for name in METRICS)]
LEVELS = 0.95, 0.999
SHIFT = 1.5  # between the classes, in standard deviations: an AUC of 0.856


class Workload(NamedTuple):
    draw: Callable  # of a generator and a size
    size: int
    population: Callable | None = None  # draws the same distribution, with less noise


def _scored(y, share, old, new, **more):
    """Turn two signals into probabilities, of which the first are calibrated."""
    odds = logit(share) - SHIFT**2 / 2
    return {"y": y, "old": expit(odds + SHIFT * old), "new": expit(odds + SHIFT * new)} | more


def ordinary(random, n_rows, share=0.1, noise=0.5):
    y = random.random(n_rows) < share
    old = SHIFT * y + random.normal(size=n_rows)
    return _scored(y, share, old, old + random.normal(0, noise, n_rows))


def nearly_equal(random, n_rows, differing=0.02):
    y = random.random(n_rows) < 0.1
    old = SHIFT * y + random.normal(size=n_rows)
    new = np.where(random.random(n_rows) < differing, random.normal(size=n_rows), old)
    return _scored(y, 0.1, old, new)


def down_sampled(random, n_rows, kept=0.05):
    """Of so many rows, with 0.5% positives, keep a share of the negatives and weigh them up."""
    n_positive = random.binomial(n_rows, 0.005)
    y = np.arange(n_positive + random.binomial(n_rows - n_positive, kept)) < n_positive
    old = SHIFT * y + random.normal(size=len(y))
    new = old + random.normal(0, 0.5, len(y))
    return _scored(y, 0.005, old, new, w=np.where(y, 1, 1 / kept))


def customers(random, n_customers, tail=1.5):
    """Each has a risk, and an error under each model. Their sizes follow Pareto's law."""
    sizes = np.ceil(3 * (1 + random.pareto(tail, n_customers))) if tail else np.ones(n_customers)
    customer = np.arange(n_customers).repeat(sizes.clip(max=100_000).astype(int))

    def noise(shared, own):
        return random.normal(0, shared, n_customers)[customer] + random.normal(0, own, len(y))

    y = random.random(len(customer)) < expit(random.normal(-2.4, 0.7, n_customers))[customer]
    old = SHIFT * y + noise(0.4, 0.9)
    unit = customer + random.integers(2**40)
    return _scored(y, 0.1, old, old + noise(0.3, 0.4), customer=unit)


WORKLOADS = {
    "1,000 rows, 10% positive": Workload(ordinary, 1000),
    "10,000 rows, 10% positive": Workload(ordinary, 10_000),
    "1,000 rows, models differ a little on all": Workload(partial(ordinary, noise=0.1), 1000),
    "1,000 rows, models differ on 2%": Workload(nearly_equal, 1000),
    "1,000 rows, models differ on 5%": Workload(partial(nearly_equal, differing=0.05), 1000),
    "3,000 rows, models differ on 2%": Workload(nearly_equal, 3000),
    "10,000 rows, models differ on 2%": Workload(nearly_equal, 10_000),
    "100 positives, 5% of negatives kept": Workload(down_sampled, 20_000),
    "1,000 positives, 5% of negatives kept": Workload(down_sampled, 200_000),
    "1,000 customers of Pareto size": Workload(customers, 1000, partial(customers, tail=0)),
}


def _evaluate(data, resample):
    task = {"truth": "y", "score": ["new", "old"], "weight": "w" if "w" in data else None}
    unit = ("customer" if "customer" in data else True) if resample else None
    return fm.evaluate(data, **task, metrics=METRICS, resample=unit)


def true_values(workload, n_rows):
    random, draw = np.random.default_rng(0), workload.population or workload.draw
    size = n_rows * 1000 // len(draw(random, 1000)["y"])
    return _evaluate(draw(random, size), False).report(baseline="old").rows[0]


class Tails(NamedTuple):
    """Shares of all runs, and the median width."""

    low_above: float
    high_below: float
    undefined: float
    width: float


def tails(workload, rounds, population=2_000_000, levels=LEVELS):
    """Return the `Tails` of the new model by level and field."""
    truths, random = true_values(workload, population), np.random.default_rng(1)
    ends = {(level, field): [] for level in levels for field in FIELDS}
    for _ in range(rounds):
        evaluation = _evaluate(workload.draw(random, workload.size), True)
        for level in levels:
            columns = evaluation.report(ci=level, baseline="old").columns
            for field in FIELDS:
                ends[level, field].append([columns[f"{field}_{end}"][0] for end in ("low", "high")])
    found = {}
    for (level, field), pairs in ends.items():
        low, high = np.array(pairs).T
        shares = (
            np.mean(marks) for marks in (low > truths[field], high < truths[field], low != low)
        )
        found[level, field] = Tails(*shares, np.nanmedian(high - low))
    return found


def zipf_classes(random, n_rows, n_classes=30):
    """Two classifiers that often err on the same rows. The new one errs less."""
    shares = np.arange(1, n_classes + 1) ** -1.5
    y, wrong = random.choice(n_classes, (2, n_rows), p=shares / shares.sum())
    hardness = random.random(n_rows)
    luck = np.where(random.random(n_rows) < 0.3, random.random(n_rows), hardness)
    return {
        "y": y,
        "old": np.where(hardness < 0.25, wrong, y),
        "new": np.where(luck < 0.2, wrong, y),
    }


def macro_changes(name, n_rows, rounds, level, draw=zipf_classes):
    """Return the true change of a mean over classes, and each run's low end, estimate and high."""
    task = {"truth": "y", "predicted": ["new", "old"], "metrics": name}
    random, field = np.random.default_rng(0), f"{name}_change"
    truth = fm.evaluate(draw(random, 2_000_000), **task).report(baseline="old").columns[field][0]
    runs = []
    for _ in range(rounds):
        evaluation = fm.evaluate(draw(random, n_rows), **task, resample=True)
        columns = evaluation.report(ci=level, baseline="old").columns
        runs.append([columns[field + end][0] for end in ("_low", "", "_high")])
    return truth, *np.array(runs).T
