"""What a reader calls the fields, keys and segments of a report."""

import re
from collections.abc import Sequence
from typing import Any

from fastmetrics._inputs.keys import printable
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import Field
from fastmetrics._plan.breakdowns import parse_key, title_of_keys
from fastmetrics._plan.keys import Bins, Window
from fastmetrics._report.render import unmistakable
from fastmetrics._report.segments import values_of
from fastmetrics._report.table import Row, Table

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_CAPITALS = "f1 mae mape mase mcc mrr mse msle rmse rmsle rmsse wape wql ndcg map ks ece npv"
_TITLES = {name: name.upper() for name in _CAPITALS.split()} | {
    "roc_auc": "AUC",
    "partial_auc": "partial AUC",
    "query_auc": "query AUC",
    "r2": "R²",
    "adjusted_r2": "adjusted R²",
    "psi": "drift (PSI)",
    "smape": "sMAPE",
    "brier": "Brier score",
    "gini": "Gini coefficient",
    "fpr": "false positive rate",
    "fnr": "false negative rate",
    "recall_at_fpr": "recall at FPR",
    "std": "standard deviation",
    "pvalue": "p-value",
    "tp": "number of true positives",
    "fp": "number of false positives",
    "fn": "number of false negatives",
    "tn": "number of true negatives",
    "n_positive": "number of positives",
    "n_negative": "number of negatives",
    "n_rows": "number of rows",
    "n_units": "number of units",
    "n_undefined_units": "number of undefined units",
    "n_queries": "number of queries",
    "n_empty_queries": "number of empty queries",
}
OF_OPERATION = {
    "change": "change in {}",
    "gap": "gap in {}",
    "ratio": "ratio of {}",
    "mix": "change in {} from the mix of segments",
    "within": "change in {} within segments",
}


def capitalised(text: str) -> str:
    """Start a sentence or a heading, and leave its other letters as they are."""
    return text[:1].upper() + text[1:]


def field_title(field: Field) -> str:
    """Return what a reader calls a field, such as "change in AUC"."""
    stem, at, parameter = field.metric.partition("@")
    title = _TITLES.get(stem, stem.replace("_", " "))
    title += f" {parameter}" if "_at_" in stem else at + parameter
    return OF_OPERATION[field.operation].format(title.strip()) if field.operation else title.strip()


def segment_of(table: Table, row: Row) -> str:
    """Name a row's segment with its keys, such as "country DE"; or return nothing for all rows."""
    if (segment := row.get("segment")) is None:
        return ""
    return " and ".join(map(_key_and_value, _keys_of(table, row), values_of(segment)))


def with_hours_in_full(table: Table, rows: list[Row]) -> list[Row]:
    """Return rows to print, in which the hour from midnight cannot pass for the whole day."""
    if not any(_is_by_hour(key) for keys in table.segments.by for key in keys):
        return rows
    return [
        row | {"segment": _in_full(_keys_of(table, row), row["segment"])}
        if row.get("segment")
        else row
        for row in rows
    ]


def _keys_of(table: Table, row: Row) -> Sequence[str]:
    n_keys = len(values_of(row["segment"]))
    named = (own for own in table.segments.by if row.get("breakdown") in (None, title_of_keys(own)))
    return next((own for own in named if len(own) == n_keys), ["segment"] * n_keys)


def key_title(key: str) -> str:
    """Leave out the edges of bins, and name a time window by its length."""
    parsed = parse_key(key)
    if isinstance(parsed, Window):
        return parsed.window
    return printable(parsed.column if isinstance(parsed, Bins) else key)


def captions(table: Table, groups: Array) -> list[Any]:
    """Name some segments for a plot. Their keys are added only if there are several breakdowns."""
    segments, names = table.segments, table.segments.names(groups)
    keys = (segments.by[place] for place in segments.breakdown_of(groups).tolist())
    if len(segments.by) < 2:
        return list(map(_in_full, keys, names))
    return [
        " and ".join(map(_key_and_value, *pair)).removeprefix("the ")
        for pair in zip(keys, map(values_of, names), strict=True)
    ]


def _key_and_value(key: str, value: Any) -> str:
    title, text = key_title(key), unmistakable(printable(_with_time(key, value)))
    return f"the {title} from {text}" if Window.parse(key) else f"{title} {text}"


def _in_full(keys: Sequence[str], segment: Any) -> Any:
    values = list(map(_with_time, keys, values_of(segment)))
    return values if len(values) > 1 else values[0]


def _with_time(key: str, value: Any) -> Any:
    """Give the hour from midnight the time that its name lacks."""
    return f"{value}T00:00:00" if _is_by_hour(key) and _DAY.fullmatch(str(value)) else value


def _is_by_hour(key: str) -> bool:
    return (parsed := Window.parse(key)) is not None and parsed.window == "hour"
