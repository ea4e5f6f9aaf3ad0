"""`check`, and gates that allow a stated rate of false alarms."""

import pickle

import numpy as np
import pytest

import fastmetrics as fm
from tests import nights

DATA = nights.draw(np.random.default_rng(0), 2000, n_segments=5, harm=2)
DATA["segment"][:30], DATA["y"][:30] = 9, np.arange(30) % 2  # of three customers
TASK = nights.TASK | {"by": "segment", "resample": "customer", "metrics": ["roc_auc", "log_loss"]}
EVALUATION = fm.evaluate(DATA, **TASK | {"threshold": None})
HARM = "roc_auc_change_high>0", "log_loss_change_low<0"


def report(ci=0.9):
    return EVALUATION.report(ci=ci, baseline="old")


def test_check_raises_nothing():
    result = report().check("n_rows>100", "dropped_share<0.1")
    assert (result.passed, bool(result), result.level, result.unjudged) == (False, False, 0.9, 0)
    assert result.failures == [
        {"requirement": "n_rows>100", "model": model, "segment": 9, "value": 30}
        for model in ("new", "old")
    ]
    assert EVALUATION.report().check("n_rows>1").level is None
    with pytest.raises(fm.RequirementError) as caught:
        report().require("n_rows>100")
    assert pickle.loads(pickle.dumps(caught.value)).result.failures == result.failures


@pytest.mark.parametrize("rows_were_read", [False, True])
def test_requirements_that_look_for_harm_share_the_rate(rows_were_read):
    own = report()
    if rows_were_read:
        own.rows.reverse()
    result = own.check(*HARM, "roc_auc>0.1", false_alarms=0.05)
    assert (result.level, result.unjudged) == (1 - 0.1 / (2 * 7), 1)
    by_hand = report(result.level).where("n_rows>30").check(*HARM).failures
    assert sorted(result.failures, key=str) == sorted(by_hand, key=str)
    assert {failure["segment"] for failure in by_hand} == {None, 0}
    assert own.columns["roc_auc_low"][0] == report().columns["roc_auc_low"][0]
    assert own.where("n_rows>30").check(HARM[0], false_alarms=0.1).level == 1 - 0.2 / 6


def test_a_proof_gets_the_whole_rate_and_needs_an_interval():
    result = report().check("roc_auc_low>0.75", "roc_auc_high>0.1", false_alarms=0.01)
    np.testing.assert_equal(result.failures, report(0.98).check("roc_auc_low>0.75").failures)
    assert (result.failures[-1]["segment"], result.unjudged) == (9, 2)
    assert report().check("roc_auc_low>0", false_alarms=0.01).level == 0.98


def test_an_undefined_value_still_fails():
    one_class = DATA | {"y": DATA["y"] & (DATA["segment"] != 9)}
    own = fm.evaluate(one_class, **TASK | {"threshold": None}).report(ci=0.9)
    result = own.check("roc_auc_high>0.1", false_alarms=0.05)
    assert ([failure["segment"] for failure in result.failures], result.unjudged) == ([9, 9], 0)


def test_every_output_counts_the_rows_that_were_not_judged(tmp_path):
    own, note = report(), "too little data to give an interval: 1"
    with pytest.raises(fm.RequirementError, match=note):
        own.require(*HARM, false_alarms=0.05)
    own.to_html(tmp_path / "page.html")
    texts = str(pickle.loads(pickle.dumps(own))), own.worst("roc_auc")._repr_html_()
    assert all(note in text for text in texts)
    assert "Not judged, for too little data (1 case): " in (tmp_path / "page.html").read_text(
        "utf-8"
    )


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
def test_the_bounds_of_bins_follow_the_level():
    binned = fm.evaluate(DATA, **TASK | {"threshold": None}, max_bins=8)
    result = binned.report(ci=0.5).where("n_rows>30").check("roc_auc_high>0.9", false_alarms=0.05)
    by_hand = binned.report(ci=result.level).where("n_rows>30").check("roc_auc_high>0.9")
    assert result.failures == by_hand.failures and "range" in result.failures[0]


def test_false_alarms_need_resampled_intervals():
    plain = fm.evaluate(DATA, truth="y", score="new").report(ci=0.9)
    for own in (plain, EVALUATION.report(), pickle.loads(pickle.dumps(report()))):
        with pytest.raises(ValueError, match="needs a report with resampled intervals"):
            own.check("roc_auc>0", false_alarms=0.05)
    for rate in (0, 0.5, 5, "0.05", np.nan):
        with pytest.raises(ValueError, match="false_alarms must be from"):
            report().check(*HARM, false_alarms=rate)
    with pytest.warns(UserWarning, match="false_alarms=0.05 has no effect"):
        report().check("roc_auc>0", false_alarms=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_segments", "pareto", "rounds"), [(20, False, 300), (20, True, 300), (200, True, 100)]
)
def test_few_healthy_nights_fail(n_segments, pareto, rounds):
    failed, unjudged = nights.alarms(nights.CHANGES, n_segments, 100, rounds, pareto)
    assert max(failed) <= 0.08 and unjudged < 0.15


@pytest.mark.slow
def test_a_harmed_segment_is_caught():
    assert min(nights.alarms(nights.CHANGES[:2], 20, 300, 30, harm=2)[0]) > 0.9


@pytest.mark.parametrize(
    ("usual", "outage", "requirement"), [(1, 0, "mean_high>0.8"), (100, 30_000, "mean_low<800")]
)
def test_an_hour_in_which_every_call_fails_alike_is_judged(usual, outage, requirement):
    hour = np.arange(3000) // 1000
    data = {"x": np.where(hour == 1, outage, usual), "hour": hour}
    report = fm.evaluate(data, value="x", by="hour", resample=True).report(ci=0.95)
    result = report.check(requirement, false_alarms=0.05)
    assert [own["segment"] for own in result.failures if own["segment"] is not None] == [1]
    assert result.unjudged == 0


def test_a_perfect_run_proves_a_pass_rate_only_if_it_is_long():
    def row(n):
        evaluation = fm.evaluate({"ok": np.ones(n, bool)}, value="ok", resample=True)
        return evaluation.report(ci=0.95).rows[0]

    assert row(10)["mean_low"] < 0.9 < row(300)["mean_low"] < row(300)["mean_high"] == 1


def test_a_segment_that_lost_all_its_rows_is_not_spared():
    data = {"x": np.r_[np.arange(500.0), np.nan], "week": [1] * 500 + [2]}
    task = {"value": "x", "by": "week", "metrics": "sum", "resample": True, "missing": "drop"}
    result = fm.evaluate(data, **task).report(ci=0.95).check("sum_high>0", false_alarms=0.05)
    assert [own["segment"] for own in result.failures] == [2]


def test_a_requirement_that_judges_no_row_warns():
    data = {"x": [1.0, 2, 3, 4], "unit": [1, 1, 2, 2]}
    report = fm.evaluate(data, value="x", resample="unit").report(ci=0.95)
    with pytest.warns(UserWarning, match="has judged no row"):
        assert report.check("mean_high>9", false_alarms=0.05).unjudged == 1
