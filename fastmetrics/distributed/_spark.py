"""Runs the steps on a PySpark DataFrame, whose rows reach the kernels as Arrow batches.

It uses no RDD and no SparkContext, which Spark Connect lacks.
"""

import pickle
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import functions

from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._aggregation.batches import accumulate
from fastmetrics._aggregation.merging import merge
from fastmetrics._io.headers import actual_names
from fastmetrics._io.request import Role
from fastmetrics._kernels.layout import Floats
from fastmetrics._plan.plan import Plan
from fastmetrics.distributed import _steps

_REFUSAL = re.compile(rf"^\s*{re.escape(__name__)}\.Refusal: (.+)$", re.MULTILINE)
_RANGE_SCHEMA = "number long, positives double, negatives double, area double, precision_sum double"
_PIECE_SCHEMA = "number long, branch long, start long, piece binary"
_PIECE_FIELDS = "number", "start", "piece"
_PIECE_BYTES = 1 << 22
_FAN_IN = 32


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


def _binary_type(frame: Any) -> Any:
    """Return the Arrow type that the session wants for bytes. It converts no other."""
    setting = frame.sparkSession.conf.get("spark.sql.execution.arrow.useLargeVarTypes", "false")
    return pa.large_binary() if setting.lower() == "true" else pa.binary()


def _as_pieces(sets: GroupingSets, number: int, binary: Any) -> Any:
    """Pickle an aggregate as rows, each far below the limit on a message of Spark Connect."""
    blob = memoryview(pickle.dumps(sets))
    starts = range(0, len(blob), _PIECE_BYTES)
    columns = {"number": [number] * len(starts), "branch": [number // _FAN_IN] * len(starts)}
    pieces = pa.array([bytes(blob[at:][:_PIECE_BYTES]) for at in starts], binary)
    return pa.table(columns | {"start": starts, "piece": pieces})


def _from_pieces(rows: Iterable[tuple[int, int, bytes]]) -> list[GroupingSets]:
    """Undo `_as_pieces`, given each number, start and piece, and keep the partitions in order."""
    blobs = groupby(sorted(rows), itemgetter(0))
    return [pickle.loads(b"".join(piece for _, _, piece in own)) for _, own in blobs]


def _add_branch(table: pa.Table) -> pa.Table:
    rows = zip(*(table[name].to_pylist() for name in _PIECE_FIELDS), strict=True)
    with _refusing():
        total = merge(_from_pieces(rows))
    return _as_pieces(total, table["branch"][0].as_py(), table["piece"].type)


def _named(batches: Iterator[Any], names: list[str]) -> Iterator[Any]:
    return (batch.rename_columns(names) for batch in batches)


def _partition_number() -> int:
    return int(TaskContext.get().partitionId())


def _column(name: str) -> Any:
    return functions.col("`" + name.replace("`", "``") + "`")


class Spark:
    """The `Engine` of a PySpark DataFrame."""

    def __init__(self, frame: Any, plan: Plan) -> None:
        request = plan.request.matching(frame.columns, "the frame")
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

            own = columns[name]
            columns[name] = functions.when(own.isNotNull(), vector_to_array(own))
        # mapInArrow takes a dot in a name for a field, so the columns travel under their numbers.
        self._frame = frame.select(*(c.alias(f"c{i}") for i, c in enumerate(columns.values())))
        self._plan, self._names = plan, request.names
        if plan.query:
            self._frame = self._frame.repartition(*(f"c{self._names.index(q)}" for q in plan.query))

    def evaluate(self) -> GroupingSets:
        """Add up the partitions in a tree of two levels, and on the driver."""
        plan, names, binary = self._plan, self._names, _binary_type(self._frame)

        def on_partition(batches: Iterator[Any]) -> Iterator[Any]:
            with _refusing():
                tables = _named(batches, names)
                sets = _steps.evaluate_partition(tables, plan, _partition_number())
            yield from _as_pieces(sets, _partition_number(), binary).to_batches(1)

        pieces = self._frame.mapInArrow(on_partition, _PIECE_SCHEMA)
        for _ in range(2):
            pieces = pieces.groupBy("branch").applyInArrow(_add_branch, _PIECE_SCHEMA)
        with _readable_errors():
            rows = pieces.select(*_PIECE_FIELDS).collect()
        return merge(_from_pieces(rows)) if rows else accumulate([], plan)

    def sample(self) -> tuple[Floats, int, int]:
        """Count and sample in one pass inside the JVM. Each partition's first row is taken too."""
        rate = _steps.SAMPLES_PER_RANGE / _steps.RANGE_ROWS
        taken = f"rand(0) < {rate} or monotonically_increasing_id() % {1 << 33} = 0"
        score = f"try_cast(c{self._names.index(self._plan.models[0].name)} as double)"
        sampled = f"if({taken}, {score}, null) p"
        marked = self._frame.selectExpr(sampled, "spark_partition_id() part")
        with _readable_errors():
            rows = marked.groupBy("p", "part").count().collect()
        sample = np.array([row["p"] for row in rows], np.float64)
        return sample, sum(row["count"] for row in rows), len({row["part"] for row in rows})

    def sweep(self, splitters: Floats) -> list[_steps.Range]:
        """Group the parcels by range."""
        plan, binary = self._plan, _binary_type(self._frame)

        def on_partition(batches: Iterator[Any]) -> Iterator[Any]:
            tables = _named(batches, plan.request.names)
            with _refusing():
                for number, blob in _steps.parcels(tables, plan, _partition_number(), splitters):
                    yield pa.record_batch({"range": [number], "parcel": pa.array([blob], binary)})

        def on_range(table: pa.Table) -> pa.Table:
            with _refusing():
                result = _steps.sweep_range(table["range"][0].as_py(), table["parcel"].to_pylist())
            return pa.Table.from_pylist([result._asdict()])

        parcels = self._frame.mapInArrow(on_partition, "range long, parcel binary")
        ranges = parcels.repartition(len(splitters) + 1, "range").groupBy("range")
        with _readable_errors():
            rows = ranges.applyInArrow(on_range, _RANGE_SCHEMA).collect()
            return [_steps.Range(*row) for row in rows]
