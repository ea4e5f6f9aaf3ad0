"""Correlations, the normalised Gini, quadratic kappa, and the names that formulas had first."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import fastmetrics as fm
from tests import units
from tests.oracles import exact
from tests.tables import by_name

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def evaluate(name, y, p, **more):
    data = {"y": y, "p": p} | more
    return fm.evaluate(data, truth="y", estimate="p", metrics=name, **{key: key for key in more})


def value(name, *columns, **more):
    return evaluate(name, *columns, **more).report().rows[0][name]


def test_values_worked_by_hand():
    assert value("spearman", [1, 1, 2, 3], [2, 1, 1, 1]) == pytest.approx(-0.54433, abs=1e-5)
    shards = evaluate("pearson", [0, 1], [1, 0]) + evaluate("pearson", [10, 11], [11, 10])
    assert shards.report().rows[0]["pearson"] == pytest.approx(99 / 101, rel=1e-15)
    y, p, w = np.array([[4, 0, 1], [2, 2, 1], [1, 1, 2]])
    for order in ([0, 1, 2], [1, 2, 0], [2, 1, 0]):
        assert value("normalized_gini", y[order], p[order], weight=w[order]) == pytest.approx(1 / 3)


@pytest.mark.parametrize("n", [50, 300_000])
def test_against_scipy_and_the_gini_of_the_auc(n):
    random = np.random.default_rng(0)
    y = random.normal(size=n).round(1)
    p, halves = (y + random.normal(size=n)).astype(np.float32), np.arange(n) % 2
    for name, function in [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)]:
        parts = (slice(None), halves == 0, halves == 1)
        expected = [function(y[rows], p[rows].astype(float)).statistic for rows in parts]
        found = evaluate(name, y, p, by=halves).report().columns[name]
        np.testing.assert_allclose(found, expected, 1e-12)
    assert value("normalized_gini", y > 0, p) == pytest.approx(2 * fm.roc_auc_score(y > 0, p) - 1)


@pytest.mark.parametrize(
    ("offset", "scales"),
    [(1e12, (1, 1)), (0, (1e-170, 1e-170)), (0, (1e170, 1e-170)), (2**60, None)],
)
def test_pearson_keeps_its_digits(offset, scales):
    random = np.random.default_rng(0)
    y, noise = random.normal(size=(2, 700))
    if scales:
        y, p = offset + y * scales[0], offset + (y + noise) * scales[1]
    else:
        y, p = (offset + (100 * own).astype(np.int64) for own in (y, y + noise))
    w, by = random.random(700), np.arange(700) % 3
    expected = (
        by_name.pearson(list(zip(exact(y), exact(p), exact(w), strict=True))) if offset else None
    )
    expected = expected or by_name.value_of("pearson", y / scales[0], p / scales[1], w)
    stream = pa.table({"y": y, "p": p, "w": w, "by": by}).to_reader(90)
    streamed = fm.evaluate(stream, truth="y", estimate="p", weight="w", by="by", metrics="pearson")
    found = value("pearson", y, p, weight=w), streamed.report().rows[0]["pearson"]
    assert found == pytest.approx((expected, expected), rel=1e-13)


@pytest.mark.parametrize("name", ["pearson", "spearman", "normalized_gini"])
def test_a_constant_truth_is_undefined_and_huge_weights_are_not(name):
    assert np.isnan(value(name, [0.1] * 3 + [5], [1, 2, 3, 4], weight=[0.1, 0.2, 0.7, 0]))
    assert value(name, [1, 2, 3], [3, 2, 1], weight=[1e200] * 3) == pytest.approx(-1)


def test_held_rows_are_copies_and_exact():
    y, p = np.arange(4.0), np.arange(4.0)
    evaluation, p[:] = evaluate("spearman", y, p), -p
    assert evaluation.report().rows[0]["spearman"] == pytest.approx(1)
    with pytest.raises(ValueError, match="row 1: column 'y' has an integer beyond 2..53"):
        evaluate("spearman", [0, 2**53 + 1], [1, 2])


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["pearson", "normalized_gini", "median_absolute_error"])
def test_intervals_cover(metric):
    assert all(0.92 <= share <= 0.98 for share in units.pooled_coverage(metric, 1000, 1200))


@pytest.mark.parametrize("labels", [["low", "medium", "high"], [1, 2, 4]])
def test_quadratic_kappa_doubts_a_scale_that_is_not_plain(labels):
    data = {"y": labels, "p": labels[1:] + labels[:1]}
    with pytest.warns(UserWarning, match="takes these classes as evenly spaced"):
        found = fm.evaluate(data, truth="y", predicted="p", metrics="quadratic_kappa").report()
    expected = fm.cohen_kappa_score(*data.values(), weights="quadratic")
    assert found.rows[0]["quadratic_kappa"] == pytest.approx(expected)
    with pytest.warns(UserWarning, match="takes these classes as evenly spaced"):
        fm.Metrics("quadratic_kappa").update(data["y"], predicted=data["p"]).compute()


def test_the_macro_fnr_and_its_interval_leave_out_a_class_that_is_only_predicted():
    data = {"y": [0, 1] * 400, "p": [0, 1, 0, 2] * 200}
    row = fm.evaluate(data, truth="y", predicted="p", metrics="fnr").report(ci=0.95).rows[0]
    assert 0.2 < row["fnr_low"] < row["fnr"] == 0.25 < row["fnr_high"] < 0.3


@pytest.mark.parametrize(
    ("keyword", "names"),
    [
        ("predicted", ["fnr", "quadratic_kappa"]),
        ("probabilities", ["perplexity"]),
        ("estimate", ["mase", "pearson", "spearman", "normalized_gini", "median_absolute_error"]),
        ("estimate", ["rmsse", "pinball", "wql", "coverage", "abs_error", "n_units"]),
    ],
)
def test_a_formula_may_still_have_the_name_of_a_later_metric(keyword, names):
    formulas = [f"{name} = mean(truth) + 7" for name in names]
    evaluation = fm.evaluate(
        {"y": [0, 1], "p": [0, 1]}, truth="y", **{keyword: "p"}, metrics=formulas
    )
    assert [evaluation.report(metrics=name).rows[0][name] for name in names] == [7.5] * len(names)
