"""Exact AUC on local clusters: ``python -m bench.cluster [--write] [dask] [spark]``."""

import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fastmetrics as fm
from bench import large, measure

PART_ROWS = 2_000_000
PATIENCE = 4  # how many times our own time MLlib is given
WORKER_BYTES = 1_500_000_000


def _part(seed):
    random = np.random.default_rng(seed)
    label = (random.random(PART_ROWS) < 0.3).astype(np.int64)
    return pd.DataFrame(
        {"label": label, "score": 1 / (1 + np.exp(1 - 1.2 * label - random.normal(size=PART_ROWS)))}
    )


def _write(folder, n_parts):
    """Write the parts, and return their AUC on one machine."""
    parts = [_part(seed) for seed in range(n_parts)]
    for index, part in enumerate(parts):
        part.to_parquet(Path(folder, f"{index}.parquet"), use_dictionary=["label"])
    return fm.roc_auc_score(*(np.concatenate([part[name] for part in parts]) for name in parts[0]))


def _timed(call, expected):
    start = time.perf_counter()
    answer = call()
    assert abs(answer - expected) < 1e-10, (answer, expected)
    return time.perf_counter() - start


def dask():
    import dask.dataframe as dd
    from dask.distributed import Client, LocalCluster

    options = {
        "host": "127.0.0.1",
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=WORKER_BYTES,
            dashboard_address=None,
            **options,
        ) as cluster,
        Client(cluster) as client,
    ):
        expected, workers = measure.alone(_write, folder, 100), client.run(os.getpid)
        frame = dd.from_map(pd.read_parquet, sorted(Path(folder).iterdir()))
        spent = _timed(
            lambda: fm.distributed.roc_auc_score(frame, truth="label", score="score"), expected
        )
        assert client.run(os.getpid) == workers, "a worker was restarted"
        peak = max(client.run(measure.peak_bytes).values())
    return (
        f"Dask, 200 million rows (3.2 GB), two workers capped at {WORKER_BYTES / 1e9} GB "
        f"each: {measure.duration(spent)}. "
        f"The workers peaked at {peak / 1e6:.0f} MB, and the driver at "
        f"{measure.peak_bytes() / 1e6:.0f} MB."
    )


def spark():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark.ml.evaluation import BinaryClassificationEvaluator
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "8g",
    }
    mllib = BinaryClassificationEvaluator
    with (
        tempfile.TemporaryDirectory() as folder,
        SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session,
    ):
        expected, frame = _write(folder, 10), session.read.parquet(folder)
        calls = (
            lambda rows: fm.distributed.roc_auc_score(rows, truth="label", score="score"),
            mllib(rawPredictionCol="score", numBins=0).evaluate,
        )
        for call in calls:
            call(frame.limit(100_000))  # warms up the JVM and the Python workers
        ours = _timed(lambda: calls[0](frame), expected)
        patience = threading.Timer(PATIENCE * ours, session.sparkContext.cancelAllJobs)
        patience.start()
        try:
            theirs = _timed(lambda: calls[1](frame), expected)
            verdict = f"took {measure.duration(theirs)}, {theirs / ours:.1f} times as long"
        except Exception as error:
            if "cancelled" not in str(error):
                raise
            verdict = f"was stopped unfinished after {PATIENCE} times as long"
        finally:
            patience.cancel()
    return (
        f"Spark `local[2]`, 20 million rows: {measure.duration(ours)}. MLlib's "
        f"`BinaryClassificationEvaluator(numBins=0)` {verdict} (target 3)."
    )


if __name__ == "__main__":
    large.main({"dask": dask, "spark": spark})
