"""Options that repeat, that play no part, or that must not change what is saved."""

import argparse
import csv
import json

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._cli.arguments import build_parser, parse
from tests.cli.test_commands import SCORED, run  # noqa: F401
from tests.tables.test_verdicts import shops_with_changes

# ruff: noqa: F811


def single_options():
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    for command, parser in commands.choices.items():
        for action in parser._actions:
            repeats = isinstance(action, argparse._AppendAction)
            if action.option_strings and action.nargs is None and not repeats:
                yield command, action.option_strings[0], list(action.choices or "12")[:2]


@pytest.mark.parametrize(("command", "option", "values"), list(single_options()))
def test_an_option_takes_one_value(command, option, values, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "1").touch()  # for --config
    needed = ["--history", "b.csv"] * (option in ("--time", "--season"))
    start = [command, *["a.csv"] * (command != "metrics"), *needed, option, values[0], option]
    assert vars(parse([*start, values[0]])) == vars(parse(start[:-1]))
    with pytest.raises(SystemExit, match="2"):
        parse([*start, values[1]])
    assert f"argument {option}: it takes one value" in capsys.readouterr().err


def test_a_column_has_one_fill(run):
    assert run(f"report {SCORED} --fill score=1 --fill score=1")[0] == 0
    code, _, err = run(f"report {SCORED} --fill score=1 --fill score=0")
    assert (code, "gives 'score' two values" in err) == (2, True)


@pytest.mark.parametrize(
    "line",
    [
        f"report {SCORED} --query shop --pos-label 2",
        f"report {SCORED} --worst 3",
        "report data.csv --truth label --estimate score --threshold 0.3",
        "compare data.csv --truth label --predicted label --predicted guess --pos-label 0",
        f"threshold {SCORED} --confidence 0.9",
    ],
)
def test_an_option_that_plays_no_part(run, line):
    code, _, err = run(line)
    assert (code, err.count("has no effect")) == (0, 1)


@pytest.mark.parametrize("picture", ["--html a.html", "--plot a.png"])
@pytest.mark.parametrize("more", ["", "--resample --by shop"])
def test_a_picture_does_not_change_what_is_saved(run, tmp_path, picture, more):
    line = f"report {SCORED} --metric log_loss {more} --save"
    assert run(f"{line} a.fm")[0] == run(f"{line} b.fm {picture}")[0] == 0
    assert (tmp_path / "a.fm").read_bytes() == (tmp_path / "b.fm").read_bytes()


def test_worst_ranks_the_change_and_shows_what_fails(run):
    data = pd.DataFrame({"y": 0, "old": [9, 1, 5], "new": [9, 3, 6], "shop": list("abc")})
    data.to_csv("both.csv")
    task = {"truth": "y", "estimate": "new", "by": "shop", "metrics": "mae"}
    fm.save(fm.evaluate(data.assign(new=data["old"]), **task), "then.fm")
    line = "report both.csv --truth y --estimate new --by shop --metric mae --worst 1 --format json"
    for baseline in ("--since then.fm", "--estimate old --baseline old"):
        for gate, shown in [("<9", ["b"]), ("!=1", ["b", None, "c"])]:
            rows = json.loads(run(f"{line} {baseline} --require mae_change{gate}")[1])["rows"]
            assert [row["segment"] for row in rows] == shown


def test_the_page_has_the_worst_first(run, tmp_path):
    fm.save(shops_with_changes(), "a.fm")
    run("report a.fm --baseline old --ci 0.999 --worst 2 --html a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert [name in page for name in (" small<", " mid<", " huge<")] == [True, True, False]


def test_the_f_test_says_where_it_holds(run, capsys):
    line = "compare data.csv --truth label --estimate score --estimate guess"
    for more, code in [("", 2), ("--n-predictors 1 2", 0)]:
        found, _, err = run(f"{line} {more}")
        assert (found, "only in sample" in err, "report --baseline" in err) == (code, True, True)
    with pytest.raises(SystemExit):
        parse(["compare", "--help"])
    assert "only in sample" in " ".join(capsys.readouterr().out.split())


def test_csv_gives_each_segment_a_name_of_its_own(run):
    ordinary = ["Köln\xa01", "C:\\new", "Auf\u200clage", "it's", 'a "b"', "a, b"]
    odd = [
        "",
        '""',
        "=1",
        "'=1",
        "''=1",
        "a\nb",
        "a\\nb",
        '"a\\nb"',
        "\x1b",
        "\\u001b",
        "a",
        "b, c",
    ]
    names = [*ordinary, *odd, "c"]
    first, second = (column.ravel() for column in np.meshgrid(names, names))
    pd.DataFrame({"y": 0, "a": first, "b": second}).to_parquet("odd.parquet")
    for by, count in [("--by a --by b", len(names) ** 2), ("--by a", len(names))]:
        out = run(f"report odd.parquet --truth y --estimate y {by} --format csv")[1]
        written = {row["segment"] for row in csv.DictReader(out.splitlines())}
        assert len(written) == 1 + count
    assert written >= set(ordinary)


def test_a_saved_metrics_with_an_ignored_class(run):
    fm.save(fm.Metrics("recall", ignore=0).update([1, 2], predicted=[1, 1]), "m.fm")
    assert "ignores the class 0" in run("report m.fm")[2]
