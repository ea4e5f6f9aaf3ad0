import pickle

import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from tests import oracles


@pytest.mark.parametrize(("n", "decimals"), [(30, 0), (300, 1), (5000, 9), (5000, 1)])
def test_delong_matches_all_pairs(n, decimals):
    random = np.random.default_rng(n)
    y = random.integers(0, 2, n)
    a, b = (y + random.normal(size=(2, n))).round(decimals)
    gaps = oracles.wins(y, a) - oracles.wins(y, b)
    z = gaps.mean() / np.sqrt(oracles.delong_variance(gaps))
    test = pickle.loads(pickle.dumps(fm.delong_test(y, a, b)))
    assert tuple(test) == pytest.approx((z, 2 * stats.norm.sf(abs(z))), rel=1e-9)
    assert test.difference.estimate == pytest.approx(gaps.mean(), rel=1e-12)
    for (estimate, low, _), wins in [
        (fm.Ranking().update(y, a).interval("roc_auc"), oracles.wins(y, a)),
        (test.difference, gaps),
    ]:
        variance = ((estimate - low) / stats.norm.ppf(0.975)) ** 2
        if n == 30:  # too few rows are out of order
            assert variance > oracles.delong_variance(wins)
        else:
            assert variance == pytest.approx(oracles.delong_variance(wins), rel=1e-9)


def test_identical_models_give_p_of_one():
    y, model = [0, 0, 1, 1, 1], [0, 1, 1, 0, 1]
    assert (
        tuple(fm.delong_test(y, model, model)) == tuple(fm.mcnemar_test(y, model, model)) == (0, 1)
    )


@pytest.mark.parametrize(("only_a", "only_b"), [(0, 5), (7, 7), (30, 12), (1100, 1000)])
def test_mcnemar_matches_the_binomial_test(only_a, only_b):
    a, b = np.repeat([[1, 0, 1], [0, 1, 1]], [only_a, only_b, 50], axis=1)
    test = fm.mcnemar_test(np.ones_like(a), a, b)
    exact = stats.binomtest(only_a, only_a + only_b).pvalue
    assert test.pvalue == pytest.approx(exact, rel=1e-3 if only_a > 1000 else 1e-12)
    assert test.difference.estimate == (only_a - only_b) / len(a)
