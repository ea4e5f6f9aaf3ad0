"""Simulations of the search for slices: with no bad slice, and with one that was planted.

Rows are weighted and come in customers, whose errors resemble each other. Of the 20 columns, half
are floats and a quarter are text, and a third describe the customer and not the row.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

import fastmetrics as fm

SCORES = {"truth": "y", "score": "new"}
ERRORS = {"truth": "zero", "estimate": "error"}
NULLS = {
    "log loss": SCORES | {"metric": "log_loss"},
    "AUC": SCORES,
    "recall": SCORES | {"metric": "recall", "threshold": 0.3},
    "change in AUC": {"truth": "y", "score": ["new", "old"], "baseline": "old"},
    "log-normal errors, MAE": ERRORS,
    "log-normal errors, RMSE": ERRORS | {"metric": "rmse"},
    "rare large errors are mended": {
        "truth": "zero",
        "estimate": ["mended", "wild"],
        "baseline": "wild",
    },
    "rare large errors are added": {
        "truth": "zero",
        "estimate": ["wild", "mended"],
        "baseline": "mended",
    },
}
COLUMNS = [*(f"x{i}" for i in range(10)), *(f"c{i}" for i in range(10))]
SIZES = 2, 3, 3, 4, 5, 5, 8, 12, 20, 30
NAMES = np.array(list("abcdefghijklmnopqrstuvwxyzABCD"))


class Plant(NamedTuple):
    """A category of one column, and the values of another below an edge."""

    category: str
    number: str
    edge: float

    def mask(self, data):
        return (data[self.category] == "b") & (data[self.number] < self.edge)


PLANTS = {
    "columns of rows": Plant("c1", "x1", -0.4321),
    "columns of customers": Plant("c3", "x3", 0.1234),
}


def draw(random, n_customers, plant=None, harm=0, sizes=None):
    """Customers have about ten rows. `harm` shrinks the signal that `new` sees in the slice."""
    sizes = 2 + random.negative_binomial(2, 0.2, n_customers) if sizes is None else sizes
    customer = np.arange(n_customers).repeat(sizes)
    n = len(customer)

    def noise(shared, own):
        return random.normal(0, shared, n_customers)[customer] + random.normal(0, own, n)

    data = {"customer": customer + random.integers(2**40), "w": np.exp(noise(0.3, 0.3))}
    for i, size in enumerate(SIZES):
        data[f"x{i}"] = noise(1, 0) if i % 3 == 0 else noise(0, 1)
        codes = random.integers(0, size, n)
        codes = NAMES.take(codes) if i % 2 else codes
        data[f"c{i}"] = codes[customer] if i % 3 == 0 else codes
    signal, inside = noise(0.8, 1.3), plant.mask(data) if plant else 0
    data["y"] = random.random(n) < expit(signal - 2)
    seen = signal * (1 - harm * inside) + noise(0, 1.5) * np.sqrt(harm * (2 - harm)) * inside
    data["new"], data["old"] = (expit(own - 2 + noise(0.3, 0.4)) for own in (seen, signal))
    data["zero"], data["error"] = np.zeros(n), np.exp(noise(0.7, 1.2))
    data["wild"] = noise(0.5, 1) + 50 * (is_wild := random.random(n) < 0.002)
    data["mended"] = data["wild"] - 50 * is_wild + noise(0, 0.01)
    return data


def search(data, task, **more):
    return fm.find_slices(data, **task, over=COLUMNS, weight="w", resample="customer", **more)


def false_alarms(name, rounds, n_customers=2000, **more):
    """Return the share of runs that report a slice where there is none."""
    random = np.random.default_rng(list(name.encode()))
    return np.mean(
        [bool(search(draw(random, n_customers), NULLS[name], **more)) for _ in range(rounds)]
    )


def true_gap(data, task, mask):
    data = data | {"inside": mask}
    metric = task.get("metric", "roc_auc")
    values = (
        fm.evaluate(data, **SCORES, weight="w", by="inside", metrics=metric)
        .report()
        .columns[metric]
    )
    return values[2] - values[1]


def harm_for(name, plant, n_customers=4000, z=5):
    """Return the harm whose gap is `z` times its standard error on half of the customers."""

    def z_of(harm):
        random = np.random.default_rng(0)
        halves = (draw(random, n_customers // 2, plant, harm) for _ in range(1000))
        gaps = [true_gap(data, NULLS[name], plant.mask(data)) for data in halves]
        return abs(np.mean(gaps)) / np.std(gaps)

    harm = 0.4
    for _ in range(3):
        harm *= z / z_of(harm)
    return harm


def power(name, plant, harm, rounds, n_customers=4000):
    """Return the shares of runs in which the slice comes first, and of those that have a second.

    It counts as found if it has the two columns, and over half of the rows of either lie in both.
    """
    random, first, second = np.random.default_rng(1), 0, 0
    for _ in range(rounds):
        found = search(data := draw(random, n_customers, plant, harm), NULLS[name])
        if found and {name for name, _, _ in found[0].conditions} == set(plant[:2]):
            own, true = found[0].mask(data), plant.mask(data)
            is_found = (own & true).sum() > (own | true).sum() / 2
            first, second = first + is_found, second + (is_found and len(found) > 1)
    return first / rounds, second / max(first, 1)
