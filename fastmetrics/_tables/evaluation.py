"""A state for each model and segment."""

import operator
from collections import Counter
from copy import copy
from itertools import product
from typing import Any, Self

from fastmetrics._accumulators.stored import Arrays, Header, require
from fastmetrics._inputs.errors import listing
from fastmetrics._io.batches import Batch
from fastmetrics._io.segments import check_segment_count, segment_name
from fastmetrics._states.base import State, require_rows, restore, take_apart
from fastmetrics._tables import segments
from fastmetrics._tables.report import Report
from fastmetrics._tables.summaries import summarise
from fastmetrics._tables.task import KINDS, Task


class Evaluation(State, saved_as="Evaluation"):
    """What `evaluate` returns. Evaluations of one task add, pickle, save and load like states.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> day = fm.evaluate({"y": [0, 1], "p": [0.2, 0.9]}, truth="y", score="p")
    >>> (day + day).state("p")
    Ranking(n_rows=4, pos_label=1)
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self._states: dict[Any, list[Any]] = {None: self._new_states()}  # by segment, then model
        self._orders: segments.Orders = [[] for _ in task.by]
        self._dropped_rows = 0

    def _new_states(self) -> list[Any]:
        return [self._task.new_state() for _ in self._task.models]

    def _states_of(self, segment: Any) -> list[Any]:
        if segment not in self._states:
            check_segment_count(len(self._states))
            self._states[segment] = self._new_states()
        return self._states[segment]

    def _add_batch(self, batch: Batch) -> None:
        """Update the states in place, which is safe only while nobody else holds them."""
        self._dropped_rows += batch.n_dropped
        self._orders = segments.joint_orders(self._orders, segments.orders_of(batch.by))
        for segment in segments.occurring(batch.dropped_by):  # it must show, even with no rows
            self._states_of(segment)
        if not batch.n_rows:
            return
        n_models = len(self._task.models)
        truth, weight = batch.values[0], batch.values[1 + n_models :]
        for name, state, model in zip(
            self._task.models, self._states[None], batch.values[1:], strict=False
        ):
            with self._task.explaining(batch, name):
                state.update(truth, model, *weight)
        for segment, (truth, *others) in segments.split(batch.values, batch.by):
            for state, model in zip(self._states_of(segment), others, strict=False):
                state.update(truth, model, *others[n_models:])
        self._n_rows += batch.n_rows

    def _absorb(self, other: Self) -> None:
        for keyword, own, others in zip(Task._fields, self._task, other._task, strict=True):
            if own != others and keyword != "missing":
                raise ValueError(
                    f"cannot add evaluations that differ in {keyword}: {own!r} and {others!r}"
                )
        names = segments.in_one_type_by_column([*self._states, *other._states])
        states: dict[Any, list[Any]] = {}
        for segment, more in [*self._states.items(), *other._states.items()]:
            held = states.get(names[segment])
            states[names[segment]] = list(map(operator.add, held, more)) if held else more
        check_segment_count(len(states) - 1)
        spellings = Counter(tuple(map(str, segments.parts_of(name))) for name in states)
        if twice := [", ".join(name) for name, count in spellings.items() if count > 1]:
            raise ValueError(f"segment {listing(twice)} is text in one source and not in another")
        self._states, self._orders = states, segments.joint_orders(self._orders, other._orders)
        self._n_rows += other._n_rows
        self._dropped_rows += other._dropped_rows

    def state(self, model: str | None = None, segment: Any = None) -> Any:
        """Return a copy of the state behind one row of the report.

        Parameters
        ----------
        model : str, optional
            The model's column. It may be left out where there is only one.
        segment : optional
            A value of `by`, or a list of values for several columns. None means all rows.
        """
        models = self._task.models
        if model not in models and (model is not None or len(models) > 1):
            raise ValueError(f"model must be one of {listing(models)}, not {model!r}")
        return copy(self._states[self._find(segment)][0 if model is None else models.index(model)])

    def _find(self, given: Any) -> Any:
        """Return a segment's name here, where an integer may have become text."""
        parts = given if isinstance(given, list | tuple) else [given]
        names = [None if part is None else segment_name(part) for part in parts]
        for choice in product(*([n, str(n)] if type(n) is int else [n] for n in names)):
            if (segment := choice[0] if len(choice) == 1 else choice) in self._states:
                return segment
        raise ValueError(f"segment must be one of {listing(self._states)}, not {given!r}")

    def report(
        self, threshold: float = 0.5, ci: float | None = None, n_predictors: int | None = None
    ) -> Report:
        """Return the metrics of each model and segment.

        Parameters
        ----------
        threshold : float
            Where scores are cut, for accuracy, precision, recall and F1.
        ci : float, optional
            A confidence level, such as 0.95, for the metrics of scores and labels. The intervals
            take the rows to be independent.
        n_predictors : int, optional
            For estimates, adds adjusted R² and the F-test.

        Returns
        -------
        Report
            It prints as a table, and has `rows`, `dropped_rows` and `require`.
        """
        require_rows(self)
        rows = summarise(self._task, self._in_order(), threshold, ci, n_predictors)
        return Report(rows, self._dropped_rows)

    def _in_order(self) -> dict[Any, list[Any]]:
        """Return the states by segment, in the order of a report."""
        return {name: self._states[name] for name in segments.in_order(self._states, self._orders)}

    def __repr__(self) -> str:
        task = self._task
        return (
            f"Evaluation(n_rows={self._n_rows}, {task.kind}={list(task.models)}, "
            f"n_segments={len(self._states) - 1})"
        )

    def _parts(self) -> tuple[Header, Arrays]:
        parts = [take_apart(state) for states in self._states.values() for state in states]
        header = {
            "task": self._task._asdict(),
            "dropped_rows": self._dropped_rows,
            "segments": list(self._states),
            "states": [header for header, _ in parts],
        } | ({"orders": self._orders} if any(self._orders) else {})
        return header, {
            f"{i}.{name}": array
            for i, (_, arrays) in enumerate(parts)
            for name, array in arrays.items()
        }

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        keywords = dict(header["task"])
        kind, models = keywords.pop("kind"), keywords.pop("models")
        expected = KINDS[kind].state.__name__
        evaluation = cls(Task.from_keywords(**keywords, **{kind: models}))
        grouped: list[Arrays] = [{} for _ in header["states"]]
        for name, array in arrays.items():
            index, _, field = name.partition(".")
            grouped[int(index)][field] = array
        require(all(state["kind"] == expected for state in header["states"]), "kind")
        states = [restore(*parts) for parts in zip(header["states"], grouped, strict=True)]
        names = [tuple(name) if isinstance(name, list) else name for name in header["segments"]]
        step = len(evaluation._task.models)
        require(names[0] is None and len(set(names)) * step == len(states), "segments")
        require(type(header["dropped_rows"]) is int and header["dropped_rows"] >= 0, "counts")
        evaluation._states = {
            name: states[i * step : (i + 1) * step] for i, name in enumerate(names)
        }
        orders = header.get("orders", evaluation._orders)
        require([type(order) for order in orders] == [list] * len(evaluation._task.by), "orders")
        evaluation._orders = orders
        evaluation._dropped_rows = header["dropped_rows"]
        return evaluation
