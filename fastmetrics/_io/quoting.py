"""Cuts delimited text into whole records, by the way of quoting that fits it.

Inside quotes, most programs double a quote. Spark and R put a backslash before it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from fastmetrics._io.blocks import Reread
from fastmetrics._io.text_files import end_of_lines
from fastmetrics._kernels import quotes


class Scan(NamedTuple):
    """The whole records at the start of some text."""

    records: memoryview  # with quotes doubled, however the text escapes them
    end: int  # where they end in the text
    n_records: int = 0  # counted only where there are quotes
    stray: bool = False  # the next record has a quote that opens and does not close its field
    untidy: int = 0  # quotes in the middle of fields, and records with a wrong number of fields
    swallowing: Sequence[tuple[int, int, int, int]] = ()
    """The record, column, start and stop of each field whose outer lines complete records."""

    @property
    def faults(self) -> tuple[bool, bool, int]:
        """How badly the way of quoting fits."""
        return not self.end, self.stray, self.untidy


class Quoting:
    """Learns whether a set of files uses backslashes, since two of them may then stand for one."""

    def __init__(self) -> None:
        self._backslashes = self._kept_a_pair = False

    def scan(self, text: bytes, delimiter: str, n_fields: int, final: bool) -> Scan:
        """Find the records of text that starts at one. `final` says that no more text follows."""
        if b'"' not in text:
            end = end_of_lines(text, final)
            return Scan(memoryview(text)[:end], end)

        def by(backslashes: bool) -> Scan:
            return Scan(*quotes.scan(text, ord(delimiter), n_fields, backslashes, final))

        doubled = by(False)
        if b"\\" not in text:
            return doubled
        escaped = by(True)
        if doubled.faults < escaped.faults:
            return doubled
        if escaped.faults < doubled.faults and not self._backslashes:
            self._backslashes = True
            if self._kept_a_pair:
                raise Reread
        if self._backslashes:
            return escaped
        self._kept_a_pair |= len(escaped.records) < escaped.end
        return doubled
