"""From a table to an evaluation."""

from collections.abc import Iterable
from typing import Any

from fastmetrics._inputs.errors import listing, warn
from fastmetrics._states.confusion import relabelled
from fastmetrics._tables.evaluation import Evaluation
from fastmetrics._tables.rows import Rows
from fastmetrics._tables.sources import read_batches
from fastmetrics._tables.task import Batch, Task


def evaluate(
    data: Any,
    *,
    truth: str,
    score: str | list[str] | None = None,
    predicted: str | list[str] | None = None,
    estimate: str | list[str] | None = None,
    groups: str | None = None,
    weight: str | None = None,
    by: str | list[str] | None = None,
    pos_label: Any = 1,
    missing: str = "raise",
    max_bins: int | None = None,
) -> Evaluation:
    """Score a frame or some files in one pass, for each model and segment.

    Parameters
    ----------
    data : frame, Arrow table or stream, dict of arrays, path or list of paths
        A path may be a Parquet, Arrow IPC, CSV, TSV or JSON Lines file, a folder, a glob, or "-"
        for standard input.
    truth : str
        The column of true labels or values.
    score, predicted, estimate : str or list of str
        The columns of models that rank, classify or regress. Give one of these, or `groups`.
    groups : str
        The column of groups, across which `truth` is tested.
    weight : str, optional
        The column of sample weights.
    by : str or list of str, optional
        The columns whose values name segments. At most 100,000 segments.
    pos_label : int, bool or str
        The positive label.
    missing : {"raise", "drop"}
        Refuse a row with a missing value in any named column, or leave it out and count it.
    max_bins : int, optional
        Bound the memory of each ranking, as for `Ranking`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import fastmetrics as fm
    >>> data = {"y": [0, 1, 0, 1], "p": [0.1, 0.3, 0.5, 0.7], "shop": ["a", "a", "b", "b"]}
    >>> report = fm.evaluate(data, truth="y", score="p", by="shop").report()
    >>> [(row["segment"], row["roc_auc"]) for row in report.rows]
    [(None, 0.75), ('a', 1.0), ('b', 1.0)]
    """
    models = {"score": score, "predicted": predicted, "estimate": estimate, "groups": groups}
    task = Task.from_keywords(truth, weight, by, pos_label, missing, max_bins, **models)
    return with_rows(accumulate(read_batches(data, task), task))


def with_rows(evaluation: Evaluation) -> Evaluation:
    """Refuse an evaluation of nothing."""
    if not evaluation.n_rows:
        dropped = evaluation._dropped_rows
        raise ValueError(
            f"the data has no rows{f' but {dropped} with missing values' if dropped else ''}"
        )
    return evaluation


def accumulate(batches: Iterable[Batch], task: Task) -> Evaluation:
    """Feed batches to states."""
    typed, spelt_out = Evaluation(task), Evaluation(task)
    for batch in batches:
        (spelt_out if batch.from_text else typed)._add_rows(Rows.read(batch, task))
    if not spelt_out.n_rows + spelt_out._dropped_rows:
        return typed
    if task.kind == "predicted" and not isinstance(task.pos_label, str):
        _number_classes(spelt_out)
    return typed + spelt_out


def _number_classes(evaluation: Evaluation) -> None:
    """Make numbers of classes that were read as text, once it is known that all are numbers."""
    from fastmetrics._tables.spelling import as_integer

    numbers = {
        label: as_integer(label) for state in evaluation._states[None] for label in state.labels
    }
    words = [label for label, number in numbers.items() if number is None]
    if not words:
        for states in evaluation._states.values():
            states[:] = [relabelled(state, numbers) for state in states]
    elif any(label.isdecimal() for label in numbers if numbers[label] is not None):
        warn(
            f"the classes are read as text, because not all are numbers: {listing(words)}",
            UserWarning,
        )
