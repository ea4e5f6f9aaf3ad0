"""Streams and files at full size: ``python -m bench.large [--write] [PART ...]``."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import fastmetrics as fm
from bench import measure
from bench.predictions import SORTS
from bench.segments import verdict
from tests.registry import make_data

LABELS = {"truth": "label", "predicted": "call"}
VALUES = {"truth": "value", "estimate": "estimate"}
RANKED = {"truth": "label", "score": "score"}
JOBS = {  # with their targets, in reads
    "Parquet, labels": ("folder", LABELS, 1.5),
    "Parquet, values": ("folder", VALUES, 1.5),
    "Parquet, labels by 50 text segments": ("folder", LABELS | {"by": "country"}, 1.25),
    "Parquet, bounded ranking": ("folder", RANKED | {"max_bins": 65536}, 2.5),
    "Parquet, exact ranking": ("folder", RANKED, 1.25),
    "CSV, labels": ("rows.csv", LABELS, 1.5),
    "CSV, values": ("rows.csv", VALUES, 1.5),
}
FILE_ROWS, N_FILES = 5_000_000, 6


def _bounded_stream(shape, n_rows):
    offset, spread = {
        "near 0": (-9, 2),
        "near 1": (9, 2),
        "both ends": (0, 8),
        "raw logits": (0, 1),
    }[shape]
    random, state = np.random.default_rng(0), fm.Ranking(max_bins=65536)

    def batch():
        labels = random.random(250_000, np.float32) < 0.3
        logits = offset + spread * (random.standard_normal(250_000) + 1.2 * labels - 0.5)
        return labels, logits if shape == "raw logits" else 1 / (1 + np.exp(-logits))

    def run():
        for _ in range(n_rows // 250_000):
            state.update(*batch())
        bounds.extend(state.roc_auc_bounds())

    bounds = []
    extra = measure.extra_bytes(run)
    memory = f"{extra / 1e6:.0f} MB" + " **missed**" * (extra > 100e6)
    return [shape, f"{bounds[1] - bounds[0]:.1e}", memory]


def streams():
    shapes = ["near 0", "near 1", "both ends", "raw logits"]
    rows = [measure.alone(_bounded_stream, shape, 10**9) for shape in shapes]
    labels = np.broadcast_to(True, 2**32 + 5)
    assert fm.Confusion().update(labels, labels).counts() == (2**32 + 5, 0, 0, 0)
    assert fm.confusion_matrix(np.broadcast_to(7, len(labels)), labels)[1, 0] == 2**32 + 5
    table = measure.table(["Scores", "Width of the bounds", "Extra memory, with the batch"], rows)
    return table


def _write_files(folder):
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet as pq

    countries = pa.array([f"country {number}" for number in range(50)])
    (folder / "folder").mkdir()
    for index in range(N_FILES):
        data = make_data(FILE_ROWS, index, len(countries))
        columns = {name: data[name] for name in ("label", "call", "score", "value", "estimate")}
        table = pa.table(columns | {"country": countries.take(data["class"])})
        pq.write_table(table, folder / "folder" / f"{index}.parquet")
    pa.csv.write_csv(table, folder / "rows.csv")


def _read(path, columns):
    import pyarrow.csv
    import pyarrow.parquet

    if path.is_dir():
        return pyarrow.parquet.read_table(path, columns=columns)
    return pyarrow.csv.read_csv(
        path, None, None, pyarrow.csv.ConvertOptions(include_columns=columns)
    )


def _report(data, task):
    row = fm.evaluate(data, **task).report().rows[0]
    assert 0.7 < row.get("roc_auc", row.get("accuracy", row.get("r2"))) < 0.92


def _memory_of_report(path, task):
    import pyarrow.parquet  # noqa: F401

    return measure.extra_bytes(partial(_report, path, task))


def files():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        _write_files(Path(folder))
        for name, (source, task, target) in JOBS.items():
            path, columns = Path(folder, source), [v for v in task.values() if isinstance(v, str)]
            calls = {"ours": partial(_report, path, task), "read": partial(_read, path, columns)}
            if task == RANKED:
                calls["sort"] = measure.sort(_read(path, ["score"])["score"].to_numpy())
            extra, best = measure.alone(_memory_of_report, path, task), measure.best_of(calls, 9, 6)
            yardstick = best["read"] + SORTS * best.get("sort", 0)
            unit = "(read + sort)" if "sort" in best else "read"
            ratio, memory = verdict(best["ours"] / yardstick, target, unit), f"{extra / 1e6:.0f} MB"
            if task == RANKED:
                per_row = extra / (FILE_ROWS * N_FILES)
                memory += f", {per_row:.0f} bytes a row" + " **missed**" * (per_row > 32)
            rows.append([name, measure.duration(best["ours"]), *ratio, memory])
    return measure.table(["Job", "Time", "Ratio", "Target", "Extra memory"], rows)


def main(parts):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--write", action="store_true", help="put the tables in the docs")
    options = parser.parse_args()
    for name in options.parts:
        measure.publish(name, parts[name](), options.write)


if __name__ == "__main__":
    main({"streams": streams, "files": files})
