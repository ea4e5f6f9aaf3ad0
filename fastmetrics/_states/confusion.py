"""The state behind every metric of predicted labels."""

import math
from typing import Any, Literal, Self, Unpack, overload

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.classes import ByClass
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.label_pairs import count_cells
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs import options as checks
from fastmetrics._inputs.choices import ClassAverage, OfStateRate, ZeroDivision
from fastmetrics._inputs.errors import check_total_weight, listing, undefined, warn_of_unused
from fastmetrics._inputs.labels import Labels, as_label_list, class_columns, label_array, positions
from fastmetrics._inputs.targets import as_targets
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.long_curves import total_of
from fastmetrics._metrics import rate_intervals, rates
from fastmetrics._metrics.intervals import NO_INTERVAL, refuse_weights, wilson
from fastmetrics._metrics.rates import Rate
from fastmetrics._results import Counts, Interval
from fastmetrics._states.base import Contents, ModelState, holding, require_rows
from fastmetrics._states.confusion_buffer import ConfusionBuffer
from fastmetrics._states.conventions import matthews_or_zero

_AVERAGES = [average for average in rates.AVERAGES if average != "samples"]
_RATES = {rate.name: rate for rate in (rates.PRECISION, rates.RECALL, rates.SPECIFICITY)}
_RATES["f1"] = rates.F1
_PRINTED_LABELS = 20
_EMPTY = ConfusionBuffer(Cells(np.empty(0, bool), np.empty(0, np.int64), np.empty(0)))


class Confusion(ModelState, saved_as="Confusion"):
    """Counts of (true, predicted) label pairs.

    `precision`, `recall`, `f1` and `specificity` take `average`, `pos_label` and `zero_division`
    as `precision_score` does. `pos_label` defaults to 1, or to the positive label of the
    `Ranking` that made this state.

    Parameters
    ----------
    labels : array-like, optional
        The only labels allowed, in the order of the matrix. By default labels are found as they
        appear, and sorted.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> c = fm.Confusion().update([0, 1, 1], [0, 1, 0]).update([1], [1])
    >>> c.counts()
    Counts(tp=2, fp=0, fn=1, tn=1)
    >>> c.f1()
    0.8
    """

    def __init__(self, labels: Any = None) -> None:
        self._listed = None if labels is None else as_label_list(labels)
        self._buffer, self._weight, self._weighted = _EMPTY, 0.0, False
        self._pos_label: Any = 1

    def update(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Self:
        """Add a batch of true and predicted labels, and return this state."""
        targets = as_targets(y_true, y_pred, sample_weight, allow_empty=True)
        if not targets.n_rows:
            return self
        if self._listed is None and (buffer := self._buffer.plus_rows(targets)):
            self._buffer, self._weight = buffer, self._weight + targets.n_rows
            self._n_rows += targets.n_rows
            return self
        cells = count_cells(targets)
        if self._listed is not None and (positions(cells.labels, self._listed) < 0).any():
            for name, codes in targets.sides().items():
                class_columns(Labels(codes, targets.names), name, self._listed)  # one will raise
        self._add_cells(cells, targets.n_rows, targets.weights is not None)
        return self

    def _add_cells(self, cells: Cells, n_rows: int, weighted: bool) -> None:
        weighted = weighted or self._weighted
        weight = self._weight + (total_of(cells.weights) if weighted else n_rows)
        if weighted:
            check_total_weight(max(weight, 1))
        self._buffer, self._weight, self._weighted = self._buffer.plus(cells), weight, weighted
        self._n_rows += n_rows

    @property
    def _cells(self) -> Cells:
        buffer = self._buffer = self._buffer.flushed()
        cells: Cells = buffer.total
        return cells

    def _absorb(self, other: Self) -> None:
        lists = [state._listed for state in (self, other) if state._listed is not None]
        seen = [*self.labels.tolist(), *other.labels.tolist()] if lists else []
        if any(not set(seen) <= set(listed.tolist()) for listed in lists):
            raise ValueError(
                f"cannot add a Confusion of labels {listing(other.labels)} to one of labels "
                f"{listing(self.labels)}, as at least one list is fixed"
            )
        if self._n_rows and other._n_rows and self._pos_label != other._pos_label:
            labels = f"{self._pos_label!r} and {other._pos_label!r}"
            raise ValueError(f"cannot add states whose positive labels are {labels}")
        pos_label = self._pos_label if self._n_rows else other._pos_label
        self._add_cells(other._cells, other._n_rows, other._weighted)
        self._listed, self._pos_label = lists[0] if lists else None, pos_label

    @property
    def labels(self) -> Array:
        """The labels, in the order of the matrix."""
        return (self._cells.labels if self._listed is None else self._listed).copy()

    def matrix(self) -> Array:
        """Return the matrix, with true labels in rows and predicted labels in columns."""
        return self._cells.matrix(self._listed, as_integers=not self._weighted)

    def counts(self, pos_label: Any = None) -> Counts:
        """Return the counts of one class against the rest."""
        counts = self._by_class().of(self._positive(pos_label))
        return Counts(*map(float if self._weighted else int, counts))

    def accuracy(self) -> float:
        """Return the share of rows that are predicted right."""
        hits, total = self._hits()
        return hits / total

    @overload
    def precision(
        self, *, average: ClassAverage = ..., **options: Unpack[OfStateRate]
    ) -> float: ...
    @overload
    def precision(self, *, average: None, **options: Unpack[OfStateRate]) -> Floats: ...
    def precision(
        self,
        *,
        average: ClassAverage | None = "binary",
        pos_label: Any = None,
        zero_division: ZeroDivision = "warn",
    ) -> Any:
        """Return TP / (TP + FP)."""
        return self._rate(rates.PRECISION, self._by_class(), average, pos_label, zero_division)

    @overload
    def recall(self, *, average: ClassAverage = ..., **options: Unpack[OfStateRate]) -> float: ...
    @overload
    def recall(self, *, average: None, **options: Unpack[OfStateRate]) -> Floats: ...
    def recall(
        self,
        *,
        average: ClassAverage | None = "binary",
        pos_label: Any = None,
        zero_division: ZeroDivision = "warn",
    ) -> Any:
        """Return TP / (TP + FN)."""
        return self._rate(rates.RECALL, self._by_class(), average, pos_label, zero_division)

    @overload
    def f1(self, *, average: ClassAverage = ..., **options: Unpack[OfStateRate]) -> float: ...
    @overload
    def f1(self, *, average: None, **options: Unpack[OfStateRate]) -> Floats: ...
    def f1(
        self,
        *,
        average: ClassAverage | None = "binary",
        pos_label: Any = None,
        zero_division: ZeroDivision = "warn",
    ) -> Any:
        """Return the harmonic mean of precision and recall."""
        return self._rate(rates.F1, self._by_class(), average, pos_label, zero_division)

    @overload
    def specificity(
        self, *, average: ClassAverage = ..., **options: Unpack[OfStateRate]
    ) -> float: ...
    @overload
    def specificity(self, *, average: None, **options: Unpack[OfStateRate]) -> Floats: ...
    def specificity(
        self,
        *,
        average: ClassAverage | None = "binary",
        pos_label: Any = None,
        zero_division: ZeroDivision = "warn",
    ) -> Any:
        """Return TN / (TN + FP)."""
        return self._rate(rates.SPECIFICITY, self._by_class(), average, pos_label, zero_division)

    def mcc(self) -> float:
        """Return the Matthews correlation coefficient, over all classes."""
        return matthews_or_zero(self._by_class())

    def interval(
        self,
        metric: Literal["accuracy", "precision", "recall", "specificity", "f1", "mcc"],
        level: float = 0.95,
        seed: int = 0,
        *,
        average: ClassAverage = "binary",
        pos_label: Any = None,
    ) -> Interval:
        """Return a metric with its confidence interval.

        Parameters
        ----------
        metric : {"accuracy", "precision", "recall", "specificity", "f1", "mcc"}
            A single proportion gets Wilson's interval, and so does F1, through Jaccard's index.
            MCC and averages over classes get a percentile bootstrap, widened for small counts.
            All take the rows to be independent.
        level : float
            The two-sided confidence level.
        seed : int
            Fixes the bootstrap.
        average, pos_label
            As for the metric itself.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> c = fm.Confusion().update([1] * 100, [1] * 90 + [0] * 10)
        >>> [round(x, 3) for x in c.interval("recall")]
        [0.9, 0.826, 0.945]
        """
        checks.check_choice("metric", metric, ["accuracy", *_RATES, "mcc"])
        checks.check_choice("average", average, _AVERAGES[:-1])
        checks.check_level("level", level)
        checks.check_count("seed", seed, 0)
        refuse_weights(self._weighted, "an interval")
        if metric in ("accuracy", "mcc") and (average, pos_label) != ("binary", None):
            name, value = ("average", average) if pos_label is None else ("pos_label", pos_label)
            warn_of_unused(name, value, f"on {metric}, which takes all classes together")
        if metric == "accuracy":
            return wilson(*self._hits(), level)

        table, positive = self._by_class(), self._positive(pos_label)
        if metric == "mcc":
            estimate = float(rates.matthews(table.counts))
        else:
            fill = math.nan if average == "binary" else "warn"
            estimate = self._rate(_RATES[metric], table, average, pos_label, fill)
        if math.isnan(estimate):
            undefined(f"the interval of {metric}", f"{metric} itself is")
            return NO_INTERVAL
        if metric == "mcc":
            interval = rate_intervals.mcc_interval(estimate, self._cells, level, seed)
        elif average != "binary":
            interval = rate_intervals.average_interval(
                estimate, self._cells, self._listed, _RATES[metric], average, level, seed
            )
        elif metric == "f1":
            interval = rate_intervals.f1_interval(estimate, table.binary(positive), level)
        else:
            interval = wilson(*_RATES[metric].terms(*table.binary(positive)), level)
        return Interval(*map(float, interval))

    def _positive(self, pos_label: Any) -> Any:
        return self._pos_label if pos_label is None else pos_label

    def _by_class(self) -> ByClass:
        require_rows(self)
        check_total_weight(total_of(self._cells.weights))
        return self._cells.by_class().select(self._listed)

    def _hits(self) -> tuple[float, float]:
        table = self._by_class()
        return float(table.counts.tp.sum()), float(table.support.sum())

    def _rate(
        self, rate: Rate, table: ByClass, average: str | None, pos_label: Any, zero_division: Any
    ) -> Any:
        checks.check_choice("average", average, _AVERAGES)
        checks.check_zero_division(zero_division)
        if average != "binary":
            checks.check_unused_label(pos_label, average)
            return rates.averaged(rate, table, average, zero_division)
        pos_label = self._positive(pos_label)
        return rates.single(rate, table.binary(pos_label), zero_division, pos_label)

    def __repr__(self) -> str:
        return f"Confusion(n_rows={self._n_rows}, labels=[{listing(self.labels)}])"

    def __str__(self) -> str:
        names = [str(label) for label in self.labels.tolist()]
        if not 0 < len(names) <= _PRINTED_LABELS:
            return repr(self)
        names = [name if name.isprintable() else repr(name) for name in names]
        rows = [["true \\ predicted", *names]]
        for name, cells in zip(names, self.matrix().tolist(), strict=True):
            rows.append([name, *(format(cell, ".6g" if self._weighted else "d") for cell in cells)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)

    def _parts(self) -> tuple[Header, Arrays]:
        header, arrays = CELLS.to_arrays(self._cells)
        listed = None if self._listed is None else self._listed.tolist()
        more = {"listed": listed, "weighted": self._weighted, "pos_label": self._pos_label}
        return header | more, arrays

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        cells, weighted = CELLS.from_arrays(header, arrays, 1), header["weighted"]
        require(type(weighted) is bool, "weights")
        CELLS.check(cells, Totals.of_state(header["n_rows"], total_of(cells.weights), weighted))
        (pos_label,) = stored.read_labels([header["pos_label"]]).tolist()
        state = cls._holding(Contents(cells, header["n_rows"], weighted, pos_label))
        if header["listed"] is not None:
            state._listed = stored.read_labels(header["listed"], ordered=False)
            require(set(header["labels"]) <= set(header["listed"]), "labels")
        return state

    def _contents(self) -> Contents:
        """Give each label a cell, if only of no weight, so that it counts as occurring."""
        labels = np.unique(self.labels)
        diagonal = Cells(labels, np.arange(len(labels)) * (len(labels) + 1), np.zeros(len(labels)))
        cells, weight = self._cells.merge(diagonal), total_of(self._cells.weights)
        return Contents(cells, self._n_rows, self._weighted, self._pos_label, weight=weight)

    @classmethod
    def _holding(cls, contents: Contents) -> Self:
        state = cls()
        state._buffer = ConfusionBuffer(contents.value)
        state._weight = total_of(contents.value.weights)
        state._weighted = contents.weighted
        state._pos_label = contents.pos_label
        return state


def pooled_matrix(state: Confusion, width: int) -> Array:
    """Return the matrix with runs of `width` labels taken for one, without the full one."""
    true, pred, weights = state._cells.select(state._listed)
    runs = np.arange(-(-len(state.labels) // width))
    cells = Cells.collect(runs, true // width * len(runs) + pred // width, weights)
    return cells.matrix(None, as_integers=not state._weighted)


def two_classes(
    counts: Counts, negative: Any, positive: Any, n_rows: int, weighted: bool
) -> Confusion:
    """Build the state that has these counts."""
    labels, (neg, pos) = np.unique(label_array([negative, positive]), return_inverse=True)
    keys = np.array([3 * pos, 2 * neg + pos, 2 * pos + neg, 3 * neg])
    cells = Cells.collect(labels, keys, np.array(counts, float))
    return holding(Confusion, Contents(cells, n_rows, weighted, positive))
