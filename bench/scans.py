"""Tables that are read on demand: ``python -m bench.scans [--write]``.

Each holds a Parquet file of 62 columns, of which a report needs two.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import deltalake
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import fastmetrics as fm
from bench import measure
from tests.registry import make_data

USED = ["value", "estimate"]


def report(data):
    return fm.evaluate(data, truth="value", estimate="estimate").report().rows[0]["rmse"]


def sources(folder):
    """Yield each table, and its own library's way to load the two columns whole."""
    file = str(folder / "a.parquet")
    dataset, relation, lazy = ds.dataset(file), duckdb.read_parquet(file), pl.scan_parquet(file)
    deltalake.convert_to_deltalake(folder)
    delta = deltalake.DeltaTable(folder)
    yield "PyArrow dataset", dataset, partial(dataset.to_table, USED)
    yield "Delta table", delta, partial(delta.to_pyarrow_table, columns=USED)
    yield "DuckDB relation", relation, lambda: relation.select(*USED).to_arrow_table()
    yield "Polars LazyFrame", lazy, lazy.select(USED).collect


def main(n_rows, write):
    data, rows = make_data(n_rows), []
    columns = {name: data[name] for name in USED} | {f"x{i}": data["score"] for i in range(60)}
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table(columns), Path(folder, "a.parquet"))
        for name, source, load in sources(Path(folder)):
            assert abs(report(source) / report(data) - 1) < 1e-12
            best = measure.best_of({"ours": partial(report, source), "load": load}, 9)
            rows.append(
                [name, measure.duration(best["ours"]), f"{best['ours'] / best['load']:.1f} x"]
            )
    measure.publish("scans", measure.table(["Source", "Time", "Ratio"], rows), write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    main(*vars(parser.parse_args()).values())
