"""The nightly job, and other jobs with real types: ``python -m bench.nightly [--write]``."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn import metrics

import fastmetrics as fm
from bench import measure, predictions, resampling, segments
from bench.nightly_data import METRICS, nightly, text_ids, write_files
from bench.segments import verdict
from fastmetrics._cli import output
from fastmetrics._report.report import judge
from tests.registry import make_data

MODELS, MAX_BINS = ["new", "old"], [None, 256, 32]
LOSS = "-sum(w * ln(if(y = 1, {0}::double, 1 - {0}::double))) / sum(w)"


def check(folder):
    """Hold the row of all rows, and the first segment's, against scikit-learn."""
    frame, rows = pq.read_table(folder).to_pandas(), nightly(folder).rows
    country, day = rows[2]["segment"]
    one_segment = frame[(frame["country"] == country) & (frame["day"] == day)]
    for row, own in [(rows[0], frame), (rows[2], one_segment)]:
        given = {"y_true": own["y"], "y_score": own["new"], "sample_weight": own["w"]}
        fpr, tpr, _ = metrics.roc_curve(**given, drop_intermediate=False)
        expected = [
            metrics.auc(fpr, tpr),
            metrics.average_precision_score(**given),
            metrics.log_loss(own["y"], own["new"].astype(float), sample_weight=own["w"]),
            tpr[fpr <= 0.01].max(),
        ]
        np.testing.assert_allclose([row[name] for name in METRICS], expected, 1e-9)


def polars(folder):
    """Weighted AUC that ignores ties, and log loss."""
    y, w, columns = pl.col("y"), pl.col("w"), {}
    for name in MODELS:
        p = pl.col(name).cast(pl.Float64)
        pos, neg = ((w * side).sort_by(name) for side in (y, 1 - y))
        columns[f"auc_{name}"] = (pos * neg.cum_sum()).sum() / (pos.sum() * neg.sum())
        columns[f"loss_{name}"] = (
            -(w * pl.when(y == 1).then(p).otherwise(1 - p).log()).sum() / w.sum()
        )
    rows = pl.scan_parquet(folder, hive_partitioning=True)
    return pl.collect_all([rows.select(**columns), rows.group_by("country", "day").agg(**columns)])[
        0
    ]


def duckdb(folder):
    """The same."""
    database = import_module("duckdb").connect(config={"threads": fm.get_num_threads()})

    def run(keys):
        window = f"partition by {keys}" if keys else ""
        below = (
            f"sum(w * (1 - y)) over ({window} order by {m} rows unbounded preceding) below_{m}"
            for m in MODELS
        )
        columns = (
            f"sum(w * y * below_{m}) / sum(w * y) / sum(w * (1 - y)) auc_{m}, {LOSS.format(m)}"
            for m in MODELS
        )
        rows = f"select *, {', '.join(below)} from read_parquet('{folder}/*/*.parquet')"
        query = f"select {', '.join(columns)} from ({rows}) group by ({keys})"
        return pl.DataFrame(pa.table(database.sql(query)))

    return [run(""), run("country, day")][0]


def clickhouse(folder):
    """Unweighted AUC and average precision, and log loss. Weights by class change no AUC."""
    columns = (
        f"arrayROCAUC(groupArray({m}), groupArray(y)) auc_{m}, "
        f"arrayAUCPR(groupArray({m}), groupArray(y)), {LOSS.format(m)}"
        for m in MODELS
    )
    query = (
        f"select {', '.join(columns)} from file('{folder}/*/*.parquet') "
        "group by grouping sets ((), (country, day)) order by count() desc settings "
        f"max_threads = {fm.get_num_threads()}, schema_inference_make_columns_nullable = 0"
    )
    return pl.DataFrame(import_module("chdb").query(query, "ArrowTable"))


PEERS = {
    "ClickHouse": ("chdb", clickhouse),
    "DuckDB": ("duckdb", duckdb),
    "Polars": ("polars", polars),
}


def peers(folder):
    expected, rows = nightly(folder).rows[0]["roc_auc"], []
    for name, (package, run) in PEERS.items():
        if find_spec(package):
            np.testing.assert_allclose(run(folder)["auc_new"][0], expected, 1e-5)
            rows.append(f"{name} {measure.duration(measure.seconds(partial(run, folder)))}")
    return f"On their part of the nightly job: {', '.join(rows)}."


def timed(name, ours, yardstick, unit, target):
    best = measure.best_of({"ours": ours, unit: yardstick}, 7, 12)
    ratio = verdict(best["ours"] / best[unit], target, unit)
    return [name, measure.duration(best["ours"]), *ratio, measure.duration(best[unit])]


def megabytes(size, target=None):
    return f"{size / 1e6:,.0f} MB" + (" **missed**" if target and size > target else "")


def in_new_process(folder, max_bins):
    """Return the time and the peak memory of a process that imports no other library."""
    command = [
        sys.executable,
        "-m",
        "bench.nightly_data",
        folder,
        *[str(max_bins)] * bool(max_bins),
    ]
    return list(map(float, subprocess.check_output(command).split()))


def growth(folder, n_rows, times):
    with tempfile.TemporaryDirectory() as larger:
        write_files(larger, n_rows, times)
        sizes = {n_rows: folder, times * n_rows: larger}
        found = {
            (size, bins): in_new_process(place, bins)
            for bins in MAX_BINS
            for size, place in sizes.items()
        }
    rows = []
    for (size, bins), (seconds, peak) in found.items():
        ratio = seconds / found[n_rows, bins][0]
        slower = verdict(ratio, 1.2 * times, "as long")[:: 1 + bool(bins)] if size > n_rows else []
        limit = 1e9 if size == n_rows else bins and 1.1 * found[n_rows, bins][1]
        memory = megabytes(peak, limit)
        rows.append(
            [
                f"{size:,}",
                bins or "none",
                measure.duration(seconds),
                ", target ".join(slower),
                memory,
            ]
        )
    return measure.table(["Rows", "`max_bins`", "Time", "Growth", "Peak of the process"], rows)


def f1_by_text(data, n_ids, target):
    key = text_ids(n_ids).take(np.random.default_rng(1).integers(0, n_ids, len(data["label"])))
    table = pa.table({"label": data["label"], "call": data["call"], "key": key})
    theirs = partial(segments.polars(table), "f1")

    def ours():
        task = segments.TASKS["f1"]
        return fm.evaluate(table, by="key", metrics="f1", **task).report().to_arrow()

    segments.check(ours()["f1"].to_numpy()[1:], theirs())
    return timed(f"`f1` by {n_ids:,} text ids, to `to_arrow()`", ours, theirs, "Polars", target)


def ndcg_by_text(n_rows):
    numbered = predictions.make_queries(n_rows)
    named = numbered | {"query": text_ids(numbered["query"][-1] + 1).take(numbered["query"])}
    ours, mark = (partial(predictions.our_ndcg, own) for own in (named, numbered))
    np.testing.assert_allclose(ours(), mark(), 1e-12)
    return timed("`ndcg@10` with text ids as queries, in order", ours, mark, "integers", 2)


def rankings(data):
    y, scores, weights = data["label"], data["score"], data["weight"]
    narrow, auc = scores.astype(np.float32), partial(fm.roc_auc_score, y)
    assert auc(narrow) == auc(narrow.astype(float))
    yield timed(
        "AUC of float32 scores", partial(auc, narrow), partial(auc, scores), "float64", 0.65
    )
    weighted = partial(auc, scores, sample_weight=weights)
    np.testing.assert_allclose(weighted(), fm.Ranking().update(y, scores, weights).roc_auc(), 1e-12)
    yield timed(
        "weighted AUC", weighted, measure.sort(scores), "sort", round(0.7 * predictions.SORTS, 2)
    )
    paired = resampling.with_customers(data)
    ks, area = (partial(resampling.changes, paired, name) for name in ("ks", "roc_auc"))
    np.testing.assert_allclose(ks()["ks"], fm.Ranking().update(y, scores, weights).ks(), 1e-12)
    yield timed("resampled `ks`", ks, area, "resampled AUC", 2)


def writing(n_segments):
    """Write what the command would, for a report with intervals."""
    data = make_data(10 * n_segments)
    data["key"] = text_ids(n_segments).take(np.arange(10 * n_segments) % n_segments)
    report = fm.evaluate(data, by="key", **segments.TASKS["f1"]).report(ci=0.95)
    sizes = []
    for style in ("json", "csv"):
        options = argparse.Namespace(format=style, false_alarms=None, title=None)
        write = partial(output.write_report, report, judge(report, [], None), {}, options)
        with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stdout(nowhere):
            sizes.append(megabytes(measure.extra_bytes(write), 100e6))
    return (
        f"Beyond the report itself, writing {n_segments:,} segments takes {sizes[0]} as JSON and "
        f"{sizes[1]} as CSV (target 100 MB)."
    )


def main(n_rows, times, write):
    written = writing(3 * n_rows // 100)  # first, while no freed memory can be reused
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, n_rows)
        check(folder)
        sizes = growth(folder, n_rows, times)
        read = partial(pq.read_table, folder)
        rows = [timed("the nightly job", partial(nightly, folder), read, "read", 3)]
        others = peers(folder)
    data = make_data(n_rows)
    rows += [f1_by_text(data, n_rows // 100, 0.4), f1_by_text(data, n_rows // 10, 0.7)]
    rows += [ndcg_by_text(n_rows), *rankings(data)]
    table = measure.table(["Job", "Time", "Ratio", "Target", "Yardstick"], rows)
    machine = measure.machine("pyarrow", "polars", "duckdb", "chdb")
    measure.publish("nightly", "\n\n".join([table, others, sizes, written, machine]), write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--times", type=int, default=10, help="as many rows, for the larger run")
    parser.add_argument("--write", action="store_true", help="put the tables in the docs")
    main(*vars(parser.parse_args()).values())
