"""Thresholds against brute force, and intervals against simulation."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import integrate, stats

import fastmetrics as fm
from tests import oracles
from tests.registry import make_data


def signed_square_of_mcc(tp, fp, fn, tn):
    top = tp * tn - fp * fn
    return Fraction(top * abs(top), (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


OBJECTIVES = {
    "f1": lambda tp, fp, fn, tn: Fraction(2 * tp, 2 * tp + fp + fn),
    "youden": lambda tp, fp, fn, tn: Fraction(tp, tp + fn) - Fraction(fp, fp + tn),
    "precision": lambda tp, fp, fn, tn: Fraction(tp, tp + fp),
    "recall": lambda tp, fp, fn, tn: Fraction(tp, tp + fn),
    "accuracy": lambda tp, fp, fn, tn: tp + tn,
    "mcc": signed_square_of_mcc,
}


def brute_force(y, scores, objective, allowed=lambda *counts: True):
    candidates = []
    for threshold in [math.inf, *set(scores.tolist())]:
        counts = oracles.counts_at(y, scores, threshold)
        try:
            if allowed(*counts):
                candidates.append((objective(*counts), threshold))
        except ZeroDivisionError:
            continue
    return max(candidates)[1]


@pytest.mark.parametrize("seed", range(25))
def test_thresholds_match_brute_force(seed):
    data = make_data(40, seed)
    y, scores = data["label"], data["score"].round(1)
    state = fm.Ranking().update(y, scores)
    for name, objective in OBJECTIVES.items():
        assert state.best_threshold(name) == brute_force(y, scores, objective)
        assert state.best_threshold(name, max_fpr=0.75, min_recall=0.5) == brute_force(
            y, scores, objective, lambda tp, fp, fn, tn: fp <= 3 * tn and tp >= fn
        )
    assert state.cheapest_threshold(1, 3) == brute_force(
        y, scores, lambda tp, fp, fn, tn: -fp - 3 * fn
    )


def test_an_impossible_constraint_names_the_best():
    with pytest.raises(ValueError, match="min_precision=0.9: the best precision .* is 0.666667"):
        fm.Ranking().update([0, 1, 1, 0], [4, 3, 2, 1]).best_threshold(min_precision=0.9)


def test_confidence_applies_to_the_one_sided_bound():
    data = make_data(400)
    y, scores = data["label"], data["score"].round(2)

    def allowed(tp, fp, fn, tn):
        return (
            tp
            and stats.binomtest(tp, tp + fp, alternative="greater")
            .proportion_ci(0.95, "wilson")
            .low
            >= 0.6
        )

    ours = (
        fm.Ranking().update(y, scores).best_threshold("recall", min_precision=0.6, confidence=0.95)
    )
    assert ours == brute_force(y, scores, OBJECTIVES["recall"], allowed)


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
