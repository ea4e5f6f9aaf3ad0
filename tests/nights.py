"""Simulated nights, to measure the intervals of formulas and the gate with `false_alarms`.

Rows are weighted and come in customers. Each customer has a risk, a size of amounts, and an error
under each model. The two models are equally good, unless the new one is harmed in one segment.
"""

import re
from functools import cache

import numpy as np
from scipy.special import expit

import fastmetrics as fm
from fastmetrics._metrics.fields import Field

TASK = {"truth": "y", "score": ["new", "old"], "weight": "w", "threshold": 0.3}
FORMULAS = {
    "caught": "caught:higher = sum(amount * tp) / sum(amount * truth)",
    "cost": "cost:lower = sum(amount * fn + 5 * fp)",
    "false_omission": "false_omission:lower = fn / (fn + tn)",
    "close": "close:higher = mean(abs(prediction - truth) <= 0.1)",
    "median": "median = quantile(prediction, 0.5)",
    "p95": "p95 = quantile(amount * prediction, 0.95)",
    "spread": "spread = quantile(prediction, 0.75) - quantile(prediction, 0.25)",
}
FORMULAS |= {"amount": "amount = mean(amount)"}
CHANGES = "roc_auc_change_high>0", "log_loss_change_low<0", "caught_change_high>0"
CHANGES += ("cost_change_low<0",)
LIMITS = "roc_auc_high>", "log_loss_low<", "recall_high>", "caught_high>", "amount_high>"


def draw(random, n_customers, n_segments=1, pareto=False, harm=0):
    """Customers have about ten rows. `harm` is the noise that `new` gains in segment 0."""
    sizes = 2 + random.negative_binomial(2, 0.2, n_customers)
    if pareto:
        sizes = np.ceil(3 * (1 + random.pareto(1.5, n_customers))).clip(max=100_000).astype(int)
    customer = np.arange(n_customers).repeat(sizes)

    def noise(shared, own):
        return random.normal(0, shared, n_customers)[customer] + random.normal(
            0, own, len(customer)
        )

    signal, segment = noise(0.8, 1.3), customer % n_segments
    data = {
        "customer": customer + random.integers(2**40),
        "segment": segment,
        "y": random.random(len(customer)) < expit(signal - 2.6),
        "w": np.exp(noise(0.3, 0.2)),
        "amount": np.exp(3 + noise(0.5, 0.7)),
    }
    for model in ("new", "old"):
        extra = harm * (segment == 0) * random.normal(size=len(customer)) * (model == "new")
        data[model] = expit(signal - 2.6 + noise(0.3, 0.4) + extra)
    return data


def _metric(field):
    name = Field.parse(field).metric
    return FORMULAS.get(name, name)


@cache
def true_values(n_customers):
    """Return them from a huge sample. That of the sum is for one customer."""
    data, names = draw(np.random.default_rng(0), n_customers), [*FORMULAS, "roc_auc", "log_loss"]
    columns = fm.evaluate(data, **TASK, metrics=[*map(_metric, names), "recall"]).report().columns
    found = {name: columns[name].mean() for name in [*names, "recall"]}
    return found | {"cost": found["cost"] / n_customers}


def coverage(n_customers, rounds, population=400_000):
    """Return how often each 95% interval, and that of its change, holds the true value.

    The number of customers varies from night to night, as Poisson's law has it.
    """
    random, truths, held = np.random.default_rng(n_customers), true_values(population), []
    for _ in range(rounds):
        data = draw(random, random.poisson(n_customers))
        evaluation = fm.evaluate(data, **TASK, metrics=list(FORMULAS.values()), resample="customer")
        row = evaluation.report(ci=0.95, baseline="old").rows[0]
        wanted = {name: truths[name] * (n_customers if name == "cost" else 1) for name in FORMULAS}
        wanted |= {f"{name}_change": 0 for name in FORMULAS}
        held.append([row[f"{f}_low"] <= value <= row[f"{f}_high"] for f, value in wanted.items()])
    return dict(zip(wanted, np.mean(held, axis=0), strict=True))


def hardest_gates(population=400_000):
    """Return requirements that a healthy night meets only just."""
    truths = true_values(population)
    return [*CHANGES, *(f"{text}{truths[Field.parse(text[:-1]).metric]}" for text in LIMITS)]


def alarms(gates, n_segments, per_segment, rounds, pareto=False, harm=0):
    """Return the share of nights that fail each gate, and the mean share of rows not judged."""
    random, outcomes = np.random.default_rng([n_segments, per_segment]), []
    metrics = [_metric(re.split("[<>]", text)[0]) for text in gates]
    task = TASK | {"threshold": None} if metrics == ["roc_auc"] else TASK
    for _ in range(rounds):
        data = draw(random, n_segments * per_segment, n_segments, pareto, harm)
        evaluation = fm.evaluate(data, **task, by="segment", resample="customer", metrics=metrics)
        report = evaluation.report(ci=0.95, baseline="old")
        results = [report.check(text, false_alarms=0.05) for text in gates]
        outcomes.append(
            [*(not own.passed for own in results), results[0].unjudged / (n_segments + 1)]
        )
    *failed, unjudged = np.mean(outcomes, axis=0).tolist()
    return failed, unjudged
