"""What must hold for every metric of the registry."""

import inspect

import numpy as np
import pytest

import fastmetrics as fm
from tests.registry import LABEL_COLUMNS, METRICS, assert_close, flatten, make_all_data

DATA = make_all_data(700)
NOT_METRICS = {
    "naive_errors",
    "find_slices",
    "evaluate",
    "list_metrics",
    "metric_at_thresholds",  # calls any other
    "load",
    "save",
    "show_config",
    "get_num_threads",
    "set_num_threads",
}


def over(metrics):
    return pytest.mark.parametrize("metric", list(metrics), ids=lambda metric: metric.name)


every = over(METRICS)
every_weighted = over(metric for metric in METRICS if metric.weighted)


def test_registry_is_complete():
    functions = {name for name in fm.__all__ if inspect.isfunction(getattr(fm, name))}
    assert functions - NOT_METRICS == {metric.name for metric in METRICS}
    for metric in METRICS:
        parameters = inspect.signature(getattr(fm, metric.name)).parameters
        assert metric.weighted == ("sample_weight" in parameters)


@over(metric for metric in METRICS if metric.name != "auc")
def test_row_order_does_not_matter(metric):
    order = np.random.default_rng(1).permutation(700)
    arguments = metric.arguments(DATA)
    assert_close(metric.call(fm, [a[order] for a in arguments]), metric.call(fm, arguments))


@every_weighted
def test_a_weight_is_a_repeat(metric):
    repeats = np.random.default_rng(2).integers(0, 3, 700)
    arguments = metric.arguments(DATA)
    repeated = [np.repeat(a, repeats, axis=0) for a in arguments]
    assert_close(metric.call(fm, arguments, sample_weight=repeats), metric.call(fm, repeated))


@every_weighted
@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_the_scale_of_weights_changes_only_counts(metric, scale):
    arguments = metric.arguments(DATA)
    plain = flatten(metric.call(fm, arguments, sample_weight=DATA["weight"]))
    scaled = flatten(metric.call(fm, arguments, sample_weight=DATA["weight"] * scale))
    assert (np.isclose(scaled, plain, 1e-11, 0) | np.isclose(scaled, plain * scale, 1e-11, 0)).all()


@over(metric for metric in METRICS if LABEL_COLUMNS & set(metric.columns))
@pytest.mark.parametrize(
    "names",
    [
        ["a", "b", "c", "d"],
        [-7, 3, 2**40, 2**62],
        [2**64 + i for i in range(4)],
        [2.0, 5.0, 6.0, 9.0],
    ],
)
def test_labels_can_be_renamed(metric, names):
    renamed = DATA | {column: np.array(names)[DATA[column]] for column in LABEL_COLUMNS}
    named = (
        "label" in metric.columns
        and "pos_label" in inspect.signature(getattr(fm, metric.name)).parameters
    )
    result = metric.call(
        fm, metric.arguments(renamed), **({"pos_label": names[1]} if named else {})
    )
    assert_close(result, metric.call(fm, metric.arguments(DATA)))


@every
def test_inputs_are_untouched(metric):
    arguments = [a.copy() for a in metric.arguments(DATA)]
    weights = {"sample_weight": DATA["weight"].copy()} if metric.weighted else {}
    metric.call(fm, arguments, **weights)
    metric.call(fm, arguments)
    for after, before in zip(
        [*arguments, *weights.values()], [*metric.arguments(DATA), DATA["weight"]], strict=False
    ):
        np.testing.assert_array_equal(after, before)


@every
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, None, "masked"])
def test_a_bad_value_is_named_with_its_row(metric, bad):
    names = list(inspect.signature(getattr(fm, metric.name)).parameters)
    options = {"nan_policy": "raise"} if metric.name == "f_oneway" else {}
    for index in range(len(metric.columns)):
        arguments = metric.arguments(DATA)
        spoilt = arguments[index].astype(object if bad is None else float)
        if bad == "masked":
            spoilt = np.ma.array(spoilt)
        spoilt[[600, 650]] = np.ma.masked if bad == "masked" else bad
        arguments[index] = spoilt
        name = f"sample {index}" if options else names[index]
        with pytest.raises(ValueError, match=f"^{name} has .*(missing|infinite).* at row 600"):
            metric.call(fm, arguments, **options)


@every_weighted
@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_weight_is_named_with_its_row(metric, bad):
    weights = np.where(np.arange(700) == 513, bad, 1.0)
    with pytest.raises(ValueError, match="^sample_weight has .* at row 513"):
        metric.call(fm, metric.arguments(DATA), sample_weight=weights)


@every_weighted
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (np.zeros(700), "zero in every row"),
        (np.ones(699), "differ in length"),
        (np.full(700, 1e308), "overflow"),
    ],
)
def test_unusable_weights_are_refused(metric, weights, cause):
    with pytest.raises(ValueError, match=cause):
        metric.call(fm, metric.arguments(DATA), sample_weight=weights)


@every
def test_no_rows_and_wrong_objects_are_refused(metric):
    arguments = metric.arguments(DATA)
    with pytest.raises(ValueError, match="empty"):
        metric.call(fm, [a[:0] for a in arguments])
    for wrong in (None, 3, "text", {1: 2}, iter([1])):
        with pytest.raises(TypeError, match="must be an array or a list"):
            metric.call(fm, [wrong, *arguments[1:]])


@over(metric for metric in METRICS if metric.name != "f_oneway")
def test_unequal_lengths_are_refused(metric):
    *others, last = metric.arguments(DATA)
    with pytest.raises(ValueError, match="row 699 has no partner"):
        metric.call(fm, [*others, last[:-1]])
