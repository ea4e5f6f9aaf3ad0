"""The sweep against NumPy's sort, on every route through it."""

from fractions import Fraction

import numpy as np
import pytest

import fastmetrics as fm
from tests import oracles
from tests.registry import assert_close, awkward_scores


def shapes(n):
    random = np.random.default_rng(n)
    ends = np.iinfo(np.int64)
    return awkward_scores(n) | {
        "all tied": np.zeros(n),
        "few": random.integers(0, 20, n) / 8 - 1,
        "few in the sample only": np.where(random.random(n) < 0.8, 1, random.random(n)),
        "tied in tens": random.integers(0, n // 10 + 2, n).astype(np.float32),
        "float32": np.append([0.0, -0.0, 1e-45], random.normal(size=n - 3)).astype(np.float32),
        "dense float32": (1 + random.normal(size=n) * n * 1e-7).astype(np.float32),
        "float32 about zero": (random.integers(-n, n, n) * 1.5e-45).astype(np.float32),
        "subnormal": random.integers(-n, n, n) * 5e-324,
        "geometric gaps": 1 + 2.0 ** -random.integers(1, 52, n) * random.integers(1, 9, n),
        "int64 ends": random.choice([ends.min, ends.max - 40], n) + random.integers(0, 41, n),
        "unsigned ranks": random.permutation(n).astype(np.uint64),
        "uint64": random.integers(0, 2**64, n, dtype=np.uint64),
    }


@pytest.mark.parametrize("n", [7, 300, 4097, 300_000])
@pytest.mark.parametrize("share", [0.3, 0.9])
@pytest.mark.slow
def test_every_shape_of_scores(n, share):
    random = np.random.default_rng(0)
    y = np.append([0, 1], random.random(n - 2) < share)
    weights = random.integers(0, 4, n)
    weights[:2] = 1
    for name, scores in shapes(n).items():
        distinct, index = np.unique(scores, return_inverse=True)
        tps, fps = (np.bincount(index, side)[::-1].cumsum() for side in (y, 1 - y))
        _, our_fps, _, our_tps, thresholds = fm.confusion_matrix_at_thresholds(y, scores)
        for ours, expected in [(thresholds, distinct[::-1]), (our_tps, tps), (our_fps, fps)]:
            np.testing.assert_array_equal(ours, expected, name)
        state = fm.Ranking().update(y, scores)
        assert (
            fm.roc_auc_score(y, scores)
            == state.roc_auc()
            == float(oracles.roc_auc_by_search(y, scores))
        )
        precision = (np.diff(tps, prepend=0) * tps / (tps + fps)).sum() / tps[-1]
        assert_close(
            [fm.average_precision_score(y, scores), state.average_precision()],
            [precision] * 2,
            1e-13,
        )
        repeated = oracles.roc_auc_by_search(y.repeat(weights), scores.repeat(weights))
        assert_close(fm.roc_auc_score(y, scores, sample_weight=weights), float(repeated), 1e-14)


def test_weighted_area_matches_all_pairs():
    random = np.random.default_rng(1)
    y, scores = random.integers(0, 2, 80), random.integers(0, 30, 80)
    weights = 10.0 ** random.uniform(-30, 30, 80)
    ours = Fraction(fm.roc_auc_score(y, scores, sample_weight=weights))
    assert abs(ours / oracles.roc_auc(y, scores, weights) - 1) < 1e-14


@pytest.mark.parametrize("decimals", [1, 15])
def test_a_late_bad_row_is_found(decimals):
    y, scores = np.arange(300_000) % 2, np.random.default_rng(2).random(300_000).round(decimals)
    with pytest.raises(ValueError, match="more than two classes"):
        fm.roc_auc_score(np.append(y[:-1], 2), scores)
    with pytest.raises(ValueError, match="row 299999"):
        fm.roc_auc_score(y, np.append(scores[:-1], np.nan))
