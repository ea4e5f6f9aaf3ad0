"""The verdict in each output, and the options in a file."""

import io
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._cli import main
from fastmetrics._cli.arguments import parse
from tests.cli.test_commands import SCORED, run  # noqa: F401
from tests.tables.test_evaluate import FRAME
from tests.test_docs import PAGES, commands

# ruff: noqa: F811

GATE = (
    f"report {SCORED} --score rough --by shop --metric roc_auc --metric average_precision "
    "--metric n_positive --resample --baseline rough --false-alarms 0.05 "
    "--require 'n_rows>1' --require 'roc_auc_change_high>0.5'"
)


def test_a_gate_fits_120_columns_and_has_no_long_number(run):
    code, out, err = run(GATE)
    assert (code, max(map(len, (out + err).splitlines())) <= 120) == (1, True)
    assert "Failed 1 of 2 requirements." in out and "the AUC of score is " in out
    assert not re.search(r"\d{8}", out + err)


@pytest.mark.parametrize(
    ("style", "stream"), [("table", 1), ("markdown", 1), ("csv", 2), ("long", 2)]
)
def test_a_passing_gate_says_so(run, style, stream):
    assert (
        "Passed 1 of 1 requirement"
        in run(f"report {SCORED} --require 'f1>0' --format {style}")[stream]
    )
    assert "requirement" not in run(f"report {SCORED} --format {style}")[stream]


def test_markdown_opens_with_the_verdict(run):
    lines = run(f"{GATE} --format markdown --title '<b>Fraud'")[1].splitlines()
    assert lines[:3] == ["## &lt;b&gt;Fraud", "", "**Failed 1 of 2 requirements**"]
    assert lines[4].startswith("- ❌ `roc_auc_change_high>0.5` fails in")


def test_the_long_format_is_that_of_python(run):
    out = run(f"report {SCORED} --by shop --ci 0.9 --format long")[1]
    report = fm.evaluate(FRAME, truth="label", score="score", by="shop").report(ci=0.9)
    found = pd.read_csv(io.StringIO(out), dtype={"label": str})
    expected = report.to_long().to_pandas()
    pd.testing.assert_frame_equal(found.fillna(""), expected.fillna(""), check_dtype=False)


def test_junit_has_a_case_for_each_requirement_and_keeps_names_as_text(run):
    name = "]]><a b='&'/>\x01\ufffe"
    pd.DataFrame({"x": [1, 9], "key": ["fine", name]}).to_parquet("a.parquet")
    line = (
        "report a.parquet --value x --by key --require 'mean<6' --require 'n_rows>0' --junit j.xml"
    )
    assert run(f"{line} --title 'a<\x02'")[0] == 1
    (suite,) = ElementTree.parse("j.xml").getroot()
    assert suite.attrib == {"name": "a<\\x02", "tests": "2", "failures": "1", "errors": "0"}
    failed, passed = suite.findall("testcase")
    assert (failed.get("name"), passed.get("name"), len(passed)) == ("mean<6", "n_rows>0", 0)
    assert (
        failed.find("failure").get("message").startswith("For key ]]><a b='&'/>\\x01\\ufffe, the")
    )


@pytest.mark.parametrize(
    ("more", "code", "words"),
    [
        ("--junit j.xml", 2, "needs --require"),
        ("--junit data.csv --require 'f1>0'", 2, "one of the inputs"),
        ("--junit a --html a --require 'f1>0'", 2, "both name"),
        ("--title x", 0, "has no effect"),
    ],
)
def test_outputs_that_cannot_be_written(run, more, code, words):
    found, _, err = run(f"report {SCORED} {more}")
    assert (found, words in err) == (code, True)


CONFIG = """
truth = "y"
score = ["new", "old"]
threshold = -1e-07
resample = true
ratio = false
pos-label = true
ci = 0.9
fill = ["country=côte"]
require = ["f1>0.5", "roc_auc>0.5"]
"""
SAME = "--truth y --threshold -1e-07 --resample --pos-label true --fill country=côte"


def options_of(line):
    return {k: v for k, v in vars(parse(line.split())).items() if k not in ("given", "config")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_options_is_like_the_command_line(run, encoding):
    Path("c.toml").write_text(CONFIG, encoding, newline="\r\n")
    assert options_of("report a --config c.toml") == options_of(
        f"report a {SAME} --score new --score old --ci 0.9 --require f1>0.5 --require roc_auc>0.5"
    )
    replaced = "--score x --ci=0.5 --require n_rows>0"
    assert options_of(f"report {replaced} --config c.toml a") == options_of(
        f"report a {SAME} {replaced}"
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "resample_by = 'a'",
            "c.toml: 'resample_by' is no option of report; did you mean 'resample-by'",
        ),
        ("paths = ['a']", "name the data on the command line"),
        ("config = 'c.toml'", "'config' is no option"),
        ("depth = 2", "'depth' is no option of report"),
        ("ci = 'high'", "c.toml: argument --ci: invalid float"),
        ("ci = [0.9, 0.8]", "c.toml: argument --ci: it takes one value"),
        ("resample = 'customer'", "resample takes true or false"),
        ("[fill]\ncountry = 'x'", "fill = ['country=unknown']"),
        ("truth = y", "line 1"),
        ("ci = 0.9\nfalse-alarms = 0.1", "give --ci or --false-alarms"),
        pytest.param("#" * 2_000_000, "larger than 1 MiB", id="large"),
    ],
)
def test_a_wrong_file_of_options(run, capsys, text, words):
    Path("c.toml").write_text(text)
    with pytest.raises(SystemExit, match="2"):
        run("report data.csv --config c.toml")
    assert words in capsys.readouterr().err


def test_the_file_of_options_is_not_overwritten(run):
    Path("c.toml").write_text("html = 'c.toml'")
    assert "one of the inputs" in run(f"report {SCORED} --config c.toml")[2]


def test_help_is_grouped_by_task(run, capsys):
    with pytest.raises(SystemExit, match="0"):
        run("report --help")
    assert re.search(r"\ngate a job:\n  --require .*--false-alarms", capsys.readouterr().out, re.S)


def test_the_pages_on_outputs(run, capsys):
    random, n = np.random.default_rng(0), 20_000
    y, customer = random.random(n) < 0.2, np.arange(n) // 4
    frame = pd.DataFrame(
        {"fraud": y, "champion": 2 * y + random.normal(size=n), "customer": customer}
    )
    frame["country"], frame["day"] = customer % 3, np.datetime64("2026-03-02") + customer % 28
    frame["challenger"] = frame["champion"] + random.normal(size=n) * (frame["country"] == 1)
    Path("scored").mkdir()
    frame.to_parquet("scored/a.parquet")
    Path("gate.toml").write_text(re.search(r"```toml\n(.*?)```", PAGES["outputs.md"], re.S)[1])
    for words in commands(PAGES["outputs.md"] + PAGES["page.md"]):
        assert main(words[: words.index(">")] if ">" in words else words) == 1
        assert "segment 1: the high end of its interval is" in capsys.readouterr().err
    assert "For country 1, the AUC of challenger is" in Path("gate.xml").read_text("utf-8")
    assert "<h1>Card fraud</h1>" in Path("tonight.html").read_text("utf-8")


def test_a_gate_names_what_it_skipped_and_its_earlier_evaluation(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("x,shop\n1,big\n2,big\n3,tiny\n")
    task = ["report", "a.csv", "--value", "x", "--by", "shop"]
    assert main([*task, "--save", "monday.fm"]) == 0
    gate = ["--where", "n_rows>1", "--require", "mean_change<1", "--since", "monday.fm"]
    assert main([*task, *gate, "--html", "a.html"]) == 0
    assert capsys.readouterr().out.endswith("and so not judged (1 case): shop tiny.\n")
    assert "An earlier evaluation of 3 rows, from monday.fm" in Path("a.html").read_text("utf-8")
