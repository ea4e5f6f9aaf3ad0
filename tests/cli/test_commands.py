import csv
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._cli import main
from tests.tables import test_registry
from tests.tables.test_evaluate import FRAME, assert_same_rows

SCORED = "data.csv --truth label --score score"
COMMAND = [sys.executable, "-m", "fastmetrics"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv")

    def run(line):
        code = main(shlex.split(line))
        return code, *capsys.readouterr()

    return run


def rows(result):
    assert result[0] == 0, result
    return json.loads(result[1])["rows"]


def test_report_saves_adds_and_gates(run):
    expected = fm.evaluate(FRAME, truth="label", score="score", by="shop").report(ci=0.9).rows
    assert rows(run(f"report {SCORED} --by shop --ci 0.9 --save a.fm --format json")) == expected
    code, out, err = run(
        "report a.fm a.fm --require 'roc_auc>=0.99' --require 'n_rows>1' --format json"
    )
    document = json.loads(out)
    assert (code, document["rows"][0]["n_rows"], err.count("roc_auc>=0.99 fails")) == (1, 1200, 4)
    assert [verdict["passed"] for verdict in document["requirements"]] == [False, True]
    assert "cannot change a saved evaluation" in run("report a.fm --by class")[2]


def test_a_saved_state_can_be_reported(run):
    fm.save(fm.Residuals().update([1, 2], [1, 4]), "state")
    assert rows(run("report state --format json"))[0]["mae"] == 1


def test_the_table_has_a_labelled_matrix(run):
    code, out, _ = run("report data.csv --truth class --predicted guess")
    first_row = fm.confusion_matrix(FRAME["class"], FRAME["guess"])[0]
    assert code == 0
    assert out.split("true \\ predicted")[1].splitlines()[2].split() == ["0", *map(str, first_row)]


def test_threshold(run):
    ranking = fm.Ranking().update(FRAME["label"], FRAME["score"])
    (row,) = rows(run(f"threshold {SCORED} --maximize recall --min-precision 0.7 --format json"))
    assert row["threshold"] == ranking.best_threshold("recall", min_precision=0.7)
    overall, *one_class = rows(run(f"threshold {SCORED} --cost-fn 20 --by label --format json"))
    assert overall["threshold"] == ranking.cheapest_threshold(1, 20)
    assert [row["threshold"] for row in one_class] == [None, None]


def test_compare(run):
    part = FRAME[FRAME["shop"] == "a"]
    for options, test in [
        (
            "--truth label --score score --score rough",
            fm.delong_test(part["label"], part["score"], part["rough"]),
        ),
        (
            "--truth class --predicted guess --predicted call",
            fm.mcnemar_test(part["class"], part["guess"], part["call"]),
        ),
        (
            "--truth value --estimate estimate --estimate rough --n-predictors 5 2",
            fm.nested_f_test(part["value"], part["rough"], part["estimate"], n_predictors=(2, 5)),
        ),
    ]:
        row = rows(run(f"compare data.csv {options} --by shop --format json"))[1]
        assert (row["statistic"], row["pvalue"]) == pytest.approx(tuple(test), rel=1e-12)
        assert (row["difference"] < 0) == ("estimate" in options)


@pytest.mark.parametrize(
    ("options", "name", "start"),
    [
        ("--truth label --score score --score rough", "a.png", b"\x89PNG"),
        ("--truth class --predicted guess", "a.svg", b"<?xml"),
        ("--truth value --estimate estimate", "a.pdf", b"%PDF"),
        ("--truth value --groups shop", "a.PNG", b"\x89PNG"),
    ],
)
@pytest.mark.slow
def test_plots(run, tmp_path, options, name, start):
    assert run(f"report data.csv {options} --plot {name}")[0] == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_names_stay_text(run):
    names = ["=1+1", "[red]a|b", "<i>\x1b[2J"]
    FRAME.assign(shop=names * 200).to_parquet("odd.parquet")
    table, markdown, sheet = (
        run(f"report odd.parquet --truth label --score score --by shop --format {style}")[1]
        for style in ("table", "markdown", "csv")
    )
    assert "\x1b" not in table + markdown + sheet
    assert "[red]a|b" in table
    assert r"\[red\]a\|b" in markdown
    assert "&lt;i&gt;" in markdown
    assert "'=1+1" in [row["segment"] for row in csv.DictReader(sheet.splitlines())]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report nowhere.csv --truth label --score score", "no file matches"),
        ("report data.csv --truth label", "needs --truth, and one of"),
        (f"report {SCORED} --save a.fm --require 'auc>1'", "names no metric"),
        (f"report {SCORED} --save a.fm --plot a.gif", "must end in"),
        (f"report {SCORED} --save data.csv", "one of the inputs"),
        ("report . --truth label --score score --save data.csv", "one of the inputs"),
        (f"report {SCORED} --save a.png --plot a.png", "both name a.png"),
        ("report nowhere.csv --truth y --score p --metric auc", "did you mean 'roc_auc'"),
        ("report nowhere.csv --truth y --score p --require 'brier<1'", "names no metric"),
        (f"report {SCORED} --fill score", "COLUMN=VALUE"),
        (f"report {SCORED} --ci 95", "between 0 and 1"),
        (f"compare {SCORED}", "two models"),
        (f"threshold {SCORED} --min-precision 1 --min-recall 1", "best recall"),
    ],
)
def test_bad_input_writes_nothing(run, line, message):
    code, out, err = run(line)
    assert (code, out, os.listdir()) == (2, "", ["data.csv"])
    assert message in err


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX pipes and signals")
@pytest.mark.slow
def test_standard_input_a_closed_pipe_and_an_interrupt():
    def start():
        options = shlex.split("report - --truth label --score score --require 'f1>2'")
        return subprocess.Popen(
            [*COMMAND, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    with start() as process:
        process.stdout.close()
        process.stdin.write(FRAME.to_csv().encode())
        process.stdin.close()
        assert process.stderr.read().startswith(b"fastmetrics: f1>2 fails")
        assert process.wait() == 1
    with start() as process:
        process.stdin.write(b"x" * (1 << 20))  # returns once the command is reading
        process.send_signal(signal.SIGINT)
        assert process.communicate() == (b"", b"fastmetrics: interrupted\n")
        assert process.returncode == 130


@pytest.mark.parametrize("command", ["report", "threshold", "compare"])
def test_a_segment_that_loses_all_rows_fails_the_gate(run, command):
    FRAME.assign(score=FRAME["score"].mask(FRAME["shop"] == "c")).to_csv("data.csv")
    code, _, err = run(
        f"{command} {SCORED} --score rough --by shop --missing drop --require 'n_rows>0'"
    )
    assert code == 1
    assert "segment 'c': it is 0" in err


@pytest.mark.parametrize("last", ["maybe", "0"])
def test_compare_and_report_read_classes_alike(run, tmp_path, last):
    (tmp_path / "data.csv").write_text(f"y,a,b\nyes,Yes,yes\nyes,true,no\n{last},no,no\n")
    options = "data.csv --truth y --predicted a --predicted b --format json"
    a, b = (row["accuracy"] for row in rows(run(f"report {options}")) if row.get("label") is None)
    assert rows(run(f"compare {options}"))[0]["difference"] == pytest.approx(a - b)


@pytest.mark.parametrize("style", ["table", "markdown", "csv"])
def test_a_printed_threshold_gives_the_printed_rates(run, tmp_path, style):
    for low, cut in [(0.1, 2 / 3), (-1, -4.5e-07), (2**60, 2**60 + 1)]:
        (tmp_path / "data.csv").write_text(f"label,score\n0,{low}\n1,{cut}\n")
        assert str(cut) in re.split(r"[\s,]+", run(f"threshold {SCORED} --format {style}")[1])
        assert rows(run(f"report {SCORED} --threshold {cut} --format json"))[0]["f1"] == 1


def test_an_output_that_fails_spares_the_others(run, tmp_path):
    (tmp_path / "folder.png").mkdir()
    code, out, err = run(f"report {SCORED} --save a.fm --plot folder.png --require 'f1>2'")
    assert (code, "roc_auc" in out, fm.load("a.fm").n_rows) == (2, True, 600)
    assert "f1>2 fails" in err
    assert "cannot write folder.png" in err
    code, out, _ = run(f"report {SCORED} --save folder.png --plot a.png")
    assert (code, "roc_auc" in out, (tmp_path / "a.png").exists()) == (2, True, True)


def test_no_segment_passes_for_all_rows(run):
    FRAME.assign(shop=["", "(all)"] * 300).to_parquet("odd.parquet")
    line = "report odd.parquet --truth label --score score --by shop --format"
    sheet = csv.DictReader(run(f"{line} csv")[1].splitlines())
    assert [row["segment"] for row in sheet] == ["", '""', "(all)"]
    table = run(f"{line} markdown")[1].splitlines()[2:]
    assert [line.split(" | ")[1] for line in table] == ["(all)", '""', '"(all)"']


def test_a_binned_gate_gives_its_range(run):
    code, out, _ = run(f"report {SCORED} --max-bins 2 --require 'roc_auc>0.45' --format json")
    (row,), (verdict,) = (json.loads(out)[key] for key in ("rows", "requirements"))
    assert (code, row["roc_auc"] > 0.45) == (1, True)
    assert verdict["failures"][0]["range"] == [row["roc_auc_min"], row["roc_auc_max"]]


def test_compare_keeps_wide_scores_of_several_files_apart(run, tmp_path):
    (tmp_path / "a.csv").write_text("y,a,b\n0,1,1\n1,2,0\n")
    (tmp_path / "b.csv").write_text(f"y,a,b\n0,{2**63 + 5},3\n1,{2**63 + 6},4\n")
    (row,) = rows(run("compare a.csv b.csv --truth y --score a --score b --format json"))
    assert row["difference"] == 3 / 4 - 2 / 4


def test_compare_says_when_its_interval_and_its_p_value_disagree(run, tmp_path):
    label, score = np.arange(400) >= 200, np.arange(400.0)
    slips = np.where(np.isin(score, range(200, 206)), 100, score)
    pd.DataFrame({"y": label, "a": score, "b": slips}).to_csv(tmp_path / "data.csv")
    code, out, err = run("compare data.csv --truth y --score a --score b --format json")
    (row,) = json.loads(out)["rows"]
    assert (code, row["pvalue"] < 0.05, row["difference_low"] < 0) == (0, True, True)
    assert "an interval includes 0 although its p-value is small" in err


def test_the_help_of_compare_names_its_assumption(capsys):
    with pytest.raises(SystemExit):
        main(["compare", "--help"])
    assert "independent rows" in capsys.readouterr().out


def test_metrics_by_name(run):
    names = ["log_loss", "recall@1.5%", "recall_at_fpr@1e-1"]
    options = " ".join(f"--metric {name}" for name in names)
    expected = fm.evaluate(FRAME, truth="label", score="score", by="shop", metrics=names).report()
    line = f"report {SCORED} --by shop --by class {options} --save a.fm --require 'recall@1.5%>=0'"
    assert run(line)[0] == 0
    assert_same_rows(rows(run("report a.fm --by shop --format json")), expected.rows)
    assert (
        rows(run("report a.fm data.csv --by shop --metric tp --format json"))[0]["n_rows"] == 1200
    )
    assert len(rows(run("threshold a.fm --by shop --format json"))) == 4
    code, _, err = run("report a.fm --require 'recall_at_fpr@1e-1>1'")
    assert (code, "recall_at_fpr@1e-1>1 fails" in err) == (1, True)
    assert run(f"report {SCORED} --metric brier --plot a.png")[0] == 0
    assert json.loads(run("metrics --format json")[1]) == fm.list_metrics()
    assert len(run("metrics")[1].splitlines()) == 1 + len(fm.list_metrics())


def test_fill(run, tmp_path):
    (tmp_path / "data.csv").write_text("y,e,shop\n1,,a\n1,1,\n")
    line = "report data.csv --truth y --estimate e --by shop --fill e=2.5 --fill shop=007"
    found = rows(run(f"{line} --format json"))
    assert [(row["segment"], row["mae"]) for row in found[1:]] == [("007", 0), ("a", 1.5)]


def test_only_a_table_leaves_lines_out(run):
    pd.DataFrame({"y": range(2500)}).to_csv("long.csv")
    line = "report long.csv --truth y --estimate y --by y"
    assert "2,471 of 2,501 rows are not shown" in run(line)[1]
    assert len(run(f"{line} --format csv")[1].splitlines()) == 2502


@pytest.mark.parametrize("model", ["--score", "--predicted"])
def test_compare_by_many_segments(run, model):
    columns = ("score", "rough") if model == "--score" else ("call", "guess")
    test = fm.delong_test if model == "--score" else fm.mcnemar_test
    frame = FRAME.assign(id=FRAME.index % 70)
    frame.to_csv("data.csv")
    line = f"compare data.csv --truth label {model} {columns[0]} {model} {columns[1]} --by id"
    for row in rows(run(f"{line} --format json"))[1:]:
        part = frame[frame["id"] == row["segment"]]
        with warnings.catch_warnings(action="ignore"):
            expected = test(part["label"], *(part[column] for column in columns))
        found = np.array(list(row.values())[3:], float)
        np.testing.assert_allclose(found, [*expected.difference, *expected], 1e-12, 1e-15)


def test_probabilities_logits_and_queries(run):
    frame = test_registry.FRAME
    frame.to_parquet("more.parquet")
    by_class = " ".join(f"--probabilities {c}=p_{c}" for c in range(4))
    for flags, task in [
        ("--truth class --probabilities p_*", test_registry.TASKS["probabilities"]),
        ("--truth class --logits z_* --plot a.png", test_registry.TASKS["logits"]),
        (
            f"--truth class {by_class}",
            {"truth": "class", "probabilities": {c: f"p_{c}" for c in range(4)}},
        ),
        ("--truth relevance --score score --query user", test_registry.TASKS["query"]),
    ]:
        expected = fm.evaluate(frame, by="day", **task).report().rows
        for line in (f"more.parquet {flags} --by day --save a.fm", "a.fm"):
            found = pd.DataFrame(rows(run(f"report {line} --format json")))
            pd.testing.assert_frame_equal(found, pd.DataFrame(expected))
        assert run(f"report more.parquet {flags} --require n_rows>240")[0] == 1


def test_a_saved_loop_can_be_gated(run):
    fm.save(fm.Metrics("accuracy@2").update([0, 2], logits=[[3, 2, 1]] * 2), "loop.fm")
    assert rows(run("report loop.fm --format json"))[0]["accuracy@2"] == 0.5


def test_skipped_lines_are_counted_in_every_format(run):
    line = f"report {SCORED} --by shop --where n_rows<0"
    assert json.loads(run(f"{line} --format json")[1])["skipped_rows"] == 3
    for style, stream in [("table", 1), ("markdown", 1), ("csv", 2)]:
        assert "skipped by where: 3" in run(f"{line} --format {style}")[stream]


def test_worst_hides_no_failure(run):
    line = f"report {SCORED} --by shop --metric roc_auc --resample --ci 0.9 --worst 1 --format json"
    code, out, err = run(f"{line} --require roc_auc>1 --plot a.png --save a.fm")
    assert (code, len(json.loads(out)["rows"]), err.count("fails")) == (1, 4, 4)
    assert len(json.loads(run(line)[1])["rows"]) == 1
    assert run("threshold a.fm")[0] == run("report a.fm --resample")[0] == 0
    assert "cannot change" in run("report a.fm --resample-by shop")[2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--weight w --ci 0.9", "resample"),
        ("--score b --baseline b --ci 0.9", "(--resample-by COLUMN)"),
        ("--baseline b", "one of two or more models"),
        ("--metric psi", "--since"),
        ("--require roc_auc_change>0", "needs a baseline"),
        ("--require roc_auc_low>0", "needs ci (--ci 0.95)"),
        ("--where n_positive>0", "names no metric"),
        ("--metric prevalence --worst 3", "is worse than another"),
        ("--since nowhere.fm", "nowhere.fm"),
    ],
)
def test_a_bad_gate_is_refused_before_any_row_is_read(run, flags, message):
    code, _, err = run(f"report nowhere.csv --truth y --score a {flags}")
    assert (code, message in err) == (2, True)


def test_what_a_gate_cannot_see_is_said(run):
    FRAME.replace({"shop": {FRAME["shop"][0]: "gone"}}).to_csv("then.csv")
    run("report then.csv --truth label --score score --by shop --weight weight --save then.fm")
    code, _, err = run(f"report {SCORED} --by shop --since then.fm --where n_rows<0")
    assert code == 0
    for words in ("baseline lacks", "not judged: 'gone'", "has weights", "skips every segment"):
        assert words in err
    run(f"report {SCORED} --metric brier --save light.fm")
    assert (
        "in the baseline" in run("report nowhere.csv --truth y --score score --since light.fm")[2]
    )


def test_a_long_report_is_written_in_parts_that_make_one_document(run):
    n = 5000
    Path("long.csv").write_text("y,e,k\n" + "".join(f"0,{i},k{i:04}\n" for i in range(n)))
    line = "report long.csv --truth y --estimate e --by k --metric mae --format"
    document = json.loads(text := run(f"{line} json")[1])
    assert text == json.dumps(document, indent=2) + "\n"
    assert [row["mae"] for row in document["rows"][1:]] == list(range(n))
    expected = [f"e,k{i:04},1,{i}.0" for i in range(n)]
    assert run(f"{line} csv")[1].split("\n")[2:] == [*expected, ""]
