"""The rows of a report: which metrics each kind of state shows. An undefined one is NaN."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

from fastmetrics._accumulators.curves import Curves
from fastmetrics._inputs.errors import NoWeightError, holding_undefined, listing
from fastmetrics._inputs.options import check_level, check_range
from fastmetrics._metrics import fit, rates
from fastmetrics._results import Counts, FTest
from fastmetrics._states.anova import Anova
from fastmetrics._states.base import contents_of, holding
from fastmetrics._states.confusion import Confusion, two_classes
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.residuals import Residuals
from fastmetrics._tables.requirements import Blurred
from fastmetrics._tables.task import Task

Row: TypeAlias = dict[str, Any]

_RATES = {
    "accuracy": rates.ACCURACY,
    "precision": rates.PRECISION,
    "recall": rates.RECALL,
    "f1": rates.F1,
}


def head(model: str, segment: Any, n_rows: int) -> Row:
    """Return the fields that start every row."""
    return {
        "model": model,
        "segment": list(segment) if isinstance(segment, tuple) else segment,
        "n_rows": n_rows,
    }


def undefined_like(row: Row) -> Row:
    """Return a row of the same fields, all undefined."""
    return {key: None if key == "label" else math.nan for key in row}


def tabulate(
    task: Task, states: dict[Any, list[Any]], measure: Callable[[Any, Any], list[Row]]
) -> list[Row]:
    """Measure each state in order, given its segment too. A segment without weight is undefined."""
    rows: list[Row] = []
    with holding_undefined():
        for segment in states:
            for model, state in zip(task.models, states[segment], strict=True):
                start = head(model, segment, state.n_rows)
                try:
                    if not state.n_rows:
                        raise NoWeightError
                    rows += [start | metrics for metrics in measure(state, segment)]
                except NoWeightError:
                    if segment is None:
                        raise
                    rows.append(undefined_like(rows[0]) | start)
    return rows


def summarise(
    task: Task,
    states: dict[Any, list[Any]],
    threshold: float,
    ci: float | None,
    n_predictors: int | None,
) -> list[Row]:
    """Return the rows of a report."""
    check_range("threshold", threshold, -math.inf)
    if ci is not None and (check_level("ci", ci) and task.kind in ("estimate", "groups")):
        raise ValueError(f"ci applies to score and predicted, not to {task.kind}")
    if n_predictors is not None and task.kind != "estimate":
        raise ValueError(f"n_predictors applies to estimate, not to {task.kind}")
    measure: Callable[[Any], list[Row]] = _of_groups
    if task.kind == "score":
        measure = partial(_of_ranking, threshold, ci)
    elif task.kind == "estimate":
        measure = partial(_of_residuals, n_predictors)
    elif task.kind == "predicted" and (positive := _positive_label(task, states[None])) is not None:
        return tabulate(task, states, lambda state, _: [of_two_classes(state, positive, ci)])
    elif task.kind == "predicted":
        return tabulate(task, states, lambda state, _: list(_of_classes(state, ci)))
    return tabulate(task, states, lambda state, _: measure(state))


def _positive_label(task: Task, states: list[Confusion]) -> Any:
    """Return the label that a two-class report is about, or None to report each class."""
    labels = {label for state in states for label in state.labels.tolist()}
    positive = str(task.pos_label) if str(task.pos_label) in labels else task.pos_label
    if len(labels) == 2 and positive not in labels and positive != 1:
        raise ValueError(f"pos_label is {positive!r}, but the labels are {listing(sorted(labels))}")
    return positive if len(labels | {positive}) <= 2 else None


def _with_interval(name: str, value: float, state: Any, ci: float | None, **options: Any) -> Row:
    if ci is None:
        return {name: value}
    _, low, high = state.interval(name, ci, **options)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def of_two_classes(state: Confusion, pos_label: Any, ci: float | None) -> Row:
    """Return accuracy, precision, recall and F1."""
    return _of_counts(state.counts(pos_label), state._weighted, ci)


def _of_counts(counts: Counts, weighted: bool, ci: float | None) -> Row:
    state = None if ci is None else two_classes(counts, 0, 1, int(sum(counts)), weighted)
    row: Row = {}
    for name, rate in _RATES.items():
        row |= _with_interval(name, rates.single(rate, counts, math.nan, None), state, ci)
    return row


def _of_classes(state: Confusion, ci: float | None) -> Iterator[Row]:
    """Yield the macro averages, and then each class against the rest."""
    table = state._by_class()
    number = float if state._weighted else int
    row = {"label": None, "support": number(table.support.sum())}
    for name, rate in _RATES.items():
        value = state.accuracy() if name == "accuracy" else rates.averaged(rate, table, "macro", 0)
        row |= _with_interval(name, value, state, ci, average="macro")
    yield row
    for label, tp, fp, fn, tn in zip(
        table.labels.tolist(), *(cell.tolist() for cell in table.counts), strict=True
    ):
        yield {"label": label, "support": number(tp + fn)} | _of_counts(
            Counts(tp, fp, fn, tn), state._weighted, ci
        )


def at_threshold(state: Ranking, threshold: float, ci: float | None) -> Row:
    """Return accuracy, precision, recall and F1 at a threshold."""
    counts = Counts(*(cell.item() for cell in state.counts_at([threshold])))
    return _of_counts(counts, state._weighted, ci)


def _of_ranking(threshold: float, ci: float | None, state: Ranking) -> list[Row]:
    row = at_threshold(state, threshold, ci) | _with_interval("roc_auc", state.roc_auc(), state, ci)
    if state._rows.max_bins:
        low, high = state.roc_auc_bounds()
        extremes = [_of_ranking(threshold, ci, extreme)[0] for extreme in _extremes(state)]
        row = {key: _blurred(key, row[key], [other[key] for other in extremes]) for key in row}
        row["roc_auc"] = _blurred("roc_auc", state.roc_auc(), [low, high])
        row["roc_auc_min"], row["roc_auc_max"] = low, high
    return [row]


def _extremes(state: Ranking) -> list[Ranking]:
    contents = contents_of(state)
    bins = contents.value.bins
    sides = () if bins.dropped is None else bins.extremes()
    return [holding(Ranking, contents._replace(value=Curves.holding(side))) for side in sides]


def _blurred(key: str, value: float, extremes: list[float]) -> float | Blurred:
    """Give a value the range that merged scores leave open. An interval shows its outer end."""
    known = [other for other in (value, *extremes) if not math.isnan(other)]
    if not known or min(known) == max(known):
        return value
    least, most = min(known), max(known)
    shown = least if key.endswith("_low") else most if key.endswith("_high") else value
    return Blurred(shown, least, most)


def of_f_test(test: FTest) -> Row:
    """Return F, its degrees of freedom and p."""
    return {
        "statistic": test.statistic,
        "df1": test.df[0],
        "df2": test.df[1] if test.df[1] >= 0 else math.nan,
        "pvalue": test.pvalue,
    }


def _of_residuals(n_predictors: int | None, state: Residuals) -> list[Row]:
    varies = fit.varies(state._read())  # else R² is a convention, and no measure
    row = {
        "rmse": state.rmse(),
        "mae": state.mae(),
        "bias": state.bias(),
        "r2": state.r2() if varies else math.nan,
    }
    if n_predictors is not None:
        adjusted = state.adjusted_r2(n_predictors)
        row |= {"adjusted_r2": adjusted if varies else math.nan} | of_f_test(
            state.f_test(n_predictors)
        )
    return [row]


def _of_groups(state: Anova) -> list[Row]:
    return [of_f_test(state.f_test())]
