"""Seeded random calls must give the results, dtypes, errors and warnings of the reference."""

import inspect
import re
import warnings

import numpy as np
import pytest
import scipy.stats
from scipy import sparse
from sklearn import datasets, feature_selection, linear_model, metrics, model_selection

import fastmetrics as fm
from tests.registry import METRICS

ROUNDS = 120
OURS_ALONE = re.compile("tied at the cut|y_true is 0 in")  # see test_warnings.py
NO_CONSTANT_TRUTH = "mean_absolute_percentage_error", "d2_tweedie_score"  # see differences.md
AVERAGES = ["binary", "micro", "macro", "weighted", "samples", None]
OPTIONS = {
    "average": AVERAGES,
    "zero_division": ["warn", 0, 1],
    "beta": [0, 0.5, 2, np.inf],
    "weights": [None, "linear", "quadratic"],
    "max_fpr": [None, None, 0.3, 1],
    "multi_class": ["ovr", "ovr", "ovo", "raise"],
    "k": [1, 2, 3],
    "alpha": [0, 0.2, 1],
    "power": [-1.5, 0, 0.5, 1, 1.2, 1.5, 1.8, 2, 3],
    "log_base": [2, 10],
    "digits": [1, 4],
    "scale_by_half": ["auto", True, False],
    "multioutput": ["uniform_average", "raw_values", "variance_weighted", [1, 2, 0.5]],
    "replace_undefined_by": [np.nan, 1.0],
}


def pick(random, choices):
    return choices[random.integers(len(choices))]


def draw_options(random, function, n):
    options = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name in OPTIONS:
            options[name] = pick(random, OPTIONS[name])
        elif isinstance(parameter.default, bool):
            options[name] = pick(random, [True, False])
        elif name == "normalize":
            options[name] = pick(random, [None, "true", "pred", "all"])
        elif name == "sample_weight":  # eighths add exactly, so both sides drop the same points
            options[name] = pick(
                random, [None, random.integers(1, 4, n), random.integers(1, 40, n) / 8]
            )
    return options


def outcome(function, arguments, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments, **options)
        except (ValueError, TypeError, NotImplementedError) as error:
            return error, None
    shared = [warning for warning in caught if not OURS_ALONE.search(str(warning.message))]
    return result, any(issubclass(warning.category, UserWarning) for warning in shared)


def assert_same(ours, theirs, rtol):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        ours, theirs = tuple(ours.values()), tuple(theirs.values())
    if isinstance(theirs, tuple):
        for own, other in zip(ours, theirs, strict=True):
            assert_same(own, other, rtol)
    elif theirs is None or isinstance(theirs, str):
        assert ours == theirs
    else:
        assert type(ours) is (np.ndarray if isinstance(theirs, np.ndarray) else float)
        np.testing.assert_allclose(ours, theirs, rtol, rtol, strict=isinstance(theirs, np.ndarray))


def compare(name, reference, arguments, options, rtol=1e-10, warnings_too=True):
    """Return whether the call was a valid one."""
    theirs, they_warn = outcome(getattr(reference, name), arguments, options)
    ours, we_warn = outcome(getattr(fm, name), arguments, options)
    context = f"{ours!r} against {theirs!r}, given {options}"
    assert isinstance(ours, Exception) == isinstance(theirs, Exception), context
    if isinstance(ours, Exception):
        return False
    assert we_warn == they_warn or not warnings_too, context
    try:
        assert_same(ours, theirs, rtol)
    except AssertionError as error:
        raise AssertionError(context) from error
    return True


def names_taking(*columns):
    return [m.name for m in METRICS if m.columns in columns and hasattr(metrics, m.name)]


@pytest.mark.parametrize("name", sorted(set(fm.__all__) & set(metrics.__all__)))
def test_signature(name):
    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.kind) for p in parameters if p.default != "deprecated"]

    assert sorted(described(getattr(fm, name))) == sorted(described(getattr(metrics, name)))
    theirs = inspect.signature(getattr(metrics, name)).parameters
    for parameter in inspect.signature(getattr(fm, name)).parameters.values():
        if parameter.default is not parameter.empty:
            assert repr(parameter.default) == repr(theirs[parameter.name].default)


@pytest.mark.parametrize("name", names_taking(("class", "guess"), ("label", "call")))
@pytest.mark.slow
def test_labels(name):
    random, valid = np.random.default_rng(0), 0
    parameters = inspect.signature(getattr(fm, name)).parameters
    for _ in range(ROUNDS):
        n, k = random.integers(6, 40), pick(random, [2, 2, 3, 5])
        options = draw_options(random, getattr(fm, name), n)
        if random.random() < 0.3:
            classes, arguments = np.arange(k), random.integers(0, 2, (2, n, k))
            arguments = [pick(random, [np.asarray, sparse.csr_array])(side) for side in arguments]
            if name not in ("accuracy_score", "zero_one_loss", "hamming_loss") and not {
                "average",
                "samplewise",
                "digits",
            } & set(options):
                arguments = [
                    side.toarray() if sparse.issparse(side) else side for side in arguments
                ]
        else:
            classes = np.array(
                pick(random, [range(7), range(-3, 11, 2), list("abcdefg"), np.arange(7.0)])
            )
            true, pred = random.integers(0, k, (2, n))
            true[:2], pred[0] = [0, 1], 0
            arguments, classes = (classes[true], classes[pred]), classes[: k + 1]
            if options.get("average") == "binary":
                options["pos_label"] = pick(random, classes).item()
        if "labels" in parameters and random.random() < 0.5:
            options["labels"] = random.permutation(classes)[: random.integers(2, len(classes) + 1)]
            if name == "class_likelihood_ratios":
                options["labels"] = random.permutation(classes[:2])
            elif name == "classification_report" and np.ndim(arguments[0]) == 1:
                options["labels"] = np.union1d(options["labels"], classes[:1])
        if "zero_division" in options and name != "jaccard_score" and random.random() < 0.3:
            options["zero_division"] = np.nan
        if options.get("samplewise"):  # see docs/differences.md
            options["sample_weight"] = None
        warns_alike = name != "fbeta_score" or 0 < options["beta"] < np.inf  # as above
        valid += compare(name, metrics, arguments, options, warnings_too=warns_alike)
    assert valid > 15


@pytest.mark.parametrize("name", names_taking(("label", "score"), ("class", "probabilities")))
@pytest.mark.slow
def test_scores(name):
    random, valid = np.random.default_rng(1), 0
    parameters = inspect.signature(getattr(fm, name)).parameters
    for _ in range(2 * ROUNDS):
        n, k = random.integers(6, 40), pick(random, [2, 2, 3, 4])
        options = draw_options(random, getattr(fm, name), n)
        classes = np.array(
            pick(random, [[0, 1, 2, 3], [-1, 1, 4, 5], list("abcd"), [3.0, 4.0, 5.0, 6.0]])
        )[:k]
        true = classes[random.permutation(np.arange(n) % k)]
        scores = random.integers(1, pick(random, [4, 1000]), (n, k))
        scores = scores / scores.sum(axis=1, keepdims=True)
        if k == 2 and random.random() < 0.8:
            scores = scores[:, 1].astype(pick(random, ["f8", "f4"]))
            if "pos_label" in parameters and random.random() < 0.6:
                options["pos_label"] = pick(random, classes).item()
        elif "average" in parameters and random.random() < 0.4:
            true = random.integers(0, 2, (n, k))
        elif "labels" in parameters and k > 2 and random.random() < 0.4:
            options["labels"] = classes
        valid += compare(
            name, metrics, (true, scores), options, 1e-5 if scores.dtype == "f4" else 1e-10
        )
    assert valid > 30


@pytest.mark.parametrize("name", names_taking(("value", "estimate")))
@pytest.mark.slow
def test_regression(name):
    random, valid = np.random.default_rng(2), 0
    for _ in range(ROUNDS):
        n, dtype = random.integers(2, 1200), pick(random, ["f8", "f4", "i8"])
        true, pred = random.uniform(0, 50, (2, n, *pick(random, [(), (1,), (3,)]))).astype(dtype)
        if random.random() < 0.2 and name not in NO_CONSTANT_TRUTH:
            true[...] = 4
        options = draw_options(random, getattr(fm, name), n)
        valid += compare(name, metrics, (true, pred), options, 1e-4 if dtype == "f4" else 1e-10)
    assert valid > 30


@pytest.mark.parametrize(
    "name", names_taking(("gains", "probabilities"), ("tags", "probabilities"))
)
def test_ranked_rows(name):
    random, valid = np.random.default_rng(6), 0
    for _ in range(ROUNDS):
        shape = random.integers(1, 12), pick(random, [1, 2, 3, 7, 40, 700])
        options = draw_options(random, getattr(fm, name), shape[0])
        true = random.integers(0, 5 if "k" in options else 2, shape) * (random.random(shape) < 0.4)
        if "k" in options:
            options["k"] = pick(random, [None, 1, 2, 10, 1000])
            true = pick(random, [true, true / 3, true - 1])
        scores = random.normal(size=shape).astype(pick(random, ["f8", "f4"]))
        if not options.get("ignore_ties"):  # their order is up to NumPy's unstable sort
            scores = scores.round(pick(random, [0, 1, 9]))
        # From SciPy 1.18 float32 scores have float32 ranks, which scikit-learn divides as they are.
        rounded = name == "label_ranking_average_precision_score" and scores.dtype == "f4"
        arrays = true, np.asarray(scores, order=pick(random, "CF"))
        valid += compare(name, metrics, arrays, options, 1e-6 if rounded else 1e-10)
    assert valid > 30


def test_metric_at_thresholds():
    random = np.random.default_rng(7)
    for _ in range(12):
        true, scores = np.arange(20) % 2, random.integers(0, 6, 20) / 4
        weights = pick(random, [None, random.integers(0, 3, 20)])
        function, more = pick(
            random, [(metrics.fbeta_score, {"beta": 2}), (metrics.confusion_matrix, None)]
        )
        options = {"sample_weight": weights, "metric_params": more}
        assert compare("metric_at_thresholds", metrics, (true, scores, function), options)


@pytest.mark.parametrize("name", ["f_classif", "f_regression"])
def test_features(name):
    random = np.random.default_rng(3)
    for _ in range(60):
        n = random.integers(20, 700)
        y = random.permutation(np.arange(n) % 3)
        X = (random.normal(size=(n, 4)) + y[:, None] * [0, 1, 9, 0]) * (
            random.random((n, 4)) < [0.4, 0.9, 1, 0]
        )
        X = pick(random, [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix])(X)
        options = draw_options(random, getattr(fm, name), n)
        assert compare(name, feature_selection, (X, y), options, 1e-8, name == "f_classif")


@pytest.mark.parametrize("equal_var", [True, False])
@pytest.mark.parametrize("nan_policy", ["propagate", "omit", "raise"])
def test_f_oneway(equal_var, nan_policy):
    if not equal_var:
        pytest.importorskip("scipy", "1.16", "Welch's test came with SciPy 1.16")
    random = np.random.default_rng(4)
    for _ in range(30):
        shape, axis = pick(random, [((), 0), ((3,), 0), ((3,), -1), ((2, 3), 1), ((3,), None)])
        samples = [np.moveaxis(random.normal(size=(n, *shape)), 0, axis or 0) for n in (5, 8, 30)]
        if random.random() < 0.5:
            samples[1][(0,) * samples[1].ndim] = np.nan
        options = {
            "axis": axis,
            **({} if equal_var else {"equal_var": False}),
            "nan_policy": nan_policy,
            "keepdims": pick(random, [True, False]),
        }
        valid = compare("f_oneway", scipy.stats, samples, options)
        assert valid or nan_policy == "raise"


def test_auc():
    x, y = np.sort(np.random.default_rng(5).random((2, 2000)))
    for arguments in [(x, y), (x[::-1], y), ([1, 1], [2, 3])]:
        assert compare("auc", metrics, arguments, {})
    with pytest.raises(ValueError, match="change of direction at row 3"):
        fm.auc([0, 1, 1, 0.5], [1, 1, 1, 1])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("f1_score", {}),
        ("roc_auc_score", {"response_method": "predict_proba"}),
        ("log_loss", {"response_method": "predict_proba"}),
    ],
)
@pytest.mark.slow
def test_as_a_scorer_in_worker_processes(name, options):
    X, y = datasets.make_classification(random_state=0)
    ours, theirs = (
        model_selection.cross_val_score(
            linear_model.LogisticRegression(),
            X,
            y,
            scoring=metrics.make_scorer(getattr(module, name), **options),
            n_jobs=2,
            error_score="raise",
        )
        for module in (fm, metrics)
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("name", ["f_classif", "f_regression"])
def test_in_select_k_best(name):
    X, y = datasets.load_wine(return_X_y=True)
    ours, theirs = (
        feature_selection.SelectKBest(getattr(m, name), k=4).fit(X, y)
        for m in (fm, feature_selection)
    )
    np.testing.assert_array_equal(ours.get_support(), theirs.get_support())
    np.testing.assert_allclose(ours.pvalues_, theirs.pvalues_)
