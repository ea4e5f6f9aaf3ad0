"""Reports by segment, beside three query engines: ``python -m bench.segments [--write]``.

Each engine computes the one metric by group, on as many threads, from columns that it already
holds. Only fastmetrics checks its input and adds the line of all rows.
"""

import argparse
import tempfile
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import fastmetrics as fm
from bench import measure
from tests.registry import make_data

TASKS = {
    "f1": {"truth": "label", "predicted": "call"},
    "rmse": {"truth": "value", "estimate": "estimate"},
    "roc_auc": {"truth": "label", "score": "score"},
}
SQL = {
    "f1": "2 * sum(label * call) / (sum(label) + sum(call))",
    "rmse": "sqrt(avg((estimate - value) * (estimate - value)))",
}
RANKED = """(select key, label, rank() over (partition by key order by score) as place from t)"""
OF_RANKS = """(sum(place * label) - sum(label) * (sum(label) + 1) / 2)
    / (sum(label) * (count(*) - sum(label)))"""
AUC_TARGET = 3 if measure.has_avx512() else 2  # NumPy sorts half as fast again with AVX-512
MEMORY_TARGET = 400e6


def keys(n):
    """Yield each kind of key with its name, its target in Polars, and whether AUC has one too."""
    random = np.random.default_rng(1)
    for share, target in [(10_000, 0.5), (100, 0.3), (10, 0.7)]:
        yield f"{n // share:,} integers", random.integers(0, n // share, n), target, True
    scattered = random.integers(-(2**63), 2**63, n // 100)
    yield f"{n // 100:,} scattered", random.choice(scattered, n), 1, False
    words = pa.array([f"segment {i}" for i in range(n // 10_000)])
    yield f"{len(words):,} strings", words.take(random.integers(0, len(words), n)), 1, False


def ours(data, metric):
    return fm.evaluate(data, by="key", metrics=[metric], **TASKS[metric]).report().columns[metric]


def polars(table):
    frame, y, n = pl.from_arrow(table), pl.col("label"), pl.len()
    expressions = {
        "f1": 2 * (y * pl.col("call")).sum() / (y.sum() + pl.col("call").sum()),
        "rmse": ((pl.col("estimate") - pl.col("value")) ** 2).mean().sqrt(),
        "roc_auc": ((pl.col("score").rank() * y).sum() - y.sum() * (y.sum() + 1) / 2)
        / (y.sum() * (n - y.sum())),
    }
    return lambda metric: frame.lazy().group_by("key").agg(m=expressions[metric]).collect()


def duckdb(table):
    database = import_module("duckdb").connect(config={"threads": fm.get_num_threads()})
    database.register("given", table).execute("create table t as from given")

    def run(metric):
        source, formula = ("t", SQL[metric]) if metric in SQL else (RANKED, OF_RANKS)
        return pa.table(database.sql(f"select key, {formula} as m from {source} group by key"))

    return run


def in_clickhouse(table):
    """Return a session that holds the table in memory, as t."""
    session = import_module("chdb.session").Session()
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(table, path := Path(folder, "t.parquet"))
        session.query("set schema_inference_make_columns_nullable = 0")
        session.query(f"set max_threads = {fm.get_num_threads()}")
        session.query("drop table if exists t")
        session.query(f"create table t engine = Memory as select * from file('{path}')")
    return session


def clickhouse(table):
    session = in_clickhouse(table)

    def run(metric):
        formula = SQL.get(metric, "arrayROCAUC(groupArray(score), groupArray(label))")
        return session.query(f"select key, {formula} as m from t group by key", "ArrowTable")

    return run


PEERS = {"polars": polars, "duckdb": duckdb, "chdb": clickhouse}


def check(expected, result):
    values = pl.DataFrame(result).sort("key")["m"].cast(pl.Float64).to_numpy()
    known = ~np.isnan(expected)
    np.testing.assert_allclose(values[known], expected[known], 1e-9, 1e-12)


def verdict(ratio, target, unit):
    return [
        f"{ratio:.2g} x {unit}",
        "" if not target else f"{target}" + " **missed**" * (ratio > target),
    ]


def speeds(data):
    rows, sort = [], measure.sort(data["score"])
    for name, key, target, ranks in keys(len(data["score"])):
        keyed = data | {"key": key}
        peers = {peer: make(pa.table(keyed)) for peer, make in PEERS.items() if find_spec(peer)}
        for metric in TASKS:
            call, expected = partial(ours, keyed, metric), ours(keyed, metric)[1:]
            times = {}
            for peer, run in peers.items():
                times[peer] = measure.seconds(lambda: check(expected, run(metric)))  # noqa: B023
                if times[peer] < 3:
                    times[peer] = measure.best_of({peer: partial(run, metric)}, 3)[peer]
                else:
                    times[peer] = measure.seconds(partial(run, metric))
            unit, mark = (
                ("Polars", partial(peers["polars"], metric)) if metric in SQL else ("sort", sort)
            )
            best = measure.best_of({"ours": call, "mark": mark}, 9, 5)
            limit = target if metric in SQL else AUC_TARGET * ranks
            times |= {"polars": best["mark"]} if metric in SQL else {}
            rows.append(
                [
                    f"`{metric}` by {name}",
                    measure.duration(best["ours"]),
                    *verdict(best["ours"] / best["mark"], limit, unit),
                    *(measure.duration(times[p]) if p in times else "absent" for p in PEERS),
                ]
            )
    rows.sort(key=lambda row: row[0].split()[0])
    return measure.table(["Job", "Time", "Ratio", "Target", "Polars", "DuckDB", "ClickHouse"], rows)


def saving(data):
    n = len(data["score"])
    keyed = data | {"key": np.random.default_rng(1).integers(0, n // 100, n)}
    evaluation = fm.evaluate(keyed, by="key", metrics=["f1"], **TASKS["f1"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "saved.fm")

        def there_and_back():
            fm.save(evaluation, path)
            return fm.load(path)

        np.testing.assert_array_equal(there_and_back().report().columns["f1"], ours(keyed, "f1"))
        best = measure.best_of({"ours": there_and_back, "sort": measure.sort(data["score"])})
    ratio, target = verdict(best["ours"] / best["sort"], 1, "sort")
    return (
        f"Saving and loading F1 by {n // 100:,} segments takes {measure.duration(best['ours'])}: "
        f"{ratio} (target {target})."
    )


def memory(data):
    n, rows = len(data["score"]), []
    table = pa.table(data | {"key": np.random.default_rng(1).integers(0, n // 10, n)})

    def extra(source, task, metrics):
        def call():
            return fm.evaluate(source, by="key", metrics=metrics, **task).report().columns

        size = measure.extra_bytes(call)
        return f"{size / 1e6:.0f} MB" + " **missed**" * (size > MEMORY_TARGET)

    for metric in SQL:
        streams = (pa.concat_tables([table] * times).to_reader(n // 10) for times in (1, 10))
        sizes = [extra(table, TASKS[metric], [metric]), extra(table, TASKS[metric], None)]
        rows.append([f"`{metric}`", *sizes, *(extra(s, TASKS[metric], [metric]) for s in streams)])
    headings = ["Alone", "With the default metrics", "Alone, in 10 batches", "In 100 such batches"]
    return measure.table([f"Extra memory by {n // 10:,} segments", *headings], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--write", action="store_true", help="put the tables in the docs")
    options = parser.parse_args()
    everything = make_data(options.rows)
    columns = {name: everything[name] for task in TASKS.values() for name in task.values()}
    sizes = memory(columns)  # first, while no engine has left freed memory to reuse
    text = "\n\n".join([speeds(columns), saving(columns), sizes])
    measure.publish("segments", text, options.write)
