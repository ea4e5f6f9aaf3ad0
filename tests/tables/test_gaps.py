"""Gaps between segments, and ratios."""

import pickle

import numpy as np
import pytest

import fastmetrics as fm
from tests import gaps, nights

DATA = nights.draw(np.random.default_rng(0), 600, n_segments=3)
DATA["group"] = np.array(["a", "b", "c"])[DATA["segment"]]
DATA["old_enough"] = DATA["customer"] % 2 == 0
DATA["kind"], DATA["guess"] = ((DATA[name] * 30).astype(int) % 4 for name in ("new", "amount"))
DATA["kind"][DATA["segment"] == 1] %= 3
CASES = {
    "scores": {"truth": "y", "score": "new", "metrics": ["roc_auc", "recall", "log_loss", "tp"]},
    "sums": {"truth": "y", "score": "new", "threshold": 0.3, "metrics": ["f1", "ece", "brier"]},
    "formulas": {"truth": "y", "score": "new", "metrics": list(nights.FORMULAS.values())},
    "classes": {"truth": "kind", "predicted": "guess", "metrics": ["f1", "accuracy"]},
    "estimates": {"truth": "amount", "estimate": "w", "metrics": ["rmse", "r2", "max_error"]},
    "values": {"value": "amount", "metrics": ["mean", "quantile@0.9"]},
}
SCORES = {"truth": "y", "score": "new", "threshold": 0.2, "metrics": ["recall", "fpr"]}


def rows_of(marks, **task):
    """Evaluate some rows alone."""
    report = fm.evaluate({k: v[marks] for k, v in DATA.items()}, **task).report()
    return {row.get("label"): row for row in report.rows}


def gaps_in(row, operation="gap"):
    suffix = f"_{operation}"
    return {k.removesuffix(suffix): v for k, v in row.items() if k.endswith(suffix)}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("reference", ["rest", {"group": "b"}])
@pytest.mark.parametrize("resample", [None, "customer"])
def test_a_gap_is_the_segment_less_its_reference_evaluated_alone(case, reference, resample):
    task = CASES[case] | {"weight": "w"}
    evaluation = fm.evaluate(DATA, **task, by="group", resample=resample)
    report = evaluation.report(reference=reference, ci=resample and 0.95)
    for row in report.rows:
        assert len(gaps_in(row)) == len(task["metrics"])
        others = DATA["group"] != row["segment"] if reference == "rest" else DATA["group"] == "b"
        base = rows_of(others, **task).get(row.get("label"), {})
        has_gap = row["segment"] is not None and (reference == "rest" or row["segment"] != "b")
        for name, gap in gaps_in(row).items():
            expected = row[name] - base.get(name, np.nan) if has_gap else np.nan
            assert gap == pytest.approx(expected, abs=1e-10, nan_ok=True)
            if resample and has_gap and name not in ("tp", "max_error") and gap == gap:
                assert not row[f"{name}_gap_low"] > gap
                assert not row[f"{name}_gap_high"] < gap


@pytest.mark.parametrize("case", CASES)
def test_the_rest_of_one_of_two_segments_is_the_other(case):
    evaluation = fm.evaluate(DATA, **CASES[case], by="old_enough", resample="customer")
    rest, named = (
        evaluation.report(ci=0.9, reference=own).rows for own in ("rest", {"old_enough": False})
    )
    tolerance = 0.3 if case in ("formulas", "values") else 1e-9  # a quantile's is linearised
    for own, other in zip(rest, named, strict=True):
        for name in gaps_in(own) if own["segment"] and "tp" not in own else ():
            low, high = (other[f"{name}_gap_{end}"] for end in ("low", "high"))
            found = own[f"{name}_gap_low"], own[f"{name}_gap_high"]
            slack = np.nan_to_num(tolerance * (high - low))
            assert found == pytest.approx((low, high), abs=slack, nan_ok=True)


def test_rates_differences_and_ratios_are_those_of_fairlearn():
    fairlearn = pytest.importorskip("fairlearn.metrics")
    rates = {
        "selection_rate": fairlearn.selection_rate,
        "recall": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
    }
    theirs = fairlearn.MetricFrame(
        metrics=rates,
        y_true=DATA["y"].astype(int),
        y_pred=(DATA["new"] >= 0.2).astype(int),
        sensitive_features=DATA["group"],
        sample_params={name: {"sample_weight": DATA["w"]} for name in rates},
    )
    evaluation = fm.evaluate(DATA, **SCORES | {"metrics": list(rates)}, by="group", weight="w")
    differences, ratios = (
        evaluation.report(reference="best", ratio=r).columns for r in (False, True)
    )
    for name in rates:
        assert differences[name][1:] == pytest.approx(theirs.by_group[name].to_numpy())
        assert np.abs(differences[f"{name}_gap"][1:]).max() == pytest.approx(
            theirs.difference()[name]
        )
        own = ratios[f"{name}_ratio"][1:]
        assert np.minimum(own, 1 / own).min() == pytest.approx(theirs.ratio()[name])


def test_a_gap_to_nothing_is_undefined_and_fails():
    data = {"y": [1, 1, 0], "p": [1, 0, 0], "g": ["a", "a", "b"]}
    evaluation = fm.evaluate(data, truth="y", predicted="p", by="g", metrics="recall")
    for reference in ({"g": "b"}, "rest"):
        report = evaluation.report(reference=reference)
        assert np.isnan(report.columns["recall_gap"]).all()
        assert report.check("recall_gap>-1").failures[0]["segment"] == "a"


def test_the_reference_is_matched_on_the_other_keys_and_is_spared_by_a_gate():
    evaluation = fm.evaluate(DATA, **SCORES, by=["group", "old_enough"])
    report = evaluation.report(reference={"old_enough": "true"})
    recall, gap = (report.columns[name][1:].reshape(3, 2) for name in ("recall", "recall_gap"))
    assert gap[:, 0] == pytest.approx(recall[:, 0] - recall[:, 1])
    assert [own["segment"][1] for own in report.check("recall_gap>1").failures] == [False] * 3
    assert len(pickle.loads(pickle.dumps(report)).check("recall_gap>1").failures) == 3


def test_only_the_breakdowns_that_have_the_key_get_a_gap():
    evaluation = fm.evaluate(DATA, **SCORES, breakdowns=["old_enough", "amount:10,50"])
    report = evaluation.report(reference={"amount:10,50": "<10"})
    failing = [own["segment"] for own in report.check("recall_gap>1").failures]
    assert failing == ["[10, 50)", ">=50"]


def test_independent_rows_get_newcombes_interval():
    """His example: 56 of 70 against 48 of 80."""
    hits = np.r_[np.arange(70) < 56, np.arange(80) < 48]
    data = {"y": np.ones(150, bool), "p": hits, "g": [0] * 70 + [1] * 80}
    for task in ({"predicted": "p"}, {"score": "p"}):
        evaluation = fm.evaluate(data, truth="y", **task, by="g")
        for reference in ({"g": 1}, "rest"):
            row = evaluation.report(ci=0.95, metrics="recall", reference=reference).rows[1]
            ends = row["recall_gap_low"], row["recall_gap_high"]
            assert ends == pytest.approx((0.0524, 0.3339), abs=5e-5)


def test_models_in_long_format_are_paired():
    random = np.random.default_rng(1)
    old = random.normal(5, 1, 2000)
    new = old + random.normal(0.02, 0.5, 2000)
    wide = {"question": np.arange(2000), "new": new, "old": old}
    long = {"question": np.arange(4000) % 2000, "x": np.r_[new, old]}
    long["model"] = np.repeat(["new", "old"], 2000)
    change = fm.evaluate(wide, value=["new", "old"], resample="question")
    change = change.report(ci=0.95, baseline="old").rows[0]
    gap = fm.evaluate(long, value="x", by="model", resample="question")
    gap = gap.report(ci=0.95, reference={"model": "old"}).rows[1]
    width = change["mean_change_high"] - change["mean_change_low"]
    assert gap["mean_gap_high"] - gap["mean_gap_low"] == pytest.approx(width, rel=0.15)


@pytest.mark.parametrize(
    ("metric", "pick"),
    [
        ("recall", np.argmax),
        ("fpr", np.argmin),
        ("selection_rate", np.argmax),
        ("calibration_ratio", lambda x: np.abs(x - 1).argmin()),
    ],
)
@pytest.mark.parametrize("ratio", [False, True])
def test_the_best_follows_the_direction(metric, pick, ratio):
    evaluation = fm.evaluate(DATA, truth="y", score="new", by="group", resample="customer")
    columns = evaluation.report(ci=0.95, metrics=metric, reference="best", ratio=ratio).columns
    field, values = f"{metric}_{'ratio' if ratio else 'gap'}", columns[metric][1:]
    best = values[pick(values)]
    assert columns[field][1:] == pytest.approx(values / best if ratio else values - best)
    assert (columns[f"{field}_low"][1:] <= np.minimum(columns[field][1:], ratio)).all()
    assert (columns[f"{field}_high"][1:] >= np.maximum(columns[field][1:], ratio)).all()


def test_each_class_has_its_own_best():
    report = fm.evaluate(DATA, **CASES["classes"], by="group").report(reference="best", ci=0.9)
    rows = [row for row in report.rows if row["segment"]]
    for row in rows:
        best = max(own["f1"] for own in rows if own["label"] == row["label"])
        assert row["f1_gap"] == pytest.approx(row["f1"] - best)


def test_a_tiny_segment_that_is_best_by_luck_neither_fails_nor_spares_the_others():
    group = np.r_[np.arange(6000) % 3, 3]
    hits = np.r_[np.random.default_rng(0).random(6000) < np.where(group[:-1], 0.8, 0.5), True]
    data = {"y": np.ones(6001, bool), "p": hits, "g": group}
    evaluation = fm.evaluate(data, truth="y", predicted="p", by="g", resample=True)
    report = evaluation.report(ci=0.95, metrics="recall", reference="best")
    result = report.check("recall_gap_high>-0.05", false_alarms=0.05)
    assert ([own["segment"] for own in result.failures], result.unjudged) == ([0], 1)
    assert (report.columns["recall_gap_low"][1:4] <= report.columns["recall_gap"][1:4]).all()


def test_a_ratio_to_a_baseline_needs_two_positive_values():
    data = {"a": [3.0, 1, -1, 0], "b": [2.0, 0, -2, 1], "g": [0, 1, 2, 3]}
    evaluation = fm.evaluate(data, value=["a", "b"], by="g")
    report = evaluation.report(baseline="b", ratio=True)
    ratios = [row["mean_ratio"] for row in report.rows if row["model"] == "a"]
    assert ratios == pytest.approx([3, 1.5, np.nan, np.nan, np.nan], nan_ok=True)
    assert "mean_change" not in report.columns
    assert evaluation.report(baseline=evaluation, ratio=True).rows[0]["mean_ratio"] == 1


def test_a_ratio_has_about_the_interval_of_its_change():
    task = {"truth": "y", "score": ["new", "old"], "metrics": "log_loss", "resample": "customer"}
    evaluation = fm.evaluate(DATA, **task)
    (change, base), (ratio, _) = (
        evaluation.report(ci=0.95, baseline="old", ratio=own).rows for own in (False, True)
    )
    for end in ("low", "high"):
        expected = change[f"log_loss_change_{end}"] / base["log_loss"]
        assert ratio[f"log_loss_ratio_{end}"] - 1 == pytest.approx(expected, rel=0.1)


def test_a_metric_may_end_like_an_operation():
    metrics = ["calibration_ratio", "hit = mean(tp)", "hit_ratio:higher = mean(tp) / mean(truth)"]
    evaluation = fm.evaluate(DATA, truth="y", score="new", by="group", metrics=metrics)
    report = evaluation.report(reference="rest")
    for name in ("calibration_ratio", "hit_ratio", "hit_ratio_gap"):
        assert len(report.worst(name, 2).rows) == 2
    with pytest.raises(ValueError, match="'hit_ratio' is both a metric and the ratio of 'hit'"):
        evaluation.report(reference="rest", ratio=True)


def test_changes_and_gaps_stand_side_by_side():
    evaluation = fm.evaluate(DATA, **SCORES | {"score": ["new", "old"]}, by="group")
    both = evaluation.report(baseline="old", reference="rest").columns
    assert list(both)[2:5] == ["recall", "recall_change", "recall_gap"]
    np.testing.assert_equal(both["fpr_gap"], evaluation.report(reference="rest").columns["fpr_gap"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "a"}, "reference must be 'rest', 'best', or a key with its value"),
        ({"reference": {}}, "reference must be"),
        ({"reference": {"sex": "a"}}, "reference names 'sex', but the segments are by 'group'"),
        ({"reference": {"group": "z"}}, "gives 'group' as 'z', but it has 'a', 'b', 'c'"),
        ({"reference": "rest", "by": []}, "reference compares segments"),
        ({"ratio": True}, "ratio needs a baseline or a reference"),
        ({"ratio": True, "baseline": "old", "reference": "best"}, "but not both"),
        ({"ratio": "no", "reference": "best"}, "ratio must be True or False"),
    ],
)
def test_refusals(options, message):
    evaluation = fm.evaluate(DATA, **SCORES | {"score": ["new", "old"]}, by="group")
    with pytest.raises(ValueError, match=message):
        evaluation.report(**options)


def test_limits_on_the_segments():
    data = {"y": np.arange(4004) % 2, "p": np.linspace(0, 1, 4004), "g": np.arange(4004) // 4}
    evaluation = fm.evaluate(data, truth="y", score="p", by="g")
    for reference in ("best", "rest"):
        with pytest.raises(ValueError, match="at most 1,000 segments, but there are 1,001"):
            evaluation.report(reference=reference)
    sums = fm.evaluate(data, value="p", by="g").report(reference="rest").columns
    assert sums["mean_gap"][1] == pytest.approx(data["p"][:4].mean() - data["p"][4:].mean())


@pytest.mark.slow
def test_intervals_cover_and_equal_segments_are_seldom_told_apart():
    for contrast in ("a named segment, as a ratio", "the best"):
        assert 0.92 <= np.mean(gaps.gap_coverage(contrast, True, 600, 150)) <= 0.99
    assert gaps.told_apart(10, 100, 100).mean() <= 0.07
