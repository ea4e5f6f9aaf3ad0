"""Deviances against decimal arithmetic, and the corners of the D² scores."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest

import fastmetrics as fm


def exact_deviance(t, p, power):
    with localcontext(prec=80):
        t, p, a, b = Decimal(t), Decimal(p), 2 - Decimal(power), 1 - Decimal(power)
        if b == 0:
            return float(2 * ((t * (t / p).ln() if t else 0) - t + p))
        if a == 0:
            return float(2 * (t / p - 1 - (t / p).ln()))
        return float(2 * (max(t, 0) ** a / (a * b) - t * p**b / b + p**a / a))


@pytest.mark.parametrize("power", [-3, -0.5, 1, 1 + 1e-9, 1.3, 1.5, 1.7, 2 - 1e-9, 2, 2.5, 3, 7])
def test_each_row_keeps_its_digits(power):
    random = np.random.default_rng(0)
    p = 10 ** random.uniform(-9, 9, 300)
    t = p * np.exp(random.choice([-1, 1], 300) * 10 ** random.uniform(-14, 1.3, 300))
    if power < 2:
        t[:20] *= 0 if power > 0 else -1
    if 1 <= power < 1.9 or power == 2:
        t[-4:], p[-4:] = [5e-324, 1e-310, 1e305, 1e-200], [1, 3e-310, 1.1e305, 1e100]
    name, data = f"tweedie_deviance@{power}", {"t": t, "p": p, "row": np.arange(300)}
    found = fm.evaluate(data, truth="t", estimate="p", by="row", metrics=name).report().columns
    expected = [exact_deviance(*row, power) for row in zip(t, p, strict=True)]
    np.testing.assert_allclose(found[name][1:], expected, rtol=2e-12)
    assert fm.mean_tweedie_deviance(p, p, power=power) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.mean_gamma_deviance([0, 1], [1, 4]), "y_true has a value of 0 or less.* row 0"),
        (lambda: fm.mean_poisson_deviance([0, 1], [1, 0]), "y_pred has a value of 0.* row 1"),
        (lambda: fm.d2_tweedie_score([1, -1], [1, 1], power=1), "y_true has a negative.* row 1"),
        (lambda: fm.mean_tweedie_deviance([1], [1], power=0.5), "power must"),
        (lambda: fm.mean_tweedie_deviance([1e200], [1], power=-1), "overflow"),
        (lambda: fm.ndcg_score([1, 0], [1, 0]), "must be a matrix"),
        (lambda: fm.coverage_error([[0, 2]], [[1, 2]]), "row 0, column 1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_d2_where_no_constant_can_be_beaten():
    for function, arguments, options, expected in [
        (fm.d2_tweedie_score, ([0.1] * 3, [0.1, 0.2, 0.1]), {"power": 1}, -math.inf),
        (fm.d2_tweedie_score, ([2, 2], [2, 2]), {}, math.nan),
        (fm.d2_log_loss_score, ([1, 1], [0.5, 0.5]), {"labels": [0, 1]}, -math.inf),
        (fm.d2_brier_score, ([1, 1], [0.5, 0.5]), {}, -math.inf),
        (fm.d2_pinball_score, ([1], [2]), {}, math.nan),
    ]:
        with pytest.warns(fm.UndefinedMetricWarning):
            np.testing.assert_equal(function(*arguments, **options), expected)
