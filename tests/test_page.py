import base64
import functools
import http.server
import pickle
import threading

import bs4
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._cli import main
from fastmetrics._io.sources import describe_source
from tests import needs
from tests.registry import make_data
from tests.tables import test_registry

NAMES = [
    "<script>document.title='run'</script>",
    '"><img src=/fetched>',
    "$\\broken{$",
    "a\x1b\u202e",
]
FRAME = pd.DataFrame(make_data(4000))
FRAME[NAMES[1]] = FRAME["score"].round(1).clip(0.1, 0.9)
FRAME = FRAME.assign(
    shop=np.resize(NAMES, 4000), day=np.datetime64("2026-03-01") + np.arange(4000) // 500
)
TASK = {"truth": "label", "score": ["score", NAMES[1]]}


@pytest.fixture
def page(tmp_path):
    def page(report):
        report.to_html(tmp_path / "a.html")
        return read(tmp_path / "a.html")

    return page


def read(path):
    return bs4.BeautifulSoup(path.read_text("utf-8"), "html.parser")


def texts(soup, selector):
    return [tag.get("alt") or tag.get_text() for tag in soup.select(selector)]


@pytest.mark.slow
def test_a_browser_shows_it_and_fetches_nothing(tmp_path):
    program = needs.chromium()
    from playwright.sync_api import sync_playwright

    evaluation = fm.evaluate(FRAME, **TASK, by=["shop", "day"], metrics="roc_auc")
    report = evaluation.report(ci=0.9)
    with pytest.raises(fm.RequirementError):
        report.require("n_rows>1", "roc_auc>0.99")
    report.to_html(tmp_path / "a.html")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        sync_playwright() as driver,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        tab = driver.chromium.launch(executable_path=program, args=[only_loopback]).new_page()
        requests, complaints = [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.set_viewport_size({"width": 400, "height": 700})
        tab.goto(url := f"http://127.0.0.1:{server.server_port}/a.html")
        server.shutdown()
        assert ([r for r in requests if not r.startswith("data:")], complaints) == ([url], [])
        assert tab.title().endswith(": failed 1 of 2 requirements")
        assert tab.evaluate("[...document.images].map(i => i.naturalWidth > 300)") == [True] * 6
        assert tab.evaluate("document.documentElement.scrollWidth") <= 400
        assert tab.evaluate("Math.max(...[...document.images].map(i => i.naturalWidth))") < 500
        assert [name for name in NAMES[:3] if name not in tab.inner_text("body")] == []


def test_what_it_shows_and_in_which_order(page):
    evaluation = fm.evaluate(FRAME, **TASK, by=["shop", "day"], metrics=["log_loss", "roc_auc"])
    report = evaluation.report(baseline="score").require("roc_auc_change>-1")
    soup = page(report)
    sections = ["All rows", "Over time", "Worst segments by change in AUC", "Curves"]
    title = f"Evaluation of {NAMES[1]} against score"
    assert texts(soup, "h1, h2") == [title, "Passed 1 of 1 requirement", *sections]
    assert texts(soup, "dd")[1:] == [
        "2026-03-01 to 2026-03-08",
        "4,000 rows, in 32 segments by shop and day",
    ]
    trends = ["Change in AUC by day", "AUC by day"]
    curves = ["ROC", "Precision and recall", "Calibration", "Lift"]
    assert texts(soup, "img") == [*trends, "The worst 15 of 32 segments", *curves]
    models, segments = soup.select("table")
    assert texts(models, "th") == ["", *TASK["score"], "Change"]
    losses = [*report.columns["log_loss"][:2], report.columns["log_loss_change"][1]]
    assert texts(models, "td")[:4] == ["Log loss", *(f"{x:.4f}" for x in losses)]
    assert texts(segments, "th") == ["Segment", "Rows", *TASK["score"], "Change"]
    assert "-" not in texts(soup, "td")
    worst = report.worst("roc_auc_change", 15).rows
    assert [name[-10:] for name in texts(segments, "td.name")] == [
        row["segment"][1] for row in worst
    ]
    assert not soup.select("script, [src='/fetched']")
    assert not {"\x1b", "\u202e"} & set(soup.get_text())


@pytest.mark.parametrize(
    ("task", "pictures"),
    [
        (
            {"truth": "y", "score": "value"},
            ["ROC", "Precision and recall", "Lift", "value: metrics by threshold"],
        ),
        ({"truth": "y", "score": "score", "metrics": "log_loss"}, []),
        ({"truth": "class", "probabilities": "p_*"}, ["Calibration", "p_*: confusion matrix"]),
        ({"truth": "value", "groups": "class"}, ["class: group means, with 95% intervals"]),
        ({"truth": "value", "estimate": "estimate"}, []),
        ({"truth": "relevance", "score": "score", "query": "class"}, []),
    ],
)
def test_plots_suit_the_task(page, task, pictures):
    soup = page(fm.evaluate(test_registry.FRAME, **task, by="shop").report())
    assert texts(soup, "img") == ["By segment", *pictures]
    assert texts(soup, "header h2") == ["No requirement was checked"]


@pytest.mark.parametrize(
    ("days", "has_trend"),
    [
        (["2026-01", "2026-02", "unknown"], True),
        (["2026-01-01T10:00", "2026-01-02"], True),
        (["2026-13", "2026-14"], False),
        (["2026-01-01"], False),
        (["2026-01", "2026-02", "a", "b"], False),
    ],
)
def test_dates_as_text_give_a_trend(page, days, has_trend):
    frame = FRAME.assign(day=np.resize(days, len(FRAME)))
    report = fm.evaluate(frame, truth="value", estimate="estimate", by="day").report()
    assert ("RMSE by day" in texts(page(report), "img")) == has_trend


@pytest.mark.slow
def test_a_million_segments_take_under_two_megabytes(tmp_path):
    data = make_data(2_000_000)
    data["when"] = np.datetime64("2026-01-01T00:00:00") + np.arange(2_000_000) // 2
    report = fm.evaluate(
        data, truth="label", score=["score", "rough"], by="when", metrics="roc_auc"
    ).report()
    with pytest.raises(fm.RequirementError):
        report.require("roc_auc>0.5")
    report.to_html(tmp_path / "a.html")
    assert (tmp_path / "a.html").stat().st_size < 2_000_000
    assert texts(read(tmp_path / "a.html"), "img")[:2] == [
        "AUC by when",
        "The worst 15 of 1,000,000 segments",
    ]


def test_caveats_are_on_the_page(page):
    report = fm.evaluate(FRAME.assign(label=1), **TASK, max_bins=8).report(metrics="n_positive")
    assert "max_bins=8 merged scores" in page(report).get_text()
    copy = page(pickle.loads(pickle.dumps(report.require("n_rows>0"))))
    assert (texts(copy, "header h2"), texts(copy, "img")) == (["Passed 1 of 1 requirement"], [])
    assert "has no curves" in copy.get_text()


def test_the_command_writes_it_when_the_gate_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("a.csv")
    line = "report a.csv --truth label --score score --by day --metric log_loss --worst 3"
    assert main([*line.split(), "--require", "log_loss<0.01", "--html", "a.html"]) == 1
    soup = read(tmp_path / "a.html")
    assert texts(soup, "h2")[:2] == ["Failed 1 of 1 requirement", "All rows"]
    assert texts(soup, "img")[:3] == ["Log loss by day", "The worst 3 of 8 segments", "ROC"]
    assert texts(soup, "dd")[0] == "a.csv"
    assert main([*line.split(), "--html", "a.csv"]) == main([*line.split(), "--html", "no/a"]) == 2


@pytest.mark.slow
def test_what_is_undefined_everywhere_is_not_drawn(page):
    evaluation = fm.evaluate(FRAME.assign(label=1), **TASK, by="day")
    assert "Worst segments by F1" in texts(page(evaluation.report()), "h2")
    soup = page(evaluation.report(metrics=["f1", "roc_auc"]).require("n_rows>0", "f1>0"))
    assert texts(soup, "table:has(th:-soup-contains(Segment)) th") == [
        "Segment",
        "Rows",
        *TASK["score"],
    ]
    assert texts(page(evaluation.report(metrics="roc_auc")), "img")[0] == "ROC"


def drawn(soup, title):
    (image,) = soup.select(f'img[alt="{title}"]')
    return base64.b64decode(image["src"].partition(",")[2]).decode()


SHOPS = {"y": [0] * 6, "e": [1, 1, 5, 5, 2, None], "shop": list("aabbcc")}


def gated_shops():
    task = {"truth": "y", "estimate": "e", "by": "shop", "metrics": "mae", "missing": "drop"}
    report = fm.evaluate(SHOPS, **task).report().where("n_rows>1")
    report.check("mae<=3")
    return report


def test_failures_are_marked_and_limits_drawn(page):
    report = gated_shops()
    for soup in page(report), page(pickle.loads(pickle.dumps(report))):
        assert texts(soup, "tr.failed td") == ["shop b", "2", "✗ 5.0000"]
        assert [f">{word}<" in drawn(soup, "By segment") for word in ("limit", "fails")] == [
            True
        ] * 2
        assert texts(soup, ".verdict p") == [
            "Fails. For shop b, the MAE of e is 5.0000; at most 3 is allowed. "
            "The segment has only 2 rows.",
            "A case is one model in one segment, or over all rows. For the MAE, lower is better.",
            "This report has no confidence intervals, so the verdict does not allow for chance.",
            "16.7% of the input rows (1) were dropped for missing values: 1 lack e.",
            "Skipped by the condition n_rows>1, and so not judged (1 case): shop c.",
        ]


def test_a_failing_segment_is_shown_although_it_is_not_among_the_worst(page):
    data = {"x": np.arange(40), "key": np.arange(40)}
    report = fm.evaluate(data, value="x", by="key", metrics="m:lower = mean(prediction)").report()
    report.check("m>0")
    assert texts(page(report), "tr.failed td.name") == ["key 0"]


@pytest.mark.parametrize(("metric", "is_cut"), [("roc_auc", False), ("f1", True)])
def test_a_threshold_appears_only_if_a_metric_uses_it(page, metric, is_cut):
    soup = page(fm.evaluate(FRAME, truth="label", score="score").report(metrics=metric))
    found = "threshold" in drawn(soup, "ROC"), "cut at" in soup.get_text()
    assert (*found, "threshold" in "".join(texts(soup, "img"))) == (is_cut,) * 3


def test_a_title_stays_text_and_a_source_hides_its_password(tmp_path):
    gated_shops().to_html(tmp_path / "a.html", title=NAMES[0])
    soup = read(tmp_path / "a.html")
    assert (texts(soup, "h1"), soup.select("script")) == ([NAMES[0]], [])
    assert describe_source(["s3://me:secret@bucket/a?token=1"] * 5).endswith(
        "s3://bucket/a and 2 more"
    )
    with pytest.raises(TypeError, match="title must be text"):
        gated_shops().to_html(tmp_path / "a.html", title=1)


def test_the_best_segment_is_named(page):
    evaluation = fm.evaluate(SHOPS, truth="y", estimate="e", by="shop", missing="drop")
    soup = page(evaluation.report(metrics="mae", reference="best"))
    assert "shop b is farthest from the best segment, shop a: its gap is 4.0000" in soup.get_text()


def test_a_class_that_fails_in_one_segment_is_in_a_table(page):
    data = {"y": [*"abcabc"], "guess": [*"abcabb"], "lang": ["en"] * 3 + ["de"] * 3}
    report = fm.evaluate(data, truth="y", predicted="guess", by="lang", metrics="recall").report()
    report.check("recall>0.9")
    soup = page(report)
    assert texts(soup, ".verdict li p")[0].startswith("Fails. For all classes together, the recall")
    assert "c, lang de" in texts(soup, "tr.failed td.name") and "macro average" in soup.get_text()


def test_many_contrasts_get_rows_of_their_own(page):
    evaluation = fm.evaluate(FRAME, **TASK, by="day", metrics="brier")
    soup = page(evaluation.report(baseline=evaluation, decompose=True))
    assert texts(soup.table, "th") == ["", *TASK["score"]]
    assert "Change in Brier score within segments" in texts(soup.table, "td.name")
    assert texts(soup, "dd")[-1] == (
        "An earlier evaluation of 4,000 rows, from a table that a program passed. "
        "Its period is 2026-03-01 to 2026-03-08"
    )


def test_a_page_against_last_week_names_what_has_vanished(page):
    then = {"y": [0, 1] * 3, "a": [0.2, 0.9] * 3, "b": [0.6, 0.4] * 3, "shop": list("xxyyzz")}
    task = {"truth": "y", "score": ["a", "b"], "by": "shop", "metrics": "roc_auc"}
    now = fm.evaluate({name: own[:4] for name, own in then.items()}, **task)
    with pytest.warns(UserWarning, match="only the baseline has"):
        report = now.report(baseline=fm.evaluate(then, **task))
    soup = page(report.require("roc_auc_change>-0.1"))
    assert texts(soup, ".verdict > p")[-2:] == [
        "This report has no confidence intervals, so the verdict does not allow for chance.",
        "Not judged, since only the earlier evaluation has these segments: 'z'.",
    ]
    assert texts(soup, "th")[1:5] == ["a", "Change: a", "b", "Change: b"]


def test_the_page_names_the_positive_label(page):
    data = {"y": ["churned", "stayed"], "p": [0.9, 0.1]}
    soup = page(fm.evaluate(data, truth="y", score="p", pos_label="churned").report())
    assert "The truth is y. The positive label is 'churned'." in soup.text
