"""Resampled intervals: their speed and their coverage. ``python -m bench.resampling [--write]``."""

import argparse
import math
from functools import partial

import numpy as np

import fastmetrics as fm
from bench import measure
from bench.predictions import SORTS
from bench.segments import verdict
from tests import clustered
from tests.clustered import Scenario
from tests.registry import make_data

AREAS = ["roc_auc", "average_precision"]
SCENARIOS = {
    "1,000 customers of 10 rows": Scenario(1000, 10, -1.5),
    "100 of 30 rows": Scenario(100, 30, -1.5),
    "10 of 100 rows": Scenario(10, 100, -1.5),
    "300 of 10 rows, a dozen positives": Scenario(300, 10, -7),
}


def changes(data, names, unit="customer"):
    task = {"truth": "label", "score": ["score", "old"], "weight": "weight", "metrics": names}
    return fm.evaluate(data, **task, resample=unit).report(ci=0.95, baseline="old").rows[0]


def rmse(data, unit):
    task = {"truth": "value", "estimate": "estimate", "metrics": "rmse", "resample": unit}
    return fm.evaluate(data, **task).report(ci=0.95).rows[0]


def with_customers(data):
    """Add the units, and a second model."""
    random, n_rows = np.random.default_rng(1), len(data["score"])
    customers = random.integers(0, n_rows // 10, n_rows)
    return data | {"customer": customers, "old": data["score"] + random.normal(0, 0.05, n_rows)}


def speed(n_rows):
    data = with_customers(make_data(n_rows))
    areas = (
        fm.roc_auc_score(data["label"], data[m], sample_weight=data["weight"])
        for m in ("score", "old")
    )
    np.testing.assert_allclose(changes(data, AREAS)["roc_auc_change"], np.subtract(*areas), 1e-9)
    expected = fm.root_mean_squared_error(data["value"], data["estimate"])
    np.testing.assert_allclose(rmse(data, "customer")["rmse"], expected, 1e-12)
    sort, errors, rows = measure.sort(data["score"]), (data["value"], data["estimate"]), []
    for name, call, yardstick, unit, target in [
        ("AUC and average precision", partial(changes, data, AREAS), sort, "sort", 12 * SORTS),
        ("`recall_at_fpr@0.01`", partial(changes, data, "recall_at_fpr@0.01"), sort, "sort", None),
        ("`ks`", partial(changes, data, "ks"), sort, "sort", None),
        (
            "RMSE by customer",
            partial(rmse, data, "customer"),
            measure.read(*errors, data["customer"]),
            "read",
            3,
        ),
        ("RMSE by row", partial(rmse, data, True), measure.read(*errors), "read", 3),
    ]:
        best = measure.best_of({"ours": call, unit: yardstick}, 25 if unit == "read" else 5, 10)
        rows.append(
            [
                name,
                measure.duration(best["ours"]),
                *verdict(best["ours"] / best[unit], target, unit),
            ]
        )
    return measure.table(["Job", "Time", "Ratio", "Target"], rows)


def coverage(rounds):
    def cell(rates):
        held = "-" if math.isnan(rates.coverage) else f"{100 * rates.coverage:.1f}"
        undefined = f" ({100 * rates.undefined:.0f})" * bool(rates.undefined)
        return f"{held} / {100 * rates.false_alarms:.1f}{undefined}"

    found = [clustered.rates(scenario, rounds, 10_000_000) for scenario in SCENARIOS.values()]
    rows = [[f"`{name}`", *(cell(own[name]) for own in found)] for name in clustered.NAMES]
    return measure.table(["Metric", *SCENARIOS], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=2000, help="of each simulation; 0 for none")
    parser.add_argument("--write", action="store_true", help="put the tables in the docs")
    options = parser.parse_args()
    measure.publish("resampling", speed(options.rows), options.write)
    if options.rounds:
        measure.publish("clustered", coverage(options.rounds), options.write)
