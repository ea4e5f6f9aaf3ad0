"""Real engines, on loopback only."""

import os
import sys
from pathlib import Path

import pytest

from tests import needs


@pytest.fixture(scope="module")
def dask_client():
    from dask.distributed import Client, LocalCluster

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(
            **options, scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def spark_session(tmp_path_factory):
    needs.java()
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.warehouse.dir": Path(tmp_path_factory.mktemp("warehouse")).as_uri(),
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


def parquet_parts(session, folder):
    def on_spark(parts):
        paths = [folder / f"{len(os.listdir(folder))}-{i}.parquet" for i in range(len(parts))]
        for part, path in zip(parts, paths, strict=True):
            part.to_parquet(path, index=False, coerce_timestamps="us")  # Spark has no nanoseconds
        session.conf.set("spark.sql.files.maxPartitionBytes", 1 << 20)
        return session.read.parquet(*map(str, paths))

    return on_spark


@pytest.fixture(params=["dask", "spark"])
def distribute(request, tmp_path_factory):
    """Make a distributed frame with one partition for each pandas frame."""
    if request.param == "spark":
        session = request.getfixturevalue("spark_session")
        yield parquet_parts(session, tmp_path_factory.mktemp("parts"))
        return
    import dask
    import dask.dataframe as dd

    request.getfixturevalue("dask_client")
    yield lambda parts: dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0][:0])
