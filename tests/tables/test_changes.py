"""Baselines, drift, and the lines that a gate sees."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests.tables.test_resampling import DATA

BOTH = {"truth": "y", "score": ["p_new", "p_old"], "weight": "w", "resample": "customer"}
EARLY, LATE = DATA[:1500], DATA[1500:]


def ends(row, name):
    return np.array([row[f"{name}_low"], row[name], row[f"{name}_high"]])


def test_a_paired_change():
    evaluation = fm.evaluate(DATA, **BOTH, by="shop", metrics=["roc_auc", "tp"])
    report = evaluation.report(baseline="p_old", ci=0.95)
    fields = [
        f"roc_auc{change}{end}" for change in ("", "_change") for end in ("", "_low", "_high")
    ]
    assert list(report.columns) == ["model", "n_rows", *fields, "tp", "tp_change"]
    mirrored = evaluation.report(baseline="p_new", ci=0.95).rows[1::2]
    for new, old, mirror in zip(report.rows[::2], report.rows[1::2], mirrored, strict=True):
        assert new["roc_auc_change"] == new["roc_auc"] - old["roc_auc"]
        assert math.isnan(old["roc_auc_change"])
        assert ends(new, "roc_auc_change") == pytest.approx(-ends(mirror, "roc_auc_change")[::-1])
        assert np.ptp(ends(new, "roc_auc_change")) < np.ptp(ends(new, "roc_auc"))
    pickle.loads(pickle.dumps(report)).require("roc_auc_change_high>-0.1")
    with pytest.raises(fm.RequirementError, match="p_new") as failure:
        report.require("roc_auc_change_low>0.1")
    assert "p_old" not in str(failure.value)


def test_equal_models_are_not_certainly_equal():
    report = fm.evaluate(DATA.assign(p_old=DATA["p_new"]), **BOTH).report(baseline="p_old", ci=0.95)
    low, change, high = ends(report.rows[0], "f1_change")
    assert -0.02 < low < change == 0 < high < 0.02


def test_classes_are_matched_by_label():
    data = {"y": list("aabbcc"), "new": list("aabbcd"), "old": list("abbb0c")}
    evaluation = fm.evaluate(data, truth="y", predicted=["new", "old"], metrics=["recall", "fp"])
    rows = [row for row in evaluation.report(baseline="old").rows if row["model"] == "new"]
    assert [row["label"] for row in rows] == [None, *"abcd"]
    np.testing.assert_equal([row["fp_change"] for row in rows], [-1, 0, -1, 0, np.nan])


@pytest.mark.parametrize("resample", ["customer", None])
def test_a_change_since_another_evaluation(resample):
    task = {"truth": "y", "resample": resample, "metrics": "roc_auc"}
    then = fm.evaluate(EARLY[EARLY["shop"] != "a"], score="p_old", by=["grade", "shop"], **task)
    now = fm.evaluate(LATE, score=["p_new", "p_old"], by="shop", **task)
    rows = now.report(baseline=then, ci=0.95).rows
    before = {row["segment"]: row for row in then.report(by="shop", ci=0.95).rows}
    for row in rows:
        if row["model"] == "p_new" or row["segment"] == "a":
            assert np.isnan(ends(row, "roc_auc_change")).all()
            continue
        own, other = ends(row, "roc_auc"), ends(before[row["segment"]], "roc_auc")
        assert row["roc_auc_change"] == own[1] - other[1]
        width = np.ptp(ends(row, "roc_auc_change"))
        assert width == pytest.approx(math.hypot(np.ptp(own), np.ptp(other)), rel=0.01)
    with pytest.raises(fm.RequirementError, match="segment 'a': it is undefined"):
        now.report(baseline=then).require("roc_auc_change>-1")


def plain_psi(now, then):
    shares = np.arange(1, 10) / 10
    cuts = np.quantile(then["p"], shares, weights=then["w"], method="inverted_cdf")
    for tied in {cut for cut in cuts if (cuts == cut).sum() > 1}:
        cuts[cuts.searchsorted(tied)] -= 1e-12
    a, b = (
        np.maximum(np.bincount(cuts.searchsorted(f["p"]), f["w"], 10) / f["w"].sum(), 1e-4)
        for f in (now, then)
    )
    return ((a - b) * np.log(a / b)).sum()


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
@pytest.mark.parametrize(("digits", "shift"), [(9, 0), (9, 0.3), (1, 0.1), (0, 0)])
def test_drift(digits, shift):
    then = EARLY.assign(p=EARLY["p_new"].round(digits))
    now = LATE.assign(p=(LATE["p_new"] + shift).round(digits))
    expected = [plain_psi(now, then), np.nan]
    expected += [plain_psi(*(f[f["shop"] == shop] for f in (now, then))) for shop in "bc"]
    then = then.assign(shop=then["shop"].replace("a", "z"))
    task = {"truth": "y", "score": "p", "weight": "w", "by": "shop", "metrics": "psi"}

    def report(**more):
        return fm.evaluate(now, **task, **more).report(baseline=fm.evaluate(then, **task, **more))

    np.testing.assert_allclose(report(resample=True).columns["psi"], expected, 1e-9)
    for max_bins in (8, 50, 400):
        for gate in (f"psi<{expected[0] - 1e-9}", f"psi>{expected[0] + 1e-9}"):
            with pytest.raises(fm.RequirementError, match="for model 'p':"):
                report(max_bins=max_bins).require(gate)


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
def test_bins_pass_no_gate_on_a_change_that_the_exact_scores_fail():
    exact, binned = (
        fm.evaluate(DATA, **BOTH, max_bins=n).report(baseline="p_old", ci=0.9) for n in (None, 12)
    )
    for field in ("roc_auc_change", "roc_auc_change_low", "roc_auc_change_high", "f1_change"):
        for comparison in "<>":
            with pytest.raises(fm.RequirementError):
                binned.require(f"{field}{comparison}{exact.rows[0][field]}")


def test_bad_baselines():
    def evaluate(**keywords):
        return fm.evaluate(DATA, **{"truth": "y", "score": ["p_new", "p_old"]} | keywords)

    plain, resampled = evaluate(), evaluate(resample=True, by="shop")
    for evaluation, options, message in [
        (plain, {"baseline": "p"}, "one of two or more models"),
        (plain, {"baseline": "p_old", "ci": 0.9}, "needs resample"),
        (plain, {"metrics": "psi", "baseline": "p_old"}, "psi needs an earlier evaluation"),
        (plain, {"baseline": evaluate(score="w")}, "matched by name"),
        (plain, {"baseline": evaluate(pos_label=0)}, "another pos_label"),
        (plain, {"baseline": evaluate(score=None, estimate="p_new")}, "another kind"),
        (
            plain,
            {"baseline": evaluate(metrics="brier")},
            "in the baseline, accuracy cannot be read",
        ),
        (resampled, {"baseline": plain}, "baseline has no segments that add up to 'shop'"),
        (resampled, {"baseline": evaluate(by="shop", weight="w"), "ci": 0.9}, "in the baseline"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluation.report(**options)


def test_where_skips_and_counts():
    data = pd.concat([DATA, DATA[:12].assign(shop="tiny", y=False)])
    report = fm.evaluate(data, **BOTH, by="shop", metrics=["roc_auc", "n_positive"]).report()
    with pytest.raises(fm.RequirementError, match="tiny"):
        report.require("roc_auc>0.5")
    kept = report.where("n_positive>=30").require("roc_auc>0.5")
    assert kept.rows == report.rows[:-2]
    assert (report.skipped_rows, kept.skipped_rows, len(kept.to_polars())) == (0, 2, 8)
    none = pickle.loads(pickle.dumps(kept.where("n_rows<0")))
    assert (none.rows, none.skipped_rows) == (report.rows[:2], 8)
    assert "skipped by where: 8" in repr(none)
    assert "skipped by where: 8" in none._repr_html_()
    with pytest.raises(ValueError, match="names no metric"):
        report.where("f1>0")


def test_worst_goes_by_the_better_end():
    random = np.random.default_rng(0)
    sizes = {"big": 4000, "fine": 4000, "small": 12, "tiny": 2}
    shop = np.repeat(list(sizes), list(sizes.values()))
    error = random.normal(size=len(shop)) + np.repeat([0.3, 0, -0.6, 9], list(sizes.values()))
    data = {"y": 0 * error, "a": error, "b": 2 * error, "shop": shop}
    evaluation = fm.evaluate(data, truth="y", estimate=["a", "b"], by="shop", resample=True)

    def order(report, field, n=9):
        return [(row["model"], row["segment"]) for row in report.worst(field, n).rows]

    assert order(evaluation.report(), "bias", 2) == [
        (m, s) for m in "ab" for s in ("tiny", "small")
    ]
    found = order(evaluation.report(ci=0.999), "bias")
    assert found[:4] == [("a", shop) for shop in ("big", "small", "tiny", "fine")]
    assert order(evaluation.report(baseline="a"), "rmse_change", 1) == [("b", "tiny")]
    assert order(evaluation.report(by=[]), "rmse") == [("a", None), ("b", None)]
    with pytest.raises(ValueError, match="no value of 'n_rows' is worse"):
        evaluation.report().worst("n_rows")


def test_a_night_that_drops_most_rows_fails():
    data = {"y": [0, 1] * 500, "p": [0.1, 0.9] + [None] * 998, "s": [1] * 1000}
    report = fm.evaluate(data, truth="y", score="p", by="s", missing="drop").report()
    for view in (report, report.where("n_rows>0").worst("roc_auc")):
        with pytest.raises(fm.RequirementError, match="^dropped_share<0.01 fails: it is 0.9980$"):
            view.require("roc_auc>0.9", "dropped_share<0.01")
    fm.evaluate(DATA, **BOTH).report().require("dropped_share==0")


def test_where_skips_a_rare_class_and_the_lines_that_follow_a_segment():
    data = DATA.assign(grade=DATA["grade"].mask(DATA.index < 2, 9), a=DATA["grade"], b=1)
    task = {
        "truth": "grade",
        "predicted": ["a", "b"],
        "by": "shop",
        "metrics": ["f1", "n_positive"],
    }
    report = fm.evaluate(data, **task).report(baseline="b")
    assert 9 not in report.where("n_positive>=30").columns["label"]
    assert [row["label"] for row in report.where("f1_change>1").rows] == [None, None]


def test_the_warning_counts_all_unmatched_segments():
    def evaluated(n):
        return fm.evaluate({"x": [1] * n, "key": range(n)}, value="x", by="key")

    with pytest.warns(UserWarning, match=r"segments that only .* \(100 in all\)"):
        evaluated(1).report(baseline=evaluated(101))
