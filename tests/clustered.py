"""Weighted rows in clusters, to count how often a resampled interval holds its true value.

Each customer has a risk, a weight and an error under each model. The two models are equally good.
The true values are those of a sample so large that its own error is negligible.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import fastmetrics as fm

TASKS = [
    (
        {"truth": "y", "score": ["p_new", "p_old"], "weight": "w"},
        ["roc_auc", "average_precision", "f1", "recall_at_fpr@0.1", "log_loss"],
    ),
    ({"truth": "value", "estimate": ["e_new", "e_old"], "weight": "w"}, ["rmse", "r2"]),
    (
        {"truth": "grade", "score": ["e_new", "e_old"], "query": "query", "weight": "own_w"},
        ["ndcg@5"],
    ),
]
NAMES = [name for _, names in TASKS for name in names]


class Scenario(NamedTuple):
    n_customers: int
    mean_rows: int
    log_odds: float  # of a positive


class Rates(NamedTuple):
    """Coverage is among the intervals that are defined, and the others among all runs."""

    coverage: float
    false_alarms: float
    undefined: float


def draw(scenario, random):
    n, mean_rows, log_odds = scenario
    sizes = 2 + random.negative_binomial(2, 2 / mean_rows, n)
    customer = np.repeat(np.arange(n), sizes)

    def shared(scale):
        return random.normal(0, scale, n)[customer]

    def noise(scale):
        return random.normal(0, scale, len(customer))

    signal, own_w = shared(1) + noise(1), np.exp(shared(0.5))
    value = signal + noise(0.7)
    place = np.arange(len(customer)) - np.repeat(sizes.cumsum() - sizes, sizes)
    data = {
        "customer": customer + random.integers(2**40),
        "query": customer * 1000 + place // 8,
        "y": random.random(len(customer)) < expit(log_odds + 1.3 * signal),
        "value": value,
        "grade": np.digitize(value, [0.3, 1.2, 2]),
        "own_w": own_w,
        "w": own_w * np.exp(noise(0.3)),
    }
    for model in ("new", "old"):
        data[f"e_{model}"] = signal + shared(0.5) + noise(0.4) * np.exp(shared(0.4))
        data[f"p_{model}"] = expit(log_odds / 2 + data[f"e_{model}"])
    return data


@cache
def true_values(mean_rows, log_odds, n_rows, index, names):
    data = draw(Scenario(n_rows // mean_rows, mean_rows, log_odds), np.random.default_rng(0))
    columns = fm.evaluate(data, **TASKS[index][0], metrics=names).report().columns
    return {name: columns[name].mean() for name in names}


def rates(scenario, rounds, population=1_000_000, tasks=TASKS):
    """Return the `Rates` of 95% intervals by metric."""
    random, verdicts = np.random.default_rng(scenario[:2]), {}
    for _ in range(rounds):
        data = draw(scenario, random)
        for index, (task, names) in enumerate(tasks):
            truths = true_values(*scenario[1:], population, index, tuple(names))
            evaluation = fm.evaluate(data, **task, metrics=names, resample="customer")
            report = evaluation.report(ci=0.95, baseline=task.get("estimate", task.get("score"))[1])
            new = report.rows[0]
            for name in names:
                low, high = new[f"{name}_low"], new[f"{name}_high"]
                differs = new[f"{name}_change_low"] > 0 or new[f"{name}_change_high"] < 0
                verdict = low <= truths[name] <= high, differs, np.isnan(low)
                verdicts.setdefault(name, []).append(verdict)
    means = {name: np.mean(own, axis=0) for name, own in verdicts.items()}
    return {
        name: Rates(held / (1 - undefined) if undefined < 1 else np.nan, alarms, undefined)
        for name, (held, alarms, undefined) in means.items()
    }
