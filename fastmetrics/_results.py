"""The small records that metrics return."""

from typing import Any, NamedTuple, Self


class Counts(NamedTuple):
    """The four cells of a two-class confusion matrix. Each is a number, or an array of them."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any


class Interval(NamedTuple):
    """An estimate and its confidence interval. Each is a number, or an array of them."""

    estimate: Any
    low: Any
    high: Any


class _Test(NamedTuple):
    statistic: Any
    pvalue: Any


class FTest(_Test):
    """Unpacks as ``statistic, pvalue``. `df` holds both degrees of freedom."""

    df: tuple[Any, Any]

    def __new__(cls, statistic: Any, pvalue: Any, df: tuple[Any, Any] = (None, None)) -> Self:
        """Keep `df` outside the tuple."""
        test = super().__new__(cls, statistic, pvalue)
        test.df = df
        return test

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, df={self.df})"


class PairedTest(_Test):
    """Unpacks as ``statistic, pvalue``. `difference` is the first model minus the second."""

    difference: Interval

    def __new__(cls, statistic: float, pvalue: float, difference: Any = None) -> Self:
        """Keep `difference` outside the tuple."""
        test = super().__new__(cls, statistic, pvalue)
        test.difference = difference
        return test

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, difference={self.difference})"
