"""The name of a column of a report, such as ``f1_change_low``. It is built and parsed only here."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias, get_args

Operation: TypeAlias = Literal["change", "gap", "ratio", "mix", "within"]
"""What a contrast calls its result, or a part of it."""

PARTS: tuple[Operation, Operation] = "mix", "within"
"""The operations whose results add up to a change."""

End: TypeAlias = Literal["low", "high", "min", "max"]
"""An end of the confidence interval, or of the hard bounds that `max_bins` leaves."""

WEIGHT_SHARE = "weight_share"

UNIT_COUNTS = "n_units", "n_undefined_units"
"""What each row of a report gains with `average_over`."""

OTHER_FIELDS = {"model", "breakdown", "segment", "label"}
OTHER_FIELDS |= {"n_rows", "threshold", "support", "dropped_share", WEIGHT_SHARE}
"""What a report or a requirement may name beside its metrics."""

_SUFFIXES = (f"(?:_({'|'.join(get_args(part))}))?" for part in (Operation, End))
_NAME = re.compile("(.*?)" + "".join(_SUFFIXES), re.DOTALL)


class Field(NamedTuple):
    """A metric, perhaps contrasted with a baseline, or one end of either."""

    metric: str
    operation: Operation | None = None
    end: End | None = None

    @staticmethod
    def parse(name: str, metrics: Container[str] = ()) -> "Field":
        """Undo `name`. Any text is the name of some field.

        A metric such as ``calibration_ratio`` ends like an operation. So a caller that needs more
        than the `end` must give the `metrics` of the report.
        """
        field = _parsed(name)
        return Field(stem, None, field.end) if (stem := field.at(None)) in metrics else field

    @property
    def name(self) -> str:
        """What reports call it."""
        return "_".join(filter(None, self))

    @property
    def is_interval_end(self) -> bool:
        """Whether it is printed in brackets beside its estimate."""
        return self.end in ("low", "high")

    def at(self, end: End | None) -> str:
        """Return the name of another end, or for None that of the estimate itself."""
        return Field(self.metric, self.operation, end).name


@lru_cache(maxsize=1024)
def _parsed(name: str) -> Field:
    match = _NAME.fullmatch(name)
    assert match is not None
    return Field._make(match.groups())


@lru_cache(maxsize=1024)
def interval_names(name: str) -> tuple[str, str]:
    """Return the names of the two ends of a field's confidence interval."""
    return f"{name}_low", f"{name}_high"
