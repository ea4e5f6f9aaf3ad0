"""Each path that a size, a layout or a dtype selects gives what the plain one does."""

import pickle
import warnings
from decimal import Decimal

import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from fastmetrics._accumulators.scored import Scored
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._inputs.containers import to_array
from tests.registry import assert_close, awkward_scores, make_data

DATA = make_data(300_000)
SCORES = awkward_scores(300_000) | {"plain": DATA["score"], "float32": DATA["score"].astype("f4")}
SCORES |= {"signed zeros": SCORES["logits"].round(3), "integers": np.arange(300_000) * 7}
BY_COLUMN = [
    fm.root_mean_squared_error, fm.mean_absolute_error, fm.r2_score, fm.explained_variance_score,
    fm.root_mean_squared_log_error, fm.mean_pinball_loss, fm.median_absolute_error,
    fm.d2_absolute_error_score,
]  # fmt: skip


def counted_pairs(true, pred):
    labels, places = np.unique([true, pred], return_inverse=True)
    matrix = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(matrix, tuple(places.reshape(2, -1)), 1)
    return matrix


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("weighted", [False, True])
def test_rows_that_go_straight_into_bins(name, weighted):
    weights = np.floor(4 * DATA["weight"]) if weighted else None
    rows = Scored(DATA["label"] > 0, SCORES[name], weights)
    for max_bins in (2, 100, 5000):
        expected = SortedCurves.exact_floats(rows).coarsen(max_bins)
        np.testing.assert_equal(SortedCurves.within(rows, max_bins, None), expected)
        state = fm.Ranking(max_bins=max_bins)
        for part in np.split(np.arange(300_000), [9, 100_000]):
            state.update(*(side if side is None else side[part] for side in rows))
        np.testing.assert_equal(state._bins(), expected)


def test_a_bad_row_among_many_bounded_ones():
    state = fm.Ranking(max_bins=100).update(DATA["label"], DATA["score"])
    for target in (state, fm.Ranking(max_bins=100)):
        with pytest.raises(ValueError, match="y_score has a missing value .* row 299999"):
            target.update(DATA["label"], np.append(DATA["score"][1:], np.nan))
    assert state.n_rows == 300_000


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scores", [DATA["score"].round(4), (DATA["score"] * 2**62).astype("i8")])
def test_many_small_rankings(scores, weighted):
    columns = [DATA["label"], scores, *[DATA["weight"]] * weighted]
    batches = [[column[at : at + 500] for column in columns] for at in range(0, 100_000, 500)]
    streamed = fm.Ranking()
    for batch in batches:
        streamed.update(*batch)
    total = sum(pickle.loads(pickle.dumps(fm.Ranking().update(*batch))) for batch in batches)
    expected = fm.Ranking().update(*(column[:100_000] for column in columns))
    for state in (streamed, total):
        np.testing.assert_array_equal(state._bins().bin_max, expected._bins().bin_max)
        assert_close(state._bins().curve[1:], expected._bins().curve[1:])


@pytest.mark.parametrize("names", [np.arange(60), np.char.add("c", np.arange(60).astype(str))])
def test_small_batches_of_many_classes(names):
    true, pred = names[np.random.default_rng(0).integers(0, 60, (2, 6000))]
    state = fm.Confusion()
    for at in range(0, 6000, 40):
        buffer = true[at : at + 40].copy()
        state.update(buffer, pred[at : at + 40])
        buffer[:] = names[0]
    other = ["text"] if names.dtype.kind == "i" else [1]
    with pytest.raises(ValueError, match="mix text and numeric"):
        state.update(other, other)
    state.update(true[:1], pred[:1], [1e300 / 2])
    with pytest.raises(ValueError, match="overflow"):
        state.update(true[:1], pred[:1], [1e300])
    expected = counted_pairs(true, pred).astype(float)
    expected[state.labels == true[0], state.labels == pred[0]] += 1e300 / 2
    np.testing.assert_array_equal(state.matrix(), expected)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i1"])
@pytest.mark.parametrize("width", [24, 700])
def test_long_rows_in_either_order(width, dtype):
    random = np.random.default_rng(width)
    scores = random.integers(0, 50, (300, width)).astype(dtype)
    y, (true, pred) = random.integers(0, width, 300), random.integers(0, 2, (2, 300, width))

    def results(layout):
        marks = [layout(side, dtype) for side in (true, pred)]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            top = fm.top_k_accuracy_score(y, layout(scores), k=9, labels=range(width))
        counts = [fm.multilabel_confusion_matrix(*marks, samplewise=flag) for flag in (False, True)]
        counts.append(round(fm.hinge_loss(y, layout(scores), labels=range(width)), 9))
        return top, [str(warning.message) for warning in caught], counts

    np.testing.assert_equal(results(np.ascontiguousarray), results(np.asfortranarray))
    with pytest.raises(ValueError, match="row 0, column 0"):
        fm.hamming_loss(true, np.where(np.eye(300, width), -1, pred))


def test_every_float16():
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = values[np.isfinite(values)]
    assert fm.max_error(finite, finite.astype(np.float64)) == 0
    for value in values[~np.isfinite(values)][::97]:
        with pytest.raises(ValueError, match="missing|infinite"):
            fm.max_error([0, 0], np.array([0, value], np.float16))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3, 2), (9000, 50), (700, 300), (21, 20_000)])
def test_errors_by_column(shape, order):
    true, pred = np.random.default_rng(0).normal(1e4, 1, (2, *shape))
    for dtype, spoil in [("f8", None), ("f4", None), ("f8", 0), ("f8", 1e-170), ("f8", 1e140)]:
        arrays = [np.array(side, dtype, order=order) for side in (true, pred)]
        for side in arrays if spoil is not None else ():
            side[:, 1] *= spoil
        for function in BY_COLUMN:
            found = function(*arrays, multioutput="raw_values")
            for column in (0, 1, -1):
                expected = function(*(side[:, column] for side in arrays))
                assert found[column] == pytest.approx(expected, 1e-6 if dtype == "f4" else 1e-11, 0)
    pred[-1, -1] = np.nan
    for function in BY_COLUMN:
        with pytest.raises(ValueError, match=f"row {shape[0] - 1}, column {shape[1] - 1}"):
            function(*(np.asarray(side, order=order) for side in (true, pred)))


@pytest.mark.parametrize("shape", [(7, 513), (9, 4999), (30, 20_011)])
def test_every_column_of_long_rows(shape):
    true, pred = np.random.default_rng(0).normal(size=(2, *shape))
    for function, expected in [
        (fm.mean_absolute_error, np.abs(true - pred).mean(axis=0)),
        (fm.r2_score, 1 - np.square(true - pred).mean(axis=0) / true.var(axis=0)),
        (fm.explained_variance_score, 1 - (true - pred).var(axis=0) / true.var(axis=0)),
    ]:
        assert_close(function(true, pred, multioutput="raw_values"), expected)


@pytest.mark.parametrize("name", SCORES)
def test_a_rare_class(name):
    rare = DATA["weight"] < 0.003
    for labels in (rare, ~rare, rare.astype(int), np.where(rare, 7, 1), np.arange(300_000) == 9):
        expected = fm.roc_auc_score(labels, SCORES[name], sample_weight=np.ones(300_000))
        assert fm.roc_auc_score(labels, SCORES[name]) == pytest.approx(expected, rel=1e-12)
    with pytest.raises(ValueError, match="y_score has an infinite .* row 299999"):
        fm.roc_auc_score(rare, np.append(SCORES[name][1:], np.inf))


@pytest.mark.parametrize("stray", [0, 299, 301, 5000, -1])
def test_a_large_matrix(stray):
    true, pred = 2 * np.random.default_rng(0).integers(0, 150, (2, 300_000)) // (1 + (stray == 0))
    true[1] = stray
    expected = counted_pairs(true, pred)
    np.testing.assert_array_equal(fm.confusion_matrix(true, pred), expected, strict=True)


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("n_rows", [1, 2, 3, 4, 25, 50, 3000, 9375, 300_000])
def test_medians_are_those_of_a_sort(name, n_rows):
    errors = SCORES[name].astype(float).reshape(n_rows, -1)[:, :200]
    low, high = np.sort(np.abs(errors), axis=0)[[(n_rows - 1) // 2, n_rows // 2]]
    found = fm.median_absolute_error(errors, np.zeros(errors.shape), multioutput="raw_values")
    np.testing.assert_array_equal(found, low + (high - low) / 2)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_many_features_in_either_order(dtype):
    random = np.random.default_rng(0)
    y = random.normal(1e6, 1, 903)
    X = (random.normal(50, 1, (903, 600)) + np.outer(y - 1e6, np.arange(600) / 40)).astype(dtype)
    assert_close(fm.f_regression(X, y), fm.f_regression(np.asfortranarray(X), y), 1e-7, 1e-200)
    assert_close(fm.f_regression(X[:, :3], y), fm.f_regression(X.astype("g")[:, :3], y), 1e-7)
    classes = random.integers(0, 3, 903) * 5
    expected = stats.f_oneway(*(X[classes == label].astype("f8") - 50 for label in (0, 5, 10)))
    assert_close(fm.f_classif(X, classes), tuple(expected), 1e-6)


@pytest.mark.parametrize("max_bins", [300, 4096, 30_000])
@pytest.mark.parametrize("n_distinct", [2000, 40_000, 100_000, 10**9])
def test_a_guess_at_the_bits_is_checked(max_bins, n_distinct):
    for stretch in (1, 1.2, 1.5, 1.8):
        scores = (DATA["score"] * n_distinct).round() * stretch
        rows = Scored(DATA["label"] > 0, scores, None)
        expected = SortedCurves.exact_floats(rows).coarsen(max_bins)
        np.testing.assert_equal(SortedCurves.within(rows, max_bins, None), expected)


@pytest.mark.parametrize("spread", [1e-9, 0.011, 0.3, 3])
def test_gamma_deviance_in_whole_blocks(spread):
    true = DATA["value"][:1024]
    pred = true * np.exp(np.random.default_rng(0).normal(0, spread, 1024))
    ratios = [Decimal(t) / Decimal(p) for t, p in zip(true.tolist(), pred.tolist(), strict=True)]
    expected = float(2 * sum(ratio - 1 - ratio.ln() for ratio in ratios) / 1024)
    assert fm.mean_gamma_deviance(true, pred) == pytest.approx(expected, 1e-12 + 1e-18 / spread, 0)
    with pytest.raises(ValueError, match="row 0"):
        fm.mean_gamma_deviance(-true, -pred)


@pytest.mark.parametrize(
    "items",
    [
        [True, False], [1, -(2**63)], [1, 2.5], [0.5, 1], [1e300, 0.0], [True, 2], [1, True],
        [[1, 2], [3, 4]], [[1, 2], [3, 4.5]], [[True], [False]], [[1, 2], (3, 4)], (1, 2), [[], []],
    ],
    ids=str,
)  # fmt: skip
def test_lists_of_plain_numbers(items):
    np.testing.assert_array_equal(to_array(items, "x"), np.array(items), strict=True)


def test_lists_that_need_care():
    assert to_array([0.5, 2**53 + 1], "x").tolist() == [0.5, 2**53 + 1]
    assert to_array([1, 2**64], "x").tolist() == [1, 2**64]
    for ragged in ([[1, 2], [3]], [[1], [2, 3]], [[1], 2]):
        with pytest.raises(ValueError, match="different lengths"):
            to_array(ragged, "x")


def test_long_curves():
    values = np.arange(700_001.0)
    assert fm.auc(values, values) == 700_000**2 / 2
    with pytest.raises(ValueError, match="change of direction"):
        fm.auc(np.abs(values - 350_016), values)


def test_ranked_rows_in_fortran_order():
    tags, scores = (DATA[name].reshape(-1, 4) for name in ("label", "score"))
    for function in (fm.coverage_error, fm.ndcg_score):
        assert function(*map(np.asfortranarray, (tags, scores))) == function(tags, scores)
