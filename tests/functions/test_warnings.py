"""Where scikit-learn's number misleads, it is kept, with one warning that says what to do."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics

import fastmetrics as fm
from tests.registry import METRICS, assert_close, make_all_data

pytestmark = pytest.mark.filterwarnings("error")

TESTS = Path(__file__).parents[1]
DATA = make_all_data(2000)
SIZES = ["low", "mid", "high"]
CHANCES = pd.DataFrame([[0.7, 0.2, 0.1], [0.2, 0.5, 0.3], [0.1, 0.3, 0.6]], columns=SIZES)
PAIRED = [metric for metric in METRICS if metric.name != "f_oneway"]


def once(message, call):
    with pytest.warns(UserWarning, match=message) as caught:
        result = call()
    assert [Path(warning.filename).is_relative_to(TESTS) for warning in caught] == [True]
    return result


def indexed(array, index):
    return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, index=index)


def ordered(values):
    return pd.Categorical(values, SIZES, ordered=True)


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        (
            "mean_absolute_error",
            (pd.Series([1, 31]), pd.Series([32, 2], index=[1, 0])),
            {},
            "same index labels in another order.*reindex",
        ),
        (
            "mean_absolute_error",
            (CHANCES, CHANCES[SIZES[::-1]]),
            {},
            "same columns in another order",
        ),
        ("log_loss", (SIZES, CHANCES), {}, "read as the sorted classes 'high', 'low', 'mid'"),
        ("brier_score_loss", (SIZES, pl.from_pandas(CHANCES)), {}, "sorted classes"),
        ("roc_auc_score", (SIZES, CHANCES), {"multi_class": "ovr"}, "sorted classes"),
        ("average_precision_score", (SIZES, CHANCES), {}, "sorted classes"),
        ("top_k_accuracy_score", (SIZES, CHANCES), {}, "sorted classes"),
        (
            "cohen_kappa_score",
            (ordered([*SIZES, "low"]), ordered([*SIZES, "mid"])),
            {"weights": "quadratic"},
            r"pass labels=\['low', 'mid', 'high'\]",
        ),
        (
            "top_k_accuracy_score",
            ([2] * 4, np.full((4, 3), 1 / 3)),
            {"k": 1, "labels": [0, 1, 2]},
            "tied at the cut in 4 of 4 rows",
        ),
        (
            "mean_absolute_percentage_error",
            ([2, 0, 4], [2, 1, 5]),
            {},
            "is 0 in 1 of 3 rows.*row 1",
        ),
        ("mean_absolute_percentage_error", ([0, 2], [1e-14, 2]), {}, "is 0 in 1 of 2 rows"),
        ("r2_score", ([1, 2, 3], [1, 5, 9]), {"sample_weight": [1, 0, 0]}, "only one row"),
        ("explained_variance_score", ([1, 2], [5, 9]), {"sample_weight": [0, 3]}, "only one row"),
    ],
)
def test_the_number_is_kept_with_one_warning(name, arguments, options, message):
    ours = once(message, lambda: getattr(fm, name)(*arguments, **options))
    assert_close(ours, getattr(metrics, name)(*arguments, **options))


@pytest.mark.parametrize("metric", PAIRED, ids=lambda metric: metric.name)
def test_every_function_notices_misaligned_indexes(metric):
    arrays, shuffled = metric.arguments(DATA), np.random.default_rng(0).permutation(2000)
    first, *others = (indexed(array, np.arange(2000)) for array in arrays)
    expected = metric.call(fm, arrays)
    arguments = [indexed(arrays[0], shuffled), *others]
    assert_close(once("another order", lambda: metric.call(fm, arguments)), expected)
    if metric.weighted:
        weights = indexed(DATA["weight"], shuffled)
        once("sample_weight", lambda: metric.call(fm, [first, *others], sample_weight=weights))
    for index in (np.arange(2000), shuffled * 3, [f"id{i}" for i in shuffled]):
        assert_close(metric.call(fm, [indexed(arrays[0], index), *others]), expected)


def test_states_and_tables_notice_misaligned_indexes():
    y, other = pd.Series([0, 1, 1]), pd.Series([0, 1, 1], index=[2, 1, 0])
    for kind in (fm.Confusion, fm.Ranking, fm.Residuals, fm.Anova):
        once("another order", lambda kind=kind: kind().update(y, other))
    once("column 'p'", lambda: fm.evaluate({"y": y, "p": other}, truth="y", score="p"))
    once("y_pred and sample_weight", lambda: fm.f1_score(pl.Series(y), y, sample_weight=other))


def test_aligned_indexes_cost_no_pass(monkeypatch):
    values, equals = np.arange(100_000), pd.Index.equals
    compared = []
    monkeypatch.setattr(pd.Index, "equals", lambda a, b: compared.append(len(b)) or equals(a, b))
    monkeypatch.delattr(pd.Index, "isin")
    split = pd.Series(values, index=values[::-1] * 2)
    assert fm.max_error(split, pd.Series(values, index=values[::-1] * 2)) == 0
    assert fm.max_error(split, pd.Series(values)) == 0
    assert 0 < max(compared) < 1000


@pytest.mark.parametrize("make", [pa.array, lambda v: pl.Series(list(v), dtype=pl.Enum(SIZES))])
def test_ordered_categories_of_other_libraries(make):
    once("ordered", lambda: fm.cohen_kappa_score(SIZES, make(ordered(SIZES)), weights="linear"))


def test_a_state_warns_of_one_row_with_weight():
    state = fm.Residuals().update([1, 2, 3], [1, 5, 9], [1, 0, 0])
    assert once("only one value", lambda: state.r2()) == 1


def test_harmless_neighbours_stay_silent():
    assert fm.log_loss(SIZES, CHANCES[sorted(SIZES)]) == pytest.approx(0.5202, abs=1e-4)
    assert fm.log_loss([0, 1, 2], CHANCES) == pytest.approx(0.5202, abs=1e-4)
    for options in ({}, {"weights": "linear", "labels": SIZES}):
        assert fm.cohen_kappa_score(ordered(SIZES), ordered(SIZES), **options) == 1
    assert fm.cohen_kappa_score(*[pd.Categorical(SIZES, SIZES)] * 2, weights="linear") == 1
    tied = [[0.4, 0.4, 0.2], [0.1, 0.1, 0.8], [0.1, 0.1, 0.8]]
    assert fm.top_k_accuracy_score([0, 1, 2], tied, sample_weight=[1, 0, 1]) == 1
    assert fm.mean_absolute_percentage_error([0, 2], [0, 1]) == 0.25
    assert fm.mean_absolute_percentage_error([0, 2], [1, 1], sample_weight=[0, 1]) == 0.5
    assert fm.r2_score([1, 1, 3], [1, 1, 9], sample_weight=[1, 1, 0]) == 1


def test_undefined_classes_share_one_warning():
    scores, labels = np.tile([0.4, 0.3, 0.2, 0.1], (4, 1)), list("abcd")
    options = {"multi_class": "ovr", "average": None, "labels": labels}
    areas = once("label 'b', 'd'", lambda: fm.roc_auc_score(list("acac"), scores, **options))
    np.testing.assert_equal(areas, [0.5, np.nan, 0.5, np.nan])
    marks = np.array([[1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [1, 1, 0, 0]])
    once("label 2, 3 is", lambda: fm.average_precision_score(marks, scores))
    once("row 1, 2 is", lambda: fm.roc_auc_score(marks, scores, average="samples"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "other",
    [[7, 3, 9, 1], list("abcd"), pd.MultiIndex.from_product([[1], [2, 3], [4, 5]]), [{}] * 4],
)
def test_indexes_that_cannot_be_compared_are_left_alone(other):
    pairs = pd.MultiIndex.from_product([["a", "b"], [0, 1]])
    for first, second in [(pairs, other), (other, pairs), (other, [9, 8, 7, 6])]:
        assert fm.mean_absolute_error(pd.Series(1.0, first), pd.Series(2.0, second)) == 1


def test_any_two_arguments_may_be_misaligned():
    scores = pd.Series([1, 3, 2, 4])
    with pytest.warns(UserWarning, match="y_score_a and y_score_b have the same index"):
        fm.delong_test(pd.Series([0, 0, 1, 1], list("abcd")), scores, scores.iloc[[0, 2, 1, 3]])


def test_columns_may_be_named_after_float_labels():
    with pytest.warns(UserWarning, match="read as the sorted classes"):
        fm.log_loss([0.0, 1.0, 2.0], pd.DataFrame(np.eye(3), columns=[2, 1, 0]))
