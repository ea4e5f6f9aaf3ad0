"""The labels that stand for integers."""

import re
from decimal import Decimal

NUMERAL = re.compile(  # with exponents as programs print them: 10E4 and 1E5 are names
    r"[+-]?((0|[1-9][0-9]*)([.,][0-9]*)?|[0-9]([.,][0-9]*[eE][+-]?|[eE][+-])[0-9]{1,2})"
)
_TRUTH_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0}


def as_integer(text: str) -> int | None:
    """Return the integer that a label such as 1.0, TRUE or no stands for."""
    if not NUMERAL.fullmatch(text):
        return _TRUTH_WORDS.get(text.lower())
    number = Decimal(text.replace(",", "."))
    return int(number) if number == int(number) else None
