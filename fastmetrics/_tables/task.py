"""What to compute, and from which columns."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from fastmetrics._inputs.labels import as_label_list
from fastmetrics._inputs.options import check_choice
from fastmetrics._io.batches import Batch
from fastmetrics._io.request import Request, Role, locating
from fastmetrics._states.anova import Anova
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.residuals import Residuals


class Kind(NamedTuple):
    """A kind of task: its state, and the argument and role of the truth and of a model."""

    state: type
    arguments: tuple[str, str]
    roles: tuple[Role, Role]


KINDS = {
    "score": Kind(Ranking, ("y_true", "y_score"), (Role.OUTCOME, Role.SCORE)),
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
    def request(self) -> Request:
        """The columns to read: the truth, the models, any weight, and then the segments."""
        truth, model = KINDS[self.kind].roles
        columns = [(self.truth, truth), *((name, model) for name in self.models)]
        columns += [] if self.weight is None else [(self.weight, Role.NUMBER)]
        columns += [(name, Role.SEGMENT) for name in self.by]
        return Request(columns, self.pos_label, self.missing == "drop")

    def explaining(self, batch: Batch, model: str) -> AbstractContextManager[None]:
        """Turn a state's error about an argument into one about a file, row and column."""
        arguments = *KINDS[self.kind].arguments, "sample_weight"
        columns = self.truth, model, self.weight
        return locating(batch.locate, dict(zip(arguments, columns, strict=True)))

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
