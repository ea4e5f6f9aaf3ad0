"""The commands of the pages on forecasts, recommenders, TREC files and evals."""

import doctest
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._cli import main
from tests import needs
from tests.cli.test_commands import rows, run  # noqa: F401
from tests.tables.test_evaluate import assert_same_rows
from tests.tables.test_forecasts import AHEAD, HISTORY, SCALE, TASK
from tests.tables.test_retrieval import top_k_run
from tests.test_docs import PAGES, commands

# ruff: noqa: F811

FORECAST = "--truth y --estimate theta --average-over unique_id"
SCALED = f"{FORECAST} --history history.csv --time ds --season 12"


def variables_of(page):
    test = doctest.DocTestParser().get_doctest(PAGES[page], {}, page, page, 0)
    doctest.DocTestRunner().run(test, clear_globs=False)
    return test.globs


def gate(page, capsys, *swaps):
    (command,) = commands(PAGES[page])
    code = main([dict(swaps).get(word, word) for word in command] + ["--format", "json"])
    out, err = capsys.readouterr()
    assert code < 2, err
    return code, json.loads(out)["rows"]


def test_the_forecast_page(run, capsys):
    names = variables_of("forecasts.md")
    for name in ("history", "ahead"):
        names[name].to_csv(f"{name}.csv", index=False)
    code, found = gate("forecasts.md", capsys)
    assert (code, found[0]["mase_change_high"]) == (
        0,
        pytest.approx(names["report"].rows[0]["mase_change_high"]),
    )
    names["ahead"].rename(columns={"new": "old", "old": "new"}).to_csv("ahead.csv")
    assert gate("forecasts.md", capsys)[0] == 1


def test_the_recommender_page(run, capsys):
    names = variables_of("recommenders.md")
    names["users"].to_parquet("users.parquet")
    code, found = gate("recommenders.md", capsys)
    assert (code, found[0]) == (0, pytest.approx(names["report"].rows[0]))
    names["users"].assign(new=None).to_parquet("users.parquet")
    assert gate("recommenders.md", capsys)[0] == 1


def test_the_eval_page(run, capsys):
    names = variables_of("evals.md")
    names["samples"].to_json("samples.jsonl", orient="records", lines=True)
    code, found = gate("evals.md", capsys)
    assert (code, found[1]) == (0, pytest.approx(names["report"].rows[1]))
    assert gate("evals.md", capsys, ("model=old", "model=new"))[0] == 1


@needs.trec_eval
@pytest.mark.usefixtures("offline_duckdb")
def test_the_trec_page_gives_the_values_of_trec_eval(run, capsys):
    import pytrec_eval as trec

    judged, new = top_k_run(20)
    judged = judged.assign(
        relevance=judged["relevance"].mask(judged["user"] == judged["user"].min(), -1)
    )
    old = (
        new.assign(score=np.random.default_rng(0).random(len(new)).astype("f4"))
        .groupby("user")
        .head(3)
    )
    Path("qrels.txt").write_text(
        "".join(f"{u} 0 d{i}  {r:.0f}\r\n" for u, i, r in judged.itertuples(False))
    )
    for name, frame in [("new", new), ("old", old)]:
        lines = [f"{u}\tQ0\td{i}\t0\t{s!r}\tx" for u, i, s in frame.itertuples(False)]
        Path(f"{name}.run").write_text("\n".join([*lines, "unjudged Q0 d1 0 1 x"]))
    query = "$(cat trec.sql)", re.search(r"```sql\n(.*?)```", PAGES["trec.md"], re.S)[1]
    code, found = gate("trec.md", capsys, query)
    names = {
        "ndcg@10": "ndcg_cut_10",
        "map": "map",
        "mrr": "recip_rank",
        "recall@100": "recall_100",
    }
    qrels = trec.parse_qrel(Path("qrels.txt").read_text().splitlines())
    for row in found:
        ranking = trec.parse_run(Path(f"{row['model']}.run").read_text().splitlines())
        theirs = pd.DataFrame(
            trec.RelevanceEvaluator(qrels, set(names.values())).evaluate(ranking)
        ).T
        assert [row[name] for name in names] == pytest.approx(
            [*theirs[[*names.values()]].sum() / len(qrels)]
        )
    assert (code, found[0]["n_empty_queries"]) == (0, 1)
    assert (
        gate(
            "trec.md",
            capsys,
            (
                query[0],
                query[1]
                .replace("'new.run'", "'old.run'")
                .replace("a.number, '-inf'", "null, '-inf'::double"),
            ),
        )[0]
        == 1
    )
    Path("old.run").write_text("1 Q0 d7 1 2 x\n1 Q0 d7 2 1 x")
    (command,) = commands(PAGES["trec.md"])
    assert main([query[1] if word == query[0] else word for word in command]) == 2
    assert "old.run repeats d7" in capsys.readouterr().err


@pytest.fixture
def forecasts(run):
    HISTORY.to_csv("history.csv", index=False)
    AHEAD.assign(size=2).to_csv("ahead.csv", index=False)
    fm.save(SCALE, "scale.fm")
    return run


def test_scales_and_quantiles_in_each_form(forecasts):
    for options, keywords in [
        (SCALED, {"estimate": "theta", "scale": SCALE}),
        (f"{FORECAST} --history scale.fm", {"estimate": "theta", "scale": SCALE}),
        (f"{FORECAST} --scale size", {"estimate": "theta", "scale": "size"}),
        ("--truth y --average-over unique_id --quantiles 'theta-*'", {"quantiles": "theta-*"}),
        ("--truth y --average-over unique_id --quantiles 0.5=theta", {"quantiles": {0.5: "theta"}}),
    ]:
        expected = (
            fm.evaluate(AHEAD.assign(size=2), **TASK, **keywords, by="ds:month").report().rows
        )
        line = f"report ahead.csv {options} --by ds:month --format json --save a.fm --html a.html"
        assert_same_rows(rows(forecasts(line)), expected)
        assert_same_rows(rows(forecasts("report a.fm --format json")), expected)
        twice = rows(forecasts(f"report a.fm ahead.csv {options} --by ds:month --format json"))
        assert (twice[0]["n_rows"], twice[0]["n_units"]) == (2 * len(AHEAD), 60)
        assert "Each metric is a mean over unique_id." in Path("a.html").read_text("utf-8")


def test_a_history_may_have_coarser_series_than_the_units(forecasts):
    line = f"report ahead.csv {SCALED} --average-over ds --history-by unique_id --format json"
    task = TASK | {"average_over": ["unique_id", "ds"]}
    expected = fm.evaluate(AHEAD, **task, estimate="theta", scale=SCALE).report().rows
    assert_same_rows(rows(forecasts(line)), expected)


def test_the_command_says_that_it_pools_the_labels_of_saved_metrics(run):
    metrics = fm.Metrics("f1").update([[1, 0], [1, 1], [1, 0]], score=[[1, 1], [1, 0], [1, 0]])
    fm.save(metrics, "labels.fm")
    result = run("report labels.fm --format json")
    assert "which the (all) row pools" in result[2]
    assert rows(result)[0]["f1"] == metrics.compute(average="micro")["f1"] == 0.75


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "ahead.csv --truth y --estimate theta --history history.csv --time ds",
            "--average-over to name",
        ),
        (f"ahead.csv {FORECAST} --season 12", "go with --history"),
        (f"ahead.csv {SCALED} --scale size", "but not both"),
        (f"ahead.csv {FORECAST} --history scale.fm --season 1", "cannot change saved naive errors"),
        (f"ahead.csv {FORECAST} --history a.fm", "and not an evaluation"),
        ("scale.fm", "give them as --history"),
        ("a.fm ahead.csv", "does not hold its history"),
        ("a.fm --history history.csv --time ds", "--history cannot change"),
        (f"ahead.csv {FORECAST} --plot a.png", "without average_over"),
        (f"ahead.csv {FORECAST} --slices --html a.html", "cannot go with --average-over"),
        ("ahead.csv --truth y --quantiles high=theta", "takes LEVEL=COLUMN"),
    ],
)
def test_refusals(forecasts, line, message, capsys):
    assert forecasts(f"report ahead.csv {SCALED} --save a.fm")[0] == 0
    try:
        code, _, err = forecasts(f"report {line}")
    except SystemExit as error:
        code, err = error.code, capsys.readouterr().err
    assert (code, message in err) == (2, True), err
