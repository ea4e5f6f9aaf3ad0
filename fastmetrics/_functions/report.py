"""The per-class report, laid out as scikit-learn lays it out."""

from typing import Any, Literal, Unpack, overload

from fastmetrics._functions.label_counts import count_labels
from fastmetrics._inputs.choices import OfClassReport, ZeroDivision
from fastmetrics._inputs.errors import caution
from fastmetrics._inputs.labels import positions
from fastmetrics._inputs.options import check_count, check_flag, check_zero_division
from fastmetrics._inputs.targets import as_targets
from fastmetrics._metrics import rates

_COLUMNS = ("precision", "recall", "f1-score", "support")
_RATES = (rates.PRECISION, rates.RECALL, rates.F1)

Line = tuple[str, list[Any]]


@overload
def classification_report(
    y_true: Any, y_pred: Any, *, output_dict: Literal[False] = ..., **options: Unpack[OfClassReport]
) -> str: ...
@overload
def classification_report(
    y_true: Any, y_pred: Any, *, output_dict: Literal[True], **options: Unpack[OfClassReport]
) -> dict[str, Any]: ...
@overload
def classification_report(
    y_true: Any, y_pred: Any, *, output_dict: bool, **options: Unpack[OfClassReport]
) -> str | dict[str, Any]: ...
def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> str | dict[str, Any]:
    """Tabulate precision, recall, F1 and support by class, with their averages, in one pass.

    Parameters
    ----------
    y_true, y_pred, labels, sample_weight, zero_division
        As for `precision_recall_fscore_support`.
    target_names : sequence of str, optional
        What to call each class.
    digits : int
        Decimals in the text.
    output_dict : bool
        Return a dict of unrounded values in place of text.

    Returns
    -------
    str or dict

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.classification_report([0, 1, 1], [0, 1, 0], output_dict=True)["1"]["recall"]
    0.5
    """
    check_count("digits", digits, 0)
    check_flag("output_dict", output_dict)
    check_zero_division(zero_division)
    counts = count_labels(as_targets(y_true, y_pred, sample_weight, multilabel=True), labels)
    table = counts.by_class
    names = list(map(str, table.labels.tolist() if target_names is None else target_names))
    if len(names) != len(table.labels):
        mismatch = f"target_names has {len(names)} names for {len(table.labels)} labels"
        if labels is None:
            raise ValueError(f"{mismatch}; pass labels to say which they name")
        caution(mismatch)
    support = (table.support.astype(int) if sample_weight is None else table.support).tolist()
    columns = [rates.averaged(rate, table, None, zero_division).tolist() for rate in _RATES]
    classes = [(name, values) for name, *values in zip(names, *columns, support, strict=False)]

    complete = counts.by_row is None and (positions(counts.present, table.labels) >= 0).all()
    silent = 0 if isinstance(zero_division, str) else zero_division  # each class has warned
    averages = []
    for average in ("micro", "macro", "weighted", "samples")[: 3 if counts.by_row is None else 4]:
        fill = zero_division if average == "samples" else silent
        values = [rates.averaged(rate, counts.table(average), average, fill) for rate in _RATES]
        name = "accuracy" if average == "micro" and complete else f"{average} avg"
        averages.append((name, [*values, sum(support)]))
    return _as_dict(classes, averages) if output_dict else _as_text(classes, averages, digits)


def _as_dict(classes: list[Line], averages: list[Line]) -> dict[str, Any]:
    cells = ((name, map(float, values)) for name, values in classes + averages)
    report: dict[str, Any] = {name: dict(zip(_COLUMNS, own, strict=True)) for name, own in cells}
    if len(report) < len(classes) + len(averages):
        raise ValueError("two lines of the report have one name; pass distinct target_names")
    if averages[0][0] == "accuracy":
        report["accuracy"] = averages[0][1][0]
    return report


def _as_text(classes: list[Line], averages: list[Line], digits: int) -> str:
    width = max(digits, *(len(name) for name, _ in classes + averages))

    def line(name: str, cells: Any) -> str:
        return name.rjust(width) + " " + "".join(" " + cell.rjust(9) for cell in cells) + "\n"

    def numbers(name: str, values: list[Any], blanks: int = 0) -> str:
        scores = [f"{value:.{digits}f}" for value in values[blanks:3]]
        return line(name, [""] * blanks + scores + [str(values[3])])

    top = "".join(numbers(name, values) for name, values in classes)
    bottom = "".join(numbers(name, values, 2 * (name == "accuracy")) for name, values in averages)
    return "\n".join([line("", _COLUMNS), top, bottom])
