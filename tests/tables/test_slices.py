"""`find_slices`: what it finds, the numbers that it gives, and the columns that it reads."""

import pickle
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit

import fastmetrics as fm
from fastmetrics._io import frames
from fastmetrics._io.units import buckets_of_units
from fastmetrics._slices import passes, profiles
from fastmetrics._slices.binning import binning_of
from fastmetrics._slices.profiles import Profile
from tests import planted

ERRORS = {"truth": "zero", "estimate": "error"}


def make_frame(n=12_000, seed=0):
    """Everything is worse in the app for accounts under 30 days old."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"channel": random.choice(["app", "web", "shop"], n)})
    frame["age"], frame["amount"] = random.integers(0, 100, n), random.lognormal(3, 1, n).round(2)
    frame["customer"], frame["w"] = random.integers(0, n // 4, n), random.integers(1, 4, n) / 2
    is_bad, signal = is_planted(frame), random.normal(0, 2, n)
    frame["y"] = (random.random(n) < expit(signal - 1)).astype(int)
    frame["old"] = expit(signal - 1 + random.normal(0, 0.3, n))
    frame["new"] = expit(np.where(is_bad, random.normal(0, 2, n), signal) - 1)
    frame["zero"], frame["error"] = 0, random.normal(0, 1 + is_bad, n)
    frame["other"], frame["kind"] = random.normal(size=n), random.integers(0, 3, n)
    frame["guess"] = np.where(random.random(n) < 0.1 + 0.4 * is_bad, 0, frame["kind"])
    for kind in range(3):
        frame[f"p_{kind}"] = np.where(frame["guess"] == kind, 0.8, 0.1)
    return frame


def is_planted(frame):
    return ((frame["channel"] == "app") & (frame["age"] < 30)).to_numpy()


FRAME = make_frame()
OVER = {"over": ["channel", "age", "amount"], "weight": "w", "resample": "customer"}
SCORES, BOTH = {"truth": "y", "score": "new"}, {"truth": "y", "score": ["old", "new"]}
TASKS = {
    "roc_auc": SCORES,
    "change in roc_auc": BOTH | {"baseline": "old"},
    "log_loss": SCORES | {"metric": "log_loss"},
    "change in brier": BOTH | {"metric": "brier", "baseline": "old"},
    "recall": SCORES | {"metric": "recall", "threshold": 0.3},
    "fpr at an alert rate": SCORES | {"metric": "fpr", "threshold": "top:30%"},
    "change in precision": BOTH | {"metric": "precision", "baseline": "old"},
    "formula": SCORES | {"metric": "cost:lower = mean(10 * fn + 5 * fp)"},
    "mae": ERRORS,
    "rmse": ERRORS | {"metric": "rmse"},
    "change in rmse": ERRORS
    | {"estimate": ["error", "other"], "metric": "rmse", "baseline": "other"},
    "accuracy": {"truth": "kind", "predicted": "guess"},
    "probabilities": {"truth": "kind", "probabilities": "p_*"},
    "values": {"value": "error", "metric": "close:higher = mean(abs(prediction) < 1)"},
}


def same(first, second):
    assert [own.conditions for own in first] == [own.conditions for own in second]
    assert len(first)
    numbers = [own.to_pandas().iloc[:, 1:].to_numpy() for own in (first, second)]
    assert numbers[0] == pytest.approx(numbers[1], rel=1e-6)


@pytest.mark.parametrize("name", TASKS)
def test_the_numbers_are_those_of_the_held_out_rows(name):
    task = dict(TASKS[name])
    found = fm.find_slices(FRAME, **task, **OVER)
    (own,), true = found, is_planted(FRAME)
    mask = own.mask(FRAME)
    assert (mask & true).sum() > 0.8 * (mask | true).sum()
    assert (own.n_rows, own.share) == (mask.sum(), mask.mean())
    baseline, metric = task.pop("baseline", None), task.pop("metric", found.metric)
    if task.get("threshold") == "top:30%":
        task["threshold"] = fm.evaluate(FRAME, **task, weight="w").report().rows[0]["threshold"]
    held_out = buckets_of_units([FRAME["customer"]], ["customer"]) >= 32
    rows = FRAME.assign(inside=mask)[held_out]
    evaluation = fm.evaluate(rows, **task, weight="w", by="inside", metrics=metric)
    field = found.metric + "_change" * bool(baseline)
    report = evaluation.report(baseline=baseline).to_pandas().dropna(subset=["inside", field])
    rest, value = report[report["label"].isna()][field] if "label" in report else report[field]
    tolerance = 2e-4 if found.metric == "roc_auc" else 1e-12
    assert (own.value, own.rest) == pytest.approx((value, rest), abs=tolerance)
    total = fm.evaluate(FRAME, **task, weight="w", metrics=metric).report(baseline=baseline)
    total = total.columns[field]
    assert found.overall == pytest.approx(total[~np.isnan(total)][0], abs=tolerance)
    assert own.gap == own.value - own.rest
    assert own.gap_low < own.gap < own.gap_high
    assert own.gap_low * own.gap_high > 0


def test_the_conditions_are_round_and_in_words():
    found = fm.find_slices(make_frame(50_000), **ERRORS, **OVER)
    assert found[0].conditions == (("channel", "=", "app"), ("age", "<", 30))
    assert "channel = app and age < 30  " in repr(found)
    assert "age &lt; 30" in found._repr_html_()
    assert list(found.to_pandas()) == [
        "slice",
        "n_rows",
        "share",
        "value",
        "rest",
        "gap",
        "gap_low",
        "gap_high",
    ]
    assert pickle.loads(pickle.dumps(found)) == found


def test_nothing_is_confirmed_in_noise_and_the_result_says_so(tmp_path):
    found = fm.find_slices(FRAME, truth="zero", estimate="other", **OVER)
    assert (list(found), bool(found), len(found.to_pandas())) == ([], False, 0)
    assert "no slice in which the mae of other is worse than elsewhere" in str(found)
    assert f"The search tried {found.n_tried:,} slices" in str(found)
    found.to_html(tmp_path / "a.html")
    assert "Confirmed no slice" in (tmp_path / "a.html").read_text("utf-8")


def test_n_tried_counts_each_condition_and_pair():
    data = {"a": list("xyz") * 40, "b": [1, 2] * 60, "zero": [0] * 120, "error": [1] * 120}
    assert fm.find_slices(data, **ERRORS, depth=1).n_tried == 4 + 4  # with missing, and for b known
    assert fm.find_slices(data, **ERRORS).n_tried == 8 + 16


def test_neither_threads_nor_order_nor_batches_change_the_result(monkeypatch, tmp_path):
    monkeypatch.setattr(profiles, "_SAMPLED_ROWS", 5000)
    (frame := make_frame(40_000)).to_parquet(tmp_path, partition_cols=["channel"])
    for task in (TASKS["change in roc_auc"], TASKS["log_loss"]):
        expected = fm.find_slices(frame, **task, **OVER)
        with monkeypatch.context() as patch:
            patch.setattr(frames, "_FEATURE_BATCH_ROWS", 3001)
            same(fm.find_slices(frame.sample(frac=1, random_state=0), **task, **OVER), expected)
            threads, results = fm.get_num_threads(), []
            for n_threads in (1, 3):
                fm.set_num_threads(n_threads)
                results.append(fm.find_slices(frame, **task, **OVER))
            fm.set_num_threads(threads)
            assert results[0] == results[1]
            patch.setattr(passes, "_HELD_BYTES", 100_000)
            same(fm.find_slices(tmp_path, **task, **OVER), expected)


def with_error_where(column, is_bad):
    n = len(is_bad)
    random = np.random.default_rng(1)
    error = random.normal(0, 1 + 3 * np.asarray(is_bad), n)
    return pd.DataFrame({"x": column, "noise": random.random(n), "zero": 0, "error": error})


_STEP = np.arange(6000) % 30
_DAYS = pd.Timestamp("2026-03-01") + pd.to_timedelta(_STEP, "D")
_HOURS = _DAYS + pd.to_timedelta(np.arange(6000) * 997 % 86_400, "s")
COLUMNS = {
    "x is missing": (np.where(_STEP < 3, np.nan, _STEP), _STEP < 3),
    "x is not missing": (np.where(_STEP > 9, np.nan, _STEP % 2), _STEP <= 9),
    "x = NA": (np.where(_STEP < 3, "NA", "DE"), _STEP < 3),
    "x is missing ": (np.where(_STEP < 3, None, np.where(_STEP % 2, "a", "b")), _STEP < 3),
    "x = 01234": (np.where(_STEP < 3, "01234", "90210"), _STEP < 3),
    "x = True": (_STEP < 3, _STEP < 3),
    "x = 7": (_STEP, _STEP == 7),
    "x = -2": (pd.array(np.where(_STEP > 20, None, _STEP - 9), "Int64"), _STEP == 7),
    "0.5 <= x < 1.2": ((_STEP / 10).round(1), (_STEP >= 5) & (_STEP < 12)),
    "x >= 20": (np.where(_STEP > 27, np.inf, _STEP), _STEP >= 20),
    "x >= 2026-03-25": (_DAYS.date, _STEP >= 24),
    "x = 2026-03-08": (_DAYS.strftime("%Y-%m-%d"), _STEP == 7),
    "x < 2026-03-05": (_HOURS, _STEP < 4),
    "x < 2026-03-06": (_HOURS.tz_localize("Asia/Tokyo"), _STEP < 5),
}


def saved_as(suffix, write):
    def save(frame, folder):
        write(frame, path := folder / f"a.{suffix}")
        return path

    return save


def as_json(frame, path):
    frame = frame.assign(x=frame["x"].astype(str)) if frame["x"].dtype.kind == "M" else frame
    frame.replace(np.inf, 1e300).to_json(path, orient="records", lines=True, date_format="iso")


SOURCES = {
    "pandas": lambda frame, _: frame,
    "Polars": lambda frame, _: pl.from_pandas(frame),
    "lazy": lambda frame, _: pl.from_pandas(frame).lazy(),
    "Arrow": lambda frame, _: pa.table(frame),
    "stream": lambda frame, _: pa.table(frame).to_reader(1000),
    "lists": lambda frame, _: {name: frame[name].tolist() for name in frame},
    "Parquet": saved_as("parquet", pd.DataFrame.to_parquet),
    "CSV": saved_as("csv", lambda frame, path: frame.to_csv(path, index=False)),
    "German CSV": saved_as(
        "csv", lambda f, path: f.to_csv(path, sep=";", decimal=",", index=False)
    ),
    "JSON": saved_as("jsonl", as_json),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("words", COLUMNS)
def test_each_type_of_column_from_each_source(source, words, tmp_path):
    frame, is_bad = with_error_where(*COLUMNS[words]), COLUMNS[words][1]
    (found,) = fm.find_slices(SOURCES[source](frame, tmp_path), **ERRORS)
    assert str(found).lower() == words.strip().lower()
    for container in ("pandas", "Polars", "Arrow", "lists"):
        assert found.mask(SOURCES[container](frame, None)).tolist() == is_bad.tolist()


@pytest.mark.parametrize(
    ("column", "condition"),
    [
        (pd.Categorical(_STEP // 3), ("x", "=", 0)),
        (pd.Categorical(_DAYS), ("x", "<", date(2026, 3, 4))),
        ([Decimal(int(step)) / 2 for step in _STEP], ("x", "<", 1.5)),
        (_STEP.astype("f4") / 10, ("x", "<", 0.3)),
        (_STEP.astype("f2"), ("x", "<", 3)),
        (_STEP * 10**12, ("x", "<", 3 * 10**12)),
        (_STEP.astype("u1") + 200, ("x", "<", 203)),
        (_STEP.astype("M8[h]").astype("M8[s]"), ("x", "<", datetime(1970, 1, 1, 3))),
        (np.where(_STEP < 3, "unknown", _DAYS.strftime("%Y-%m-%d")), ("x", "=", "unknown")),
    ],
)
def test_rarer_types(column, condition):
    (found,) = fm.find_slices(frame := with_error_where(column, _STEP < 3), **ERRORS)
    assert found.conditions == (condition,)
    assert found.mask(frame).tolist() == (_STEP < 3).tolist()


def test_a_value_that_the_sample_lacks_still_has_its_own_bin():
    column = np.r_[np.arange(1000) % 3, 1.5]
    assert binning_of("x", Profile().with_rows(column, "x", np.arange(100))).n_bins == 4


def test_a_tied_column_has_two_bins_and_a_constant_one_gives_no_condition():
    assert binning_of("x", Profile().with_rows(np.array([0] * 5 + [1] * 6), "x")).n_bins == 2
    frame = with_error_where(5, _STEP < 3).assign(text="a", empty=None)
    assert not fm.find_slices(frame, **ERRORS, over=["x", "text", "empty"])


def test_identifiers_and_odd_columns_are_skipped_unless_they_are_named():
    frame = with_error_where(_STEP, _STEP < 3).assign(store_id=_STEP % 7, row=np.arange(6000))
    frame = frame.assign(user_id=frame["row"] // 3 * 11, name=[f"n{i}" for i in range(6000)])
    frame = frame.assign(vector=[[1.0, 2.0]] * 6000, wait=pd.to_timedelta(_STEP, "s"))
    for data in (frame, pa.table(frame), pl.from_pandas(frame)):
        found = fm.find_slices(data, **ERRORS)
        assert found.columns == ("x", "noise", "store_id")
        assert set(found.skipped_columns) == {"row", "user_id", "name", "vector", "wait"}
        assert "Columns not searched: 'row', " in repr(found)
        assert fm.find_slices(data, **ERRORS, over=["user_id", "name"]).skipped_columns == {}
        with pytest.raises(ValueError, match="over names the column 'vector', but it holds"):
            fm.find_slices(data, **ERRORS, over="vector")


def test_a_stray_word_among_numbers_warns(tmp_path):
    frame = with_error_where([*_STEP[:-1], "#DIV/0!"], _STEP < 3)
    frame.to_csv(tmp_path / "a.csv", index=False)
    with pytest.warns(UserWarning, match="'x' is read as text, because .* '#DIV/0!'"):
        fm.find_slices(tmp_path / "a.csv", **ERRORS)


def test_a_column_that_some_files_lack_is_missing_there(tmp_path):
    frame = with_error_where(_STEP, np.arange(6000) < 1000)
    frame[:1000].drop(columns="x").to_parquet(tmp_path / "a.parquet")
    frame[1000:].to_parquet(tmp_path / "b.parquet")
    assert [str(own) for own in fm.find_slices(tmp_path, **ERRORS)] == ["x is missing"]


def test_dropping_rows_leaves_the_gaps_of_features_alone():
    frame = with_error_where(*COLUMNS["x is missing"])
    frame.loc[:9, "error"] = np.nan
    found = fm.find_slices(frame, **ERRORS, missing="drop")
    assert (str(found[0]), found[0].n_rows, found.dropped_rows) == ("x is missing", 597, 10)


def test_thousands_of_categories_and_hundreds_of_columns():
    random = np.random.default_rng(0)
    data = {f"x{i}": random.random(20_000) for i in range(300)}
    data["shop"] = np.char.add("s", (random.zipf(1.1, 20_000) % 5000).astype(str))
    is_bad = (data["shop"] == "s3") & (data["x250"] < 0.5)
    data |= {"zero": np.zeros(20_000), "error": random.normal(0, 1 + 4 * is_bad)}
    (found,) = fm.find_slices(data, **ERRORS)
    assert [own[0] for own in found.conditions] == ["x250", "shop"]


def test_a_rare_category_is_found_beside_another_column():
    random = np.random.default_rng(0)
    shop, flag = np.minimum(random.geometric(0.02, 100_000), 999), random.random(100_000) < 0.5
    frame = with_error_where(shop.astype(str), (shop == 90) & flag).assign(flag=flag)
    assert str(fm.find_slices(frame, **ERRORS)[0]) == "x = 90 and flag = True"


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_depth(depth):
    a, b, c = np.random.default_rng(0).integers(0, 3, (3, 20_000))
    frame = with_error_where(a, (a == 0) & (b == 1) & (c == 2)).assign(b=b, c=c)
    (found,) = fm.find_slices(frame, **ERRORS, depth=depth, n=1)
    assert len(found.conditions) == depth
    assert set(found.conditions) <= {("x", "=", 0), ("b", "=", 1), ("c", "=", 2)}


def test_two_slices_come_in_order_and_a_sharp_edge_leaves_no_sliver():
    x, z = np.random.default_rng(0).random((2, 200_000))
    frame = with_error_where(x, 3 * (x < 0.12345) + (z > 0.8)).assign(z=z)
    first, second = fm.find_slices(frame, **ERRORS)
    assert first.conditions == (("x", "<", pytest.approx(0.12345, abs=0.004)),)
    assert second.conditions == (("z", ">=", 0.8),)


@pytest.mark.parametrize("seed", range(4))
def test_a_huge_effect_gets_its_edge_and_no_needless_condition_or_wider_copy(seed):
    frame = make_frame(60_000, seed)
    for is_bad, words in [
        ((frame["channel"] == "app") & (frame["amount"] >= 50), ["channel = app and amount >= 50"]),
        (frame["channel"] != "app", ["channel = shop", "channel = web"]),
    ]:
        frame["new"] = np.where(is_bad, 1 - frame["old"], frame["old"])
        found = fm.find_slices(frame, **TASKS["change in brier"], **OVER)
        assert sorted(map(str, found)) == words


def test_a_mask_agrees_across_precisions_or_says_why_not(tmp_path):
    frame = with_error_where(_STEP.astype("f4") / 10, _STEP == 7)
    frame.to_csv(tmp_path / "a.csv", index=False)
    for source in (frame, tmp_path / "a.csv"):
        assert fm.find_slices(source, **ERRORS)[0].mask(frame).tolist() == (_STEP == 7).tolist()
    frame = with_error_where(_STEP.astype("M8[m]").astype("M8[s]"), _STEP < 7)
    (found,) = fm.find_slices(frame, **ERRORS)
    with pytest.raises(ValueError, match="is text, which is read to the hour"):
        found.mask(frame.astype(str))
    with pytest.raises(TypeError, match="mask needs rows in memory"):
        found.mask(pl.from_pandas(frame).lazy())


def test_one_bad_customer_is_no_slice():
    random = np.random.default_rng(0)
    customer = np.r_[random.integers(0, 2000, 10_000), [5000] * 1000]
    frame = with_error_where(customer == 5000, customer == 5000).assign(customer=customer)
    assert not fm.find_slices(frame, **ERRORS, resample="customer")
    assert fm.find_slices(frame, **ERRORS, over="x")


def test_scores_that_are_only_shifted_are_no_slice_by_auc():
    frame = make_frame(60_000)
    frame["new"] = np.log(frame["old"]) + 3 * (frame["channel"] == "app")
    frame = frame[(frame["channel"] != "app") | (frame["y"] == 0) | (frame["age"] < 20)]
    found = fm.find_slices(frame, **SCORES, over="channel")
    assert "channel = app" not in map(str, found)


@pytest.mark.parametrize("n_rows", [1, 2, 7, 20])
def test_a_few_rows_confirm_nothing(n_rows):
    with pytest.warns(UserWarning, match="too few values of 'customer' to confirm a slice"):
        assert not fm.find_slices(FRAME[:n_rows], **ERRORS, **OVER, depth=3)


@pytest.mark.parametrize("factor", [1e-140, 1e140])
def test_the_scale_of_losses_and_weights_does_not_matter(factor):
    scaled = FRAME.assign(error=FRAME["error"] * factor, w=FRAME["w"] / factor)
    (own,), (usual,) = (fm.find_slices(f, **TASKS["rmse"], **OVER) for f in (scaled, FRAME))
    assert (own.conditions, own.gap_low / factor) == (
        usual.conditions,
        pytest.approx(usual.gap_low),
    )


def test_logits_at_the_default_threshold_warn():
    with pytest.warns(UserWarning, match="cut at the default threshold"):
        fm.find_slices(FRAME, truth="y", score="error", metric="recall", **OVER)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (BOTH, "one model, or for two of which one is named as baseline"),
        (SCORES | {"baseline": "new"}, "one model, or for two"),
        (BOTH | {"baseline": "older"}, "baseline must name one of the models 'old', 'new'"),
        (SCORES | {"metric": "f1"}, "cannot be searched by 'f1'"),
        (SCORES | {"metric": "a:lower = 2 * mean(fn)"}, "cannot be searched by 'a'"),
        (SCORES | {"metric": "a = mean(fn)"}, "no value of 'a' is worse"),
        ({"value": "error"}, "no value of 'mean' is worse"),
        (TASKS["accuracy"] | {"metric": "recall"}, "a mean over classes and not over rows"),
        (ERRORS | {"metric": "mape"}, "mape is undefined on these rows"),
        ({"truth": "zero", "score": "new"}, "roc_auc is undefined"),
        (SCORES | {"depth": 4}, "depth must be at most 3"),
        (SCORES | {"n": 0}, "n must be an integer of at least 1"),
        (SCORES | {"over": "chanel"}, "has no column 'chanel'"),
        (SCORES | {"over": list(map(str, range(1001)))}, "at most 1,000 columns"),
        (SCORES | {"score": "error", "metric": "log_loss"}, "row .*: column 'error' has"),
    ],
)
def test_refusals(task, message):
    with pytest.raises(ValueError, match=message):
        fm.find_slices(FRAME, **task)


def test_limits_on_columns_and_categories():
    data = {"zero": np.zeros(100_001), "error": np.ones(100_001)}
    with pytest.raises(ValueError, match="no other column to cut slices from"):
        fm.find_slices(data, **ERRORS)
    with pytest.raises(ValueError, match="at most 1,000 columns, but there are 1,001"):
        fm.find_slices(data | dict.fromkeys(map(str, range(1001)), data["zero"]), **ERRORS)
    with pytest.raises(ValueError, match="'x', but it has more than 100,000 categories"):
        fm.find_slices(data | {"x": np.arange(100_001).astype(str)}, **ERRORS, over="x")


def test_a_mask_refuses_a_column_of_another_type():
    (found,) = fm.find_slices(FRAME, **ERRORS, **OVER)
    with pytest.raises(ValueError, match="column 'age' of the frame has another type"):
        found.mask(FRAME.assign(age="young"))
    with pytest.raises(ValueError, match="the frame has no column 'age'"):
        found.mask(FRAME[["channel"]])


@pytest.mark.slow
def test_few_false_alarms():
    assert np.mean([planted.false_alarms(name, 25, 1000) for name in planted.NULLS]) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize(("name", "harm"), [("log loss", 0.35), ("AUC", 0.25)])
def test_a_planted_slice_comes_first(name, harm):
    first, second = planted.power(name, planted.PLANTS["columns of rows"], harm, 40)
    assert first >= 0.85
    assert second <= 0.1
