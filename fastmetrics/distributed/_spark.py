"""Runs the plan on a PySpark DataFrame, whose rows reach the kernels as Arrow batches."""

import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import functions

from fastmetrics._evaluation.tally import Tally, accumulate, add_tallies
from fastmetrics._evaluation.task import Task
from fastmetrics._io.headers import actual_names
from fastmetrics._io.request import Role
from fastmetrics._kernels.layout import Floats
from fastmetrics.distributed import _plan

_REFUSAL = re.compile(rf"^\s*{re.escape(__name__)}\.Refusal: (.+)$", re.MULTILINE)
_RANGE_SCHEMA = "number long, positives double, negatives double, area double, precision_sum double"


class Refusal(ValueError):
    """An error of ours on a worker. Its name tells it from those of the user's own functions."""


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Refusal(error) from None


@contextmanager
def _readable_errors() -> Iterator[None]:
    """Lift a worker's complaint about its rows out of the JVM's stack trace."""
    try:
        yield
    except Exception as error:
        if match := _REFUSAL.search(str(error)):
            raise ValueError(match[1]) from None
        raise


def _add(first: Tally, second: Tally) -> Tally:
    with _refusing():
        return add_tallies([first, second])


def _named(batches: Iterator[Any], names: list[str]) -> Iterator[Any]:
    return (batch.rename_columns(names) for batch in batches)


def _partition_number() -> int:
    return int(TaskContext.get().partitionId())


def _column(name: str) -> Any:
    return functions.col("`" + name.replace("`", "``") + "`")


class Spark:
    """The `Engine` of a PySpark DataFrame."""

    def __init__(self, frame: Any, task: Task) -> None:
        request = task.request.matching(frame.columns, "the frame")
        names = actual_names(request.names, frame.columns, "the frame")
        columns = {name: _column(actual) for name, actual in names.items()}
        for name, actual in names.items():
            if frame.schema[actual].dataType.simpleString() != "vector":
                continue
            if (name, Role.OUTPUTS) not in request.columns:
                raise ValueError(
                    f"column {name!r} holds ML vectors; name it as probabilities=, or make a "
                    "column of one class's probability with "
                    f"pyspark.ml.functions.vector_to_array({actual!r})[1]"
                )
            from pyspark.ml.functions import vector_to_array

            columns[name] = functions.when(
                columns[name].isNotNull(), vector_to_array(columns[name])
            )
        # mapInArrow takes a dot in a name for a field, so the columns travel under their numbers.
        self._frame = frame.select(*(c.alias(f"c{i}") for i, c in enumerate(columns.values())))
        self._task, self._names = task, request.names
        if task.query:
            self._frame = self._frame.repartition(*(f"c{self._names.index(q)}" for q in task.query))

    def evaluate(self) -> Tally:
        """Add up the partitions in a tree."""
        task, names = self._task, self._names

        def on_partition(batches: Iterator[Any]) -> Iterator[Any]:
            with _refusing():
                tables = _named(batches, names)
                tally = _plan.evaluate_partition(tables, task, _partition_number())
            yield pa.record_batch({"state": [pickle.dumps(tally)]})

        states = self._frame.mapInArrow(on_partition, "state binary").rdd.map(
            lambda row: pickle.loads(row.state)
        )
        if not states.getNumPartitions():
            return accumulate([], task)
        with _readable_errors():
            total: Tally = states.treeAggregate(accumulate([], task), _add, _add, depth=3)
        return total

    def sample(self) -> tuple[Floats, int, int]:
        """Count and sample inside the JVM."""
        n_rows, n_partitions = self._frame.count(), self._frame.rdd.getNumPartitions()
        wanted = _plan.SAMPLES_PER_RANGE * _plan.count_ranges(n_rows, n_partitions)
        index = self._task.request.names.index(self._task.models[0])
        scores = self._frame.select(self._frame[index].try_cast("double"))
        rows = scores.sample(min(1.0, wanted / max(1, n_rows)), seed=0).collect()
        return np.array([row[0] for row in rows], np.float64), n_rows, n_partitions

    def sweep(self, splitters: Floats) -> list[_plan.Range]:
        """Group the parcels by range."""
        task = self._task

        def on_partition(batches: Iterator[Any]) -> Iterator[Any]:
            tables = _named(batches, task.request.names)
            with _refusing():
                for number, blob in _plan.parcels(tables, task, _partition_number(), splitters):
                    yield pa.record_batch({"range": [number], "parcel": [blob]})

        def on_range(table: pa.Table) -> pa.Table:
            with _refusing():
                result = _plan.sweep_range(table["range"][0].as_py(), table["parcel"].to_pylist())
            return pa.Table.from_pylist([result._asdict()])

        parcels = self._frame.mapInArrow(on_partition, "range long, parcel binary")
        ranges = parcels.repartition(len(splitters) + 1, "range").groupBy("range")
        with _readable_errors():
            return [
                _plan.Range(*row) for row in ranges.applyInArrow(on_range, _RANGE_SCHEMA).collect()
            ]
