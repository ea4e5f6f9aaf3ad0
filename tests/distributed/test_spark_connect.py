"""A Spark Connect server in a process of its own, on loopback."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import fastmetrics as fm
from tests import needs
from tests.distributed import test_engines
from tests.distributed.conftest import parquet_parts
from tests.distributed.test_engines import FRAME
from tests.tables.test_evaluate import assert_same_report

TASK = {"truth": "label", "score": "score"}


@pytest.fixture(scope="module")
def spark_session(tmp_path_factory):
    needs.java()
    import pyspark
    from pyspark.sql import SparkSession

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    settings = {
        "connect.grpc.binding.address": address[0],
        "connect.grpc.binding.port": address[1],
        "driver.host": address[0],
        "ui.enabled": "false",
    }
    home, folder = Path(pyspark.__file__).parent, tmp_path_factory.mktemp("connect")
    command = [home / "bin" / "spark-submit", "--master", "local[2]"]
    command += [word for key, value in settings.items() for word in ("-c", f"spark.{key}={value}")]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    variables = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": address[0],
        "PYSPARK_PYTHON": sys.executable,
    }
    with (
        mock.patch.dict(os.environ, variables),  # which also undoes what the client sets there
        open(folder / "log", "wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + 180
            while not is_listening(address):
                assert server.poll() is None, (folder / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.2)
            session = SparkSession.builder.remote("sc://{}:{}".format(*address)).getOrCreate()
            yield session
            session.stop()
        finally:
            server.terminate()


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


@pytest.fixture
def distribute(spark_session, tmp_path):
    assert "connect" in type(spark_session).__module__
    return parquet_parts(spark_session, tmp_path)


test_every_metric_by_name = test_engines.test_every_metric_by_name
test_exact_areas = test_engines.test_exact_areas
test_one_class_and_no_rows = test_engines.test_one_class_and_no_rows
test_a_bad_value_reaches_the_caller = test_engines.test_a_bad_value_reaches_the_caller
test_dots_in_names = test_engines.test_dots_in_names
test_ml_vectors = test_engines.test_spark_ml_vectors
test_errors_of_the_user_are_untouched = test_engines.test_spark_errors_of_the_user_are_untouched


def test_many_partitions_and_a_state_of_many_pieces(spark_session):
    n = 1_000_000
    frame = spark_session.range(n, numPartitions=40).selectExpr("id % 3 = 0 label", "id score")
    ours = fm.distributed.evaluate(frame, **TASK)
    assert_same_report(
        ours, fm.evaluate({"label": np.arange(n) % 3 == 0, "score": np.arange(n)}, **TASK)
    )


@pytest.mark.parametrize(
    ("function", "n_reads"), [(fm.distributed.evaluate, 1), (fm.distributed.roc_auc_score, 2)]
)
def test_the_frame_is_read_as_often_as_the_docs_say(distribute, tmp_path, function, n_reads):
    def counted(batches):
        for batch in batches:
            with open(tmp_path / "reads", "a") as file:
                file.write("." * len(batch))
            yield batch

    frame = distribute([FRAME[["label", "score"]][:99], FRAME[["label", "score"]][99:]])
    function(frame.mapInArrow(counted, frame.schema), **TASK)
    assert len((tmp_path / "reads").read_text()) == n_reads * len(FRAME)
