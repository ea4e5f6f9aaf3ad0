"""The group axis: kinds of keys, many segments, threads and digits."""

import datetime
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._aggregation.merging import merge
from fastmetrics._evaluation.evaluation import sets_of
from fastmetrics._inputs import groups
from tests import oracles
from tests.registry import make_data
from tests.tables.test_evaluate import assert_same_report
from tests.tables.test_registry import NAMES

N = 300_000
DATA = make_data(N)
RANDOM = np.random.default_rng(0)
CODES = RANDOM.integers(0, 5000, N)
WORDS = np.array([f"{'é' * (i % 11)}{i}" for i in range(5000)], object)[CODES]
KEYS = {
    "from 0": CODES,
    "with holes": 3 * CODES + 1,
    "a late large one": np.where(np.arange(N) == N // 2 + 1, 400_000, CODES),
    "a late negative one": np.where(np.arange(N) == N // 2 + 1, -1, CODES),
    "a few large ones": CODES % 7 + 500_000,
    "scattered": RANDOM.integers(-(2**63), 2**63, 5000)[CODES],
    "unsigned": RANDOM.integers(0, 2**64, 5000, np.uint64)[CODES],
    "int8": CODES.astype(np.int8),
    "big-endian": CODES.astype(">i4"),
    "beyond 64 bits": (CODES.astype(object) - 2500) * 2**70,
    "floats": np.float32((CODES - 2500) / 4 * RANDOM.choice([-1, 1], N)),
    "bools": CODES < 1000,
    "objects": WORDS,
    "NumPy text": WORDS.astype(str),
    "Arrow": pa.array(WORDS),
    "Arrow, large and sliced": pa.array(["", *WORDS], pa.large_string())[1:],
    "Arrow, chunked": pa.chunked_array([WORDS[:99_999], WORDS[99_999:]]),
    "Polars": pl.Series(WORDS.tolist()),
    "categorical": pd.Series(WORDS, dtype="category"),
}


@pytest.mark.parametrize("kind", KEYS)
def test_any_key_gives_its_rows(kind):
    data = DATA | {"key": KEYS[kind]}
    evaluation = fm.evaluate(data, truth="value", estimate="estimate", by="key", metrics="bias")
    report = pickle.loads(pickle.dumps(evaluation)).report()
    keys = pd.Series(np.asarray(KEYS[kind]).tolist(), dtype=object)
    expected = pd.Series(DATA["estimate"] - DATA["value"]).groupby(keys).agg(["size", "mean"])
    assert [row["segment"] for row in report.rows[1:]] == expected.index.tolist()
    np.testing.assert_array_equal(report.columns["n_rows"][1:], expected["size"])
    np.testing.assert_allclose(report.columns["bias"][1:], expected["mean"], atol=1e-13)


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("n_groups", [3, 5000, 200_000])
@pytest.mark.slow
def test_the_same_bits_for_any_number_of_threads(n_groups, weight):
    data = DATA | {"key": RANDOM.integers(0, n_groups, N) * 2**40, "size": abs(DATA["value"])}
    data |= {"forecast": abs(DATA["estimate"]), "text": KEYS["Arrow"]}

    def results(n_threads):
        fm.set_num_threads(n_threads)
        for task in [
            {"truth": "label", "score": "score", "metrics": NAMES["score"]},
            {"truth": "class", "predicted": "guess", "metrics": ["f1", "mcc"]},
            {"truth": "size", "estimate": "forecast", "metrics": NAMES["estimate"]},
            {"truth": "size", "estimate": "forecast", "metrics": "rmse", "by": "text"},
        ]:
            columns = fm.evaluate(data, weight=weight, **{"by": "key"} | task).report().columns
            yield [column.tobytes() for column in columns.values() if column.dtype != object]

    try:
        assert list(results(1)) == list(results(5))
    finally:
        fm.set_num_threads(None)


@pytest.mark.parametrize("scores", ["score", "float32", "tied", "few", "wide"])
@pytest.mark.parametrize("weight", [None, "weight"])
def test_curves_of_large_and_small_groups(scores, weight):
    s = DATA["score"]
    data = DATA | {"float32": np.float32(s), "tied": s.round(3), "few": s > 0.5}
    data |= {"wide": np.int64(s * 1e6) + 2**60, "key": np.where(CODES % 2, CODES, CODES % 6)}
    evaluation = fm.evaluate(data, truth="label", score=scores, weight=weight, by="key")
    threshold = np.sort(data[scores])[N // 2].item()
    for row in evaluation.report(threshold).rows[:12]:
        own = slice(None) if row["segment"] is None else data["key"] == row["segment"]
        y, p, w = data["label"][own], data[scores][own], weight and data[weight][own]
        assert row["roc_auc"] == pytest.approx(fm.roc_auc_score(y, p, sample_weight=w), rel=1e-13)
        assert row["f1"] == pytest.approx(fm.f1_score(y, p >= threshold, sample_weight=w))
        ours, alone = evaluation.state(segment=row["segment"]), fm.Ranking().update(y, p, w)
        np.testing.assert_allclose(
            ours.roc_curve(drop_intermediate=False), alone.roc_curve(drop_intermediate=False), 1e-11
        )


@pytest.mark.parametrize("max_bins", [2, 50, 3000])
def test_bins_by_group_are_those_of_each_group_alone(max_bins):
    table = pa.table(DATA | {"key": CODES % 7 * (CODES < 4000), "half": CODES % 2})[:30_000]
    task = {"truth": "label", "score": "score", "by": ["half", "key"], "max_bins": max_bins}
    streamed = fm.evaluate(table[:20_000].to_reader(900), **task) + fm.evaluate(
        table[20_000:], **task
    )
    frame = table.to_pandas()
    for segment, part in [(None, frame), *frame.groupby(["half", "key"])]:
        alone = fm.Ranking(max_bins=max_bins).update(part["label"], part["score"])
        assert pickle.dumps(streamed.state(segment=segment)) == pickle.dumps(alone)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("offset", "scale"), [(1e12, 1), (0, 1e-170), (0, 1e170), (1e-158, 1e-170), (2**62, None)]
)
def test_digits_at_any_offset_and_scale(offset, scale, weighted):
    key, noise = np.arange(900) % 3, np.random.default_rng(0).normal(size=(2, 900))
    noise[0, :3] = 1e4  # an outlier comes first in each group
    noise = noise * scale if scale else np.int64(noise * 100)
    y = offset * np.array([1, 0, -1])[key] + noise[0]
    data = {"y": y, "e": y + noise[1], "w": 1.0 + np.arange(900) % 5, "key": key}
    task = {"truth": "y", "estimate": "e", "weight": "w" if weighted else None, "by": "key"}
    r2 = fm.evaluate(pa.table(data).to_reader(400), **task).report().columns["r2"]
    rmse = fm.evaluate(data, metrics="rmse", **task).report().columns["rmse"]
    for group in range(3):
        own = [data[name][key == group] for name in ("y", "e", "w")[: 2 + weighted]]
        assert r2[1 + group] == pytest.approx(float(oracles.r2(*own)), rel=1e-14)
        unit = oracles.exact([scale or 1])[0]
        expected = float(oracles.mse(*own) / unit**2) ** 0.5
        assert rmse[1 + group] / (scale or 1) == pytest.approx(expected, rel=1e-13)


def test_f_tests_by_segment():
    data = DATA | {"key": CODES}
    across = fm.evaluate(data, truth="value", groups="class", by="key")
    fits = fm.evaluate(data, truth="value", estimate="estimate", by="key").report(n_predictors=2)
    own = CODES == 7
    for row, test in [
        (across.report().rows[8], fm.anova_f_test(DATA["value"][own], DATA["class"][own])),
        (across.report().rows[0], fm.anova_f_test(DATA["value"], DATA["class"])),
        (
            fits.rows[8],
            fm.regression_f_test(DATA["value"][own], DATA["estimate"][own], n_predictors=2),
        ),
    ]:
        assert (row["statistic"], row["pvalue"]) == pytest.approx(tuple(test), rel=1e-9)
        assert (row["df1"], row["df2"], type(row["df2"])) == (*test.df, int)
    assert across.state(segment=7).sizes().tolist() == np.bincount(DATA["class"][own]).tolist()


def test_a_segment_costs_no_python_object():
    data = DATA | {"key": np.arange(N)}
    tracemalloc.start()
    try:
        for task in ({"predicted": "call"}, {"score": "score"}, {"estimate": "score"}):
            report = fm.evaluate(data, truth="label", by="key", **task).report()
            assert len(report.columns["n_rows"]) == N + 1
            assert len(str(report).splitlines()) == 33
            assert len(tracemalloc.take_snapshot().traces) < N / 20
    finally:
        tracemalloc.stop()


def test_counts_and_sums_of_a_stream_do_not_grow_with_its_rows():
    batch = pa.record_batch({"y": DATA["label"], "p": DATA["call"], "key": np.arange(N) // 4})

    def peak(n_batches, task):
        stream = pa.RecordBatchReader.from_batches(batch.schema, [batch] * n_batches)
        tracemalloc.start()
        try:
            assert fm.evaluate(stream, truth="y", by="key", **task).n_rows == N * n_batches
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    for task in ({"predicted": "p"}, {"estimate": "p"}, {"score": "p", "metrics": "log_loss"}):
        assert peak(16, task) < 1.2 * peak(4, task)


@pytest.mark.parametrize("by", ["dense", "scattered", "text", ["a", "b"]])
def test_too_many_segments_are_refused(by, monkeypatch):
    monkeypatch.setattr(groups, "MAX_SEGMENTS", 1000)
    ids = np.arange(1001)
    frame = pd.DataFrame({"dense": ids, "scattered": ids << 40, "text": ids.astype(str)})
    frame = frame.assign(y=1, a=ids // 40, b=ids % 40)
    halves = [fm.evaluate(part, truth="y", predicted="y", by=by) for part in (frame[:1], frame[1:])]
    for call in (lambda: fm.evaluate(frame, truth="y", predicted="y", by=by), lambda: sum(halves)):
        with pytest.raises(ValueError, match="more than 1,000 segments"):
            call()


def test_dates_of_any_container_are_one_segment(tmp_path):
    days = [datetime.date(2024, 3, 1), datetime.date(2023, 12, 31)]
    stamps = pd.Series(pd.to_datetime(days))
    columns = [
        days,
        pa.array(days),
        pl.Series(days),
        stamps,
        stamps.dt.tz_localize("UTC"),
        pd.DatetimeIndex(stamps, tz="UTC"),
        stamps.astype("category"),
        stamps.dt.as_unit("ns").to_numpy(),
    ]
    parts = [fm.evaluate({"y": [1, 2], "d": c}, truth="y", estimate="y", by="d") for c in columns]
    text = fm.evaluate({"y": [1, 2], "d": list(map(str, days))}, truth="y", estimate="y", by="d")
    fm.save(sum(parts), tmp_path / "days.fm")
    assert_same_report(fm.load(tmp_path / "days.fm"), sum([text] * len(parts)))
    assert_same_report(parts[0] + text, text + text)
    assert sum(parts).state(segment=days[0]).n_rows == len(parts)
    assert {part.report().to_pandas()["d"].dtype.kind for part in parts} == {"M"}


def test_thousands_of_segments_in_text_files(tmp_path):
    frame = pd.DataFrame({"y": DATA["label"], "id": CODES, "word": [f"w {i}" for i in CODES]})[
        :20_000
    ]
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "b.jsonl", orient="records", lines=True)
    task = {"truth": "y", "estimate": "y", "by": ["id", "word"]}
    assert_same_report(fm.evaluate(tmp_path, **task), fm.evaluate(pd.concat([frame] * 2), **task))


def test_a_stream_may_reuse_its_arrays():
    columns = {
        "label": DATA["label"],
        "score": DATA["score"],
        "weight": DATA["weight"],
        "key": CODES % 4,
    }
    buffers = {name: column[:100].copy() for name, column in columns.items()}

    def batches():
        for start in range(0, 1000, 100):
            for name, buffer in buffers.items():
                buffer[:] = columns[name][start : start + 100]
            yield pa.record_batch(buffers)

    stream = pa.RecordBatchReader.from_batches(pa.record_batch(buffers).schema, batches())
    task = {"truth": "label", "score": "score", "weight": "weight", "by": "key"}
    assert_same_report(fm.evaluate(stream, **task), fm.evaluate(pa.table(columns)[:1000], **task))


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
@pytest.mark.parametrize("max_bins", [None, 8])
def test_many_saved_rankings_add_at_once(max_bins):
    table = pa.table(DATA | {"key": CODES % 30})[:6000]
    task = {"truth": "label", "score": "score", "by": "key", "max_bins": max_bins}
    parts = [sets_of(fm.evaluate(table[at : at + 250], **task)) for at in range(0, 6000, 250)]
    assert_same_report(fm.Evaluation(merge(parts)), fm.evaluate(table, **task))
