"""Breakdowns, formulas, quantiles and thresholds: ``python -m bench.questions [--write]``.

Our time runs from NumPy arrays to the columns of a report. The engines already hold the columns.
"""

import argparse
from functools import partial

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

import fastmetrics as fm
from bench import measure
from bench.segments import verdict

KEYS = {f"k{size}": size for size in (5, 20, 100, 300, 1000)}
SCORES = {"truth": "y", "score": "p"}


def make_data(n):
    random = np.random.default_rng(0)
    p = random.beta(1, 6, n)
    data = {
        "y": (random.random(n) < p).astype(np.int64),
        "p": p,
        "amount": random.lognormal(3, 1, n),
    }
    return data | {name: random.integers(0, size, n) for name, size in KEYS.items()}


def ours(data, metric, **keywords):
    columns = fm.evaluate(data, metrics=metric, **keywords).report().columns
    return columns[metric.partition(" ")[0]]


def row(job, calls, unit, target, others=""):
    best = measure.best_of(calls, 9, 5)
    ratio = verdict(best["ours"] / best["mark"], target, unit)
    beside = f"{others} {measure.duration(best['other'])}" if others else ""
    return [job, measure.duration(best["ours"]), *ratio, measure.duration(best["mark"]), beside]


def breakdowns(data):
    database = duckdb.connect(config={"threads": fm.get_num_threads()})
    database.register("given", pa.table(data)).execute("create table t as from given")
    sets = ", ".join(f"({name})" for name in KEYS)
    query = f"select avg(-ln(if(y = 1, p, 1 - p))) from t group by grouping sets ((), {sets})"
    calls = {
        "ours": partial(ours, data, "log_loss", **SCORES, breakdowns=list(KEYS)),
        "mark": lambda: [ours(data, "log_loss", **SCORES, by=name) for name in KEYS],
        "other": lambda: pa.table(database.sql(query))[0].to_numpy(),
    }
    np.testing.assert_allclose(np.sort(calls["ours"]()), np.sort(calls["other"]()), 1e-9)
    job = "`log_loss` by five breakdowns, of 5 to 1,000 keys"
    return row(job, calls, "five calls", 0.5, "DuckDB's grouping sets")


def beside_polars(data, metric, expression, target, oracle=None, **keywords):
    """Time a metric beside Polars. ``oracle`` checks it, where Polars has another convention."""
    grouped = pl.DataFrame(data).lazy().group_by("k1000").agg(m=expression)
    calls = {"ours": partial(ours, data, metric, **keywords, by="k1000"), "mark": grouped.collect}
    expected = grouped.collect().sort("k1000")["m"] if oracle is None else oracle(data)
    np.testing.assert_allclose(calls["ours"]()[1:], expected, 1e-9)
    return row(f"`{metric.rpartition('= ')[2]}` by 1,000 keys", calls, "Polars", target)


def quantiles_by_numpy(data):
    order = np.argsort(data["k1000"], kind="stable")
    groups = np.split(data["amount"][order], np.cumsum(np.bincount(data["k1000"]))[:-1])
    return [np.quantile(group, 0.95, method="averaged_inverted_cdf") for group in groups]


def fixed_threshold(data):
    call = partial(ours, data, "f1", **SCORES, threshold=0.3)
    assert call()[0] == fm.f1_score(data["y"], data["p"] >= 0.3)
    calls = {"ours": call, "mark": measure.read(data["y"], data["p"])}
    memory = f"{measure.extra_bytes(call) / 1e6:.1f} MB of extra memory"
    return [*row("`f1` of scores at a fixed threshold", calls, "read", 1.5)[:-1], memory]


def speeds(data):
    y, flagged, amount = pl.col("y") == 1, pl.col("p") >= 0.5, pl.col("amount")
    cost = (amount * (y & ~flagged) + 5 * (~y & flagged)).sum()
    rows = [
        fixed_threshold(data),  # first, while no engine has left freed memory to reuse
        breakdowns(data),
        beside_polars(data, "cost = sum(amount * fn + 5 * fp)", cost, 0.7, **SCORES),
        beside_polars(
            data, "quantile@0.95", amount.quantile(0.95), 1, quantiles_by_numpy, value="amount"
        ),
    ]
    return measure.table(["Job", "Time", "Ratio", "Target", "Yardstick", "Also"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    options = parser.parse_args()
    text = f"{speeds(make_data(options.rows))}\n\n{measure.machine('polars', 'duckdb')}"
    measure.publish("questions", text, options.write)
