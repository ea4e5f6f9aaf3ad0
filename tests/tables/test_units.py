"""Means over series, users or questions."""

import io
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

import fastmetrics as fm
from fastmetrics._estimates.sections import Question, sections_of
from fastmetrics._evaluation.evaluation import sets_of
from fastmetrics._inputs import groups
from tests import units
from tests.tables.test_evaluate import assert_same_rows
from tests.tables.test_registry import FRAME
from tests.tables.test_resampling import buckets

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TASK = {"truth": "value", "estimate": "estimate", "average_over": "user"}


def report(data=FRAME, ci=None, **more):
    return fm.evaluate(data, **TASK | more).report(ci=ci)


def test_a_segment_takes_its_own_part_of_a_unit_and_all_rows_take_whole_units():
    data = {"user": list("aaab"), "step": [1, 1, 2, 1], "value": [0] * 4, "estimate": [1, 1, 4, 8]}
    rows = report(data, by="step", metrics="mae").rows
    assert [(r["segment"], r["n_rows"], r["n_units"], r["mae"]) for r in rows] == [
        (None, 4, 2, (2 + 8) / 2),
        (1, 3, 2, (1 + 8) / 2),
        (2, 1, 1, 4),
    ]
    assert list(rows[0]) == ["model", "segment", "n_rows", "n_units", "n_undefined_units", "mae"]


def test_weights_apply_within_a_unit_and_one_of_no_weight_is_undefined():
    data = {"user": list("aabc"), "w": [1, 3, 100, 0], "value": [0] * 4, "estimate": [4, 0, 5, 9]}
    (row,) = report(data, weight="w", metrics="mae").rows
    assert (row["mae"], row["n_units"], row["n_undefined_units"]) == (3, 3, 1)


def test_each_metric_leaves_out_its_own_undefined_units():
    data = {"user": list("aabb"), "y": [0, 1, 0, 0], "p": [0.2, 0.9, 0.6, 0.1]}
    task = {"truth": "y", "score": "p", "average_over": "user", "metrics": ["roc_auc", "accuracy"]}
    (row,) = fm.evaluate(data, **task).report().rows
    assert (row["roc_auc"], row["accuracy"], row["n_undefined_units"]) == (1, 0.75, 1)


def test_each_class_is_averaged_over_the_units_that_have_it():
    task = {"truth": "class", "predicted": "guess", "average_over": "user", "metrics": "f1"}
    frame = FRAME.assign(guess=FRAME.filter(like="p_").to_numpy().argmax(axis=1))
    rows = fm.evaluate(frame, **task, resample=True).report(ci=0.9).rows
    by_user = [
        pd.Series(metrics.f1_score(*sides, average=None), sorted({*sides[0], *sides[1]}))
        for _, own in frame.groupby("user")
        for sides in [(own["class"], own["guess"])]
    ]
    table = pd.DataFrame(by_user).sort_index(axis=1)
    assert [r["f1"] for r in rows] == pytest.approx([table.mean(axis=1).mean(), *table.mean()])
    assert [r["n_units"] for r in rows] == [len(table), *table.count()]
    assert all(r["f1_low"] < r["f1"] < r["f1_high"] for r in rows)


@pytest.mark.parametrize("resample", [True, "store"])
def test_replicates_are_the_means_without_each_bucket_of_units(resample):
    frame = FRAME.assign(store=FRAME["user"] // 2)
    task = TASK | {"metrics": ["rmse", "r2", "spearman", "max_error"], "by": "y"}
    aggregate = sets_of(fm.evaluate(frame, **task, resample=resample)).first
    with np.errstate(all="ignore"):
        (section,) = sections_of(
            aggregate, Question(aggregate.plan.metrics, {"estimate": 0}, 1, 0.9)
        )
    own = np.array(buckets(frame["user" if resample is True else resample]))
    for bucket in sorted(set(own))[::5]:
        expected = fm.evaluate(frame[own != bucket], **task).report().columns
        for name in task["metrics"]:
            found = section.estimates[name].replicates.values[bucket]
            np.testing.assert_allclose(found, expected[name][1:], 1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("metric", units.JOBS)
def test_intervals_cover(metric):
    assert all(0.92 <= share <= 0.98 for share in units.coverage(metric, 200, 500))


def test_a_gap_between_models_in_long_format_is_paired():
    wide = pd.DataFrame(units.questions(np.random.default_rng(0), 400))
    task = {"average_over": "unit", "resample": True, "metrics": "pass@2"}
    paired = fm.evaluate(wide, value=["new", "old"], **task).report(ci=0.95, baseline="old").rows[0]
    long = fm.evaluate(wide.melt("unit", var_name="model"), value="value", by="model", **task)
    gap = long.report(ci=0.95, reference={"model": "old"}).rows[1]
    for end in ("", "_low", "_high"):
        assert gap[f"pass@2_gap{end}"] == pytest.approx(paired[f"pass@2_change{end}"], abs=0.004)


def test_the_rest_and_an_earlier_evaluation():
    evaluation = fm.evaluate(FRAME, **TASK, by="y", metrics="mae", resample=True)
    _, first, second = evaluation.report(reference="rest", ci=0.9).rows
    assert first["mae_gap"] == pytest.approx(first["mae"] - second["mae"])
    assert evaluation.report(baseline=evaluation, ci=0.9).rows[0]["mae_change_high"] > 0
    pooled = fm.evaluate(
        FRAME, **TASK | {"average_over": None}, by="y", metrics="mae", resample=True
    )
    with pytest.raises(ValueError, match="the baseline has another average_over"):
        evaluation.report(baseline=pooled)
    with pytest.raises(ValueError, match="differ in average_over"):
        evaluation + pooled


def test_an_alert_rate_is_found_on_all_rows():
    task = {"truth": "y", "score": "score", "metrics": ["recall", "roc_auc"]}
    cut = fm.evaluate(FRAME, **task).report(threshold="top:30%").rows[0]["threshold"]
    task["average_over"] = "user"
    expected = fm.evaluate(FRAME, **task, threshold={"score": cut}).report().rows
    assert fm.evaluate(FRAME, **task, threshold="top:30%").report().rows == expected
    assert fm.evaluate(FRAME, **task).report(threshold="top:30%").rows == expected


def test_a_unit_is_one_however_its_key_is_spelt(tmp_path):
    frame = FRAME[["user", "value", "estimate", "date"]]
    frame[::2].to_csv(tmp_path / "a.csv", index=False)
    frame[1::2].to_parquet(tmp_path / "b.parquet")
    for over in ("user", "date"):
        task = TASK | {"average_over": over, "resample": True}
        parts = fm.evaluate(tmp_path / "a.csv", **task) + fm.evaluate(
            tmp_path / "b.parquet", **task
        )
        for evaluation in (parts, fm.evaluate(tmp_path, **task)):
            assert_same_rows(evaluation.report().rows, report(frame, average_over=over).rows)


def test_a_unit_of_resampling_that_splits_an_averaged_one():
    message = r"resample=\['day'\] splits a unit of average_over: 'a' has rows with 1 and with 2"
    task = TASK | {"average_over": "shop", "resample": "day"}
    for data in (FRAME, pa.table(FRAME.sort_values("day")).to_reader(10)):
        with pytest.raises(ValueError, match=message):
            fm.evaluate(data, **task, by="day")
    total, other = (fm.evaluate(FRAME[FRAME["day"] == day], **task) for day in (1, 2))
    before = pickle.dumps(total)
    with pytest.raises(ValueError, match=message):
        total += other
    assert pickle.dumps(total) == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: report(ci=0.9), "evaluate with resample=True"),
        (lambda: report(FRAME.assign(user=np.nan)), "row 0: column 'user' has a missing value"),
        (lambda: report(metrics="n_units = mae"), "reports have a field 'n_units'"),
        (lambda: fm.evaluate(FRAME, **TASK).state(), "evaluate without average_over"),
        (lambda: fm.evaluate(FRAME, **TASK).report(n_predictors=1), "cannot go with average_over"),
        (lambda: fm.evaluate(FRAME, value="y", average_over="user", metrics="psi"), "no mean over"),
        (lambda: fm.evaluate(FRAME, truth="value", groups="y", average_over="user"), "over units"),
        (lambda: fm.evaluate(FRAME, value="y", metrics="pass@1"), "pass@1 needs average_over"),
        (lambda: fm.evaluate(FRAME, value="y").report(metrics="pass@1"), "needs average_over"),
        (
            lambda: fm.evaluate(
                FRAME, value="y", average_over="user", weight="w", metrics="pass@1"
            ),
            "takes no weight",
        ),
        (
            lambda: fm.evaluate(
                {"v": [1, 0.5], "q": [1, 1]}, value="v", average_over="q", metrics="pass@1"
            ),
            r"row 1: column 'v' has a value \(0.5\) that is neither 0 nor 1",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_too_many_units(monkeypatch):
    monkeypatch.setattr(groups, "MAX_UNITS", 20)
    for frame in (FRAME, FRAME.astype({"user": str})):
        with pytest.raises(ValueError, match="more than 20 units"):
            report(frame)


def test_pass_at_k():
    data = {"question": list("aaaabb"), "passed": [True, False, False, False, False, False]}
    task = {"value": "passed", "average_over": "question"}
    for name, expected in [("pass@2", (0.25, 0)), ("pass@3", (0.75, 1))]:
        (row,) = fm.evaluate(data, **task, metrics=name).report().rows
        assert (row[name], row["n_undefined_units"]) == expected
    many = {"question": np.zeros(5000), "passed": np.arange(5000) < 1}
    assert fm.evaluate(many, **task, metrics="pass@1000").report().rows[0][
        "pass@1000"
    ] == pytest.approx(0.2)


def test_resampling_does_not_multiply_what_is_kept_of_each_unit():
    data = {"user": np.arange(50_000), "value": np.zeros(50_000), "estimate": np.ones(50_000)}
    tracemalloc.start()
    evaluation = fm.evaluate(data, **TASK, metrics="mae", resample=True)
    evaluation.report(ci=0.95)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    fm.save(evaluation, file := io.BytesIO())
    assert (len(file.getvalue()) < 48 * 50_000, peak < 64 * 8 * 50_000 / 2) == (True, True)


def test_a_segment_whose_rows_are_all_dropped_has_no_units():
    frame = FRAME.assign(value=FRAME["value"].mask(FRAME["shop"] == "b"))
    rows = report(frame, 0.9, by="shop", missing="drop", resample=True, metrics="mae").rows
    assert (rows[2]["segment"], rows[2]["n_units"], np.isnan(rows[2]["mae"])) == ("b", 0, True)


@pytest.mark.parametrize(("first", "warns"), [(0, False), (1, True), (8, False)])
def test_a_reference_that_lacks_a_few_units_is_warned_of(first, warns):
    questions = [*range(10), *range(first, 10)]
    data = {"q": questions, "model": ["new"] * 10 + ["old"] * (10 - first), "x": questions}
    scores = fm.evaluate(data, value="x", by="model", average_over="q")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        scores.report(metrics="mean", reference={"model": "old"})
    found = ["'new' and its reference share only 9 of their 10" in str(w.message) for w in caught]
    assert found == [True] * warns
