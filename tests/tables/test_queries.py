"""Metrics of queries: worked values, trec_eval, any order of the rows, and refusals."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

import fastmetrics as fm
from tests import needs
from tests.tables import by_query
from tests.tables.test_evaluate import assert_same_report
from tests.tables.test_registry import NAMES

TASK = {"truth": "relevance", "score": "score", "query": "user"}
D = 1 / math.log2(3)


def line(data, names, **more):
    return fm.evaluate(data, **TASK | more, metrics=names).report().rows[0]


def make_queries(sizes, seed=0):
    random, n = np.random.default_rng(seed), sum(sizes)
    relevance = random.choice(4, n, p=[0.7, 0.15, 0.1, 0.05])
    score = (0.4 * relevance + random.normal(size=n)).astype("f4")  # as trec_eval holds them
    user = np.repeat(np.arange(len(sizes)), sizes)
    return pd.DataFrame({"user": user, "relevance": relevance, "score": score})


@pytest.mark.parametrize(
    ("name", "relevance", "scores", "expected"),
    [
        ("ndcg@2", [0, 3, 1, 0], [0.9, 0.5, 0.5, 0.5], (4 * D / 3) / (3 + D)),
        ("map@3", [1, 0, 1, 0, 1, 1], [6, 5, 4, 3, 2, 1], 5 / 9),
        ("precision@5", [1, 0, 1], [3, 2, 1], 2 / 5),
        ("mrr", [0, 1, 0, 0], [-2] * 4, 25 / 48),
        ("mrr@2", [0, 1, 0, 0], [-2] * 4, 3 / 8),
        ("mrr", [0, 1], [2**62 + 1, 2**62], 1 / 2),
        ("mrr", [0, 1], [0.0, -0.0], 3 / 4),
        ("hit_rate@10", [1] + [0] * 99_999, [7] * 100_000, 1e-4),
    ],
)
def test_values_worked_by_hand(name, relevance, scores, expected):
    data = {"relevance": relevance, "score": scores, "user": ["a"] * len(scores)}
    assert line(data, name)[name] == pytest.approx(expected, rel=1e-11)


def test_queries_that_cannot_be_judged_are_left_out():
    data = {"relevance": [0, 1, 0, 0], "score": [2, 1, 2, 1], "user": [1, 1, 2, 2]}
    row = line(data, "ndcg")
    assert (row["ndcg"], row["n_queries"], row["n_empty_queries"]) == (pytest.approx(D), 2, 1)
    assert line(data | {"relevance": [1, 1, 1, 0]}, "query_auc")["query_auc"] == 1
    assert math.isnan(line(data | {"relevance": [0] * 4}, "ndcg")["ndcg"])


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_every_order_of_tied_scores(k):
    frame = make_queries(np.arange(120) % 12 + 1, k)
    frame["score"] = frame["score"].round()
    names = [f"{stem}@{k}" for stem in by_query.OF_ONE_ORDER if stem != "query_auc"]
    for wanted in (names, ["ndcg", "map", "mrr", "query_auc"]):
        found = fm.evaluate(frame, **TASK, by="user", metrics=wanted).report().columns
        for name in wanted:
            expected = [by_query.value_of(name, own) for _, own in frame.groupby("user")]
            np.testing.assert_allclose(found[name][1:], expected, 1e-12, 1e-15)


@needs.trec_eval
def test_against_trec_eval():
    import pytrec_eval as trec

    frame = make_queries([3, 12, 25, 80, 700, 3000] * 5).drop_duplicates(["user", "score"])
    frame = frame[frame.groupby("user")["relevance"].transform("any")]
    names = {"ndcg": "ndcg", "ndcg@10": "ndcg_cut_10", "map": "map", "mrr": "recip_rank"}
    names |= {"precision@5": "P_5", "recall@20": "recall_20", "hit_rate@5": "success_5"}
    judged, run = (
        {str(u): own[column].rename(str).to_dict() for u, own in frame.groupby("user")}
        for column in ("relevance", "score")
    )
    theirs = pd.DataFrame(trec.RelevanceEvaluator(judged, set(names.values())).evaluate(run)).T
    for name, other in names.items():
        assert line(frame, name)[name] == pytest.approx(theirs[other].mean(), rel=1e-12)


def test_the_order_of_rows_batches_and_threads_changes_nothing():
    frame = make_queries([100] * 4000)
    frame["score"] = frame["score"].round(1)
    shuffled = frame.sample(frac=1, random_state=0)
    expected = line(frame, NAMES["query"])
    some = (frame[name][:20_000].to_numpy().reshape(-1, 100) for name in ("relevance", "score"))
    assert line(frame[:20_000], "ndcg@10")["ndcg@10"] == pytest.approx(
        metrics.ndcg_score(*some, k=10)
    )
    for data in (
        shuffled,
        frame[::-1],
        pa.table(shuffled).to_reader(70_000),
        shuffled.assign(user=shuffled["user"] * 7919**3),
    ):
        assert line(data, NAMES["query"]) == expected
    try:
        fm.set_num_threads(1)
        assert line(shuffled, NAMES["query"]) == expected
    finally:
        fm.set_num_threads(None)


def test_a_query_may_lie_in_several_files(tmp_path):
    frame = make_queries([9] * 20).assign(user=lambda f: "u" + f["user"].astype(str))
    frame[::3].to_parquet(tmp_path / "a.parquet")
    frame[1::3].astype({"score": float}).to_csv(tmp_path / "b.csv")
    frame[2::3].to_json(tmp_path / "c.jsonl", orient="records", lines=True)
    assert_same_report(fm.evaluate(tmp_path, **TASK), fm.evaluate(frame, **TASK))
    frame[:2].assign(relevance=[1, -1]).to_csv(tmp_path / "d.csv")
    with pytest.raises(ValueError, match="d.csv, row 3: column 'relevance' has a negative"):
        fm.evaluate(tmp_path, **TASK)


def test_segments_that_cut_through_queries(tmp_path):
    frame = make_queries([8] * 30).assign(genre=np.arange(240) % 2, day=np.arange(240) % 3)
    fm.save(fm.evaluate(frame, **TASK, by="genre", metrics="map"), tmp_path / "a.fm")
    found = (fm.load(tmp_path / "a.fm") + fm.load(tmp_path / "a.fm")).report().columns
    expected = [by_query.value_of("map", own) for own in (frame, frame[::2], frame[1::2])]
    np.testing.assert_allclose(found["map"], expected)
    assert found["n_queries"].tolist() == [60] * 3
    with pytest.raises(ValueError, match="do not add up"):
        fm.evaluate(frame, **TASK, by=["genre", "day"]).report(by="day")


@pytest.mark.parametrize(
    ("change", "keywords", "message"),
    [
        ({"w": [1, 2, 1.5]}, {"weight": "w"}, r"row 2: column 'w' has a weight \(1.5\) other than"),
        ({"relevance": [1, -1, 0]}, {}, "row 1: column 'relevance' has a negative relevance"),
        ({"user": ["a", None, "a"]}, {}, "row 1: column 'user' has a missing"),
        ({}, {"metrics": "roc_auc"}, "query_auc"),
        ({}, {"metrics": "ndcg@0"}, "whole number"),
        ({}, {"metrics": "recall@10%"}, "whole number"),
        ({}, {"metrics": "ndcg", "query": None}, "needs .*query="),
        ({}, {"max_bins": 10}, "max_bins does not apply"),
        ({}, {"fill": {"user": "x"}}, "fill cannot apply"),
        ({}, {"score": None, "predicted": "score"}, "query goes with score"),
    ],
)
def test_refusals(change, keywords, message):
    data = {"relevance": [1, 0, 2], "score": [1, 2, 3], "user": list("aba")}
    with pytest.raises(ValueError, match=message):
        fm.evaluate(data | change, **TASK | keywords)


def test_dropped_rows_leave_their_query():
    data = {"relevance": [0, 1, 1, 1], "score": [None, 2, 3, None], "user": ["a", "a", None, "b"]}
    row = line(data, "mrr", missing="drop")
    assert (row["n_rows"], row["n_queries"], row["mrr"]) == (1, 1, 1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table])
def test_nanoseconds_tell_queries_apart(frame):
    times = np.array([1, 1, 2, 2], "M8[ns]")
    assert (
        line(frame({"user": times, "relevance": [0, 1] * 2, "score": range(4)}), "ndcg")["ndcg"]
        == 1
    )
