"""Scaled errors and quantile forecasts: worked values, utilsforecast, and refusals."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from utilsforecast import losses

import fastmetrics as fm
from tests.tables.test_evaluate import assert_same_rows

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MODELS = ["theta", "naive"]
OF_HISTORY = {"truth": "y", "time": "ds", "by": "unique_id", "season": 12}
TASK = {"truth": "y", "average_over": "unique_id"}


def back_test(n_series=60, seed=0):
    """Return a history, whose series differ in length, and forecasts as Nixtla lays them out."""
    random, frames = np.random.default_rng(seed), []
    for series in range(n_series):
        ds = pd.date_range(end="2026-06-01", periods=random.integers(30, 60), freq="MS")
        level = random.lognormal(3, 1)
        frame = pd.DataFrame({"unique_id": f"item_{series}", "ds": ds})
        frame["y"] = level * random.lognormal(0, 0.2, len(ds))
        for model, noise in zip(MODELS, (0.05, 0.2), strict=True):
            frame[model] = level * random.lognormal(0, noise, len(ds))
            frame[f"{model}-lo-80"], frame[f"{model}-hi-80"] = (
                0.77 * frame[model],
                1.3 * frame[model],
            )
        frames.append(frame)
    rows = pd.concat(frames, ignore_index=True)
    is_ahead = rows["ds"] >= "2026-01-01"
    return rows.loc[~is_ahead, ["unique_id", "ds", "y"]], rows[is_ahead]


HISTORY, AHEAD = back_test()
SCALE = fm.naive_errors(HISTORY, **OF_HISTORY)


def test_point_forecasts_against_utilsforecast():
    names = ["mase", "rmsse", "smape", "mae", "rmse", "mape", "bias", "wape"]
    ours = fm.evaluate(AHEAD, **TASK, estimate=MODELS, scale=SCALE, metrics=names).report().columns
    for name in names:
        more = (12, HISTORY) if name in ("mase", "rmsse") else ()
        expected = getattr(losses, name)(AHEAD, MODELS, *more)[MODELS].mean()
        np.testing.assert_allclose(ours[name], expected * (2 if name == "smape" else 1), 1e-12)


def test_quantiles_against_utilsforecast():
    columns, levels = {m: [f"{m}-lo-80", f"{m}-hi-80"] for m in MODELS}, np.array([0.1, 0.9])
    theirs = {
        "pinball": losses.mqloss(AHEAD, columns, levels),
        "pinball@0.9": losses.quantile_loss(AHEAD, {m: own[1] for m, own in columns.items()}, 0.9),
        "wql": losses.scaled_crps(AHEAD, columns, levels),
        "coverage@0.8": losses.coverage(AHEAD, MODELS, 80),
        "interval_score@0.8": losses.winkler_score(AHEAD, MODELS, 80),
    }
    ours = fm.evaluate(AHEAD, **TASK, quantiles=MODELS, metrics=list(theirs)).report().columns
    for name, expected in theirs.items():
        np.testing.assert_allclose(ours[name], expected[MODELS].mean(), 1e-12)


def scaled(history, errors, **more):
    past = {
        "id": [k for k, own in history.items() for _ in own],
        "y": np.concatenate(list(history.values())),
    }
    scale = fm.naive_errors(past | {"t": range(len(past["y"]))}, truth="y", time="t", by="id")
    ahead = {"id": list(history), "y": [0] * len(errors), "m": errors}
    task = {"truth": "y", "estimate": "m", "average_over": "id"} | more
    return fm.evaluate(ahead, **task, scale=scale).report().rows[0]


def test_a_series_with_no_scale_is_undefined():
    for flat in ([5, 5, 5], [5]):
        row = scaled({"a": flat, "b": [0, 2, 4]}, [1, 1])
        assert (row["mase"], row["n_units"], row["n_undefined_units"]) == (0.5, 2, 1)
    assert np.isnan(
        scaled({"a": [5, 5], "b": [0, 2]}, [0, 1], average_over=None, metrics="mase")["mase"]
    )


def test_rmsse_is_a_mean_of_roots():
    history = {"a": [0, 1], "b": [3, 2]}
    assert scaled(history, [1, 3])["rmsse"] == 2
    with pytest.warns(UserWarning, match=r"one root over .* average_over=\['id'\]"):
        assert scaled(history, [1, 3], average_over=None)["rmsse"] == pytest.approx(5**0.5)


def in_berlin(frame):
    return frame.assign(ds=frame["ds"].dt.tz_localize("Europe/Berlin"))


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame.sort_values("ds"),
        lambda frame: frame[::-1],
        lambda frame: pl.from_pandas(frame).with_columns(pl.col("ds").cast(pl.Date)),
        lambda frame: pa.table(frame.sample(frac=1, random_state=0)).to_reader(50),
        lambda frame: frame.astype({"unique_id": "category", "ds": str}),
        lambda frame: frame.assign(ds=frame["ds"].dt.to_period("M")).sample(frac=1, random_state=0),
        lambda frame: frame.assign(ds=frame["ds"].dt.year + frame["ds"].dt.month / 12),
        lambda frame: in_berlin(frame).sample(frac=1, random_state=0),
    ],
)
def test_a_history_in_any_order_and_container(change):
    found = fm.naive_errors(change(HISTORY), **OF_HISTORY)
    gaps = HISTORY.groupby("unique_id")["y"].diff(12).abs().groupby(HISTORY["unique_id"])
    assert found.series == list(gaps.mean().index)
    np.testing.assert_allclose(found.mae, gaps.mean(), 1e-13)
    np.testing.assert_allclose(found.rmse, gaps.apply(lambda own: (own**2).mean() ** 0.5), 1e-13)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
@pytest.mark.parametrize("as_numbers", [False, True])
def test_a_history_in_a_file(name, as_numbers, tmp_path):
    frame, path = in_berlin(HISTORY).sample(frac=1, random_state=0), tmp_path / name
    if as_numbers:  # which would be in another order as text
        frame["ds"] = frame["ds"].rank(method="dense").astype(int)
    options = {"orient": "records", "lines": True, "date_format": "iso", "double_precision": 15}
    {"a.csv": frame.to_csv, "a.parquet": frame.to_parquet}.get(
        name, lambda to: frame.to_json(to, **options)
    )(path)
    np.testing.assert_allclose(fm.naive_errors(path, **OF_HISTORY).mae, SCALE.mae, 1e-12)


def test_the_hour_that_a_clock_repeats_is_two_times():
    times = ["2026-10-25 02:00:00+02:00", "2026-10-25 03:00:00+01:00", "2026-10-25 02:00:00+01:00"]
    assert fm.naive_errors({"t": times, "y": [0, 3, 1]}, truth="y", time="t").mae == [1.5]


def test_series_match_whatever_their_type_and_one_needs_no_key():
    history = {"id": ["7", "7", "x", "x"], "store": [1] * 4, "t": [1, 2, 1, 2], "y": [0, 2, 0, 9]}
    ahead, task = {"id": [7], "store": [1.0], "y": [0], "m": [1]}, {"truth": "y", "estimate": "m"}
    for by in ("id", ["store", "id"]):
        scale = fm.naive_errors(history, truth="y", time="t", by=by)
        assert (
            fm.evaluate(ahead, **task, scale=scale, metrics="mase").report().rows[0]["mase"] == 0.5
        )
    scale = fm.naive_errors({"t": [1, 2], "y": [0, 4]}, truth="y", time="t")
    assert fm.evaluate(ahead, **task, scale=scale).report().rows[0]["rmsse"] == 0.25


def test_naive_errors_add_pickle_and_save(tmp_path):
    is_low = HISTORY["unique_id"] < "item_3"
    low, high = (fm.naive_errors(HISTORY[rows], **OF_HISTORY) for rows in (is_low, ~is_low))
    fm.save(high + low, tmp_path / "scale.fm")
    assert pickle.dumps(fm.load(tmp_path / "scale.fm")) == pickle.dumps(SCALE)
    with pytest.raises(ValueError, match="share a series: 'item_0'"):
        low + SCALE


def test_back_tests_with_different_histories_add():
    is_first, task = AHEAD["ds"] < "2026-04-01", TASK | {"estimate": "theta", "metrics": "mase"}
    later = fm.naive_errors(pd.concat([HISTORY, AHEAD[is_first]]), **OF_HISTORY)
    parts = [
        fm.evaluate(AHEAD[rows], **task, scale=scale)
        for rows, scale in [(is_first, SCALE), (~is_first, later)]
    ]
    total = pickle.loads(pickle.dumps(parts[0])) + parts[1]
    each = [own.report().rows[0]["mase"] for own in parts]
    assert total.report().rows[0]["mase"] == pytest.approx(np.mean(each))
    other = fm.naive_errors(HISTORY, **OF_HISTORY | {"season": 1})
    with pytest.raises(ValueError, match="differ in scale: .*season 12.* and .*season 1"):
        total + fm.evaluate(AHEAD, **task, scale=other)


def history_with(**changes):
    data = {"id": list("aabb"), "t": [1, 2, 1, 2], "y": [1, 2, 3, 4]} | changes
    return fm.naive_errors(data, truth="y", time="t", by="id", season=changes.pop("season", 1))


DAYS = np.array(["2026-03-01", "2026-03-02", "2026-03-02", "2026-03-02"], "M8[D]")
ONE_ROW = {"id": ["b", "c"], "y": [0, 0], "m": [1, 1], "s": [1, -1]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: history_with(t=DAYS),
            "row 3: column 't' has the time '2026-03-02', which the series 'b'",
        ),
        (
            lambda: history_with(id=list("abab"), t=[5, 1, 5, 2]),
            "row 2: .* time 5, which the series 'a'",
        ),
        (
            lambda: history_with(y=[1, 2, np.nan, 4]),
            "row 2: column 'y' has a missing .* lags count",
        ),
        (
            lambda: history_with(id=list("aaab"), t=range(4), y=[1, 2, 3, np.inf]),
            "row 3: .* infinite",
        ),
        (lambda: history_with(t=[1, None, 1, 2]), "row 1: column 't' has a missing value"),
        (lambda: history_with(t=["1/2/2026"] * 4), "row 0: .* day and month could be in either"),
        (lambda: history_with(y=[0, 1e200, 0, 0]), "so large"),
        (lambda: history_with(id=[], t=[], y=[]), "the history has no rows"),
        (lambda: fm.naive_errors(HISTORY, **OF_HISTORY | {"season": 0}), "season must be"),
        (
            lambda: fm.evaluate(
                ONE_ROW, truth="y", estimate="m", scale=history_with(), metrics="mase"
            ),
            "row 1: column 'id' has the series 'c', which the history lacks",
        ),
        (
            lambda: fm.evaluate(ONE_ROW, truth="y", estimate="m", scale="s"),
            r"row 1: column 's' has a negative scale \(-1\)",
        ),
        (lambda: fm.evaluate(ONE_ROW, truth="y", score="m", scale="s"), "scale goes with estimate"),
        (lambda: fm.evaluate(ONE_ROW, truth="y", estimate="m", metrics="mase"), "with scale="),
    ],
)
def test_refusals_of_scales(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_scale_that_no_metric_uses():
    with pytest.warns(UserWarning, match="scale='m' has no effect"):
        fm.evaluate(ONE_ROW, truth="y", estimate="m", scale="m", metrics="mae")


def of_quantiles(columns, quantiles, metrics="coverage@0.8"):
    data = {"y": [0, 2, 5]} | {name: [value] * 3 for name, value in columns.items()}
    return fm.evaluate(data, truth="y", quantiles=quantiles, metrics=metrics)


@pytest.mark.parametrize(
    ("low", "high", "quantiles"),
    [
        ("a", "b", {0.9: "b", 1 - 0.9: "a"}),
        ("q0.1", "q0.9", "q*"),
        ("p10_m", "p90_m", "p*_m"),
        ("Theta-q-10", "Theta-q-90", "theta-q-*"),
        ("m-q-10", "m-q-90", "m"),
        ("m-lo-80", "m-hi-80", "m-*"),
        ("m-lo-80.0", "m-hi-80.0", ["m"]),
        ("m-lo-80", "m-hi-80", "m-*-80"),
    ],
)
def test_each_way_to_name_the_levels(low, high, quantiles):
    others = {"m": 1, "m-tuned-lo-80": 7, "qty": 3}
    evaluation = of_quantiles({high: 2, low: 0} | others, quantiles, ["coverage@0.8", "wql"])
    (row,) = pickle.loads(pickle.dumps(evaluation)).report().rows
    assert (row["coverage@0.8"], row["wql"]) == (2 / 3, pytest.approx(3.6 / 7))


def test_the_star_of_one_end_is_not_its_level():
    evaluation = of_quantiles({"m-lo-80": 0}, "m-lo-*", "pinball")
    assert evaluation.report().rows[0]["pinball"] == pytest.approx(0.7 / 3)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_quantiles_in_files(name, tmp_path):
    frame, path = pl.from_pandas(AHEAD), tmp_path / name
    {"a.csv": frame.write_csv, "a.jsonl": frame.write_ndjson}.get(name, frame.write_parquet)(path)
    reports = (fm.evaluate(own, **TASK, quantiles=MODELS).report() for own in (path, AHEAD))
    assert_same_rows(*(own.rows for own in reports))


def test_crossed_quantiles_and_models_with_other_levels():
    with pytest.warns(UserWarning, match="some quantiles of 'q.' are crossed"):
        assert of_quantiles({"q10": 2, "q90": 0}, "q*").report().rows[0]["coverage@0.8"] == 0
    with pytest.warns(UserWarning, match="different levels: 0.1, 0.9 and 0.5"):
        of_quantiles({"a10": 0, "a90": 2, "b50": 1}, ["a*", "b*"], "wql").report()


@pytest.mark.parametrize(
    ("columns", "quantiles", "message"),
    [
        (
            {"q10": 0, "q80": 2},
            "q*",
            "coverage@0.8 needs the quantile 0.9, but a model has only 0.1, 0.8",
        ),
        ({"q10": 0}, "p*", "'p.' must fit a column for each quantile"),
        ({"q0": 0, "q50": 0}, "q*", "gives 'q0' the level 0.0, which is not between"),
        ({"m-10": 0, "m-lo-80": 0}, "m", "gives both .* the level 0.1"),
        ({"a": 0}, {90: "a"}, "the level 90.0"),
        ({"q10": 0, "q90": np.nan}, "q*", "row 0: column 'q90' has a missing value"),
    ],
)
def test_refusals_of_quantiles(columns, quantiles, message):
    with pytest.raises(ValueError, match=message):
        of_quantiles(columns, quantiles)


def test_evaluations_with_other_levels_do_not_add():
    first, second = (of_quantiles({f"q{level}": 0}, "q*", "wql") for level in (10, 20))
    with pytest.raises(ValueError, match="the same levels throughout"):
        first += second
