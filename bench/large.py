"""Streams and folders at full size: ``python -m bench.large [--write] [PART ...]``."""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import fastmetrics as fm
from bench import measure
from tests.registry import make_data

TASKS = {
    "labels": {"truth": "label", "predicted": "call"},
    "regression": {"truth": "value", "estimate": "estimate"},
    "bounded ranking": {"truth": "label", "score": "score", "max_bins": 65536},
    "exact ranking": {"truth": "label", "score": "score"},
}


def alone(function, *arguments):
    """Call a function in a new process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _bounded_stream(shape, n_rows):
    offset, spread = {
        "near 0": (-9, 2),
        "near 1": (9, 2),
        "both ends": (0, 8),
        "raw logits": (0, 1),
    }[shape]
    random, state = np.random.default_rng(0), fm.Ranking(max_bins=65536)
    for _ in range(n_rows // 250_000):
        labels = random.random(250_000, np.float32) < 0.3
        logits = offset + spread * (random.standard_normal(250_000) + 1.2 * labels - 0.5)
        scores = logits if shape == "raw logits" else 1 / (1 + np.exp(-logits))
        state.update(labels, scores)
    low, high = state.roc_auc_bounds()
    return [
        shape,
        f"{state.n_rows:,}",
        f"{high - low:.1e}",
        f"{measure.peak_bytes() / 1e6:.0f} MB",
    ]


def streams():
    shapes = ["near 0", "near 1", "both ends", "raw logits"]
    rows = [alone(_bounded_stream, shape, 10**9) for shape in shapes]
    labels = np.broadcast_to(True, 2**32 + 5)
    assert fm.Confusion().update(labels, labels).counts() == (2**32 + 5, 0, 0, 0)
    assert fm.confusion_matrix(np.broadcast_to(7, len(labels)), labels)[1, 0] == 2**32 + 5
    table = measure.table(["Scores", "Rows", "Width of the bounds", "Peak of the process"], rows)
    return (
        f"{table}\n\nOne call on 2³² + 5 rows counted them exactly, for two classes and for more."
    )


def _write_folder(folder, n_files):
    import pyarrow as pa
    import pyarrow.parquet as pq

    for index in range(n_files):
        data = make_data(5_000_000, index)
        columns = {name: data[name] for name in ("label", "call", "score", "value", "estimate")}
        pq.write_table(pa.table(columns), Path(folder, f"{index}.parquet"))


def _report(data, task):
    row = fm.evaluate(data, **task).report().rows[0]
    assert 0.7 < row.get("roc_auc", row.get("accuracy", row.get("r2"))) < 0.92


def _peak_of_report(folder, task):
    return measure.seconds(partial(_report, folder, task)), measure.peak_bytes()


def folders():
    import pyarrow.parquet as pq

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        _write_folder(folder, 20)
        sort = measure.seconds(
            measure.sort(pq.read_table(folder, columns=["score"])["score"].to_numpy())
        )
        for name, task in TASKS.items():
            read = partial(
                pq.read_table, folder, columns=[v for v in task.values() if isinstance(v, str)]
            )
            first, peak = alone(_peak_of_report, folder, task)
            best = measure.best_of({"ours": partial(_report, folder, task), "read": read}, 3, 4)
            ours = min(first, best["ours"])
            allowed = 1.5 * best["read"] + 1.5 * sort * (name == "exact ranking")
            times = [measure.duration(t) for t in (ours, best["read"], allowed)]
            rows.append(
                [
                    name,
                    times[0],
                    times[1],
                    times[2] + " **missed**" * (ours > allowed),
                    f"{peak / 1e6:.0f} MB",
                ]
            )
    headings = ["Task", "Report", "PyArrow's read", "Target", "Peak of the process"]
    return f"{measure.table(headings, rows)}\n\n{measure.machine('pyarrow')}"


def main(parts):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--write", action="store_true", help="put the tables in docs/benchmarks.md")
    options = parser.parse_args()
    for name in options.parts:
        measure.publish(name, parts[name](), options.write)


if __name__ == "__main__":
    main({"streams": streams, "folders": folders})
