"""Intervals against simulation, and on samples that show too little."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import fastmetrics as fm
from tests import simulations
from tests.registry import make_data


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_wilson_matches_scipy(hits):
    ours = fm.Confusion().update([1] * 20, np.arange(20) < hits).interval("recall", 0.9)
    assert ours == pytest.approx(
        (hits / 20, *stats.binomtest(hits, 20).proportion_ci(0.9, "wilson"))
    )


def test_intervals_are_seeded_and_refuse_weights():
    data = make_data(6000)
    for state, metric in [
        (fm.Confusion().update(data["class"], data["guess"]), "mcc"),
        (fm.Ranking().update(data["label"], data["score"]), "average_precision"),
    ]:
        estimate, low, high = state.interval(metric, seed=1)
        assert low < estimate == getattr(state, metric)() < high
        assert (
            state.interval(metric, seed=1)
            == (estimate, low, high)
            != state.interval(metric, seed=2)
        )
        with pytest.raises(ValueError, match="needs unweighted rows"):
            state.update([1], [1], [2]).interval(metric)


def true_values():
    """For scores that are normal around 1.2 * label, with 30% positive, cut at 1."""
    sf = stats.norm.sf
    tp, fp = 0.3 * sf(-0.2), 0.7 * sf(1)
    population = fm.Confusion().update([1, 0, 1, 0], [1, 1, 0, 0], [tp, fp, 0.3 - tp, 0.7 - fp])
    values = {
        name: getattr(population, name)()
        for name in ("accuracy", "precision", "recall", "specificity", "f1", "mcc")
    }
    values["average_precision"] = integrate.quad(
        lambda t: stats.norm.pdf(t - 1.2) / (1 + 0.7 * sf(t) / (0.3 * sf(t - 1.2))), -8, 9
    )[0]
    values["roc_auc"] = sf(-1.2 / math.sqrt(2))
    values["delong"] = values["roc_auc"] - sf(-1.2 / 2)
    values["mcnemar"] = (
        values["accuracy"] - 0.3 * sf(-0.2 / math.sqrt(2)) - 0.7 * sf(-1 / math.sqrt(2))
    )
    return values


@pytest.mark.parametrize(("metric", "truth"), true_values().items())
@pytest.mark.slow
def test_intervals_cover_the_truth(metric, truth):
    random, covered, rounds = np.random.default_rng(0), 0, 1000
    for seed in range(rounds):
        y = random.random(500) < 0.3
        scores = 1.2 * y + random.normal(size=500)
        noisier = scores + random.normal(size=500)
        if metric == "delong":
            _, low, high = fm.delong_test(y, scores, noisier).difference
        elif metric == "mcnemar":
            _, low, high = fm.mcnemar_test(y, scores >= 1, noisier >= 1).difference
        else:
            state = fm.Ranking().update(y, scores)
            _, low, high = (state if hasattr(state, metric) else state.at(1)).interval(
                metric, seed=seed
            )
        covered += low <= truth <= high
    assert 0.93 <= covered / rounds <= 0.97


@pytest.mark.parametrize("metric", simulations.METRICS)
@pytest.mark.parametrize(
    ("positives", "negatives", "auc"),
    [(5, 300, 0.7), (5, 300, 0.999), (10, 1000, 0.95), (30, 30, 0.99), (150, 350, 0.999)],
)
@pytest.mark.slow
def test_small_and_nearly_perfect_samples_are_covered(metric, positives, negatives, auc):
    rounds = 150 if metric == "average_precision" else 400
    assert simulations.coverage(metric, positives, negatives, auc, rounds) >= 0.92


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
@pytest.mark.parametrize(("sizes", "right"), [([8, 8, 8], 0.97), ([200, 200, 6], 0.8)])
@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
@pytest.mark.slow
def test_averages_of_small_classes_are_covered(average, sizes, right):
    random, (true, pred) = np.random.default_rng(0), np.divmod(np.arange(9), 3)
    shares = np.take(sizes, true) * np.where(true == pred, right, (1 - right) / 2) / sum(sizes)
    truth, verdicts = fm.Confusion().update(true, pred, shares).f1(average=average), []
    for _ in range(300):
        cells = random.choice(9, sum(sizes), p=shares)
        _, low, high = (
            fm.Confusion().update(true[cells], pred[cells]).interval("f1", average=average)
        )
        verdicts += [] if math.isnan(low) else [low <= truth <= high]
    assert len(verdicts) > 200
    assert np.mean(verdicts) >= 0.92


def test_four_perfect_rows_pass_no_gate():
    data = {"y": [0, 0, 1, 1], "p": [0.1, 0.2, 0.6, 0.7]}
    report = fm.evaluate(data, truth="y", score="p").report(ci=0.95)
    for metric in ("accuracy", "precision", "recall", "f1", "roc_auc"):
        with pytest.raises(fm.RequirementError):
            report.require(f"{metric}_low>=0.6")
    state = fm.Ranking().update(*data.values())
    for estimate, low, high in [
        state.interval("average_precision"),
        state.at(0.5).interval("mcc"),
        *(state.at(0.5).interval("f1", average=average) for average in ("micro", "weighted")),
    ]:
        assert (estimate, high) == (1, 1)
        assert low < 0.6


def test_missing_five_positives_does_not_show_f1_to_be_zero():
    state = fm.Confusion().update(np.arange(1000) < 5, np.arange(1000) == 5)
    estimate, low, high = state.interval("f1")
    jaccard = stats.binomtest(0, 6).proportion_ci(0.95, "wilsoncc").high
    assert (estimate, low, high) == pytest.approx((0, 0, 2 * jaccard / (1 + jaccard)))
    assert state.interval("mcc").high > 0.3


@pytest.mark.parametrize("metric", ["precision", "recall", "specificity", "f1"])
def test_perfect_classes_leave_some_doubt(metric):
    labels = np.arange(300) % 3
    estimate, low, high = fm.Confusion().update(labels, labels).interval(metric, average="macro")
    assert 0.95 < low < 0.996 < estimate == high == 1


def test_a_constant_score_leaves_some_doubt():
    _, low, high = fm.Ranking().update(np.arange(60) % 2, np.zeros(60)).interval()
    assert low < 0.4 < 0.6 < high


def test_an_average_of_many_small_classes_has_no_interval():
    data = make_data(5000, n_classes=1000)
    state = fm.Confusion().update(data["class"], data["guess"])
    with pytest.warns(fm.UndefinedMetricWarning, match="too few rows each") as caught:
        np.testing.assert_equal(
            tuple(state.interval("f1", average="macro")),
            (state.f1(average="macro"), np.nan, np.nan),
        )
    assert len(caught) == 1
    estimate, low, high = state.interval("f1", average="micro")
    assert estimate - 0.02 < low < estimate < high < estimate + 0.02


def test_delong_on_a_handful_of_rows():
    with pytest.warns(fm.UndefinedMetricWarning, match="no variance"):
        test = fm.delong_test([0, 0, 1, 1], [1, 2, 3, 4], [4, 3, 2, 1])
    np.testing.assert_equal([*test, *test.difference], [np.nan, np.nan, 1, np.nan, np.nan])
    assert fm.delong_test([0, 0, 1, 1], [1, 2, 3, 4], [2, 1, 4, 3]).difference.low < -0.5
    test = fm.delong_test([0, 0, 0, 1, 1, 1], [1, 2, 3, 4, 5, 6], [6, 5, 3, 4, 2, 1])
    assert test.pvalue >= 2 / math.comb(6, 3)
    assert fm.delong_test([0] * 1000 + [1] * 2, range(1002), [*range(1000), 500, 501]).pvalue > 0.4
    assert fm.delong_test([0, 1] * 50, range(100), range(100)).difference.low < -0.01


def test_a_class_with_one_score_shows_no_spread():
    assert fm.Ranking().update([0] * 30 + [1] * 1000, [0] * 1020 + [1] * 10).interval().low < 0.5


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_no_hit_at_all_leaves_some_doubt(average):
    state = fm.Confusion().update([0, 1, 2] * 30, [1, 2, 0] * 30)
    assert state.interval("specificity", average=average).high > 0.52
