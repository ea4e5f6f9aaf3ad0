"""What to compute, and from which columns."""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

from fastmetrics._inputs.errors import RowError
from fastmetrics._inputs.labels import as_label_list
from fastmetrics._inputs.options import check_choice
from fastmetrics._states.anova import Anova
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.residuals import Residuals

Role = Enum("Role", "NUMBER CLASS OUTCOME GROUP SEGMENT")
"""How a column is read. An outcome is one of two labels, of which one is positive."""


class Kind(NamedTuple):
    """A kind of task: its state, and the argument and role of the truth and of a model."""

    state: type
    arguments: tuple[str, str]
    roles: tuple[Role, Role]


KINDS = {
    "score": Kind(Ranking, ("y_true", "y_score"), (Role.OUTCOME, Role.NUMBER)),
    "predicted": Kind(Confusion, ("y_true", "y_pred"), (Role.CLASS, Role.CLASS)),
    "estimate": Kind(Residuals, ("y_true", "y_pred"), (Role.NUMBER, Role.NUMBER)),
    "groups": Kind(Anova, ("values", "groups"), (Role.NUMBER, Role.GROUP)),
}


class Task(NamedTuple):
    """The checked keywords of `evaluate`."""

    kind: str
    truth: str
    models: tuple[str, ...]
    weight: str | None
    by: tuple[str, ...]
    pos_label: Any
    missing: str
    max_bins: int | None

    @classmethod
    def from_keywords(
        cls,
        truth: Any,
        weight: Any = None,
        by: Any = None,
        pos_label: Any = 1,
        missing: str = "raise",
        max_bins: int | None = None,
        **models: Any,
    ) -> "Task":
        """Check the keywords. Exactly one of `models` picks the kind."""
        given = [kind for kind, columns in models.items() if columns is not None]
        if len(given) != 1:
            raise ValueError(f"name exactly one of {', '.join(KINDS)}, not {len(given)}")
        kind = given[0]
        names = _names(kind, models[kind], most=1 if kind == "groups" else None)
        check_choice("missing", missing, ("raise", "drop"))
        if max_bins is not None and kind != "score":
            raise ValueError("max_bins applies only to score")
        if weight is not None and kind == "groups":
            raise ValueError("the F-test of groups takes no weight")
        task = cls(
            kind,
            _names("truth", truth, most=1)[0],
            names,
            None if weight is None else _names("weight", weight, most=1)[0],
            _names("by", by) if by is not None and len(by) else (),
            as_label_list([pos_label], "pos_label").tolist()[0],
            missing,
            max_bins,
        )
        task.new_state()
        return task._replace(max_bins=None if max_bins is None else int(max_bins))

    @property
    def columns(self) -> list[tuple[str, Role]]:
        """Each column with its role: the truth, the models, any weight, and then the segments."""
        truth, model = KINDS[self.kind].roles
        weight = [] if self.weight is None else [(self.weight, Role.NUMBER)]
        models, by = (
            [(name, model) for name in self.models],
            [(name, Role.SEGMENT) for name in self.by],
        )
        return [(self.truth, truth), *models, *weight, *by]

    @property
    def names(self) -> list[str]:
        """The distinct columns to read."""
        return list(dict.fromkeys(name for name, _ in self.columns))

    def new_state(self) -> Any:
        """Return an empty state."""
        return (
            Ranking(self.pos_label, self.max_bins)
            if self.kind == "score"
            else KINDS[self.kind].state()
        )


def _names(keyword: str, given: Any, most: int | None = None) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{keyword} must name columns by strings, not {type(given).__name__}")
    if not names or len(set(names)) < len(names) or len(names) > (most or len(names)):
        wanted = "one column" if most else "one or more different columns"
        raise ValueError(f"{keyword} must name {wanted}, not {list(names)}")
    return names


class Batch(NamedTuple):
    """Some rows of `Task.columns`, in any containers."""

    columns: list[Any]
    locate: Callable[[int], str]  # says where a row is, in words
    from_text: bool = False  # classes are spelt out, and may yet turn out to be numbers


def located(error: RowError, column: str, locate: Callable[[int], str]) -> ValueError:
    """Reword the error of one batch for the table that the batch came from."""
    hint = "; set missing to 'drop' to leave such rows out" if "missing" in error.cause[:12] else ""
    return ValueError(f"{locate(error.row)}: column {column!r} has {error.cause.rstrip(',')}{hint}")


def counting_from(where: str, first: int) -> Callable[[int], str]:
    """Locate the rows of a batch that starts at row `first`."""
    return lambda row: f"{where}, row {first + row}"
