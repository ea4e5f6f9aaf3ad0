"""The files of the nightly job, and the job itself. It imports nothing that the job does not."""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fastmetrics as fm
from bench import measure

N_FILES, N_COUNTRIES = 10, 30
METRICS = ["roc_auc", "average_precision", "log_loss", "recall_at_fpr@0.01"]
TASK = {"truth": "y", "score": ["new", "old"], "weight": "w", "by": ["country", "day"]}


def text_ids(n_ids):
    """Return random ids of 33 characters."""
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)
    text = digits[np.random.default_rng(2).integers(0, 16, (n_ids, 33), np.uint8)]
    text[:, 0] = ord("c")
    return pa.array(text.view("S33").ravel().tolist(), pa.string())


def one_day(n_rows, customers, seed):
    random = np.random.default_rng(seed)
    y = random.random(n_rows) < 0.03
    signal = random.normal(1.5 * y - 4, 1)
    new, old = (1 / (1 + np.exp(-random.normal(signal, noise))) for noise in (0.3, 0.5))
    countries = pa.array([f"country {i:02}" for i in range(N_COUNTRIES)])
    return pa.table(
        {
            "y": y.astype(np.int8),
            "new": new.astype(np.float32),
            "old": old.astype(np.float32),
            "w": np.where(y, 1.0, 10.0),
            "customer": customers.take(random.integers(0, len(customers), n_rows)),
            "country": countries.take(random.integers(0, N_COUNTRIES, n_rows)),
        }
    )


def write_files(folder, n_rows, times=1):
    """Write a file for each day, as PyArrow does by default; or `times` as many."""
    customers = text_ids(n_rows // 10)
    for index in range(N_FILES * times):
        day = Path(folder, f"day=2026-03-{index % N_FILES + 1:02}")
        day.mkdir(exist_ok=True)
        table = one_day(n_rows // N_FILES, customers, index)
        pq.write_table(table, day / f"part-{index // N_FILES}.parquet")


def nightly(folder, **more):
    evaluation = fm.evaluate(folder, **TASK, metrics=METRICS, resample="customer", **more)
    return evaluation.report(ci=0.99, baseline="old")


def peak_of_nightly(folder, max_bins=None):
    """Return the seconds of the better of two runs, and the peak memory after the first."""
    warnings.simplefilter("ignore", fm.ApproximationWarning)
    run = partial(nightly, folder, max_bins=max_bins)
    first, peak = measure.seconds(run), measure.peak_bytes()
    return min(first, measure.seconds(run)), peak


if __name__ == "__main__":
    print(*peak_of_nightly(sys.argv[1], *map(int, sys.argv[2:])))
