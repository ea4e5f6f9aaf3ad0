"""The options of each command."""

import argparse
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from fastmetrics._evaluation.comparison import NESTED_FITS
from fastmetrics._locations.credentials import scrubbed
from fastmetrics._metrics.thresholds import OBJECTIVES
from fastmetrics._version import __version__

_EXAMPLES = {
    "report": [
        "scored/ --truth label --score p --by country --ci 0.95 --save monday.fm",
        "scored/ --truth label --score p --metric log_loss --metric recall_at_fpr@0.01",
        "scored/ --truth animal --probabilities 'p_*' --metric accuracy@2 --metric log_loss",
        "ranked/ --truth clicks --score s --query user --metric ndcg@10",
        "scored/ --truth label --score new --score old --resample-by customer --ci 0.95 "
        "--baseline old --require 'roc_auc_change_high>0'",
        "scored/ --truth label --score new --score old --threshold top:1% --drop-missing label "
        "--breakdown country --breakdown day:week --metric 'cost:lower = sum(amount * fn + fp)'",
        "backtest.csv --truth y --estimate theta --average-over unique_id --history train.csv "
        "--time ds --season 12",
        "users.parquet --truth clicked --ranked new --ranked old --metric ndcg@10",
        "samples.jsonl --value passed --average-over question --metric pass@5",
        "calls.parquet --value latency --by time:hour --metric quantile@0.95",
        "tonight.fm --since last_week.fm --metric roc_auc --metric psi --worst 10",
        "monday.fm tuesday.fm --require 'roc_auc>=0.9' --format json",
        "s3://bucket/scored/ --truth label --score p --by day --html report.html",
        "demand.csv --truth sold --estimate forecast --n-predictors 4",
    ],
    "slices": [
        "scored/ --truth label --score p --metric log_loss --resample-by customer",
        "scored/ --truth label --score new --score old --baseline old --over channel --over age",
    ],
    "threshold": [
        "scored/ --truth label --score p --maximize recall --min-precision 0.9",
        "monday.fm --cost-fp 1 --cost-fn 20",
    ],
    "compare": [
        "scored/ --truth label --score new --score old --require 'difference_low>-0.002'",
        "fits.csv --truth y --estimate small --estimate large --n-predictors 2 5",
    ],
}
_MODELS = {
    "score": "a model's scores",
    "predicted": "a model's predicted labels",
    "estimate": "a model's predicted values",
    "groups": "groups across which to test the truth",
    "probabilities": "a model's class probabilities: a pattern such as 'p_*', a column of lists, "
    "or CLASS=COLUMN repeated for each class",
    "logits": "the same as logits",
    "value": "plain numbers that have no truth, such as a judge's scores or latencies",
    "quantiles": "a model's quantile forecasts: a pattern such as 'theta-*', whose star is a level "
    "such as 0.9, 90 or hi-80, or LEVEL=COLUMN repeated for each level",
    "ranked": "a model's list of item ids for each query; the truth lists the relevant ones",
}
_OF_SOME_COMMANDS = "query weight max_bins save plot metrics resample baseline since worst html"
_OF_SOME_COMMANDS += " breakdowns threshold false_alarms slices over by"
_OF_SOME_COMMANDS += " average_over scale history history_by time season empty_queries"
_BY = "a column, bins as in amount:10,50,200, or a time window as in day:week; keys are crossed"
_FORMULA = "a name from 'fastmetrics metrics', or a formula such as 'cost:lower = 10 * fn + fp'"
_THRESHOLD = "where scores are cut: a number (default: 0.5), MODEL=NUMBER for each, or top:1%%"
_QUERY = "rank each query's scores apart; the truth is the relevance, and -inf means not retrieved"
_EMPTY = "what a query with nothing relevant counts as (default: skip)"
_REFERENCE = "add each segment's gap to KEY=VALUE, which may be repeated, to rest or to best"
_DECOMPOSE = "split each change of --since into the mix of segments and the change within them"
_OVER = "a column to cut slices from (default: all others but identifiers)"
_IN_SAMPLE = "which hold only on the rows that the model was fitted to by least squares"
_COMPARE = "test the first model minus the second; report --baseline does so for any metric"
_INDEPENDENCE = (
    "Intervals and tests assume independent rows. Where many rows come from one customer\n"
    "or session, intervals are too narrow and p-values too small: use --resample-by."
)
_EXIT_CODES = "exit codes: 0 done, 1 a requirement failed, 2 bad input or usage"


class _Once(argparse.Action):
    """Stores a value, and refuses a second one that differs."""

    def __call__(self, _: Any, options: Any, value: Any, name: str | None = None) -> None:
        earlier = vars(options).setdefault("given", {}).setdefault(self.dest, value)
        if earlier != value and (earlier == earlier or value == value):
            problem = f"it takes one value, but was given {earlier!r} and then {value!r}"
            raise argparse.ArgumentError(self, problem)
        setattr(options, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options |= {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
        super().__init__(*arguments, **options)
        self.register("action", None, _Once)  # for each option that names no action of its own

    def error(self, message: str) -> NoReturn:
        super().error(scrubbed(message))  # it repeats the words that it does not know


def _label(text: str) -> Any:
    try:
        return {"true": True, "false": False}[text.lower()] if text.isalpha() else int(text)
    except (KeyError, ValueError):
        return text


class _Threshold(_Once):
    """Stores one number or alert rate, or else gathers a number for each model."""

    def __call__(self, parser: Any, options: Any, text: Any, name: str | None = None) -> None:
        model, equals, numeral = text.rpartition("=")
        try:  # an integer stays one if a float would round it
            value = (int if re.fullmatch(r"-?\d{16,20}", numeral) else float)(numeral)
        except ValueError:
            if equals or not text.startswith("top:"):
                raise argparse.ArgumentError(
                    self, f"{numeral!r} is not a number, nor a rate such as top:1%"
                ) from None
            value = text
        earlier = options.threshold
        if equals and isinstance(earlier, dict) and model not in earlier:
            earlier[model] = value
        elif not (equals and isinstance(earlier, dict) and earlier[model] == value):
            super().__call__(parser, options, {model: value} if equals else value, name)


class _Reference(_Once):
    """Stores one word, or else gathers a value for each key. A value such as >=200 may hold =."""

    def __call__(self, parser: Any, options: Any, text: Any, name: str | None = None) -> None:
        key, equals, value = text.partition("=")
        earlier = options.reference
        if not (equals and isinstance(earlier, dict) and earlier.setdefault(key, value) == value):
            super().__call__(parser, options, {key: value} if equals else text, name)


def _breakdown(text: str) -> list[str]:
    return re.split(r"(?<![0-9][eE])\+|\+(?![0-9])", text)  # but not in 1e+6


def _examples(*commands: str) -> str:
    lines = [f"  fastmetrics {name} {rest}" for name in commands for rest in _EXAMPLES[name]]
    return "\n".join(["examples:", *lines, "", _EXIT_CODES])


def _option(group: Any, usage: str, summary: str, **settings: Any) -> None:
    """Add an option by its usage, such as ``--by COLUMN...``, where the dots let it repeat."""
    flag, _, value = usage.partition(" ")
    if value.endswith("..."):
        settings["action"], summary = "append", f"{summary}; may be repeated"
    settings |= {"metavar": value.removesuffix("...")} if value else {}
    group.add_argument(flag, help=summary, **settings)


def _add_command(commands: Any, name: str, summary: str, models: list[str]) -> Any:
    description, epilog = f"{summary}\n\n{_INDEPENDENCE}", _examples(name)
    parser = commands.add_parser(name, help=summary, description=description, epilog=epilog)
    parser.set_defaults(**dict.fromkeys([*_MODELS, *_OF_SOME_COMMANDS.split()]), where=[])
    saved = "" if name in ("compare", "slices") else "; or saved evaluations"
    paths = f"files, folders, globs, URLs or - for standard input{saved}"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=paths)
    _option(parser, "--sql QUERY", "read the result of a DuckDB query, in place of files of data")
    add = partial(_option, parser.add_argument_group("columns"))
    add("--truth COLUMN", "the true labels or values")
    for model in models:
        add(f"--{model} COLUMN...", _MODELS[model])
    if name == "report":
        add("--query COLUMN...", _QUERY)
        add("--empty-queries", _EMPTY, choices=["skip", "zero"])
        add(
            "--average-over COLUMN...",
            "take each metric for each series or user, and then the mean",
        )
        add("--scale COLUMN", "what mase and rmsse divide the errors by")
        add(
            "--history PATH...", "or else the past of the series, whose naive errors are the scales"
        )
        add("--history-by COLUMN...", "the series of --history (default: --average-over)")
        add("--time COLUMN", "the dates, times or numbers of --history")
        add("--season N", "the lag of its naive forecast, in rows (default: 1)", type=int)
    if name != "slices":
        add("--by KEY...", f"split into segments, or add saved ones up, by {_BY}")
    add("--pos-label LABEL", "the positive label (default: 1)", type=_label)
    add("--missing", "what to do with missing values (default: raise)", choices=["raise", "drop"])
    add("--drop-missing COLUMN...", "leave out only the rows that lack this column")
    add("--fill COLUMN=VALUE...", "a value for what is missing in a column")
    output = partial(_option, parser.add_argument_group("output"))
    formats = ["table", "json", "csv", "markdown"]
    output("--format", "how to write the report (default: table)", choices=formats, default="table")
    if name != "compare":
        add("--weight COLUMN", "the sample weights")
    if name == "slices":
        return partial(_option, parser.add_argument_group(name))
    output("--require CONDITION...", "exit 1 unless each row meets it, as in 'f1>=0.8'", default=[])
    output("--ci LEVEL", "the confidence level of intervals, such as 0.95", type=float)
    if name != "compare":
        several = "one of several breakdowns, such as country+day:week, in place of --by"
        add("--breakdown KEYS...", several, dest="breakdowns", type=_breakdown)
        add("--max-bins N", "bound the memory that scores take", type=int)
        output("--save FILE", "save the evaluation, to add to others later")
        output("--plot FILE", "draw to a .png, .svg or .pdf file")
    return partial(_option, parser.add_argument_group(name))


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Read the command line. Left alone, argparse would take -1e-07 for an option."""
    joined: list[str] = []
    for word in words:
        joined.append(f"{joined.pop()}={word}" if joined[-1:] == ["--threshold"] else word)
    parser = build_parser()
    options = parser.parse_args(joined)
    if options.command == "metrics":
        return options
    if not options.paths and options.sql is None:
        parser.error("the following arguments are required: PATH, or else --sql")
    for first, second in [
        ("--by", "--breakdown"),
        ("--scale", "--history"),
        ("--ci", "--false-alarms"),
    ]:
        if {first, second} <= {word.partition("=")[0] for word in joined}:
            parser.error(f"give {first} or {second}, but not both")
    if not options.history and any(
        own is not None for own in (options.history_by, options.time, options.season)
    ):
        parser.error("--history-by, --time and --season go with --history")
    if options.drop_missing:
        if options.missing == "drop":
            parser.error("give --missing drop or --drop-missing, but not both")
        options.missing = dict.fromkeys(options.drop_missing, "drop")
    if getattr(options, "resample_by", None):
        if options.resample:
            parser.error("give --resample-by or --resample, but not both")
        options.resample = options.resample_by
    if getattr(options, "since", None) and options.baseline is not None:
        parser.error("give --baseline or --since, but not both")
    return options


def build_parser() -> argparse.ArgumentParser:
    """Describe the command line."""
    description = "Tell how good a model's predictions are."
    parser = _Parser("fastmetrics", description=description, epilog=_examples(*_EXAMPLES))
    parser.add_argument("--version", action="version", version=f"fastmetrics {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    add = _add_command(commands, "report", "show metrics by model and segment", list(_MODELS))
    add("--metric NAME...", _FORMULA, dest="metrics")
    add("--threshold CUT", _THRESHOLD, action=_Threshold)
    add("--n-predictors N", f"add adjusted R2 and the F-test, {_IN_SAMPLE}", type=int)
    add("--resample-by COLUMN...", "give any metric an interval; rows of one value go together")
    add("--resample", "the same for independent rows", action="store_const", const=True)
    add("--baseline MODEL", "add each other model's paired change from this one")
    add("--since FILE...", "add each model's change since the sum of some saved evaluations")
    add("--reference SEGMENT", _REFERENCE, action=_Reference)
    add("--ratio", "divide by the baseline or reference, and do not subtract", action="store_true")
    add("--decompose", _DECOMPOSE, action="store_true")
    add("--where CONDITION...", "skip the segments that fail it, as in 'n_rows>=30'", default=[])
    add(
        "--false-alarms SHARE",
        "in place of --ci, the share of healthy runs that may fail",
        type=float,
    )
    add("--html FILE", "write a page with the verdict, the worst segments and plots")
    add("--slices", "add to the page the slices in which a model is worse", action="store_true")
    add("--over COLUMN...", _OVER)
    add("--worst N", "show any row that fails, and the N worst by the first metric", type=int)

    models = [name for name in _MODELS if name not in ("groups", "quantiles", "ranked")]
    add = _add_command(commands, "slices", "find where a model is worse", models)
    add("--metric NAME", "a mean over rows, such as log_loss, or rmse or roc_auc", dest="metrics")
    add("--over COLUMN...", _OVER)
    add("--baseline MODEL", "find where the other model's change from this one is worse")
    add("--resample-by COLUMN...", "the rows of one value belong together, as a customer's do")
    add(
        "--resample", "rows are independent, which is the default", action="store_const", const=True
    )
    add("--threshold CUT", _THRESHOLD, action=_Threshold)
    add("--depth N", "the most columns in a slice, up to 3 (default: 2)", type=int, default=2)
    add("--n N", "the most slices to show (default: 5)", type=int, default=5)
    add("--html FILE", "write a page with the slices and a plot")

    add = _add_command(commands, "threshold", "choose where to cut scores", ["score"])
    add("--maximize", "the metric to maximise (default: f1)", choices=list(OBJECTIVES))
    for limit in ("min-precision", "min-recall", "max-fpr"):
        add(f"--{limit} RATE", "a constraint", type=float)
    add("--confidence LEVEL", "meet constraints with this confidence", type=float)
    add("--cost-fp COST", "minimise cost instead: that of a false positive", type=float)
    add("--cost-fn COST", "that of a false negative", type=float)

    add = _add_command(commands, "compare", _COMPARE, list(_MODELS)[:3])
    counts = f"for estimates, the number of predictors of each. {NESTED_FITS}"
    add("--n-predictors N", counts, type=int, nargs="+", action="extend", default=[])

    listing = commands.add_parser("metrics", help="list the metrics that --metric takes")
    listing.add_argument("--format", choices=["table", "json", "markdown"], default="table")
    return parser
