"""A change since an earlier evaluation, as the mix of segments and the change within them."""

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._io.units import buckets_of_units
from tests import gaps, nights


def period(seed, segments):
    random = np.random.default_rng(seed)
    data = nights.draw(random, 300)
    data["g"] = random.choice(segments, len(data["y"]))
    data["new"] = np.round(data["new"] ** (1 + data["g"] / 2), 2)
    data["kind"], data["guess"] = random.integers(0, 3, (2, len(data["y"])))
    return data


BEFORE, NOW = period(0, [0, 0, 1, 2, 3]), period(1, [0, 1, 1, 1, 2, 4])
CASES = {
    "rankings": {"truth": "y", "score": "new", "metrics": ["roc_auc", "average_precision", "ks"]},
    "scores": {"truth": "y", "score": "new", "metrics": ["f1", "log_loss", "ece", "tp"]},
    "cut": {"truth": "y", "score": "new", "threshold": 0.2, "metrics": ["mcc", "precision"]},
    "formulas": {"truth": "y", "score": "new", "metrics": list(nights.FORMULAS.values())},
    "classes": {"truth": "kind", "predicted": "guess", "metrics": ["f1", "kappa"]},
    "estimates": {"truth": "amount", "estimate": "new", "metrics": ["rmse", "r2", "bias", "msle"]},
    "values": {"value": "amount", "metrics": ["mean", "std", "sum", "quantile@0.8"]},
}


def mix_by_brute_force(before, now, task, by_class):
    """Evaluate each period's rows again, under weights that give them the other's mix."""

    def value(rows, mix):
        strata = [2 * own["g"] + own["y"] * by_class for own in (rows, mix)]
        own, other = (np.bincount(s, d["w"], 10) for s, d in zip(strata, (rows, mix), strict=True))
        data = {name: np.r_[rows[name], mix[name]] for name in rows}
        scaled = rows["w"] * other[strata[0]] / own[strata[0]]
        data["w"] = np.r_[scaled, mix["w"] * (own[strata[1]] == 0)]
        columns = fm.evaluate(data, **task, weight="w").report().columns
        return np.array([columns[name.split()[0].split(":")[0]] for name in task["metrics"]])

    return (value(before, now) - value(before, before) + value(now, now) - value(now, before)) / 2


def decomposed(before, now, task, ci=None, **more):
    earlier, later = (fm.evaluate(d, **task, by="g", weight="w", **more) for d in (before, now))
    return later.report(baseline=earlier, decompose=True, ci=ci)


def parts_of(report, operation):
    is_total = [row["segment"] is None for row in report.rows]
    names = [name for name in report.columns if name.endswith(f"_{operation}")]
    return np.array([report.columns[n][is_total] for n in names if n != "weight_share_change"])


@pytest.mark.filterwarnings("ignore:there are segments")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("resample", [None, "customer"])
def test_the_mix_is_that_of_reweighted_rows(case, resample):
    report = decomposed(BEFORE, NOW, CASES[case], resample and 0.95, resample=resample)
    mix, within, change = (parts_of(report, own) for own in ("mix", "within", "change"))
    expected = mix_by_brute_force(BEFORE, NOW, CASES[case], case == "rankings")
    assert mix == pytest.approx(expected, abs=1e-9, nan_ok=True)
    assert mix + within == pytest.approx(change, nan_ok=True)


@pytest.mark.filterwarnings("ignore:there are segments")
@pytest.mark.parametrize("metric", ["roc_auc", "brier"])
def test_the_interval_is_the_jackknife_of_the_whole_computation(metric):
    task = {"truth": "y", "score": "new", "metrics": [metric]}

    def without(data, bucket):
        kept = buckets_of_units([data["customer"]], ["customer"]) != bucket
        return {name: column[kept] for name, column in data.items()}

    left_out = [
        mix_by_brute_force(without(BEFORE, b), without(NOW, b), task, metric == "roc_auc").item()
        for b in range(64)
    ]
    row = decomposed(BEFORE, NOW, task, 0.95, resample="customer").rows[0]
    margin = (row[f"{metric}_mix_high"] - row[f"{metric}_mix_low"]) / 2
    assert 2 < margin / (np.std(left_out) * np.sqrt(63)) < 2.35  # Student's t


def test_the_same_segments_in_other_shares_are_all_mix():
    now = BEFORE | {"w": BEFORE["w"] * (1 + BEFORE["g"])}
    for task in CASES.values():
        report = decomposed(BEFORE, now, task)
        assert np.nanmax(np.abs(parts_of(report, "within"))) < 1e-8


def test_a_shift_in_prevalence_is_mix_for_a_ranking():
    now = BEFORE | {"w": BEFORE["w"] * (1 + 4 * BEFORE["y"] * (BEFORE["g"] == 3))}
    row = decomposed(BEFORE, now, CASES["rankings"]).rows[0]
    assert abs(row["roc_auc_within"]) < 1e-12 < 0.01 < abs(row["roc_auc_mix"])


def test_the_shares_of_the_segments():
    before = {"x": [1, 1, 3, 3], "g": list("aabc"), "w": [1] * 4}
    now = {"x": [1, 3, 7], "g": list("abd"), "w": [1, 2, 1]}
    with pytest.warns(UserWarning, match="there are segments"):
        report = decomposed(before, now, {"value": "x"})
    assert report.columns["weight_share"][1:].tolist() == [0.25, 0.5, 0.25]
    assert report.columns["weight_share_change"][1:].tolist() == [-0.25, 0.25, 0.25]
    assert (report.rows[0]["mean_mix"], report.rows[0]["mean_within"]) == (1.5, 0)
    assert report.check("mean_within<0.1", "weight_share<=0.5")


def test_each_class_curve_is_reweighted():
    random = np.random.default_rng(2)
    data = {"y": random.integers(0, 3, 600), "g": np.arange(600) % 2, "w": np.ones(600)}
    data["logits"] = random.normal(size=(600, 3)) + np.eye(3)[data["y"]] * data["g"][:, None] * 3
    task = {"truth": "y", "logits": "logits", "metrics": ["roc_auc", "log_loss"]}
    report = decomposed(data, data | {"w": 1 + 3 * data["g"]}, task, 0.9, resample=True)
    assert (parts_of(report, "mix")[0] > 0.05).all()
    assert np.nanmax(np.abs(parts_of(report, "within"))) < 1e-12


def test_queries_are_reweighted_by_their_own_number():
    def run(lengths):
        query = np.arange(4).repeat(lengths)
        first = np.r_[True, np.diff(query) > 0]
        data = {"q": query, "g": query // 2, "y": first, "p": np.where(query < 2, first, ~first)}
        return fm.evaluate(data, truth="y", score="p", query="q", by="g", metrics="hit_rate@1")

    row = run([9, 9, 2, 2]).report(baseline=run([2, 2, 2, 2]), decompose=True).rows[0]
    assert row["hit_rate@1_mix"] == row["hit_rate@1_within"] == 0


@pytest.mark.filterwarnings("ignore:there are segments")
def test_merged_scores_make_the_parts_approximate():
    task = {"truth": "y", "score": "old", "metrics": "roc_auc"}
    with pytest.warns(fm.ApproximationWarning, match="roc_auc_mix"):
        binned = decomposed(BEFORE, NOW, task, 0.9, max_bins=64, resample="customer").rows[0]
    exact = decomposed(BEFORE, NOW, task).rows[0]
    assert binned["roc_auc_mix"] == pytest.approx(exact["roc_auc_mix"], abs=0.003)


def test_refusals():
    task = {"truth": "amount", "estimate": ["new", "old"]}
    evaluation = fm.evaluate(NOW, **task, breakdowns=["g", "kind"])
    for options, message in [
        ({"baseline": "old"}, "decompose needs an earlier evaluation"),
        ({}, "needs the segments of one breakdown"),
        ({"by": []}, "needs the segments of one breakdown"),
        ({"by": "g", "ratio": True}, "give decompose or ratio, but not both"),
        ({"by": "g", "metrics": "max_error"}, "can be reweighted, unlike 'max_error'"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluation.report(**{"baseline": evaluation, "decompose": True} | options)


@pytest.mark.slow
def test_intervals_cover():
    for part in gaps.part_coverage(600, 80):
        assert 0.92 <= part.mean() <= 0.99
