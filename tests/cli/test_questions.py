"""Breakdowns, thresholds, formulas, SQL and false alarms on the command line."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fastmetrics as fm
from fastmetrics._cli import main
from tests.cli.test_commands import rows, run  # noqa: F401
from tests.tables.test_evaluate import assert_same_rows
from tests.tables.test_registry import FRAME
from tests.test_docs import PAGES, commands

pytestmark = pytest.mark.usefixtures("offline_duckdb")

COST = "cost:lower = sum(value * fn + 5 * fp)"
MODELS = "--truth y --score score --score estimate"
TASK = {"truth": "y", "score": ["score", "estimate"]}


@pytest.fixture
def command(run):  # noqa: F811
    FRAME.assign(y=FRAME["y"].mask(FRAME.index % 7 == 0)).to_csv("late.csv", index=False)
    FRAME.to_parquet("a.parquet")
    return run


@pytest.mark.filterwarnings("ignore:.*flags only")
@pytest.mark.parametrize("metric", ["recall", COST])
@pytest.mark.parametrize(
    ("option", "threshold"),
    [
        ("0.3", 0.3),
        ("top:10%", "top:10%"),
        (
            "score=0.3 --threshold estimate=-1e-07 --threshold score=0.3",
            {"score": 0.3, "estimate": -1e-7},
        ),
    ],
)
def test_the_options_are_the_keywords(command, metric, option, threshold):
    keywords = {"breakdowns": ["value:2,1e+1", ["shop", "date:week"]], "missing": {"y": "drop"}}
    report = fm.evaluate(
        "late.csv", **TASK, **keywords, metrics=metric, threshold=threshold
    ).report()
    line = f"report late.csv {MODELS} --metric '{metric}' --threshold {option} --drop-missing y"
    line += " --breakdown value:2,1e+1 --breakdown shop+date:week --format json"
    expected = [{k: None if v != v else v for k, v in row.items()} for row in report.rows]
    for result in (command(line), command(f"{line} --save a.fm")):
        assert_same_rows(rows(result), expected)
        assert json.loads(result[1])["dropped_by_column"] == {"y": 35}
    weeks = rows(command(f"report a.fm --threshold {option} --by date:week --format json"))
    assert [row["segment"] for row in weeks[::2]] == [None, "2025-12-22", "2025-12-29"]


def test_a_saved_evaluation_of_counts_keeps_its_curve(command):
    command(f"report a.parquet {MODELS} --metric f1 --threshold 0.3 --save a.fm")
    found = rows(command("report a.fm --threshold 0.6 --format json"))
    assert found == fm.evaluate(FRAME, **TASK, metrics="f1").report(0.6).rows


def test_data_is_added_to_a_saved_evaluation_at_its_thresholds(command):
    line = f"{MODELS} --metric '{COST}' --threshold score=0.3 --threshold estimate=4 --format json"
    once = rows(command(f"report a.parquet {line} --save a.fm"))
    for again in (f"report a.fm a.parquet {line}", "report a.fm a.parquet --format json"):
        assert rows(command(again))[1]["cost"] == pytest.approx(2 * once[1]["cost"])


@pytest.mark.parametrize("style", ["table", "markdown", "csv", "json"])
def test_the_report_shows_the_level_that_was_tested(command, style):
    line = "report a.parquet --truth y --score score --metric brier --by shop --resample-by user"
    gate = "--require 'brier_low<0.9'"
    code, out, err = command(f"{line} {gate} --false-alarms 0.07 --format {style}")
    assert code == 0 and command(f"{line} {gate} --ci 0.98")[0] == 1
    if style == "markdown":
        assert "are 98% confidence intervals" in out and "too little data (2 cases)" in out
        return
    if style != "json":
        assert "at the level 0.98" in out + err and "give an interval: 2" in out + err
        return
    document = json.loads(out)
    assert (document["level"], document["unjudged"]) == (0.98, 2)
    assert document["rows"] == rows(command(f"{line} --ci 0.98 --format json"))


def test_sql_takes_the_place_of_paths(command):
    query = "from 'a.parquet' where day > 1"
    expected = fm.evaluate(
        FRAME[FRAME["day"] > 1], **TASK, by="date:week", metrics=COST, threshold="top:50%"
    )
    line = f'report --sql "{query}" {MODELS} --by date:week --metric "{COST}" --threshold top:50%'
    assert_same_rows(rows(command(f"{line} --format json")), expected.report().rows)
    for name in ("threshold", "compare"):
        found = rows(command(f'{name} --sql "{query}" {MODELS} --format json'))
        assert found[0]["n_rows"] == (FRAME["day"] > 1).sum()


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("--sql 'selec 1'", "--sql failed: Parser Error"),
        ("--sql 'from options'", "--sql failed: Catalog Error"),
        ("--sql \"from 'nothing.csv'\"", "No files found"),
        ("--sql '-- nothing'", "must end in a query"),
        ("--sql 'select 1 y'", "has no column 'score'"),
        ('--sql "select 1 y, 0.5 score, 1 estimate where false"', "no rows"),
        ("--sql \"select shop::int y, score, estimate from 'a.parquet'\"", "Conversion Error"),
        ("a.parquet --sql 'select 1'", "takes the place of files"),
        ("a.parquet --false-alarms 0.05", "needs intervals by --resample-by"),
        ("a.parquet --false-alarms 5 --resample", "--false-alarms must be from"),
        ("a.parquet --threshold score=0.3", "must name each of the models"),
        ("a.parquet --drop-missing shop", "missing names 'shop'"),
        ("late.csv --drop-missing score", "row 2: column 'y' has a missing value"),
    ],
)
def test_bad_input_exits_with_2(command, rest, message):
    code, out, err = command(f"report {rest} {MODELS}")
    assert (code, out, message in err, "Traceback" in err) == (2, "", True, False), err


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "a.parquet --by shop --breakdown day",
        "a.parquet --ci 0.9 --false-alarms=0.05",
        "a.parquet --missing drop --drop-missing y",
        "a.parquet --threshold 0.3 --threshold score=0.3",
        "a.parquet --threshold score=0.3 --threshold top:1%",
        "a.parquet --threshold score=0.3 --threshold score=0.4",
        "a.parquet --threshold score=top:1%",
    ],
)
def test_options_that_exclude_each_other(command, rest):
    with pytest.raises(SystemExit, match="2"):
        command(f"report {rest} {MODELS}")


def payments(seed, n_rows=300_000):
    """Thirty days, with two equally good models whose scores have different scales."""
    random = np.random.default_rng(seed)
    customer, day = random.integers(0, 30_000, n_rows), random.integers(0, 30, n_rows)
    risk = random.normal(0, 0.8, 30_000)[customer] + random.normal(0, 1.8, n_rows)
    is_late = (day >= 20) & (random.random(n_rows) < 0.3)
    return pd.DataFrame(
        {
            "id": np.arange(n_rows),
            "day": (np.datetime64("2026-03-01") + day).astype(str),
            "customer": customer,
            "country": np.take(["DE", "FR", "US", "BR"], customer % 4),
            "amount": random.lognormal(3.5, 1.1, n_rows),
            "fraud": np.where(is_late, np.nan, random.random(n_rows) < expit(risk - 6)),
            "champion": expit(risk - 6 + random.normal(0, 0.7, n_rows)),
            "challenger": expit(risk - 3 + random.normal(0, 0.7, n_rows)),
        }
    )


def test_the_nightly_job_of_a_fraud_model(tmp_path, monkeypatch, capsys):
    def night(frame):
        shutil.rmtree("scored", ignore_errors=True)
        frame.to_parquet("scored", partition_cols=["day"])
        return main(job), *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    (job, with_sql), healthy = commands(PAGES["fraud.md"]), payments(0)
    code, out, _ = night(healthy)
    assert code == 0 and "lack fraud" in out and "[50, 200)" in out
    assert "Over time" in (tmp_path / "tonight.html").read_text("utf-8")

    challenger, is_recent = healthy["challenger"], healthy["day"] >= "2026-03-25"
    code, _, err = night(
        healthy.assign(challenger=challenger.mask(is_recent, np.roll(challenger, 99)))
    )
    assert code == 1 and "breakdown 'day:week', segment '2026-03-23'" in err
    is_missed = (healthy["fraud"] == 1) & (challenger < 0.5)
    code, _, err = night(healthy.assign(challenger=challenger.mask(is_missed)))
    assert code == 2 and "column 'challenger' has a missing value" in err

    healthy.drop(columns="fraud").to_parquet("payments", partition_cols=["day"])
    healthy[["id", "fraud"]].dropna().to_parquet("labels.parquet")
    assert main([*with_sql, "--format", "json"]) == 0
    recent, document = healthy[healthy["day"] >= "2026-03-22"], json.loads(capsys.readouterr().out)
    assert document["dropped_by_column"] == {"fraud": recent["fraud"].isna().sum()}


@pytest.mark.parametrize(("slowdown", "code"), [(1, 0), (4, 1)])
def test_the_gate_on_latency(slowdown, code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    seconds = np.sort(random.integers(0, 6 * 3600, 30_000))
    latency = random.lognormal(5, 0.7, 30_000) * np.where(seconds // 3600 == 2, slowdown, 1)
    times = pd.Timestamp("2026-03-01", tz="Asia/Tokyo") + pd.to_timedelta(seconds, "s")
    frame = pd.DataFrame({"time": times, "latency": latency, "session": np.arange(30_000) // 5})
    frame.to_parquet("calls.parquet")
    assert [main(command) for command in commands(PAGES["values.md"])] == [code]
    assert ("segment '2026-03-01T02:00:00'" in capsys.readouterr().err) == bool(code)
