"""The options of each command."""

import argparse
import re
from collections.abc import Sequence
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
        "tonight.fm --since last_week.fm --metric roc_auc --metric psi --worst 10",
        "monday.fm tuesday.fm --require 'roc_auc>=0.9' --format json",
        "s3://bucket/scored/ --truth label --score p --by day --html report.html",
        "demand.csv --truth sold --estimate forecast --n-predictors 4",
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
    "score": "a model's scores; repeat for several models",
    "predicted": "a model's predicted labels",
    "estimate": "a model's predicted values",
    "groups": "groups across which to test the truth",
    "probabilities": "a model's class probabilities: a pattern such as 'p_*', a column of lists, "
    "or CLASS=COLUMN repeated for each class",
    "logits": "the same as logits",
}
_INDEPENDENCE = (
    "Intervals and tests assume independent rows. Where many rows come from one customer\n"
    "or session, intervals are too narrow and p-values too small: use report --resample-by."
)
_EXIT_CODES = "exit codes: 0 done, 1 a requirement failed, 2 bad input or usage"


class _Once(argparse.Action):
    """Stores a value, and refuses a second one that differs."""

    def __call__(self, _: Any, options: Any, value: Any, name: str | None = None) -> None:
        earlier = vars(options).setdefault("given", {}).setdefault(self.dest, value)
        if earlier != value and (earlier == earlier or value == value):
            raise argparse.ArgumentError(
                self, f"it takes one value, but was given {earlier!r} and then {value!r}"
            )
        setattr(options, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.register("action", None, _Once)  # for each option that names no action of its own

    def error(self, message: str) -> NoReturn:
        super().error(scrubbed(message))  # it repeats the words that it does not know


def _label(text: str) -> Any:
    try:
        return {"true": True, "false": False}[text.lower()] if text.isalpha() else int(text)
    except (KeyError, ValueError):
        return text


def _threshold(text: str) -> float:
    """Keep an integer that a float would round."""
    try:
        return int(text) if re.fullmatch(r"-?\d{16,20}", text) else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None


def _examples(*commands: str) -> str:
    lines = [f"  fastmetrics {name} {rest}" for name in commands for rest in _EXAMPLES[name]]
    return "\n".join(["examples:", *lines, "", _EXIT_CODES])


def _add_command(commands: Any, name: str, summary: str, models: list[str]) -> Any:
    parser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary}\n\n{_INDEPENDENCE}",
        epilog=_examples(name),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(
        **dict.fromkeys([*_MODELS, "query", "weight", "max_bins", "save", "plot", "metrics"]),
        **dict.fromkeys(["resample", "baseline", "since", "worst", "html"]),
        where=[],
    )
    saved = "" if name == "compare" else "; or saved evaluations"
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help=f"files, folders, globs, URLs or - for standard input{saved}",
    )
    columns = parser.add_argument_group("columns").add_argument
    columns("--truth", metavar="COLUMN", help="the true labels or values")
    for model in models:
        columns(f"--{model}", action="append", metavar="COLUMN", help=_MODELS[model])
    if name == "report":
        columns(
            "--query",
            action="append",
            metavar="COLUMN",
            help="rank the scores of each query or user apart; the truth is the relevance, and a "
            "score of -inf means not retrieved",
        )
    columns(
        "--by",
        action="append",
        metavar="COLUMN",
        help="split into segments, or add saved ones up to fewer columns; may be repeated",
    )
    columns("--pos-label", type=_label, metavar="LABEL", help="the positive label (default: 1)")
    columns(
        "--missing",
        choices=["raise", "drop"],
        help="what to do with missing values (default: raise)",
    )
    columns(
        "--fill",
        action="append",
        metavar="COLUMN=VALUE",
        help="a value for what is missing in a column; may be repeated",
    )
    output = parser.add_argument_group("output").add_argument
    output("--format", choices=["table", "json", "csv", "markdown"], default="table")
    output(
        "--require",
        action="append",
        default=[],
        metavar="CONDITION",
        help="exit 1 unless every row meets it, such as 'f1>=0.8'; may be repeated",
    )
    output(
        "--ci", type=float, metavar="LEVEL", help="the confidence level of intervals, such as 0.95"
    )
    if name != "compare":
        columns("--weight", metavar="COLUMN", help="the sample weights")
        columns("--max-bins", type=int, metavar="N", help="bound the memory that scores take")
        output("--save", metavar="FILE", help="save the evaluation, to add to others later")
        output("--plot", metavar="FILE", help="draw to a .png, .svg or .pdf file")
    return parser.add_argument_group(name).add_argument


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Read the command line. Left alone, argparse would take -1e-07 for an option."""
    joined: list[str] = []
    for word in words:
        joined.append(f"{joined.pop()}={word}" if joined[-1:] == ["--threshold"] else word)
    parser = build_parser()
    options = parser.parse_args(joined)
    if getattr(options, "resample_by", None):
        if options.resample:
            parser.error("give --resample-by or --resample, but not both")
        options.resample = options.resample_by
    if getattr(options, "since", None) and options.baseline is not None:
        parser.error("give --baseline or --since, but not both")
    return options


def build_parser() -> argparse.ArgumentParser:
    """Describe the command line."""
    parser = _Parser(
        "fastmetrics",
        description="Tell how good a model's predictions are.",
        epilog=_examples(*_EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"fastmetrics {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    add = _add_command(commands, "report", "show metrics by model and segment", list(_MODELS))
    add(
        "--metric",
        action="append",
        dest="metrics",
        metavar="NAME",
        help="a metric to show, from 'fastmetrics metrics'; may be repeated",
    )
    add("--threshold", type=_threshold, help="where scores are cut (default: 0.5)")
    add(
        "--n-predictors",
        type=int,
        metavar="N",
        help="add adjusted R2 and the F-test, which hold only on the rows that the model was "
        "fitted to by least squares",
    )
    add(
        "--resample-by",
        action="append",
        metavar="COLUMN",
        help="give any metric an interval; the rows of one value, such as a customer, go together",
    )
    add("--resample", action="store_const", const=True, help="the same for independent rows")
    add("--baseline", metavar="MODEL", help="add each other model's paired change from this one")
    add(
        "--since",
        action="append",
        metavar="FILE",
        help="add each model's change since a saved evaluation; several are added up",
    )
    add(
        "--where",
        action="append",
        default=[],
        metavar="CONDITION",
        help="skip the segments that fail it, such as 'n_positive>=30'; may be repeated",
    )
    add(
        "--html", metavar="FILE", help="write a page with the verdict, the worst segments and plots"
    )
    add(
        "--worst",
        type=int,
        metavar="N",
        help="show only N segments, by the first metric or by its change from a baseline, "
        "and any row that fails",
    )

    add = _add_command(commands, "threshold", "choose where to cut scores", ["score"])
    add("--maximize", choices=list(OBJECTIVES), help="the metric to maximise (default: f1)")
    for limit in ("min-precision", "min-recall", "max-fpr"):
        add(f"--{limit}", type=float, metavar="RATE", help="a constraint")
    add("--confidence", type=float, metavar="LEVEL", help="meet constraints with this confidence")
    add(
        "--cost-fp",
        type=float,
        metavar="COST",
        help="minimise cost instead: that of a false positive",
    )
    add("--cost-fn", type=float, metavar="COST", help="that of a false negative")

    add = _add_command(
        commands, "compare", "test the first model minus the second", list(_MODELS)[:3]
    )
    add(
        "--n-predictors",
        type=int,
        nargs="+",
        action="extend",
        default=[],
        metavar="N",
        help=f"for estimates, the number of predictors of each. {NESTED_FITS}",
    )

    listing = commands.add_parser("metrics", help="list the metrics that --metric takes")
    listing.add_argument("--format", choices=["table", "json", "markdown"], default="table")
    return parser
