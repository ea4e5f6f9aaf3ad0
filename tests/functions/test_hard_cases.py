"""Inputs that trip metric libraries, each with its exact answer."""

import decimal
import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy import float16, float32, int64, uint8
from scipy import sparse

import fastmetrics as fm
from tests import oracles

BIG = 2**53
WIDE = pd.array([BIG, BIG + 1], dtype="Int64")
MANY = np.arange(50000)
CASES = {
    "ties": (lambda: fm.roc_auc_score([1, 0, 1, 0, 1], [0.9, 0.9, 0.9, 0.2, 0.2]), 7 / 12),
    "signed zero": (lambda: fm.roc_auc_score([1, 0, 0, 1], [0.0, -0.0, -0.0, 0.0]), 1 / 2),
    "near ties": (lambda: fm.roc_auc_score([0, 1, 0, 1], BIG + np.arange(4)), 3 / 4),
    "near ties in a state": (
        lambda: (
            fm.Ranking()
            .update([0, 1], [BIG, BIG + 1])
            .update([0, 1], [BIG + 2, BIG + 3])
            .update([0], [1.0])
            .roc_auc()
        ),
        5 / 6,
    ),
    "lowest unsigned score": (lambda: fm.roc_auc_score([0, 1, 1, 0], np.uint64([0, 3, 2, 1])), 1),
    "lowest signed score": (lambda: fm.roc_auc_score([0, 1, 1, 0], [-(2**63), 3, 2, 1]), 1),
    "logits": (lambda: fm.roc_auc_score([0, 1, 0, 1, 1], float32([40, 41, 42, 43, 44])), 5 / 6),
    "PR area": (lambda: fm.average_precision_score([0, 0, 0, 1, 0, 0, 0, 0], [0.3] * 8), 1 / 8),
    "direction": (lambda: fm.roc_auc_score([1, 1, 0, 1, 0], [0.1, 0.2, 0.3, 0.4, 0.5]), 1 / 6),
    "zero weight": (
        lambda: fm.average_precision_score([0, 1, 0, 1], [7, 6, 4, 2], sample_weight=[0, 2, 1, 1]),
        11 / 12,
    ),
    "no threshold at zero weight": (
        lambda: fm.roc_curve([0, 1, 0], [7, 6, 4], sample_weight=[0, 2, 1])[2],
        [np.inf, 6, 4],
    ),
    "float32 counts": (
        lambda: fm.confusion_matrix(
            [1, 1, 1, 1, 0], [1, 1, 1, 1, 0], sample_weight=float32([2**24, 1, 1, 1, 1])
        ),
        [[1, 0], [0, 16777219]],
    ),
    "pair overflow": (
        lambda: fm.roc_auc_score([1, 0, 1, 0], [9, 6, 4, 1], sample_weight=int64([4 * 10**9] * 4)),
        3 / 4,
    ),
    "zero division": (lambda: fm.f1_score([1, 1, 0, 0, 0], [0, 0, 1, 0, 0], zero_division=1.0), 0),
    "late classes": (
        lambda: (
            fm.Confusion()
            .update([0, 0], [0, 0])
            .update([3, 3], [3, 3])
            .update([7], [3])
            .f1(average="macro")
        ),
        3 / 5,
    ),
    "narrow labels": (
        lambda: fm.confusion_matrix(uint8([0, 200, 255, 255]), uint8([255, 200, 0, 255])),
        [[0, 0, 1], [0, 1, 0], [1, 0, 1]],
    ),
    "wide labels": (lambda: fm.accuracy_score(WIDE, WIDE[::-1]), 0),
    "signed against unsigned": (lambda: fm.accuracy_score(int64([-1]), np.uint64([2**64 - 1])), 0),
    "float against wide labels": (lambda: fm.accuracy_score([float(BIG)], [BIG + 1]), 0),
    "object labels": (
        lambda: fm.confusion_matrix(np.array([0, 1, 1], object), [0, 1, 0]),
        [[1, 0], [1, 1]],
    ),
    "many classes": (
        lambda: fm.f1_score(MANY, MANY.clip(max=39999), average="macro"),
        40007 / 50010,
    ),
    "narrow values": (
        lambda: fm.mean_squared_error(float16([0, 300, 600]), float16([300, 0, 600])),
        60000,
    ),
    "unsigned values": (lambda: fm.max_error(uint8([0]), uint8([1])), 1),
    "wide values": (lambda: fm.max_error([2**62], [2**62 + 1]), 1),
    "wide target": (lambda: fm.r2_score(2**62 + np.arange(3), 2**62 + int64([0, 1, 3])), 1 / 2),
    "wide groups": (lambda: fm.anova_f_test(2**62 + np.arange(6), [0, 0, 0, 1, 1, 1])[0], 13.5),
    "cancellation": (
        lambda: fm.r2_score(float32([1e7, 1e7 + 1, 1e7 + 1]), float32([1e7, 1e7, 1e7 + 1])),
        -1 / 2,
    ),
    "constant target": (lambda: fm.r2_score([0.1, 0.1, 0.1], [0.1, 0.1, 0.2]), 0),
    "constant where weighted": (
        lambda: fm.r2_score([9, 0.1, 0.1, 0.1], [0, 0.1, 0.1, 0.2], sample_weight=[0, 1, 3, 7]),
        0,
    ),
    "column vector": (lambda: fm.mean_squared_error([1, 4, 6], [[2], [4], [8]]), 5 / 3),
    "far groups": (lambda: fm.f_oneway([0, 1, 2], [1e9, 1e9 + 1, 1e9 + 2])[0], 1.5e18),
    "feature offset": (
        lambda: fm.f_classif(float32([[1], [2], [3], [4], [5], [7]]) + 10000, [0, 0, 0, 1, 1, 1])[
            0
        ],
        10,
    ),
    "extreme scale": (
        lambda: fm.root_mean_squared_error([3e-170, 0], [0, 4e-170]),
        3.535533905932738e-170,
    ),
    "tiny log loss": (lambda: fm.log_loss([0], [1e-13], labels=[0, 1]), -math.log1p(-1e-13)),
    "tiny log error": (lambda: fm.root_mean_squared_log_error([0], [1e-20]), 1e-20),
    "equal weights": (
        lambda: fm.median_absolute_error(
            np.arange(1000), np.zeros(1000), sample_weight=[0.1] * 1000
        ),
        499.5,
    ),
    "weights that balance in decimal": (
        lambda: fm.median_absolute_error([1, 2, 4], [0, 0, 0], sample_weight=[0.1, 0.2, 0.3]),
        3,
    ),
    "a light median": (
        lambda: fm.median_absolute_error([1, 2, 9], [0, 0, 0], sample_weight=[1e17, 1, 1e17]),
        2,
    ),
    "a light miss": (
        lambda: (
            fm.Ranking().update([1, 0, 1, 0], [4, 3, 2, 1], [1e17, 1, 5, 1]).cheapest_threshold()
        ),
        2,
    ),
    "narrow probabilities": (
        lambda: fm.log_loss([1, 0], float16([1e-4, 0])),
        -(math.log(float16(1e-4)) + math.log1p(-(2**-23))) / 2,
    ),
    "light negatives": (
        lambda: fm.Confusion().update([1, 0, 0], [1, 0, 1], [1e20, 1, 1]).specificity(),
        1 / 2,
    ),
    "weighted rows of a matrix": (
        lambda: fm.multilabel_confusion_matrix(
            [[1, 0]], [[1, 1]], sample_weight=[3], samplewise=True
        ),
        [[[0, 3], [0, 3]]],
    ),
}


@pytest.mark.parametrize("kind", CASES)
def test_right_value(kind):
    compute, expected = CASES[kind]
    np.testing.assert_allclose(compute(), expected, rtol=1e-15)


@pytest.mark.parametrize("weight", [0.1, 1 / 3, 1e-7, 1e200])
@pytest.mark.parametrize(("n_rows", "n_values"), [(10, 10), (999, 999), (1000, 4), (200_000, 2)])
def test_equal_weights_give_the_plain_median(weight, n_rows, n_values):
    errors = np.random.default_rng(0).permutation(n_rows) % n_values
    weights = np.full(n_rows, weight)
    assert fm.median_absolute_error(errors, 0 * errors, sample_weight=weights) == np.median(errors)


def test_worked_example():
    c = fm.Confusion().update([1, 0, 1, 0], [1, 1, 0, 0], [330, 7, 2, 661])
    assert (c.accuracy(), c.precision(), c.recall(), c.f1()) == (
        0.991,
        330 / 337,
        330 / 332,
        660 / 669,
    )


def test_one_class_warns_at_the_callers_line():
    with pytest.warns(fm.UndefinedMetricWarning, match="only one class") as caught:
        assert math.isnan(fm.roc_auc_score([1, 1, 1], [0.3, 0.6, 0.8]))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: fm.confusion_matrix(["a", np.nan, "b"], ["a", "a", "b"]),
            "missing value .* row 1",
        ),
        (lambda: fm.confusion_matrix([1, "a"], [1, 1]), "among numeric labels at row 1"),
        (lambda: fm.accuracy_score(["0", "1"], [0, 1]), "mix text and numeric"),
        (lambda: fm.f1_score([0, 1], [0, 0.7]), "y_pred has a continuous value .* row 1"),
        (lambda: fm.confusion_matrix(MANY, MANY), "multilabel_confusion_matrix"),
        (lambda: fm.roc_curve([0, 1], [1, 2], pos_label=2), "pos_label is 2"),
        (lambda: fm.log_loss([0, 1], [0.5, 1.5]), "outside 0 to 1 .* row 1"),
        (lambda: fm.hamming_loss([[0, 1], [2, 1]], [[0, 1], [1, 1]]), "row 1, column 0"),
        (lambda: fm.mean_squared_log_error([1, 1], [1, -1]), "y_pred .* row 1"),
        (lambda: fm.mean_squared_error([-1e308], [1e308]), "overflow"),
        (lambda: fm.roc_auc_score([0, 1], [2**70, 2**70 + 1]), "cannot tell .* row 1"),
        (lambda: fm.r2_score([np.ma.array([1, 9], mask=[0, 1])] * 2, np.eye(2)), "masked"),
        (lambda: fm.f1_score([0, 1], [1, 1], sample_weight=[5e-324] * 2), "so small"),
        (lambda: fm.r2_score([1j, 2], [1, 2]), "complex"),
    ],
)
def test_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_perfect_feature():
    (statistic,), (pvalue,) = fm.f_regression([[1], [2], [4], [8]], [1, 2, 4, 8])
    assert 1e15 < statistic < np.inf
    assert pvalue < 1e-15


@pytest.mark.parametrize(
    ("offset", "scale"), [(0, 1), (1e12, 1), (0, 1e-170), (0, 1e170), (1e-158, 1e-170)]
)
@pytest.mark.parametrize("outlier", [0, 1e4])
@pytest.mark.slow
def test_thirteen_digits_at_any_offset_and_scale(offset, scale, outlier):
    random = np.random.default_rng(0)
    groups = random.integers(0, 5, 5000)
    true = groups + random.normal(size=5000)
    true[0] += outlier
    true, pred = offset + scale * true, offset + scale * (true + random.normal(0, 0.5, 5000))
    weights = random.random(5000) * (random.random(5000) < 0.9)
    shards = np.split(random.permutation(5000), [1, 4, 700, 3100])
    r2, f = oracles.r2(true, pred), oracles.one_way_f(true, groups)
    for ours, exact in [
        (fm.r2_score(true, pred), r2),
        (sum(fm.Residuals().update(true[s], pred[s]) for s in shards).r2(), r2),
        (fm.r2_score(true, pred, sample_weight=weights), oracles.r2(true, pred, weights)),
        (fm.regression_f_test(true, pred, n_predictors=1)[0], r2 / (1 - r2) * 4998),
        (fm.anova_f_test(true, groups)[0], f),
        (fm.f_oneway(*(true[groups == g] for g in range(5)))[0], f),
        (sum(fm.Anova().update(true[s], groups[s]) for s in shards).f_test()[0], f),
        (fm.f_regression(true[:, None], pred)[0][0], oracles.line_f(true, pred)),
    ]:
        assert abs(Fraction(ours) / exact - 1) < 1e-13


def test_nested_f_test_matches_least_squares():
    random = np.random.default_rng(1)
    X = np.column_stack([np.ones(60), random.normal(size=(60, 3))])
    y = X @ [1, 2, 0.4, 0] + random.normal(size=60)
    reduced, full = (X[:, :k] @ np.linalg.lstsq(X[:, :k], y)[0] for k in (2, 4))
    test = fm.nested_f_test(y, reduced, full, n_predictors=(1, 3))
    assert test.df == (2, 56)
    assert test.statistic == pytest.approx(
        float(oracles.mse(y, reduced) / oracles.mse(y, full) - 1) * 28
    )
    assert test.pvalue == pytest.approx((1 + test.statistic / 28) ** -28)  # exact for 2 and 56
    with pytest.warns(fm.UndefinedMetricWarning, match="F is negative"):
        assert fm.nested_f_test(y, full, reduced, n_predictors=(1, 3)).pvalue == 1


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs an extended long double")
def test_wide_numbers_beside_floats():
    frame = pd.DataFrame({"a": 2**60 + np.arange(6), "b": np.arange(6.0)})
    np.testing.assert_allclose(fm.f_classif(frame, [0, 0, 0, 1, 1, 1])[0], 13.5)
    x, y = [1, 0, 1, 0, 0], 2**60 + int64([10, 0, 7, 0, 1])
    ours = fm.f_regression(sparse.csr_array(np.c_[x]), y)[0]
    np.testing.assert_allclose(ours, float(oracles.line_f(x, y)))
    with pytest.raises(ValueError, match="infinite .* row 1"):
        fm.Ranking().update([0, 1], np.array(["1", "1e400"], np.longdouble))


def test_the_log_error_keeps_its_digits_at_every_scale():
    sizes = [-1 + 2**-53, -0.3, -1e-17, 0, 1e-200, 1e-9, 0.33, 0.5, 1, 7, 1e16, 2e299, 1e300, 1e308]
    values = [*sizes, *(x * (1 - 2**-40) for x in sizes)]
    with decimal.localcontext(prec=260):
        logs = [(1 + decimal.Decimal(x)).ln() for x in values]
        for (t, log_t), (p, log_p) in itertools.product(zip(values, logs, strict=True), repeat=2):
            expected = float(abs(log_p - log_t))
            assert fm.root_mean_squared_log_error([t], [p]) == pytest.approx(expected, 2e-15, 0)
    for bad in (np.nan, np.inf, -np.inf, -1, -2):
        for other in (0, 5, 1e308, bad):
            for pair in itertools.permutations([[0.0, bad], [0.0, other]]):
                with pytest.raises(ValueError, match="row 1"):
                    fm.mean_squared_log_error(*pair)
