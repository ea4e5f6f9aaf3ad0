"""With many segments, threads share the formulas and the tables. No value may change by that."""

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._estimates import inputs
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
