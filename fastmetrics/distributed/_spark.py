"""Runs the plan on a PySpark DataFrame, whose rows reach the kernels as Arrow batches."""

import operator
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import functions

from fastmetrics._kernels.layout import Floats
from fastmetrics._tables.evaluation import Evaluation
from fastmetrics._tables.headers import actual_names
from fastmetrics._tables.task import Task
from fastmetrics.distributed import _plan

_WORKER_ERROR = re.compile(r"^\s*(?:[\w.]+\.)?(?:Value|Row|NoWeight)Error: (.+)$", re.MULTILINE)
_RANGE_SCHEMA = "number long, positives double, negatives double, area double, precision_sum double"


@contextmanager
def _readable_errors() -> Iterator[None]:
    """Lift a worker's complaint about its rows out of the JVM's stack trace."""
    try:
        yield
    except Exception as error:
        if match := _WORKER_ERROR.search(str(error)):
            raise ValueError(match[1]) from None
        raise


def _partition_number() -> int:
    return int(TaskContext.get().partitionId())


def _column(name: str) -> Any:
    return functions.col("`" + name.replace("`", "``") + "`")


class Spark:
    """The `Engine` of a PySpark DataFrame."""

    def __init__(self, frame: Any, task: Task) -> None:
        self._names = actual_names(task.names, frame.columns, "the frame")
        self._frame = frame.select(*map(_column, dict.fromkeys(self._names.values())))
        self._task = task

    def evaluate(self) -> Evaluation:
        """Add up the partitions in a tree."""
        task = self._task

        def on_partition(batches: Iterator[Any]) -> Iterator[Any]:
            evaluation = _plan.evaluate_partition(batches, task, _partition_number())
            yield pa.record_batch({"state": [pickle.dumps(evaluation)]})

        states = self._frame.mapInArrow(on_partition, "state binary").rdd.map(
            lambda row: pickle.loads(row.state)
        )
        if not states.getNumPartitions():
            return Evaluation(task)
        with _readable_errors():
            total: Evaluation = states.treeAggregate(
                Evaluation(task), operator.add, operator.add, depth=3
            )
        return total

    def sample(self) -> tuple[Floats, int, int]:
        """Count and sample inside the JVM."""
        n_rows, n_partitions = self._frame.count(), self._frame.rdd.getNumPartitions()
        wanted = _plan.SAMPLES_PER_RANGE * _plan.count_ranges(n_rows, n_partitions)
        scores = self._frame.select(_column(self._names[self._task.models[0]]).try_cast("double"))
        rows = scores.sample(min(1.0, wanted / max(1, n_rows)), seed=0).collect()
        return np.array([row[0] for row in rows], np.float64), n_rows, n_partitions

    def sweep(self, splitters: Floats) -> list[_plan.Range]:
        """Group the parcels by range."""
        task = self._task

        def on_partition(batches: Iterator[Any]) -> Iterator[Any]:
            for number, blob in _plan.parcels(batches, task, _partition_number(), splitters):
                yield pa.record_batch({"range": [number], "parcel": [blob]})

        def on_range(table: pa.Table) -> pa.Table:
            result = _plan.sweep_range(table["range"][0].as_py(), table["parcel"].to_pylist())
            return pa.Table.from_pylist([result._asdict()])

        parcels = self._frame.mapInArrow(on_partition, "range long, parcel binary")
        ranges = parcels.repartition(len(splitters) + 1, "range").groupBy("range")
        with _readable_errors():
            return [
                _plan.Range(*row) for row in ranges.applyInArrow(on_range, _RANGE_SCHEMA).collect()
            ]
