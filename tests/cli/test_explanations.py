"""Slices, gaps and the decomposition, on the command line and on the page."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fastmetrics as fm
from fastmetrics._cli import main
from tests.cli.test_commands import rows, run  # noqa: F401
from tests.tables.test_slices import BOTH, FRAME, OVER
from tests.test_docs import PAGES, commands

MODELS = "a.parquet --truth y --score new --score old"
SEARCH = "--over channel --over age --over amount --weight w --resample-by customer"


@pytest.fixture
def command(run):  # noqa: F811
    FRAME.to_parquet("a.parquet")
    return run


def page():
    return html.unescape(Path("a.html").read_text("utf-8"))


def test_slices_as_json_are_those_of_python(command):
    expected = fm.find_slices(FRAME, **BOTH, **OVER, baseline="old", metric="log_loss")
    code, out, _ = command(
        f"slices {MODELS} {SEARCH} --baseline old --metric log_loss --format json"
    )
    document, (own,) = json.loads(out), expected
    (found,) = document.pop("slices")
    assert (code, found.pop("conditions")) == (0, list(map(list, own.conditions)))
    assert found == pytest.approx(expected.to_pandas().iloc[0].to_dict())
    assert document == {
        "n_tried": expected.n_tried,
        "overall": pytest.approx(expected.overall),
        "metric": "log_loss",
        "model": "new",
        "baseline": "old",
        "columns": OVER["over"],
        "skipped_columns": {},
        "dropped_rows": 0,
    }


@pytest.mark.parametrize("style", ["table", "csv", "markdown"])
def test_each_format_says_what_was_tried_and_keeps_names_inert(command, style):
    FRAME.rename(columns={"channel": "=<b>|"}).to_parquet("a.parquet")
    search = f"slices a.parquet --truth zero --over '=<b>|' --format {style} --html a.html"
    code, out, err = command(f"{search} --estimate error")
    assert (code, "Confirmed 1 slice" in out + err) == (0, True)
    assert {"table": "=<b>|", "csv": "'=<b>|", "markdown": r"=&lt;b&gt;\|"}[style] + " = app" in out
    assert "Where =&lt;b&gt;| = app, which is 3" in Path("a.html").read_text("utf-8")
    code, out, err = command(f"{search} --estimate other")
    assert (code, "Confirmed no slice" in out + err) == (0, True)


def test_a_failed_report_has_its_slices_on_the_page(command):
    gate = "--metric f1 --metric recall --threshold top:30% --require 'recall_change>0.5'"
    code, *_ = command(f"report {MODELS} {SEARCH} --baseline old {gate} --slices --html a.html")
    assert code == 1
    assert "the recall of new, compared with old, is worse" in page()
    header, sections = page().split("</header>")
    assert "A search found a weak slice of new.</b> Where channel = app and age <" in header
    assert "Where channel = app and age <" in sections


def test_the_verdict_names_only_a_confirmed_slice_and_keeps_names_inert(command):
    FRAME.rename(columns={"channel": "<i>", "error": "<u>"}).to_parquet("a.parquet")
    models = "--truth zero --estimate '<u>' --estimate other"
    command(f"report a.parquet {models} --slices --over '<i>' --html a.html")
    (finding,) = re.findall("A search found .*? = app", Path("a.html").read_text("utf-8"))
    assert finding.endswith("of &lt;u&gt;.</b> Where &lt;i&gt; = app")


def test_the_page_is_written_although_the_search_fails(command):
    code, _, err = command(f"report {MODELS} --slices --over nowhere --html a.html")
    assert (code, "no column 'nowhere'" in err, "All rows" in page()) == (2, True, True)


def test_gaps(command):
    line = "report a.parquet --truth y --score new --by channel --by kind --metric recall"
    found = rows(
        command(f"{line} --reference channel=web --reference kind=1 --ratio --format json")
    )
    base = next(row["recall"] for row in found if row["segment"] == ["web", 1])
    assert found[1]["recall_ratio"] == pytest.approx(found[1]["recall"] / base)
    line = (
        "report a.parquet --truth y --score new --by channel --resample-by customer --html a.html"
    )
    gate = "--metric roc_auc --false-alarms 0.05 --require 'roc_auc_gap_high>-0.01'"
    for reference in ("best", "rest", "channel=web"):
        code, _, err = command(f"{line} {gate} --reference {reference} --worst 1")
        assert (code, err.count("fails"), "segment 'app'" in err) == (1, 1, True)
        assert "In the AUC, channel app is farthest from" in page()
        assert "new: calibration" in page()


def test_a_decomposition(command):
    line = "--truth zero --estimate error --by channel --metric mae --resample-by customer"
    FRAME[(FRAME["channel"] != "app") | (np.arange(len(FRAME)) % 5 == 0)].to_parquet("b.parquet")
    command(f"report b.parquet {line} --save b.fm")
    gate = "--since b.fm --decompose --ci 0.95 --html a.html --format json --require"
    total = rows(command(f"report a.parquet {line} {gate} 'mae_within_low<0'"))[0]
    assert f"The MAE rose by {total['mae_change']:.4f}" in page()
    assert "mix of channel" in page()
    assert command(f"report a.parquet {line} {gate} 'mae_mix_low<0'")[0] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"slices {MODELS}", "one model, or for two"),
        ("slices a.fm", "which a saved evaluation no longer has"),
        (f"slices {MODELS} --baseline old --depth 4", "depth must be at most 3"),
        (f"slices {MODELS} --baseline old --html a.parquet", "it is one of the inputs"),
        (f"report {MODELS} --slices", "--slices adds to the page"),
        (f"report {MODELS} --over age", "--over names the columns of --slices"),
        ("report - --truth y --score new --slices --html a.html", "not standard input"),
        (f"report {MODELS} --query age --slices --html a.html", "cannot be found for queries"),
        (f"report {MODELS} --by age --reference first", "--reference sex=Male"),
        (f"report {MODELS} --by age --require 'f1_gap>0'", "it needs a reference"),
        (f"report {MODELS} --by age --decompose", "decompose needs an earlier evaluation"),
        (f"report {MODELS} --ratio", "ratio needs a baseline or a reference"),
    ],
)
def test_refusals(command, line, message):
    code, out, err = command(line)
    assert (code, out, message in err) == (2, "", True)


@pytest.mark.parametrize(
    "twice", ["best --reference rest", "a=1 --reference a=2", "a=1 --reference best"]
)
def test_two_references_that_disagree(twice, capsys):
    with pytest.raises(SystemExit):
        main(f"report {MODELS} --reference {twice}".split())
    assert "it takes one value" in capsys.readouterr().err


def decisions(seed, shares, is_broken=False):
    """Brazil is harder than the other countries. The new model may fail for young app accounts."""
    random, n = np.random.default_rng(seed), 60_000
    frame = pd.DataFrame({"id": np.arange(n), "customer": random.integers(0, 15_000, n)})
    frame["country"] = frame["region"] = random.choice(["BR", "DE", "US"], n, p=shares)
    frame["channel"], frame["account_age"] = (
        random.choice(["app", "web"], n),
        random.integers(0, 99, n),
    )
    signal = random.normal(0, np.where(frame["country"] == "BR", 0.5, 2))
    frame["y"], frame["old"] = random.random(n) < expit(signal - 1), expit(signal - 1)
    fails = is_broken & (frame["channel"] == "app") & (frame["account_age"] < 30)
    frame["new"] = expit(signal - 1 + random.normal(0, 0.1 + 3 * fails))
    frame.to_parquet("scored/part.parquet")


def test_from_a_failed_gate_to_its_cause(command, capsys):
    (gate, search), usual = commands(PAGES["causes.md"]), [0.1, 0.4, 0.5]
    Path("scored").mkdir()
    decisions(0, usual)
    command(f"{' '.join(gate[: gate.index('--since')])} --save last_week.fm")
    decisions(1, [0.4, 0.3, 0.3])
    assert main(gate) == 0
    assert re.search(
        r"The AUC fell by 0.0[45].* mix of country", Path("why.html").read_text("utf-8")
    )
    assert (main(search), "Confirmed no slice" in capsys.readouterr().out) == (0, True)
    decisions(2, usual, is_broken=True)
    assert (main(gate), main(search)) == (1, 0)
    assert "channel = app and account_age < 30" in capsys.readouterr().out
    assert [main(own) for own in commands(PAGES["groups.md"])] == [1]
    assert "segment 'BR'" in capsys.readouterr().err
