"""Reads the command line, with any file of options."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from fastmetrics._cli import config, values
from fastmetrics._cli.options import BY_TASK
from fastmetrics._locations.credentials import scrubbed
from fastmetrics._version import __version__

_SUMMARIES = {
    "report": "show metrics by model and segment",
    "slices": "find where a model is worse",
    "threshold": "choose where to cut scores",
    "compare": "test the first model minus the second; report --baseline does so for any metric",
}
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
_INDEPENDENCE = (
    "Intervals and tests assume independent rows. Where many rows come from one customer\n"
    "or session, intervals are too narrow and p-values too small: use --resample-by."
)
_EXIT_CODES = "exit codes: 0 done, 1 a requirement failed, 2 bad input or usage"
_EXCLUSIVE = [
    ("--by", "--breakdown"),
    ("--scale", "--history"),
    ("--ci", "--false-alarms"),
    ("--resample-by", "--resample"),
    ("--baseline", "--since"),
]


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options |= {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
        super().__init__(*arguments, **options)
        self.register("action", None, values.Once)  # for each option that names no action

    def error(self, message: str) -> NoReturn:
        super().error(scrubbed(message))  # it repeats the words that it does not know


class _FileParser(_Parser):
    """Leaves it to its caller to say which file is wrong."""

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def _examples(*commands: str) -> str:
    lines = [f"  fastmetrics {name} {rest}" for name in commands for rest in _EXAMPLES[name]]
    return "\n".join(["examples:", *lines, "", _EXIT_CODES])


def _add_command(commands: Any, name: str) -> None:
    """Give a command its options. Those of the other commands read as unset."""
    parser = commands.add_parser(
        name,
        help=_SUMMARIES[name],
        description=f"{_SUMMARIES[name]}\n\n{_INDEPENDENCE}",
        epilog=_examples(name),
        usage=f"fastmetrics {name} [PATH ...] [options]",
    )
    groups = {task: parser.add_argument_group(task) for task in BY_TASK}
    saved = "" if name in ("compare", "slices") else "; or saved evaluations"
    paths = f"files, folders, globs, URLs or - for standard input{saved}"
    next(iter(groups.values())).add_argument("paths", nargs="*", metavar="PATH", help=paths)
    unset, own = dict[str, Any](), set[str]()
    for task, options in BY_TASK.items():
        for having, flag, settings in options:
            if name in having:
                own.add(groups[task].add_argument(flag, **settings).dest)
            else:
                unset[settings.get("dest", flag[2:].replace("-", "_"))] = settings.get("default")
    parser.set_defaults(**{key: value for key, value in unset.items() if key not in own})


def build_parser(kind: type[_Parser] = _Parser) -> argparse.ArgumentParser:
    """Describe the command line."""
    description = "Tell how good a model's predictions are."
    parser = kind("fastmetrics", description=description, epilog=_examples(*_EXAMPLES))
    parser.add_argument("--version", action="version", version=f"fastmetrics {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name in _SUMMARIES:
        _add_command(commands, name)
    listing = commands.add_parser("metrics", help="list the metrics that --metric takes")
    listing.add_argument("--format", choices=["table", "json", "markdown"], default="table")
    return parser


def _flags(words: Sequence[str]) -> set[str]:
    return {word.partition("=")[0] for word in words}


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Read the command line. Left alone, argparse would take -1e-07 for an option."""
    joined: list[str] = []
    for word in words:
        joined.append(f"{joined.pop()}={word}" if joined[-1:] == ["--threshold"] else word)
    parser = build_parser()
    options = parser.parse_args(joined)
    if options.command == "metrics":
        return options
    if options.config is not None:
        try:
            more = config.words_of(options.config, options.command, _flags(joined))
            build_parser(_FileParser).parse_args([options.command, *more])
        except (OSError, ValueError) as error:
            parser.error(f"cannot use {options.config}: {getattr(error, 'strerror', error)}")
        joined = [joined[0], *more, *joined[1:]]
        options = parser.parse_args(joined)
    if problem := _conflict(options, _flags(joined)):
        parser.error(
            f"{problem} (counting those in {options.config})" if options.config else problem
        )
    if options.drop_missing:
        options.missing = dict.fromkeys(options.drop_missing, "drop")
    options.resample = options.resample_by or options.resample
    return options


def _conflict(options: argparse.Namespace, flags: set[str]) -> str | None:
    """Say why some options cannot go together."""
    if not options.paths and options.sql is None:
        return "the following arguments are required: PATH, or else --sql"
    for first, second in _EXCLUSIVE:
        if {first, second} <= flags:
            return f"give {first} or {second}, but not both"
    if not options.history and flags & {"--history-by", "--time", "--season"}:
        return "--history-by, --time and --season go with --history"
    if options.drop_missing and options.missing == "drop":
        return "give --missing drop or --drop-missing, but not both"
    return None
