"""Cuts delimited text into whole records, by the way of quoting that fits it.

Inside quotes, most programs double a quote. Spark and R put a backslash before it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from fastmetrics._io.chunks import Reread
from fastmetrics._io.text_files import end_of_lines
from fastmetrics._kernels import quotes


class Scan(NamedTuple):
    """The whole records at the start of some text."""

    records: memoryview  # with quotes doubled, however the text escapes them
    end: int  # where they end in the text
    n_records: int = 0  # counted only where quotes may be at fault
    stray: bool = False  # the next record has a quote that opens and does not close its field
    untidy: int = 0  # quotes in the middle of fields, and records with a wrong number of fields
    swallowing: Sequence[tuple[int, int, int, int]] = ()
    """The record, column, start and stop of each field whose outer lines complete records."""

    @property
    def faults(self) -> tuple[bool, bool, int]:
        """How badly the way of quoting fits."""
        return not self.end, self.stray, self.untidy


class Scans(NamedTuple):
    """Some text by each way of quoting. Without backslashes there is only one."""

    doubled: Scan
    escaped: Scan | None = None


def scan_records(text: memoryview, delimiter: str, n_fields: int, final: bool) -> Scans:
    """Find the records of text that starts at one. `final` says that no more text follows."""
    has_quotes = quotes.holds(text, ord('"'))
    may_escape = has_quotes and quotes.holds(text, ord("\\"))
    if not has_quotes or (not may_escape and quotes.close_in_their_lines(text, ord(delimiter))):
        end = end_of_lines(text, final)
        return Scans(Scan(text[:end], end))
    ways = [False, True] if may_escape else [False]
    return Scans(*(Scan(*quotes.scan(text, ord(delimiter), n_fields, way, final)) for way in ways))


class Quoting:
    """Learns whether a set of files uses backslashes, since two of them may then stand for one."""

    def __init__(self) -> None:
        self._backslashes = self._kept_a_pair = False

    def likeliest(self, scans: Scans) -> Scan:
        """Return the way that fits, by what is known so far."""
        doubled, escaped = scans
        if escaped is None or doubled.faults < escaped.faults:
            return doubled
        return escaped if self._backslashes or escaped.faults < doubled.faults else doubled

    def choose(self, scans: Scans) -> Scan:
        """Do the same for the next text in order, and learn from it."""
        scan, (doubled, escaped) = self.likeliest(scans), scans
        if scan is escaped and not self._backslashes:
            self._backslashes = True
            if self._kept_a_pair:
                raise Reread
        if scan is doubled and escaped and escaped.faults == doubled.faults:
            self._kept_a_pair |= len(escaped.records) < escaped.end
        return scan
