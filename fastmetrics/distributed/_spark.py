"""Runs the steps on a PySpark DataFrame, whose rows reach the kernels as Arrow batches.

It uses no RDD and no SparkContext, which Spark Connect lacks.
"""

import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import functions

from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._aggregation.batches import accumulate
from fastmetrics._aggregation.merging import merge
from fastmetrics._evaluation.history import History
from fastmetrics._io.headers import actual_names
from fastmetrics._io.request import Request, Role
from fastmetrics._io.scans import joined_tables
from fastmetrics._kernels.layout import Floats
from fastmetrics._plan.plan import Plan
from fastmetrics._slices.binned import BinnedBatch
from fastmetrics._slices.passes import Binner, Summation, Sums, add_sums
from fastmetrics._slices.profiles import Profile, add_profiles
from fastmetrics._states.naive_errors import NaiveErrors, join_series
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


def _as_pieces(content: Any, number: int, binary: Any) -> Any:
    """Pickle a result as rows, each far below the limit on a message of Spark Connect."""
    blob = memoryview(pickle.dumps(content))
    starts = range(0, len(blob), _PIECE_BYTES)
    columns = {"number": [number] * len(starts), "branch": [number // _FAN_IN] * len(starts)}
    pieces = pa.array([bytes(blob[at:][:_PIECE_BYTES]) for at in starts], binary)
    return pa.table(columns | {"start": starts, "piece": pieces})


def _from_pieces(rows: Iterable[tuple[int, int, bytes]]) -> list[Any]:
    """Undo `_as_pieces`, given each number, start and piece, and keep the partitions in order."""
    blobs = groupby(sorted(rows), itemgetter(0))
    return [pickle.loads(b"".join(piece for _, _, piece in own)) for _, own in blobs]


def _pieces_in(table: Any) -> Iterator[tuple[int, int, bytes]]:
    return zip(*(table[name].to_pylist() for name in _PIECE_FIELDS), strict=True)


def _on_partitions(step: Callable[[Iterator[Any], int], Any], frame: Any) -> Any:
    """Return a frame of the pieces of a step's result for each partition."""
    binary = _binary_type(frame)

    def on_partition(batches: Iterator[Any]) -> Iterator[Any]:
        with _refusing():
            result = step(batches, _partition_number())
        yield from _as_pieces(result, _partition_number(), binary).to_batches(1)

    return frame.mapInArrow(on_partition, _PIECE_SCHEMA)


def _collected(add: Callable[[list[Any]], Any], pieces: Any, n_levels: int = 2) -> list[Any]:
    """Add up results in a tree, and bring those that are left to the driver."""

    def add_branch(table: pa.Table) -> pa.Table:
        with _refusing():
            total = add(_from_pieces(_pieces_in(table)))
        return _as_pieces(total, table["branch"][0].as_py(), table["piece"].type)

    for _ in range(n_levels):
        pieces = pieces.groupBy("branch").applyInArrow(add_branch, _PIECE_SCHEMA)
    with _readable_errors():
        return _from_pieces(pieces.select(*_PIECE_FIELDS).collect())


def _named(batches: Iterator[Any], names: list[str]) -> Iterator[Any]:
    return (batch.rename_columns(names) for batch in batches)


def _partition_number() -> int:
    return int(TaskContext.get().partitionId())


def _column(name: str) -> Any:
    return functions.col("`" + name.replace("`", "``") + "`")


def _selected(frame: Any, request: Request) -> tuple[Any, list[str]]:
    """Return the wanted columns and their names.

    They travel under their numbers, since mapInArrow takes a dot in a name for a field.
    """
    request = request.matching(frame.columns, "the frame")
    names = actual_names(request.names, frame.columns, "the frame")
    columns = {name: _column(actual) for name, actual in names.items()}
    for name, actual in names.items():
        if frame.schema[actual].dataType.simpleString() != "vector":
            continue
        if {(name, Role.OUTPUTS), (name, Role.FEATURE)}.isdisjoint(request.columns):
            raise ValueError(
                f"column {name!r} holds ML vectors; name it as probabilities=, or make a "
                "column of one class's probability with "
                f"pyspark.ml.functions.vector_to_array({actual!r})[1]"
            )
        from pyspark.ml.functions import vector_to_array

        own = columns[name]
        columns[name] = functions.when(own.isNotNull(), vector_to_array(own))
    return frame.select(*(c.alias(f"c{i}") for i, c in enumerate(columns.values()))), request.names


def naive_errors(frame: Any, history: History) -> NaiveErrors:
    """Bring the rows of each series together, and gather the errors."""
    frame, names = _selected(frame, history.request)
    by = [f"c{names.index(name)}" for name in history.by]
    frame = frame.repartition(*by) if by else frame.repartition(1)

    def of_partition(batches: Iterator[Any], number: int) -> NaiveErrors:
        return _steps.naive_errors_of_partition(history, _named(batches, names), number)

    parts = _collected(join_series, _on_partitions(of_partition, frame), 1)
    return join_series(parts) if parts else history.naive_errors([])


class SparkPasses:
    """The `Passes` of a search for slices. The binned rows stay on the executors."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def evaluate(self, plan: Plan) -> GroupingSets:
        """Run a plan."""
        return Spark(self._frame, plan).evaluate()

    def _run(self, step: Callable[..., Any], request: Request) -> Any:
        frame, names = _selected(self._frame, request)

        def on_tables(batches: Iterator[Any], number: int) -> Any:
            return step(joined_tables(_named(batches, names)), number)

        return _on_partitions(on_tables, frame)

    def profile(self, request: Request, n_rows: int) -> dict[str, Profile]:
        """Profile each feature."""
        pieces = self._run(partial(_steps.profile_partition, request, n_rows), request)
        return add_profiles(_collected(add_profiles, pieces, 1))

    @contextmanager
    def binned(self, request: Request, make: Binner) -> Iterator[Summation]:
        """Bin the rows, and keep them for a while."""
        kept = self._run(partial(_steps.bin_partition, request, make), request).persist()

        def total(function: Callable[[BinnedBatch], Sums]) -> Sums:
            def of_partition(batches: Iterator[Any], _: int) -> Sums:
                lists = _from_pieces(chain.from_iterable(map(_pieces_in, batches)))
                return _steps.sum_binned(function, chain.from_iterable(lists))

            return add_sums(_collected(add_sums, _on_partitions(of_partition, kept), 1))

        try:
            yield total
        finally:
            kept.unpersist()


class Spark:
    """The `Engine` of a PySpark DataFrame."""

    def __init__(self, frame: Any, plan: Plan) -> None:
        (self._frame, self._names), self._plan = _selected(frame, plan.request), plan
        if plan.query:
            self._frame = self._frame.repartition(*(f"c{self._names.index(q)}" for q in plan.query))

    def evaluate(self) -> GroupingSets:
        """Add up the partitions in a tree of two levels, and on the driver."""
        plan, names = self._plan, self._names

        def of_partition(batches: Iterator[Any], number: int) -> GroupingSets:
            return _steps.evaluate_partition(plan, _named(batches, names), number)

        parts = _collected(merge, _on_partitions(of_partition, self._frame))
        return merge(parts) if parts else accumulate([], plan)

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
