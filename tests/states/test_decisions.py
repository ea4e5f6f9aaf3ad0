"""Thresholds against brute force."""

import contextlib
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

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


CELLS = [(1, True), (0, True), (1, False), (0, False)]  # class and side of tp, fp, fn and tn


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


def test_confidence_holds_recall_to_its_one_sided_bound():
    data = make_data(400)
    y, scores = data["label"], data["score"].round(2)

    def allowed(tp, fp, fn, tn):
        test = stats.binomtest(tp, tp + fn, alternative="greater")
        return test.proportion_ci(0.95, "wilson").low >= 0.6

    ours = (
        fm.Ranking().update(y, scores).best_threshold("precision", min_recall=0.6, confidence=0.95)
    )
    assert ours == brute_force(y, scores, OBJECTIVES["precision"], allowed)


@pytest.mark.parametrize(
    ("n_rows", "decimals", "precision", "limit"),
    [(1000, 9, 0.48, 0.5), (5000, 9, 0.499, 0.5), (2000, 1, 0.499, 0.5), (3000, 9, 0.0199, 0.02)],
)
def test_confidence_allows_for_the_search(n_rows, decimals, precision, limit):
    random, found = np.random.default_rng(0), 0
    for _ in range(400):
        y, scores = random.random(n_rows) < precision, random.random(n_rows).round(decimals)
        with contextlib.suppress(ValueError):
            fm.Ranking().update(y, scores).best_threshold(min_precision=limit, confidence=0.95)
            found += 1
    assert found / 400 <= 0.08


def test_confidence_still_finds_a_threshold_near_the_true_one():
    data = make_data(200_000)
    state = fm.Ranking().update(data["label"], data["score"])
    cut = state.best_threshold("recall", min_precision=0.7, confidence=0.95)
    assert 0.7 < state.at(cut).precision() < 0.715


@pytest.mark.parametrize("seed", range(25))
def test_extreme_weights_match_brute_force(seed):
    random = np.random.default_rng(seed)
    y, scores = np.arange(12) % 2, random.permutation(12)
    weights = random.integers(1, 9, 12) * np.where((scores > 8) & (y == 1), 10**17, 1)
    state = fm.Ranking().update(y, scores, weights.astype(float))
    cuts = [math.inf, *range(11, -1, -1)]
    exact = [
        [sum(weights[(y == c) & ((scores >= cut) == above)].tolist()) for c, above in CELLS]
        for cut in cuts
    ]
    costs = [fp + 3 * fn for _, fp, fn, _ in exact]
    assert state.cheapest_threshold(1, 3) == cuts[costs.index(min(costs))]
    for name in ("accuracy", "recall"):
        values = [OBJECTIVES[name](*counts) for counts in exact]
        assert state.best_threshold(name) == cuts[values.index(max(values))]
    losses = [1 - OBJECTIVES["f1"](*counts) for counts in exact]
    assert losses[cuts.index(state.best_threshold("f1"))] <= min(losses) * (1 + 1e-14)
    assert state.best_threshold("precision", min_recall=1) <= scores[y == 1].min()
    tns, fps, fns, tps, _ = fm.confusion_matrix_at_thresholds(y, scores, sample_weight=weights)
    np.testing.assert_allclose(np.c_[tps, fps, fns, tns], np.array(exact[1:], float), rtol=1e-15)
    _, fnr, thresholds = fm.det_curve(y, scores, sample_weight=weights)
    expected = [exact[cuts.index(cut)][2] / exact[0][2] for cut in thresholds]
    np.testing.assert_allclose(fnr, expected, rtol=1e-15)


@pytest.mark.parametrize("seed", range(10))
def test_equal_weights_choose_as_no_weights_do(seed):
    data = make_data(2000, seed)
    plain, weighted = (
        fm.Ranking().update(data["label"], data["score"], w) for w in (None, np.full(2000, 0.1))
    )
    half = np.count_nonzero(data["label"]) // 2 / np.count_nonzero(data["label"])
    for choose in [
        lambda state: state.cheapest_threshold(),
        lambda state: state.best_threshold("accuracy"),
        lambda state: state.best_threshold("precision", min_recall=half),
    ]:
        assert choose(weighted) == choose(plain)
