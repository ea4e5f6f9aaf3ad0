"""Whatever waits to be added or sorted gives what adding at once would."""

import copy
import pickle

import numpy as np
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._accumulators import sorted_curves
from tests.registry import assert_close, awkward_scores, make_data

DATA = make_data(600_000) | {"key": np.arange(600_000) // 50}
SCORES = awkward_scores(600_000) | {"float32": DATA["score"].astype("f4")}
SCORES["all of int64"] = np.random.default_rng(0).integers(-(2**63), 2**63, 600_000)
TASKS = [
    {"truth": "label", "score": "score"},
    {"truth": "label", "score": "score", "max_bins": 8, "metrics": ["n_positive", "log_loss"]},
    {"truth": "label", "score": "score", "resample": "class"},
    {"truth": "class", "predicted": "guess"},
    {"truth": "value", "estimate": "estimate"},
    {"truth": "value", "groups": "class"},
    {"truth": "label", "logits": "estimate"},
]


def rows(start, stop):
    return {name: column[start:stop] for name, column in DATA.items()}


def numbers(evaluation):
    return [c for c in evaluation.report().columns.values() if c.dtype.kind in "if"]


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.slow
def test_a_long_curve(name, weight):
    y, scores, weights = DATA["label"], SCORES[name], weight and DATA[weight]
    table = pa.table({"y": y, "s": scores, "weight": DATA["weight"]})
    areas = fm.roc_auc_score, fm.average_precision_score
    expected = [area(y, scores, sample_weight=weights) for area in areas]
    expected.append(fm.f1_score(y, scores >= 0.5, sample_weight=weights))
    for data in (table, table.to_reader(70_000)):
        found = fm.evaluate(data, truth="y", score="s", weight=weight)
        row = found.report(metrics=["roc_auc", "average_precision", "f1"]).rows[0]
        assert_close([row["roc_auc"], row["average_precision"], row["f1"]], expected)
        assert_close(pickle.loads(pickle.dumps(found)).state().roc_auc(), expected[0])


@pytest.mark.parametrize("task", TASKS, ids=str)
def test_a_long_sum(task):
    shards = [fm.evaluate(rows(at, at + 70), **task, by="key") for at in range(0, 2800, 70)]
    half = sum(shards[:20])
    total = sum(shards[20:], half)
    for found, stop in [(total, 2800), (half, 1400)]:
        assert_close(numbers(found), numbers(fm.evaluate(rows(0, stop), **task, by="key")))


@pytest.mark.parametrize(
    ("kind", "first", "second", "message"),
    [
        ("predicted", ([0, 1], [0, 1]), (["a", "b"], ["a", "b"]), "mix text and numeric"),
        ("score", ([0, 1], [0.5, 1]), ([0, 1], [2**60, 2**60 + 1]), "no one dtype"),
        ("score", ([0, 1], [0.5, 1]), ([2, 1], [0.5, 1]), "negative labels"),
        ("estimate", ([0, 0], [5e307, 0]), ([0, 0], [1e308, 0]), "too large|overflow"),
    ],
)
def test_a_shard_that_cannot_join_is_refused_at_once(kind, first, second, message):
    good, bad = (
        fm.evaluate({"y": y, "p": p}, truth="y", **{kind: "p"}) for y, p in (first, second)
    )
    total = good + good
    before = pickle.dumps(copy.copy(total))
    with pytest.raises(ValueError, match=message):
        total += bad
    assert pickle.dumps(total) == before


def test_segments_in_bounded_slices(monkeypatch):
    task = {"truth": "label", "score": "score", "by": "class", "max_bins": 50}
    expected = fm.evaluate(rows(0, 30_000), **task)
    monkeypatch.setattr(sorted_curves, "_SORTED_AT_ONCE", 1)
    found = fm.evaluate(rows(0, 30_000), **task)
    np.testing.assert_equal(found._parts(), expected._parts())


def test_ever_more_groups():
    values, groups, state = DATA["value"][:9000], DATA["key"][:9000], fm.Anova()
    for at in range(0, 9000, 70):
        state.update(values[at : at + 70], groups[at : at + 70])
    with pytest.raises(ValueError, match="mix text and numeric"):
        state.update([1], ["text"])
    assert_close(state.f_test(), fm.anova_f_test(values, groups))
    assert_close(state.means(), values.reshape(-1, 50).mean(axis=1))


def test_many_cells_of_many_segments():
    data = DATA | {"key": np.arange(600_000) // 6}
    for weight in (None, "weight"):
        found = fm.evaluate(data, truth="label", predicted="call", by="key", weight=weight)
        hits = DATA["label"] * DATA["call"] * (DATA[weight] if weight else 1)
        assert_close(found.report(metrics="tp").columns["tp"][1:], hits.reshape(-1, 6).sum(axis=1))
