"""Warns where sources spell one key in two ways, which would make two segments or queries of it."""

import re
import sys
from itertools import islice

from fastmetrics._inputs.errors import caution
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.texts import Texts

_SPELLINGS = r"0[0-9]+|-?[0-9]+\.0+|(?i:true|false)|[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:.+Z]+"
_SUSPECT = re.compile(rf"\n({_SPELLINGS})(?=\n)")
_MOST_SUSPECTS = 1000


def warn_of_twins(keys: list[str]) -> None:
    """Name the first two texts that spell the same number, truth value or time."""
    found = islice(_SUSPECT.finditer("\n".join(["", *keys, ""])), _MOST_SUSPECTS)
    if not (suspects := dict.fromkeys(match[1] for match in found)):
        return
    known, spelt = set(keys), dict[str, str]()
    for text in suspects:
        plain = _plain(text)
        if (other := plain if plain in known else spelt.setdefault(plain, text)) != text:
            caution(
                f"the keys {other!r} and {text!r} count as two segments or queries; if they are "
                "one, write them alike in every row and source"
            )
            return


def warn_of_twin_texts(keys: Texts) -> None:
    """Do the same, after Arrow has picked the few that can matter."""
    compute, array = need("pyarrow.compute", "comparing keys"), keys.array
    suspects = array.filter(compute.match_substring_regex(array, f"^({_SPELLINGS})$")).unique()
    if found := suspects[:_MOST_SUSPECTS].to_pylist():
        plain = sys.modules["pyarrow"].array(map(_plain, found), array.type)
        warn_of_twins(found + array.filter(compute.is_in(array, plain)).unique().to_pylist())


def _plain(text: str) -> str:
    if text.isalpha():
        return text.lower()
    if "-" not in text[1:]:
        return text.partition(".")[0].lstrip("0") or "0"
    return re.sub(r"(T00:00:00)?(\.0+)?(Z|\+00(:00)?)?$", "", text.replace(" ", "T"), count=1)
