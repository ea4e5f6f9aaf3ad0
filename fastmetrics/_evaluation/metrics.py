"""Metrics by name, for arrays and tensors that come batch by batch."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args, overload

import numpy as np

from fastmetrics._accumulators.base import DEFAULT_THRESHOLD
from fastmetrics._accumulators.by_class import CLASS_LIST
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.stored import Arrays, Header, require
from fastmetrics._aggregation.aggregate import GroupingSets, PartialAggregate
from fastmetrics._estimates.classes import labels_of, positive_label
from fastmetrics._estimates.estimate import Estimate
from fastmetrics._estimates.inputs import MetricInputs
from fastmetrics._estimates.sections import Question, Section, sections_of
from fastmetrics._evaluation import averaging, format3
from fastmetrics._evaluation.arrays import Flat, check_multilabel, have_one_shape
from fastmetrics._evaluation.formats import read_sets
from fastmetrics._evaluation.metrics_state import LoopState
from fastmetrics._inputs import errors
from fastmetrics._inputs.containers import to_array
from fastmetrics._inputs.labels import as_label, as_label_list
from fastmetrics._inputs.options import check_choice, check_flag, check_max_bins, check_range
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._metrics.recipes import View
from fastmetrics._plan.formulas import suitable_kinds
from fastmetrics._plan.kind import Kind
from fastmetrics._plan.kinds import kind_of
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.thresholds import N_SAMPLED, sample_of
from fastmetrics._report import warning_rules
from fastmetrics._states.base import State, require_rows

_KINDS = "predicted", "score", "probabilities", "logits", "estimate"
_Average: TypeAlias = Literal["auto", "macro", "micro", "weighted"]
_MATRIX_AS_MASK = (
    "predicted is a matrix of 0 and 1, which is read as a mask: the classes are the values 0 and "
    "1, and not the columns. For a label in each column set multilabel=True, or pass it as "
    "score=; for a mask, set labels=[0, 1]"
)
_THIRD_CLASS = (
    "ignore=2 leaves the classes 0 and 1, so the values are those of class 1 alone. For the mean "
    "over both, pass average='macro'; for each by itself, average=None"
)


_SAVED_SETTINGS = "names", "labels", "pos_label", "threshold", "ignore", "ignores_nan", "max_bins"


class _Settings(NamedTuple):
    """The arguments of `Metrics`, as JSON holds them. Infinity and NaN are spelt out."""

    names: list[str]
    labels: list[Any] | None
    pos_label: Any
    threshold: str
    ignore: Any
    ignores_nan: bool
    max_bins: int | None
    multilabel: bool


class Metrics(State, saved_as="Metrics"):
    """Any metrics by name, over batches of arrays or tensors. It adds, pickles and saves.

    Parameters
    ----------
    *names : str
        Names from `list_metrics`, or formulas that need no further column. With none,
        those that a report has by default.
    labels : array-like, optional
        The classes of the columns of `probabilities` or `logits`, which otherwise count from 0; or
        the only classes that `predicted` and its truth may hold.
    pos_label : int, bool or str
        The positive one of two classes.
    threshold : float, optional
        Where `score` is cut, for the metrics of counts. By default it is 0.5, with a warning if
        the scores do not lie within 0 to 1.
    ignore : number or str, optional
        Leave out whatever has this truth, such as -100 or NaN.
    max_bins : int, optional
        Bound the memory of each ranking, as for `Ranking`.
    multilabel : bool
        The truth and the predictions have a column for each label. Each logit then stands alone,
        and `threshold` is a probability.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> m = fm.Metrics("accuracy", "accuracy@2", ignore=-100)
    >>> m.update([0, 1, -100], logits=[[2, 1, 0], [2, 1, 0], [0, 0, 0]]).compute()
    {'accuracy': 0.5, 'accuracy@2': 1.0}
    """

    _loop: LoopState | None
    _class_axis: int | None
    _took_matrix: bool

    def __init__(
        self,
        *names: str,
        labels: Any = None,
        pos_label: Any = 1,
        threshold: float | None = None,
        ignore: Any = None,
        max_bins: int | None = None,
        multilabel: bool = False,
    ) -> None:
        if not all(isinstance(name, str) for name in names):
            raise TypeError("give each metric's name by itself, as in Metrics('f1', 'roc_auc')")
        suitable_kinds(names, _KINDS)
        check_flag("multilabel", multilabel)
        if ignore is not None and not isinstance(ignore, str | Real | np.bool_):
            raise TypeError(f"ignore must be one number or text, not {type(ignore).__name__}")
        if ignore in (math.inf, -math.inf):
            raise ValueError("ignore may be NaN, but not infinite")
        self._checks_range = threshold is None
        threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        self._listed = None if labels is None else as_label_list(labels)
        self._settings = _Settings(
            list(dict.fromkeys(names)),
            None if self._listed is None else self._listed.tolist(),
            as_label(pos_label, "pos_label"),
            repr(float(check_range("threshold", threshold, -math.inf))),
            None if ignore is None or ignore != ignore else to_array([ignore], "ignore").item(),
            bool(ignore != ignore),
            check_max_bins(max_bins),
            bool(multilabel),
        )
        self.reset()

    def update(
        self,
        truth: Any,
        *,
        predicted: Any = None,
        score: Any = None,
        probabilities: Any = None,
        logits: Any = None,
        estimate: Any = None,
        weight: Any = None,
    ) -> Self:
        """Add a batch, and return this state. A batch that is refused changes nothing.

        Parameters
        ----------
        truth : array-like
            True labels or values, in any shape.
        predicted : array-like
            Labels in the same shape. Give this or one of the next four, the same in all batches.
        score, estimate : array-like
            Numbers in the same shape. A matrix has a column for each label or output; any other
            shape is read cell by cell.
        probabilities, logits : array-like
            With one more axis for the classes, the second or the last. For two classes, a vector
            may stand for the second. A matrix of logits in the truth's own shape is multilabel.
        weight : array-like, optional
            A non-negative weight for each row, or for each cell.
        """
        models = zip(_KINDS, (predicted, score, probabilities, logits, estimate), strict=True)
        given = [(kind, model) for kind, model in models if model is not None]
        if len(given) != 1:
            raise ValueError(f"give exactly one of {', '.join(_KINDS)}, not {len(given)}")
        ((keyword, model),), settings = given, self._settings
        is_multilabel = settings.multilabel or (
            keyword == "logits" and have_one_shape(truth, model)
        )
        if is_multilabel:
            check_multilabel(keyword, truth, is_told=settings.multilabel or bool(self._loop))
        kind = kind_of(keyword, multilabel=is_multilabel)
        flat = Flat.read(kind, truth, model, weight, self._class_axis, keyword)
        if settings.ignores_nan or settings.ignore is not None:
            flat = flat.without(math.nan if settings.ignores_nan else settings.ignore)
        n_columns = flat.n_columns
        loop = self._loop or self._start(kind, n_columns)
        if len(flat.truth):
            loop.check_shape(kind, n_columns)
            with flat.rewrite_errors(self._listed):
                batch = flat.batch(loop.plan, self._listed, model)
                loop = loop.with_batch(batch, self._listed, settings.ignore)
            is_early = self._checks_range and self._n_rows < N_SAMPLED
            if is_early and not kind.is_multilabel and kind.needs_threshold(loop.plan.metrics):
                scores = batch.values[loop.plan.models[0].columns["prediction"]]
                warning_rules.warn_of_default_cut(keyword, sample_of(scores))
            self._loop, self._class_axis = loop, flat.class_axis
            self._took_matrix |= len(flat.shape) == 2
            self._n_rows += flat.n_rows
        return self

    def _start(self, kind: Kind, n_columns: int) -> LoopState:
        plan, settings = self._plan(kind, n_columns), self._settings
        kind.check(threshold=float(settings.threshold) != DEFAULT_THRESHOLD)
        (replace(plan, max_bins=settings.max_bins) if settings.max_bins else plan).warn_of_unused()
        kind.warn_of_threshold(float(settings.threshold), plan.metrics)
        if settings.labels is not None and kind.takes_matrix and not n_columns:
            errors.warn_of_unused(
                "labels", settings.labels, f"on {kind.name}= unless that is a matrix"
            )
        return LoopState(plan, n_columns)

    def _plan(self, kind: Kind, n_columns: int) -> Plan:
        settings = self._settings
        keywords: dict[str, Any] = {
            kind.keyword: kind.keyword,
            "by": ["column"] if n_columns else [],
        }
        keywords |= {"pos_label": settings.pos_label, "metrics": settings.names or None}
        keywords |= {"threshold": kind.cut_for(float(settings.threshold))}
        keywords |= {"weight": "weight"}  # if any batch has one
        plan = Plan.from_keywords("truth", **keywords, multilabel=kind.is_multilabel)
        is_bounded = plan.keeps_curves or kind.allows("max_bins")
        return replace(plan, max_bins=settings.max_bins) if is_bounded else plan

    @property
    def labels(self) -> Array:
        """What each entry stands for in the arrays of ``compute(average=None)``."""
        loop = self._loop
        if loop and loop.plan.kind.takes_matrix and not loop.n_columns:
            return np.array([loop.plan.kind.sole_label(self._settings.pos_label)])
        if self._listed is not None or loop is None:
            return np.empty(0, np.int64) if self._listed is None else self._listed.copy()
        if loop.n_columns:
            return np.arange(loop.n_columns)
        (values,) = sets_of_metrics(self).first.models.values()
        return np.array(values[CLASS_LIST] if CLASS_LIST in values else values[CELLS].labels)

    def reset(self) -> Self:
        """Forget all batches and keep the settings, as for a new epoch. Return this state.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> m = fm.Metrics("accuracy").update([0, 1], predicted=[1, 0])
        >>> m.reset().update([0, 1], predicted=[0, 1]).compute()
        {'accuracy': 1.0}
        """
        self._loop, self._class_axis, self._took_matrix, self._n_rows = None, None, False, 0
        return self

    @overload
    def compute(self, average: _Average = ...) -> dict[str, float]: ...
    @overload
    def compute(self, average: None) -> dict[str, Array]: ...
    def compute(self, average: _Average | None = "auto") -> dict[str, Any]:
        """Return each metric of all batches so far. What is undefined is NaN.

        Parameters
        ----------
        average : {"auto", "macro", "micro", "weighted", None}
            "macro" takes the mean over the classes, labels or outputs. So does "auto", except that
            of two classes it takes `pos_label`. "weighted" weights that mean by the true rows of
            each, and "micro" pools them all. None gives arrays in the order of `labels`.

        Returns
        -------
        dict
            A number, or an array, for each name.
        """
        check_choice("average", average, (*get_args(_Average), None))
        aggregate, settings = sets_of_metrics(self).first, self._settings
        if not aggregate.total_weight:
            raise ValueError("weight is zero in every row")
        errors.check_total_weight(aggregate.total_weight)
        plan, recipes, found = aggregate.plan, aggregate.plan.metrics, labels_of(aggregate)
        positive = self._positive(aggregate, found, average) if found else settings.pos_label
        counts = any(View.COUNTS in recipe.sources() for recipe in recipes.values())
        if average not in ("auto", None) and counts and not (found or aggregate.by):
            raise ValueError(
                "score= is about pos_label alone, unless it is a matrix with a column for each "
                "label; for the mean over both classes, pass predicted= or probabilities="
            )
        if positive is None and any(map(warning_rules.reads_order_of_classes, recipes.values())):
            warning_rules.warn_of_class_order(found)
        aggregate = aggregate.rolled_up(()) if average == "micro" else aggregate
        needs_support = counts or (average == "weighted" and plan.kind.has_binary_truth)
        margins = plan.look_up(["n_positive", "fp"]) if aggregate.by and needs_support else {}
        cuts = {model.name: model.threshold_or_default for model in plan.models}
        with quietly(), errors.holding_undefined():
            question = Question({**margins, **recipes}, cuts, positive)
            overall, *each = sections = sections_of(aggregate, question)
            if average is None and each:
                values = averaging.by_label(each[0], recipes, self.labels)
            elif average is None:
                values = {name: averaging.typed(overall.estimates[name]).copy() for name in recipes}
            else:
                overall.estimates |= self._averages(aggregate, sections, average)
                values = {name: averaging.typed(overall.estimates[name]).item() for name in recipes}
        approximate = [name for name in recipes if averaging.is_approximate(sections, name)]
        warning_rules.warn_of_binning(plan.max_bins, approximate)
        return values

    def _averages(
        self, aggregate: PartialAggregate, sections: list[Section], average: str
    ) -> dict[str, Estimate]:
        """Return the estimates that take the place of those in the first section."""
        (overall, *each), ignored = sections, self._settings.ignore
        if aggregate.by:
            return averaging.over_columns(overall, aggregate.weight, average)
        if each and average == "micro":
            inputs = MetricInputs.of_model(aggregate, overall.model, DEFAULT_THRESHOLD, None)
            return averaging.pooled_classes(inputs, aggregate.plan.metrics, ignored)
        return averaging.over_classes(each[0], average, ignored) if each else {}

    def _positive(self, aggregate: PartialAggregate, found: set[Any], average: str | None) -> Any:
        """Return the one class that the values are about, or None for all classes."""
        settings = self._settings
        is_inferred = settings.labels is None and CLASS_LIST not in aggregate.plan.unbucketed
        if average != "auto":
            if is_inferred and self._took_matrix and found <= {0, 1}:
                errors.caution(_MATRIX_AS_MASK)
            return None
        listed = settings.labels or []
        if is_inferred and settings.pos_label == 1:
            listed = [] if (ignored := ignored_class(self)) is None else [ignored]
            if settings.ignore == 2 and found == {0, 1}:
                errors.caution(_THIRD_CLASS)
        if (positive := positive_label(aggregate, listed)) is None:
            warning_rules.warn_of_positive_label(settings.pos_label)
        return positive

    def _absorb(self, other: Self) -> None:
        for name, own in self._settings._asdict().items():
            if own != (new := getattr(other._settings, name)):
                raise ValueError(f"cannot add Metrics that differ in {name}: {own!r} and {new!r}")
        if self._loop and other._loop:
            self._loop = self._loop.plus(other._loop)
        self._loop = self._loop or other._loop
        self._class_axis = self._class_axis or other._class_axis
        self._took_matrix |= other._took_matrix
        self._n_rows += other._n_rows

    def __repr__(self) -> str:
        return f"Metrics({', '.join([*map(repr, self._settings.names), f'n_rows={self._n_rows}'])})"

    def _parts(self) -> tuple[Header, Arrays]:
        header, arrays = format3.write(sets_of_metrics(self)) if self._loop else (None, {})
        settings = self._settings
        saved = {name: getattr(settings, name) for name in _SAVED_SETTINGS}
        shapes = {"class_axis": self._class_axis, "took_matrix": self._took_matrix}
        saved |= {"multilabel": True} if settings.multilabel else {}
        return saved | shapes | {"evaluation": header}, arrays

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        options = {name: header[name] for name in ("labels", "pos_label", "max_bins")}
        ignore = math.nan if header["ignores_nan"] else header["ignore"]
        options |= {"threshold": float(header["threshold"]), "ignore": ignore}
        state = cls(*header["names"], **options, multilabel=header.get("multilabel", False))
        require(header["class_axis"] in (None, 1, -1), "axis")
        stored = header["tally" if header["version"] == 2 else "evaluation"]
        require((stored is None) == (header["n_rows"] == 0), "counts")
        if stored is not None:
            loop = LoopState.holding(sets := read_sets(header["version"], stored, arrays))
            n_rows, n_cells = sets.first.sizes.max(initial=0), sets.first.n_rows
            require(n_rows <= header["n_rows"] <= n_cells, "counts")
            require(not sets.dropped.n_rows, "counts")
            require(loop.plan == state._plan(loop.plan.kind, loop.n_columns), "plan")
            state._loop, state._class_axis = loop, header["class_axis"]
            state._took_matrix = header.get("took_matrix") is True
        return state


def ignored_class(metrics: Metrics) -> Any:
    """Return `ignore` if it is a class: one that is predicted, or in the range of class indices."""
    found, ignored = labels_of(sets_of_metrics(metrics).first), metrics._settings.ignore
    if not found or ignored is None:
        return None
    are_numbers = not any(isinstance(label, str) for label in (ignored, *found))
    lies_among = are_numbers and ignored % 1 == 0 and 0 <= ignored < max(found)
    return ignored if ignored in found or lies_among else None


def sets_of_metrics(metrics: Metrics) -> GroupingSets:
    """Return all that a `Metrics` holds as one total, which it then keeps."""
    require_rows(metrics)
    assert metrics._loop is not None
    sets = metrics._loop.total()
    metrics._loop = LoopState.holding(sets)
    return sets
