"""Thresholds for each model, by alert rate and fixed in advance; and missing values by column."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import fastmetrics as fm
from tests.registry import make_data
from tests.tables.test_evaluate import assert_same_rows
from tests.tables.test_registry import FRAME as PLAIN

FRAME = PLAIN.assign(small=PLAIN["value"] / 1000)
TASK = {"truth": "y", "score": ["score", "small"], "by": "shop", "metrics": ["recall", "fp"]}


def lowest_cut(scores, weights, percent):
    room = Fraction(percent) / 100 * sum(map(Fraction, weights))
    fits = (x for x in scores[weights > 0] if sum(map(Fraction, weights[scores >= x])) <= room)
    return min(fits, default=np.inf)


@pytest.mark.filterwarnings("ignore:.*flags only")
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("percent", ["0.1", "5", "12.5", "100"])
def test_an_alert_rate_by_every_route(weight, percent, tmp_path):
    weights = FRAME[weight] if weight else pd.Series(np.ones(len(FRAME)))
    cuts = {model: lowest_cut(FRAME[model], weights, percent) for model in TASK["score"]}
    task, rate = TASK | {"weight": weight}, f"top:{percent}%"
    expected = fm.evaluate(FRAME, **task).report(threshold=cuts).rows
    assert [row["threshold"] for row in expected[:4]] == 2 * list(cuts.values())
    assert expected[0]["fp"] == weights[(FRAME["y"] == 0) & (FRAME["score"] >= cuts["score"])].sum()
    FRAME.to_parquet(tmp_path / "a.parquet")
    streams = [pa.table(FRAME).to_reader(50) for _ in range(2)]
    for data in (FRAME, tmp_path / "a.parquet", streams[0], ds.Scanner.from_batches(streams[1])):
        fixed = pickle.loads(pickle.dumps(fm.evaluate(data, **task, threshold=rate)))
        assert_same_rows(fixed.report().rows, expected)
        assert_same_rows(fixed.report(threshold=rate).rows, expected)
    assert_same_rows(fm.evaluate(FRAME, **task, resample=True).report(rate).rows, expected)
    assert_same_rows(fm.evaluate(FRAME, **task, threshold=cuts).report().rows, expected)


def test_a_share_that_floats_do_not_hold():
    data = {"y": np.zeros(100), "p": np.arange(100)}
    for percent in range(1, 101):
        report = fm.evaluate(data, truth="y", score="p", metrics="fp").report(f"top:{percent}%")
        assert report.rows[0]["fp"] == percent


def test_the_alert_rate_is_of_the_rows_that_are_kept():
    data = {"y": [0, 1, 0, None, 1], "p": [1, 2, 3, 4, 5], "shop": ["a", "a", "b", "b", None]}
    task = {"truth": "y", "score": "p", "by": "shop", "missing": "drop", "metrics": "fp"}
    assert fm.evaluate(data, **task, threshold="top:67%").report().rows[0]["threshold"] == 2


def test_ties_and_bins_at_an_alert_rate_are_told():
    data = {"y": [0, 1, 1, 0], "p": [0.9, 0.9, 0.9, 0.1]}
    with pytest.warns(UserWarning, match="'p' flags only 0.00% of the weight at top:50%"):
        fixed = fm.evaluate(data, truth="y", score="p", metrics="tp", threshold="top:50%")
    row = pickle.loads(pickle.dumps(fixed)).report().rows[0]
    assert (row["threshold"], row["tp"]) == (np.inf, 0)
    with pytest.warns(fm.ApproximationWarning, match="threshold of 'score' at top:50%"):
        fm.evaluate(make_data(9000), truth="label", score="score", threshold="top:50%", max_bins=99)


@pytest.mark.parametrize("by", [None, "class"])
@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("types", ["i8 f8", "bool f4", "f4 f2", "i1 i8", "U1 u8"])
def test_a_fixed_threshold_counts_as_the_curve_does(by, weight, types):
    data, (truth, score) = make_data(70_000), types.split()
    scale = 2**60 if score in ("i8", "u8") else 1
    data |= {"label": data["label"].astype(truth), "score": (data["score"] * scale).astype(score)}
    task = {
        "truth": "label",
        "score": "score",
        "by": by,
        "weight": weight,
        "metrics": ["tp", "mcc"],
    }
    task |= {"pos_label": "1" if truth == "U1" else 1}
    cut = data["score"][5].item() + (scale > 1)
    fixed = pickle.loads(pickle.dumps(fm.evaluate(data, **task, threshold=cut)))
    assert len(pickle.dumps(fixed)) < 5000
    assert_same_rows(fixed.report().rows, fm.evaluate(data, **task).report(cut).rows)


@pytest.mark.parametrize("by", [None, "class"])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("label", 2, "a label \\(2\\) that is neither"),
        ("label", np.nan, "a missing value"),
        ("label", 0.5, "a continuous value"),
        ("score", np.nan, "a missing value"),
        ("score", np.inf, "an infinite value"),
    ],
)
def test_a_fixed_threshold_lets_no_bad_value_through(column, value, message, by):
    data = make_data(3000)
    data[column] = np.where(np.arange(3000) == 2999, value, data[column])
    with pytest.raises(ValueError, match=f"row 2999: column '{column}' has {message}"):
        fm.evaluate(data, truth="label", score="score", by=by, metrics="f1", threshold=0.3)


def test_what_a_fixed_threshold_rules_out():
    fixed = fm.evaluate(FRAME, **TASK, threshold=0.3)
    summed = fm.evaluate(FRAME, **TASK | {"metrics": ["roc_auc", "loss = sum(value * fn)"]})
    assert "threshold" not in fixed.report().rows[0]
    assert summed.report(threshold=0.3, metrics="fp").rows[0]["fp"] == fixed.report().rows[0]["fp"]
    for call, message in [
        (lambda: fixed.report(threshold=0.4), "counted at the threshold 0.3, and only there"),
        (lambda: fixed.report(threshold="top:5%"), "cannot be found from what"),
        (lambda: fixed + fm.evaluate(FRAME, **TASK, threshold=0.4), "differ in threshold"),
        (lambda: fixed + fm.evaluate(FRAME, **TASK), "differ in threshold"),
        (lambda: summed.report(threshold=0.3), "'loss' was summed up at the threshold 0.5"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        *(({"threshold": t}, "such as 'top:1%'") for t in ("top:0%", "top:101%", "top:1", "0.5")),
        ({"threshold": np.nan}, "threshold must be a number"),
        ({"threshold": {"score": 0.5}}, "each of the models 'score', 'small', but names 'score'"),
        ({"threshold": {"score": 0.5, "small": "top:1%"}}, "threshold of 'small' must be a number"),
        ({"threshold": "top:1%", "score": None, "predicted": "y"}, "needs one score for each row"),
        ({"threshold": 0.3, "query": "user", "metrics": None}, "applies to score alone"),
    ],
)
def test_bad_thresholds(keywords, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate("nowhere.csv", **TASK | keywords)


def test_a_threshold_that_plays_no_part_is_told():
    with pytest.warns(UserWarning, match="threshold=0.3 has no effect on these metrics"):
        fm.evaluate(FRAME, **TASK | {"metrics": "roc_auc"}, threshold=0.3)
    with pytest.warns(UserWarning, match="outside 0 to 1, but is cut at the default"):
        fm.evaluate(FRAME, truth="y", score="value", metrics="missed = sum(fn)")


@pytest.mark.parametrize("is_fixed", [False, True])
def test_an_earlier_evaluation_is_cut_at_its_own_alert_rate(is_fixed):
    task = {"truth": "y", "score": "small", "metrics": "recall"}
    rescaled = FRAME.assign(small=FRAME["small"] * 8)
    earlier = fm.evaluate(rescaled, **task, threshold="top:10%" if is_fixed else None)
    now = fm.evaluate(FRAME, **task, threshold="top:10%")
    assert now.report(baseline=earlier).rows[0]["recall_change"] == 0


def test_an_earlier_evaluation_at_another_threshold_is_told():
    now, earlier = (fm.evaluate(FRAME, **TASK, threshold=cut) for cut in (0.3, 0.4))
    with pytest.warns(UserWarning, match="cut at 0.3, but the baseline fixed its threshold at 0.4"):
        now.report(baseline=earlier)
    same = now.report(baseline=fm.evaluate(FRAME, **TASK))
    assert same.rows[0]["fp_change"] == 0


LATE = {"y": [1, None, 0, None], "p": [0.9, 0.8, 0.2, None], "shop": ["a", "b", "a", None]}


def test_missing_values_are_dropped_by_column():
    task = {"truth": "y", "score": "p", "by": "shop", "missing": {"y": "drop", "p": "raise"}}
    evaluation = pickle.loads(pickle.dumps(fm.evaluate(LATE, **task)))
    report = (evaluation + evaluation).report()
    assert (report.dropped_rows, report.dropped_by_column) == (4, {"y": 4})
    assert [(row["segment"], row["n_rows"]) for row in report.rows] == [
        (None, 4),
        ("a", 4),
        ("b", 0),
    ]
    assert "missing values: 4 (4 lack y)" in str(report.worst("f1"))
    for column in ("p", "shop"):
        with pytest.raises(ValueError, match=f"row 2: column '{column}' has a missing value"):
            fm.evaluate(LATE | {column: [*LATE[column][:2], None, None]}, **task)
    everything = fm.evaluate(LATE, **task | {"missing": "drop"}).report()
    assert everything.dropped_by_column == {"p": 1, "shop": 1, "y": 2}
    assert fm.evaluate(FRAME, **TASK).report().dropped_by_column == {}


def test_a_pattern_is_dropped_by_its_own_name():
    data = {"y": [0, 1, 1], "p_0": [0.9, None, 0.2], "p_1": [0.1, 0.5, 0.8]}
    report = fm.evaluate(data, truth="y", probabilities="p_*", missing={"p_*": "drop"}).report()
    assert report.dropped_by_column == {"p_0": 1}


@pytest.mark.parametrize(
    ("missing", "message"),
    [({"Y ": "drop"}, "missing names 'Y ', but"), ({"y": True}, "missing\\['y'\\] must be one of")],
)
def test_bad_missing(missing, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate("nowhere.csv", **TASK, missing=missing)
