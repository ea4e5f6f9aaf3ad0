"""Gates, and the reports that they read, at their edges."""

import datetime
import math
import pickle

import duckdb
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests import tails
from tests.tables.test_changes import BOTH
from tests.tables.test_resampling import DATA


def segments(report):
    return [row["segment"] for row in report.rows]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["1,000 rows, models differ on 2%", "100 positives, 5% of negatives kept"]
)
def test_neither_tail_misses_at_the_recommended_level(name):
    for key, found in tails.tails(tails.WORKLOADS[name], 800, levels=[0.999]).items():
        assert max(found.low_above, found.high_below, found.undefined) <= 0.005, key


@pytest.mark.slow
def test_the_change_in_a_mean_over_rare_classes_is_neither_wide_nor_wrong():
    truth, low, change, high = tails.macro_changes("f1", 1500, 200, 0.95)
    assert np.median(high - low) < 2 * (2 * 1.96 * change.std())
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93


@pytest.mark.slow
def test_an_ordinary_pair_gets_little_more_than_its_spread():
    random, rows = np.random.default_rng(0), []
    for _ in range(300):
        evaluation = fm.evaluate(
            tails.ordinary(random, 1000), truth="y", score=["new", "old"], resample=True
        )
        rows.append(evaluation.report(metrics=tails.METRICS, ci=0.95, baseline="old").rows[0])
    for name in tails.METRICS:
        low, change, high = (pd.DataFrame(rows)[f"{name}_change{e}"] for e in ("_low", "", "_high"))
        assert np.median(high - low) < 1.25 * (2 * 1.96 * change.std())


def shops_with_changes():
    """A huge shop surely gains a little, and a small one may well have lost much."""
    random, sizes = np.random.default_rng(1), {"huge": 200_000, "small": 40, "mid": 3000}
    shop = np.repeat(list(sizes), list(sizes.values()))
    old = np.full(len(shop), 5.0)
    spread, gain = (np.repeat(x, list(sizes.values())) for x in ([0.01, 0.5, 0.2], [1, -90, 0.5]))
    noise = pd.Series(random.normal(size=len(shop)) * spread)
    new = old - gain / 1000 + noise - noise.groupby(shop).transform("mean")
    data = {"y": 0 * old, "new": new.to_numpy(), "old": old, "shop": shop}
    task = {"truth": "y", "estimate": ["new", "old"], "by": "shop", "metrics": "mae"}
    return fm.evaluate(data, **task, resample=True)


def test_the_order_of_the_worst_does_not_depend_on_the_level():
    evaluation, orders = shops_with_changes(), []
    for level in (0.5, 0.95, 0.999):
        report = evaluation.report(baseline="old", ci=level)
        for view in (report, pickle.loads(pickle.dumps(report)), report.where("n_rows>1")):
            orders.append(segments(view.worst("mae_change")))
        drawn = fm.plot.segments(report, "mae_change").get_yticklabels()
        orders.append([label.get_text() for label in drawn])
    assert orders == [orders[0]] * 12
    assert orders[0][-1] == "huge"  # which alone beats all rows together
    assert segments(evaluation.report(baseline="old").worst("mae_change"))[0] == "small"


def test_a_segment_whose_positives_vanish_is_still_judged():
    then = pd.DataFrame({"y": np.arange(2000) % 2, "shop": np.repeat(["a", "b"], 1000)})
    then["p"] = then["y"] / 2
    task = {"truth": "y", "score": "p", "by": "shop", "metrics": ["roc_auc", "n_positive"]}
    earlier = fm.evaluate(then, **task)
    now = fm.evaluate(then.assign(y=then["y"] * (then["shop"] == "a"))[:1010], **task)
    for condition in ("n_positive>=100", "n_rows>=100"):
        with pytest.raises(fm.RequirementError, match="segment 'b': it is undefined"):
            now.report(baseline=earlier).where(condition).require("roc_auc_change>-0.01")
    assert segments(now.report(baseline=earlier).where("n_positive>=10", "n_rows>10")) == [
        None,
        "a",
        "b",
    ]
    with pytest.warns(UserWarning, match="only the baseline has, which are not judged: 'b'"):
        fm.evaluate(then[:1000], **task).report(baseline=earlier)
    with pytest.warns(UserWarning, match="skips every segment"):
        now.report(baseline=earlier).where("n_positive>500")


def test_a_class_that_vanishes_is_pointed_out():
    now, then = (fm.evaluate({"y": range(n)}, truth="y", predicted="y") for n in (3, 4))
    with pytest.warns(UserWarning, match="only the baseline has these classes.*: 3"):
        now.report(baseline=then)


@pytest.mark.parametrize("shares", [(5, 95), (95, 5)])
def test_drift_from_a_plateau(shares):
    now, then = (
        fm.evaluate({"y": [0] * 100, "p": np.arange(100) < n}, truth="y", score="p", metrics="psi")
        for n in shares
    )
    assert now.report(baseline=then).rows[0]["psi"] == pytest.approx(1.8 * math.log(19))
    assert then.report(baseline=then).rows[0]["psi"] == 0


@pytest.mark.parametrize("n_rows", [100, 1000, 100_000])
def test_a_gate_at_its_limit(n_rows):
    for n_right in range(n_rows - 60, n_rows):
        data = {"y": np.ones(n_rows), "old": np.arange(n_rows) < n_right}
        data["new"] = np.arange(n_rows) < n_right - 1
        evaluation = fm.evaluate(data, truth="y", predicted=["new", "old"], metrics="accuracy")
        report, limit = evaluation.report(baseline="old"), -1 / n_rows
        report.require(*(f"accuracy_change{sign}{limit}" for sign in (">=", "<=", "==")))
        for gate in (f">{limit}", f"<{limit}", f"!={limit}", f">={limit + 1e-14}"):
            with pytest.raises(fm.RequirementError):
                report.require(f"accuracy_change{gate}")


def test_a_tiny_value_is_not_taken_for_zero():
    report = fm.evaluate({"y": [0], "e": [1e-30]}, truth="y", estimate="e").report()
    assert report.require("mae>0", "mae<2e-30") is report


def test_nothing_to_judge(tmp_path):
    report = fm.evaluate(DATA, **BOTH, by="shop").report(baseline="p_old")
    empty = pickle.loads(pickle.dumps(report.worst("roc_auc").where("n_rows<0")))
    assert "no rows" in str(empty)
    assert "no rows" in empty._repr_html_()
    assert (len(empty.to_pandas()), len(empty.to_arrow()), empty.worst("f1").rows) == (0, 0, [])
    empty.to_html(tmp_path / "a.html")
    report.rows = [row for row in report.rows if row["model"] == "p_old"]
    report.to_html(tmp_path / "a.html")
    assert "requirements saw 4 rows, of the 8 here" in (tmp_path / "a.html").read_text("utf-8")
    for view in (empty, report):
        with pytest.raises(ValueError, match="has no row to judge"):
            view.require("roc_auc_change>0")


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
def test_sorting_the_rows_changes_nothing_else():
    report = fm.evaluate(DATA, **BOTH, by="shop", max_bins=30).report(baseline="p_old")

    def outcome():
        with pytest.raises(fm.RequirementError) as failure:
            report.require("roc_auc_change>0.001")
        return sorted(str(report).splitlines()), sorted(str(failure.value).splitlines())

    before = outcome()
    report.rows.sort(key=lambda row: (row["model"] == "p_new", row["roc_auc"]))
    assert outcome() == before


def test_no_view_of_a_report_changes_it():
    report = fm.evaluate(DATA, **BOTH).report()
    with pytest.raises(ValueError, match="read-only"):
        report.columns["roc_auc"] *= 100
    frame = report.to_pandas()
    frame.loc[:, "roc_auc"] *= 100
    assert report.require("roc_auc<1") is report


def test_what_has_no_value_is_null_in_arrow_and_polars():
    data = DATA.assign(y=DATA["y"] & (DATA["shop"] != "a"))
    report = fm.evaluate(data, **BOTH, by="shop").report(baseline="p_old", ci=0.9)
    for table in (report.to_arrow(), report.to_polars().to_arrow()):
        assert (table["roc_auc"].null_count, table["roc_auc_change_low"].null_count) == (2, 5)
        assert not duckdb.from_arrow(table).filter("roc_auc_change_low > 0.5").fetchall()


@pytest.mark.parametrize("far", [datetime.date.max, datetime.date.min])
def test_a_page_with_a_date_that_stands_for_never(far, tmp_path):
    days = [datetime.date(2026, 1, 1), datetime.date(2026, 1, 2), far]
    data = {"y": [1, 2, 3], "e": [2, 2, 2], "day": days}
    fm.evaluate(data, truth="y", estimate="e", by="day").report().to_html(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert ("Over time" in page, str(far) in page) == (True, True)


def test_a_sum_past_a_limit_is_refused_at_once():
    def evaluate(shops):
        data = {"y": shops % 10, "p": np.full((len(shops), 10), 0.1), "shop": shops}
        task = {"truth": "y", "probabilities": "p", "by": "shop", "metrics": "roc_auc"}
        return fm.evaluate(data, **task, resample=True)

    total = evaluate(np.arange(6000))
    with pytest.raises(ValueError, match="passes the limit"):
        total += evaluate(np.arange(6000, 7000))
    assert pickle.loads(pickle.dumps(total)).n_rows == 6000
