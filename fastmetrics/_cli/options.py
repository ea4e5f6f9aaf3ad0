"""Every option of the commands, under the task that it serves."""

from typing import Any, NamedTuple

from fastmetrics._cli import values
from fastmetrics._evaluation.comparison import NESTED_FITS
from fastmetrics._metrics.threshold_search import OBJECTIVES


class Option(NamedTuple):
    """One flag, with what `add_argument` needs for it."""

    commands: tuple[str, ...]
    flag: str
    settings: dict[str, Any]

    @property
    def is_switch(self) -> bool:
        """Whether it takes no value."""
        return self.settings.get("action") in ("store_true", "store_const")


def _option(commands: tuple[str, ...], usage: str, summary: str, **settings: Any) -> Option:
    """Describe an option by its usage, such as ``--by COLUMN...``, where the dots let it repeat."""
    flag, _, value = usage.partition(" ")
    if value.endswith("..."):
        settings["action"], summary = "append", f"{summary}; may be repeated"
    settings |= {"metavar": value.removesuffix("...")} if value else {}
    return Option(commands, flag, settings | {"help": summary})


_REPORT, _SLICES, _THRESHOLD, _COMPARE = ("report",), ("slices",), ("threshold",), ("compare",)
_ALL = _REPORT + _SLICES + _THRESHOLD + _COMPARE
_GATED = _REPORT + _THRESHOLD + _COMPARE
_SAVED = _REPORT + _THRESHOLD
_METRICS = _REPORT + _SLICES
_FORMATS = ["table", "json", "csv", "markdown"]

_DATA = [
    _option(_ALL, "--sql QUERY", "read the result of a DuckDB query, in place of files of data"),
    _option(_ALL, "--config FILE", "a TOML file whose keys are these options, as in truth = 'y'"),
]
_COLUMNS = [
    _option(_ALL, "--truth COLUMN", "the true labels or values"),
    _option(_ALL, "--score COLUMN...", "a model's scores"),
    _option(_METRICS + _COMPARE, "--predicted COLUMN...", "a model's predicted labels"),
    _option(_METRICS + _COMPARE, "--estimate COLUMN...", "a model's predicted values"),
    _option(
        _METRICS,
        "--probabilities COLUMN...",
        "a model's class probabilities: a pattern such as 'p_*', a column of lists, "
        "or CLASS=COLUMN repeated for each class",
    ),
    _option(
        _METRICS,
        "--logits COLUMN...",
        "a model's logits for each class, in the forms of --probabilities",
    ),
    _option(
        _METRICS,
        "--value COLUMN...",
        "plain numbers that have no truth, such as a judge's scores or latencies",
    ),
    _option(_REPORT, "--groups COLUMN...", "groups across which to test the truth"),
    _option(_SAVED + _SLICES, "--weight COLUMN", "the sample weights"),
    _option(_ALL, "--pos-label LABEL", "the positive label (default: 1)", type=values.label),
]
_MEASURES = [
    _option(
        _REPORT,
        "--metric NAME...",
        "a name from 'fastmetrics metrics', or a formula such as 'cost:lower = 10 * fn + fp'",
        dest="metrics",
    ),
    _option(
        _SLICES,
        "--metric NAME",
        "a mean over rows, such as log_loss, or rmse or roc_auc",
        dest="metrics",
    ),
    _option(
        _METRICS,
        "--threshold CUT",
        "where scores are cut: a number (default: 0.5), MODEL=NUMBER for each, or top:1%%",
        action=values.Threshold,
    ),
    _option(
        _REPORT,
        "--average-over COLUMN...",
        "take each metric for each series or user, and then the mean",
    ),
    _option(
        _REPORT,
        "--n-predictors N",
        "add adjusted R2 and the F-test, which hold only on the rows that the model was fitted "
        "to by least squares",
        type=int,
    ),
    _option(
        _COMPARE,
        "--n-predictors N",
        f"for estimates, the number of predictors of each. {NESTED_FITS}",
        type=int,
        nargs="+",
        action="extend",
        default=[],
    ),
    _option(_SAVED, "--max-bins N", "bound the memory that scores take", type=int),
]
_CHOICE = [
    _option(
        _THRESHOLD, "--maximize", "the metric to maximise (default: f1)", choices=list(OBJECTIVES)
    ),
    _option(_THRESHOLD, "--min-precision RATE", "the least precision to allow", type=float),
    _option(_THRESHOLD, "--min-recall RATE", "the least recall to allow", type=float),
    _option(_THRESHOLD, "--max-fpr RATE", "the highest false positive rate to allow", type=float),
    _option(_THRESHOLD, "--confidence LEVEL", "keep those limits with this confidence", type=float),
    _option(
        _THRESHOLD,
        "--cost-fp COST",
        "the cost of a false positive; minimises the total cost",
        type=float,
    ),
    _option(_THRESHOLD, "--cost-fn COST", "the cost of a false negative", type=float),
]
_SEGMENTS = [
    _option(
        _GATED,
        "--by KEY...",
        "split into segments, or add saved ones up, by a column, by bins as in amount:10,50,200, "
        "or by a time window as in day:week; keys are crossed",
    ),
    _option(
        _SAVED,
        "--breakdown KEYS...",
        "one of several breakdowns, such as country+day:week, in place of --by",
        dest="breakdowns",
        type=values.breakdown,
    ),
    _option(
        _REPORT,
        "--where CONDITION...",
        "skip the segments that fail it, as in 'n_rows>=30'",
        default=[],
    ),
    _option(
        _REPORT,
        "--worst N",
        "show any row that fails, and the N worst by the first metric",
        type=int,
    ),
]
_INTERVALS = [
    _option(_GATED, "--ci LEVEL", "the confidence level of intervals, such as 0.95", type=float),
    _option(
        _METRICS,
        "--resample-by COLUMN...",
        "the rows of one value belong together, as a customer's do; gives any metric an interval",
    ),
    _option(
        _METRICS,
        "--resample",
        "give any metric an interval, taking the rows as independent",
        action="store_const",
        const=True,
    ),
]
_COMPARISONS = [
    _option(_REPORT, "--baseline MODEL", "add each other model's paired change from this one"),
    _option(
        _SLICES, "--baseline MODEL", "find where the other model's change from this one is worse"
    ),
    _option(
        _REPORT,
        "--since FILE...",
        "add each model's change since the sum of some saved evaluations",
    ),
    _option(
        _REPORT,
        "--reference SEGMENT",
        "add each segment's gap to KEY=VALUE, which may be repeated, to rest or to best",
        action=values.Reference,
    ),
    _option(
        _REPORT,
        "--ratio",
        "divide by the baseline or reference, and do not subtract",
        action="store_true",
    ),
]
_GATE = [
    _option(
        _GATED,
        "--require CONDITION...",
        "exit 1 unless each row meets it, as in 'f1>=0.8'",
        default=[],
    ),
    _option(
        _REPORT,
        "--false-alarms SHARE",
        "in place of --ci, the share of healthy runs that may fail",
        type=float,
    ),
]
_CAUSES = [
    _option(
        _REPORT,
        "--decompose",
        "split each change of --since into the mix of segments and the change within them",
        action="store_true",
    ),
    _option(
        _REPORT,
        "--slices",
        "add to the page the slices in which a model is worse",
        action="store_true",
    ),
    _option(
        _METRICS,
        "--over COLUMN...",
        "a column to cut slices from (default: all others but identifiers)",
    ),
    _option(
        _SLICES,
        "--depth N",
        "the most columns in a slice, up to 3 (default: 2)",
        type=int,
        default=2,
    ),
    _option(_SLICES, "--n N", "the most slices to show (default: 5)", type=int, default=5),
]
_MISSING = [
    _option(
        _ALL,
        "--missing",
        "what to do with missing values (default: raise)",
        choices=["raise", "drop"],
    ),
    _option(_ALL, "--drop-missing COLUMN...", "leave out only the rows that lack this column"),
    _option(_ALL, "--fill COLUMN=VALUE...", "a value for what is missing in a column"),
]
_QUERIES = [
    _option(
        _REPORT,
        "--query COLUMN...",
        "rank each query's scores apart; the truth is the relevance, and -inf means not retrieved",
    ),
    _option(
        _REPORT,
        "--ranked COLUMN...",
        "a model's list of item ids for each query; the truth lists the relevant ones",
    ),
    _option(
        _REPORT,
        "--empty-queries",
        "what a query with nothing relevant counts as (default: skip)",
        choices=["skip", "zero"],
    ),
]
_FORECASTS = [
    _option(
        _REPORT,
        "--quantiles COLUMN...",
        "a model's quantile forecasts: a pattern such as 'theta-*', whose star is a level "
        "such as 0.9, 90 or hi-80, or LEVEL=COLUMN repeated for each level",
    ),
    _option(_REPORT, "--scale COLUMN", "what mase and rmsse divide the errors by"),
    _option(
        _REPORT,
        "--history PATH...",
        "the past values of the series, from which to compute --scale",
    ),
    _option(_REPORT, "--history-by COLUMN...", "the series of --history (default: --average-over)"),
    _option(_REPORT, "--time COLUMN", "the dates, times or numbers of --history"),
    _option(_REPORT, "--season N", "the rows in one season of --history (default: 1)", type=int),
]
_OUTPUTS = [
    _option(
        _GATED,
        "--format",
        "how to write the report (default: table); long is CSV with one number in each row",
        choices=[*_FORMATS, "long"],
        default="table",
    ),
    _option(
        _SLICES,
        "--format",
        "how to write the slices (default: table)",
        choices=_FORMATS,
        default="table",
    ),
    _option(_REPORT, "--html FILE", "write a page with the verdict, the worst segments and plots"),
    _option(_SLICES, "--html FILE", "write a page with the slices and a plot"),
    _option(_GATED, "--junit FILE", "write a JUnit XML test case for each requirement"),
    _option(
        _ALL,
        "--title TEXT",
        "the heading of the page or the Markdown, and the name of the JUnit suite",
    ),
    _option(_SAVED, "--plot FILE", "draw to a .png, .svg or .pdf file"),
    _option(_SAVED, "--save FILE", "save the evaluation, to add to others later"),
]

BY_TASK = {
    "read the data": _DATA,
    "name its columns": _COLUMNS,
    "choose what to measure": _MEASURES,
    "choose the threshold": _CHOICE,
    "break it down": _SEGMENTS,
    "add intervals": _INTERVALS,
    "compare models, periods or groups": _COMPARISONS,
    "gate a job": _GATE,
    "find the cause": _CAUSES,
    "handle missing values": _MISSING,
    "score search or recommendation": _QUERIES,
    "score forecasts": _FORECASTS,
    "write the results": _OUTPUTS,
}


def options_of(command: str) -> dict[str, Option]:
    """Return the options of a command by their flags."""
    return {own.flag: own for task in BY_TASK.values() for own in task if command in own.commands}
