"""Gives each column of keys one reading over all its files, for `by`, `query` and `resample`."""

from collections import defaultdict
from enum import Enum

from fastmetrics._inputs.coded import Coded
from fastmetrics._inputs.keys import INTEGER, INTEGRAL_FLOAT

Style = Enum("Style", "INTEGER INTEGRAL_FLOAT OTHER")


class KeySpelling:
    """Where a column has both 1 and 2.0, and nothing but such numbers, they are all integers.

    pandas writes integers as floats in any file in which one of them is missing.
    """

    def __init__(self) -> None:
        self._styles: dict[str, set[Style]] = defaultdict(set)

    def _drops_points(self, name: str) -> bool:
        return self._styles[name] == {Style.INTEGER, Style.INTEGRAL_FLOAT}

    def note(self, name: str, *styles: Style) -> bool:
        """Take in how some keys are written, and say whether that changes the column's reading."""
        before = self._drops_points(name)
        self._styles[name].update(styles)
        return self._drops_points(name) != before

    def styles_of(self, name: str, keys: Coded) -> set[Style]:
        """Return how some texts are written, as far as that can still matter."""
        styles = self._styles[name].copy()
        for text in filter(None, keys.values):
            if Style.OTHER in styles:
                break
            other = Style.INTEGRAL_FLOAT if INTEGRAL_FLOAT.fullmatch(text) else Style.OTHER
            styles.add(Style.INTEGER if INTEGER.fullmatch(text) else other)
        return styles

    def respelt(self, name: str, keys: Coded) -> Coded:
        """Return some texts as their column is read."""
        if not self._drops_points(name):
            return keys
        return Coded(keys.codes, [text and text.removesuffix(".0") for text in keys.values])
