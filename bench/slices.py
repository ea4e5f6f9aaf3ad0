"""The search for slices, beside other tools: ``python -m bench.slices [--write]``.

The rows are weighted and come in customers. Ten of the 20 columns are floats, and ten are integers
with 2 to 30 values. One slice of two conditions is planted, and each search must find it.
"""

import argparse
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import fastmetrics as fm
from bench import measure
from bench.predictions import SORTS
from bench.segments import verdict
from tests.planted import COLUMNS, SIZES

TASK = {"truth": "y", "score": "new", "weight": "w", "resample": "customer", "over": COLUMNS}
JOBS = {
    "`log_loss`": {"metric": "log_loss"},
    "`roc_auc`": {},
    "the change in `log_loss`": {"metric": "log_loss", "score": ["new", "old"], "baseline": "old"},
    "the change in `roc_auc`": {"score": ["new", "old"], "baseline": "old"},
    "`log_loss`, depth 3": {"metric": "log_loss", "depth": 3},
}
PEER_ROWS = 50_000


def make_data(n, seed=0):
    random = np.random.default_rng(seed)
    data = {"customer": random.integers(0, n // 10, n), "w": random.lognormal(0, 0.4, n)}
    for i, size in enumerate(SIZES):
        data[f"x{i}"], data[f"c{i}"] = random.normal(size=n), random.integers(0, size, n)
    signal, is_bad = random.normal(-2, 1.5, n), (data["c1"] == 1) & (data["x1"] < -0.4321)
    data["y"], data["old"] = random.random(n) < expit(signal), expit(signal)
    return data | {"new": expit(signal + random.normal(size=n) * (0.3 + 2 * is_bad))}


def search(data, **job):
    found = fm.find_slices(data, **TASK | job)[0]
    assert {name for name, _, _ in found.conditions} == {"c1", "x1"}, found


def speeds(n):
    data, rows = make_data(n), []
    tenth = {name: column[: n // 10] for name, column in data.items()}
    calls = {name: partial(search, data, **job) for name, job in JOBS.items()}
    others = {"sort": measure.sort(data["new"]), "tenth": partial(search, tenth, metric="log_loss")}
    best = measure.best_of(others | calls, 5, 15)
    for name, job in JOBS.items():
        ratio = verdict(
            best[name] / best["sort"], 0 if "depth" in job else round(20 * SORTS), "sort"
        )
        memory = measure.extra_bytes(calls[name]) / n
        memory = f"{memory:.0f}" + " **missed**" * (memory >= 50)
        rows.append([name, measure.duration(best[name]), *ratio, memory])
    growth = best["`log_loss`"] / best["tenth"]
    headings = ["Search by", "Time", "Ratio", "Target", "Extra bytes for each row"]
    return (
        f"{measure.table(headings, rows)}\n\nTen times the rows take {growth:.1f} times as long "
        f"(target 12{' **missed**' * (growth > 12)})."
    )


def _from_files(folder):
    return measure.extra_bytes(call := partial(search, folder, metric="log_loss")), measure.seconds(
        call
    )


def files(n):
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for part in range(1, 31):
            frame = pd.DataFrame(make_data(n // 10, part))
            frame["customer"] += part * n
            frame.to_parquet(Path(folder, f"{part}.parquet"))
            if part in (10, 30):
                memory, seconds = measure.alone(_from_files, folder)
                size = f"{part * len(frame):,} rows"
                found.append(f"{size} take {measure.duration(seconds)} and {memory / 1e6:.0f} MB")
    return f"From Parquet files, {' and '.join(found)}."


def _sliceline(frame, loss):
    from sliceline.slicefinder import Slicefinder

    binned = frame.apply(lambda x: pd.qcut(x, 8, labels=False) if x.dtype.kind == "f" else x)
    Slicefinder(k=5, max_l=2, alpha=0.95, verbose=False).fit(binned.to_numpy(), loss)


def _pysubgroup(frame, loss):
    import pysubgroup as ps

    frame = frame.assign(loss=loss)
    space = ps.create_selectors(frame, nbins=8, ignore=["loss"])
    quality = ps.StandardQFNumeric(0.5)
    task = ps.SubgroupDiscoveryTask(frame, ps.NumericTarget("loss"), space, quality, 5, depth=2)
    ps.BeamSearch().execute(task)


def _lightgbm(frame, loss):
    import lightgbm

    settings = {"max_depth": 2, "verbose": -1, "num_threads": fm.get_num_threads()}
    lightgbm.train(settings, lightgbm.Dataset(frame, loss), 1)


def peers(n):
    rows = []
    for name, call, size, tests in [
        ("sliceline", _sliceline, min(n, PEER_ROWS), "sliceline, with 8 bins"),
        ("pysubgroup", _pysubgroup, min(n, PEER_ROWS), "pysubgroup's beam search, with 8 bins"),
        ("lightgbm", _lightgbm, n, "one LightGBM tree of depth 2"),
    ]:
        data = make_data(size)
        calls = {"ours": partial(search, data, metric="log_loss")}
        if find_spec(name):
            loss = -np.log(np.where(data["y"], data["new"], 1 - data["new"]))
            calls["theirs"] = partial(call, pd.DataFrame(data)[COLUMNS], loss)
        best = measure.best_of(calls, 3, 10)
        theirs = measure.duration(best["theirs"]) if "theirs" in best else "absent"
        rows.append([tests, f"{size:,}", theirs, measure.duration(best["ours"])])
    return measure.table(["Tool", "Rows", "Its time", "Ours"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--write", action="store_true", help="put the tables in the docs")
    options = parser.parse_args()
    parts = [part(options.rows) for part in (speeds, files, peers)]
    machine = measure.machine("sliceline", "pysubgroup", "lightgbm")
    measure.publish("slices", "\n\n".join([*parts, machine]), options.write)
