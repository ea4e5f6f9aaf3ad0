"""Simulations of where intervals and `psi` mislead. `bench.coverage` prints them."""

import numpy as np

import fastmetrics as fm
from bench import measure
from tests import clustered, tails

ROUNDS = 2000


def repeated(run, rounds=ROUNDS):
    random = np.random.default_rng(0)
    return np.array([run(random) for _ in range(rounds)]).T


def interval(data, field, level, **task):
    name = field.removesuffix("_change")
    evaluation = fm.evaluate(data, truth="y", metrics=name, **{"resample": True} | task)
    row = evaluation.report(ci=level, baseline="old" if name != field else None).rows[0]
    return row[f"{field}_low"], row[field], row[f"{field}_high"]


def misses(truth, low, _, high):
    return f"{100 * np.mean((low > truth) | (high < truth)):.0f}%"


def excess_width(low, estimate, high):
    """The median width, over that of an interval that knew the estimate's true spread."""
    return f"{np.nanmedian(high - low) / (2 * 1.96 * estimate.std()):.1f} times"


def log_normal_errors(name, truth, n_rows):
    def run(random):
        data = {"y": np.zeros(n_rows), "e": random.lognormal(0, 1, n_rows)}
        return interval(data, name, 0.95, estimate="e")

    return misses(truth, *repeated(run))


def few_units(random):
    data = clustered.draw(clustered.Scenario(20, 100, -1.5), random)
    return interval(data, "roc_auc", 0.95, score="p_new", weight="w", resample="customer")


def shared_shocks(unit):
    def run(random):
        series, day = np.divmod(np.arange(200 * 100), 100)
        error = random.normal(size=len(day)) + random.normal(0, 0.3, 100)[day]
        data = {"y": 0 * error, "e": error, "series": series, "day": day}
        return interval(data, "bias", 0.95, estimate="e", resample=unit)

    return misses(0, *repeated(run))


def near_twins(field):
    def run(random):
        return interval(tails.ordinary(random, 1000, noise=0.1), field, 0.95, score=["new", "old"])

    return excess_width(*repeated(run))


def rare_classes():
    _, *ends = tails.macro_changes("f1", 1500, ROUNDS, 0.95)
    return excess_width(*ends)


def delong():
    def run(random):
        data = tails.nearly_equal(random, 1000)
        found = fm.delong_test(data["y"], data["new"], data["old"], level=0.999).difference
        return found.low, found.estimate, found.high

    truths = tails.true_values(tails.Workload(tails.nearly_equal, 0), 10_000_000)
    return misses(truths["roc_auc_change"], *repeated(run))


def drift_by_chance(sigma):
    def run(random):
        now, then = (
            fm.evaluate(
                {
                    "y": np.zeros(5000),
                    "p": random.random(5000),
                    "w": random.lognormal(0, sigma, 5000),
                },
                **{"truth": "y", "score": "p", "weight": "w", "metrics": "psi"},
            )
            for _ in range(2)
        )
        return now.report(baseline=then).rows[0]["psi"]

    return f"{repeated(run).mean():.3f}"


def power(n_positives):
    def run(random):
        data = tails.ordinary(random, 10 * n_positives, noise=0.42)  # which costs 0.02 of AUC
        return interval(data, "roc_auc_change", 0.999, score=["new", "old"])[2] <= -0.005

    return f"{100 * repeated(run).mean():.0f}%"


def limits():
    rows = [
        (f"`{name}` of {n:,} log-normal errors", "missed", log_normal_errors(name, truth, n))
        for name, truth, n in [("rmse", np.e, 200), ("rmse", np.e, 1000), ("mae", np.e**0.5, 200)]
    ]
    rows += [
        (
            f"`bias` of 200 series that share 100 daily shocks, by {unit}",
            "missed",
            shared_shocks(unit),
        )
        for unit in ("series", "day")
    ]
    rows += [
        ("`delong_test` at 0.999, on 1,000 rows of which 2% differ", "missed", delong()),
        ("`roc_auc` of 20 unequal customers", "width", excess_width(*repeated(few_units))),
        *(
            (f"`{field}` of nearly equal models, on 1,000 rows", "width", near_twins(field))
            for field in ("roc_auc_change", "log_loss_change")
        ),
        ("`f1_change` over 30 Zipf classes, on 1,500 rows", "width", rare_classes()),
    ]
    return measure.table(["Interval, at 0.95 unless stated", "Measure", "Result"], rows)


def of_gates():
    sizes = 110, 300, 1000, 3000
    rows = [
        (f"runs that catch a drop of 0.02 in AUC, with {n:,} positives", power(n)) for n in sizes
    ]
    drift = "`psi` by chance, for 5,000 rows on each side with log-normal weights of sigma {}"
    rows += [(drift.format(sigma), drift_by_chance(sigma)) for sigma in (0, 2)]
    return measure.table(["Simulation", "Result"], rows)
