"""How text files spell a missing value."""

from collections.abc import Sequence
from typing import Any

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N")
MISSING_TIME = *MISSING, "NaT"
MISSING_LIST = *MISSING, "None"


def with_nulls(text: Any, spellings: Sequence[str] = MISSING) -> Any:
    """Make a null of each of Arrow's strings or bytes that stands for a missing value."""
    from pyarrow import array, compute

    return compute.if_else(compute.is_in(text, array(spellings).cast(text.type)), None, text)
