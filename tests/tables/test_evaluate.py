import math
import pickle
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from tests.registry import assert_close, make_data

FRAME = pd.DataFrame(make_data(600)).assign(shop=np.resize(["b", "a", "c"], 600))
TASKS = [
    {"truth": "label", "score": ["score", "rough"], "weight": "weight"},
    {"truth": "class", "predicted": "guess"},
    {"truth": "value", "estimate": ["estimate", "rough"]},
    {"truth": "value", "groups": "class"},
]
CONTAINERS = {
    "dict": lambda frame: frame.to_dict("list"),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.table,
    "stream": lambda frame: pa.table(frame).to_reader(max_chunksize=70),
    "pandas": lambda frame: frame.set_axis(frame.index[::-1]).convert_dtypes(),
}


def assert_same_rows(ours, theirs):
    pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs), rtol=1e-12, atol=1e-15)


def assert_same_report(ours, theirs):
    assert_same_rows(ours.report().rows, theirs.report().rows)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", CONTAINERS)
def test_containers_and_dropped_rows(task, kind):
    gaps = FRAME.assign(shop=FRAME["shop"].mask(FRAME.index % 7 == 3))
    ours = fm.evaluate(CONTAINERS[kind](gaps), by="shop", missing="drop", **task)
    assert_same_report(ours, fm.evaluate(gaps.dropna(), by="shop", **task))
    assert ours.report().dropped_rows == 86
    with pytest.raises(ValueError, match="row 3: column 'shop' has a missing value"):
        fm.evaluate(CONTAINERS[kind](gaps), by="shop", **task)


@pytest.mark.parametrize("task", TASKS)
def test_evaluations_add_save_and_pickle(task, tmp_path):
    ordered = FRAME.sort_values("shop")
    first, second = (
        fm.evaluate(part, by=["shop", "call"], **task) for part in (ordered[:250], ordered[250:])
    )
    fm.save(first, tmp_path / "first.fm")
    total = sum([fm.load(tmp_path / "first.fm"), pickle.loads(pickle.dumps(second))])
    assert_same_report(total, fm.evaluate(FRAME, by=["shop", "call"], **task))
    with pytest.raises(ValueError, match="differ in by"):
        first + fm.evaluate(FRAME, **task)


def test_rows_hold_the_metrics_of_their_segment():
    evaluation = fm.evaluate(FRAME, truth="label", score="score", by=["shop", "class"])
    rows = evaluation.report(threshold=0.4, ci=0.9).rows
    assert [row["segment"] for row in rows[:3]] == [None, ["a", 0], ["a", 1]]
    for row in rows[1:]:
        part = FRAME[(FRAME["shop"] == row["segment"][0]) & (FRAME["class"] == row["segment"][1])]
        assert row["n_rows"] == len(part)
        assert row["f1"] == fm.f1_score(part["label"], part["score"] >= 0.4)
        interval = fm.Ranking().update(part["label"], part["score"]).interval("roc_auc", 0.9)
        assert (row["roc_auc"], row["roc_auc_low"], row["roc_auc_high"]) == interval
    evaluation.state("score", segment=["a", 0]).update([1], [0])  # only a copy
    np.testing.assert_equal(evaluation.report(threshold=0.4, ci=0.9).rows, rows)


def test_multiclass_rows():
    macro, *classes = fm.evaluate(FRAME, **TASKS[1]).report(ci=0.95).rows
    assert (
        macro["f1_low"]
        < macro["f1"]
        == fm.f1_score(FRAME["class"], FRAME["guess"], average="macro")
        < macro["f1_high"]
    )
    assert [row["label"] for row in classes] == [0, 1, 2, 3]
    assert_close(
        [row["recall"] for row in classes],
        fm.recall_score(FRAME["class"], FRAME["guess"], average=None),
    )


def test_regression_rows():
    row = fm.evaluate(FRAME, **TASKS[2]).report(n_predictors=3).rows[0]
    assert (row["statistic"], row["pvalue"]) == fm.regression_f_test(
        FRAME["value"], FRAME["estimate"], n_predictors=3
    )
    assert math.isnan(fm.evaluate({"y": [1, 1]}, truth="y", estimate="y").report().rows[0]["r2"])


def test_an_undefined_segment_stops_nothing_and_fails_the_gate():
    data = {"y": [0, 1, 1, 0], "p": [1, 2, 3, 4], "w": [1, 1, 1, 0], "s": list("aabc")}
    report = fm.evaluate(data, truth="y", score="p", weight="w", by="s").report()
    np.testing.assert_equal([row["roc_auc"] for row in report.rows], [1, 1, np.nan, np.nan])
    with pytest.raises(fm.RequirementError) as caught:
        report.require("roc_auc != 0.5")
    assert str(caught.value).splitlines() == [
        f"roc_auc != 0.5 fails for model 'p', segment '{s}': it is undefined" for s in "bc"
    ]
    for text in ("print(1)", "roc_auc > 0.5 or 1", "roc_auc >= nan", "model > 1", "rmse < 1"):
        with pytest.raises(ValueError, match="requirement is|no metric"):
            report.require(text)


def test_names_stay_text_in_a_notebook():
    report = fm.evaluate({"y": [1], "s": ["<b>\x1b[2J"]}, truth="y", predicted="y", by="s").report()
    assert "<td>&lt;b&gt;\\x1b[2J</td>" in report._repr_html_()
    assert "\x1b" not in str(report)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "exactly one"),
        ({"score": "y", "estimate": "y"}, "exactly one"),
        ({"score": "nope"}, "no column 'nope'; its columns are 'y', 'id'"),
        ({"score": "y", "weight": "id"}, "row 0: column 'id' has a negative weight"),
    ],
)
def test_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate({"y": np.ones(100_001), "id": np.arange(100_001) - 1}, truth="y", **keywords)


def test_import_is_light_and_a_missing_extra_is_named():
    code = """if True:
        import sys, fastmetrics as fm
        heavy = "scipy sklearn pandas polars pyarrow rich matplotlib dask pyspark".split()
        fm.evaluate({"y": [0, 1]}, truth="y", score="y").report(ci=0.9)
        print([name for name in heavy if name in sys.modules])
        sys.modules["pyarrow"] = None
        fm.evaluate("x.csv", truth="y", score="p")
    """
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "[]\n"
    assert "reading files needs pyarrow: pip install" in result.stderr


def segments(evaluation):
    return [row["segment"] for row in evaluation.report().rows[1:]]


def by(column, **options):
    data = {"y": np.ones(len(column)), "s": column}
    return fm.evaluate(data, truth="y", estimate="y", by="s", **options)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array([1.0, np.nan, None, 1.0]))),
        pa.array([1.0, np.nan, None, 1.0]).dictionary_encode(),
        pa.DictionaryArray.from_arrays([0, 1, None, 0], [1.0, None]),
        pl.Series([1.0, np.nan, None, 1.0]),
        [1, Decimal("NaN"), None, 1],
    ],
)
def test_nan_is_missing_in_any_container(column):
    data = {"y": [1, 1, 1, 1], "x": column}
    for task in ({"estimate": "x"}, {"predicted": "x"}, {"estimate": "y", "by": "x"}):
        evaluation = fm.evaluate(data, truth="y", missing="drop", **task)
        assert (evaluation.n_rows, evaluation.report().dropped_rows) == (2, 2)
        with pytest.raises(ValueError, match="row [12]: column 'x' has a missing value"):
            fm.evaluate(data, truth="y", **task)


def test_a_column_of_segments_has_one_type():
    assert segments(by(np.array([1, "1", "a", 2], object))) == ["1", "2", "a"]
    assert segments(by([1, 2]) + by(["1"])) == ["1", "2"]
    assert segments(by([1.0, 2.0]) + by([1, 2]) + by(["1", "x"])) == ["1", "2", "x"]
    assert segments(by([b"a", b"\xff"])) == ["\\xff", "a"]
    with pytest.raises(ValueError, match="'0.5' is text in one source"):
        by([0.5]) + by(["0.5"])


SIZES = ["low", "mid", "high"]


@pytest.mark.parametrize(
    "make",
    [
        lambda values: pd.Categorical(values, SIZES, ordered=True),
        lambda values: pa.array(pd.Categorical(values, SIZES, ordered=True)),
        lambda values: pl.Series(values, dtype=pl.Enum(SIZES)),
    ],
)
def test_ordered_categories_keep_their_order(make):
    first, second = by(make(["high", None, "low"]), missing="drop"), by(make(["mid"]))
    assert segments(pickle.loads(pickle.dumps(first + second))) == SIZES
    assert segments(by(["other", "mid"]) + first) == [*SIZES, "other"]


def test_cut_intervals_keep_their_order():
    assert segments(by(pd.cut([15, 7, 1], [0, 5, 10, 20]))) == ["(0, 5]", "(5, 10]", "(10, 20]"]


def test_dates_with_a_zone_are_not_made_objects_row_by_row():
    days = pd.Series(pd.date_range("2024-03-30", periods=3, tz="Europe/Berlin").repeat(100_000))
    tracemalloc.start()
    evaluation = by(days)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert segments(evaluation) == segments(by(days.dt.tz_convert(None)))
    assert peak < 100 * len(days)
