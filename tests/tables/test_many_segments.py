"""With many segments, threads share the formulas and the tables. No value may change by that."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from fastmetrics._estimates import inputs
from fastmetrics._kernels import group_sums
from fastmetrics._kernels.layout import Codes
from tests.registry import make_data

N_SEGMENTS = 100_000
TASKS = {
    "predicted": {"truth": "label", "predicted": "call"},
    "estimate": {"truth": "value", "estimate": "estimate"},
    "score": {"truth": "label", "score": "score"},
}
NOT_FOR_ANY_NUMBERS = ("deviance", "msle", "psi")


@pytest.mark.parametrize("kind", TASKS)
@pytest.mark.parametrize("weight", [None, "weight"])
def test_slices_of_the_segments_give_the_same_bits(kind, weight, monkeypatch):
    data = make_data(10 * N_SEGMENTS)
    data["key"] = np.random.default_rng(0).integers(0, N_SEGMENTS, 10 * N_SEGMENTS)
    names = [m["name"] for m in fm.list_metrics() if kind in m["inputs"]]
    names = [name for name in names if not any(part in name for part in NOT_FOR_ANY_NUMBERS)]
    task = TASKS[kind] | {"weight": weight, "metrics": names}
    evaluation = fm.evaluate(data, **task, by="key")
    found, overall = evaluation.report().columns, fm.evaluate(data, **task).report().columns
    monkeypatch.setattr(inputs, "_MANY_GROUPS", 2 * N_SEGMENTS)
    expected = evaluation.report().columns
    for name in names:
        np.testing.assert_array_equal(found[name], expected[name], name)
        assert found[name][0] == pytest.approx(overall[name][0], 1e-9), name


def test_the_counts_of_each_segment():
    data = make_data(10 * N_SEGMENTS)
    key = data["key"] = np.arange(10 * N_SEGMENTS) % N_SEGMENTS
    found = fm.evaluate(data, **TASKS["predicted"], by="key", metrics=["tp", "tn"]).report().columns
    for name, side in [("tp", 1), ("tn", 0)]:
        counts = np.bincount(key, (data["label"] == side) & (data["call"] == side))
        np.testing.assert_array_equal(found[name], [counts.sum(), *counts])


@pytest.fixture
def with_threads():
    def run(job):
        for n_threads in (1, 3, 16):
            fm.set_num_threads(n_threads)
            yield job()

    yield run
    fm.set_num_threads(None)


@pytest.fixture
def shared_table(monkeypatch):
    """Let a small table take the way of a large one, in several rounds."""
    monkeypatch.setattr(group_sums, "_LARGE_TABLE", 0)
    monkeypatch.setattr(group_sums, "_ROUND_BYTES", 1 << 21)


@pytest.mark.usefixtures("shared_table")
@pytest.mark.parametrize("n_segments", [1, 2, 63, 64, 65, 70_001])
def test_a_shared_table_adds_in_the_order_of_the_rows(n_segments, with_threads):
    data, random = make_data(700_001), np.random.default_rng(0)
    key = (n_segments * random.random(700_001) ** 8).astype(int)  # so that one range has most
    codes = Codes(key, n_segments)
    for counts, sums in with_threads(
        lambda: (group_sums.weigh(codes), group_sums.weigh(codes, data["weight"]))
    ):
        np.testing.assert_array_equal(counts, np.bincount(key, None, n_segments))
        np.testing.assert_array_equal(sums, np.bincount(key, data["weight"], n_segments))
    key[-1] = n_segments
    assert group_sums.count_rows(codes) is None


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize(
    ("kind", "metrics"),
    [
        ("predicted", ["f1", "tn"]),
        ("score", ["f1", "log_loss", "ece"]),
        ("estimate", ["rmse", "mae", "pearson", "q = sum(prediction * prediction)"]),
    ],
)
def test_a_shared_table_serves_every_sum(kind, metrics, weight, with_threads, request):
    data = make_data(400_000)
    data["key"] = 3 * np.random.default_rng(0).integers(0, 5_000, 400_000)
    data["weight"] = np.where(data["key"] % 300 == 0, 0, data["weight"])
    task = TASKS[kind] | {"weight": weight, "metrics": metrics, "by": "key"}

    def run():
        columns = fm.evaluate(data, **task).report().columns
        return np.array([columns[name.split()[0]] for name in metrics], float)

    expected = run()
    request.getfixturevalue("shared_table")
    first, *others = with_threads(run)
    np.testing.assert_allclose(first, expected, 1e-11, 1e-14)
    np.testing.assert_array_equal(others, [first, first])


@pytest.mark.usefixtures("shared_table")
def test_a_bad_row_is_found_in_a_late_round():
    data = make_data(600_000) | {"key": np.arange(600_000) % 999}
    data["estimate"][599_000] = np.nan
    with pytest.raises(ValueError, match="row 599000: column 'estimate'"):
        fm.evaluate(data, **TASKS["estimate"], by="key", metrics="rmse")


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
@pytest.mark.parametrize("max_bins", [None, 256])
def test_threads_change_no_bit_of_a_nightly_job(max_bins, tmp_path, with_threads):
    for day in range(3):
        data, random = make_data(300_000, seed=day), np.random.default_rng(day)
        columns = {
            "y": data["label"].astype(np.int8),
            "new": data["score"].astype(np.float32),
            "old": random.random(300_000, np.float32),
            "w": data["weight"],
            "customer": pa.array(random.integers(0, 10**5, 300_000)).cast(pa.string()),
            "country": pa.array(["de", "fr", "jp"]).take(random.integers(0, 3, 300_000)),
        }
        (tmp_path / f"day={day}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"day={day}" / "part.parquet")
    task = {"truth": "y", "score": ["new", "old"], "weight": "w", "by": ["country", "day"]}
    task["metrics"] = ["roc_auc", "average_precision", "log_loss", "recall_at_fpr@0.01"]

    def run():
        evaluation = fm.evaluate(tmp_path, **task, resample="customer", max_bins=max_bins)
        return repr(evaluation.report(ci=0.99, baseline="old").rows)

    assert len(set(with_threads(run))) == 1
