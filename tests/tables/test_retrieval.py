"""Items that a model did not retrieve, whose score is -inf."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._cli import main
from tests import needs
from tests.tables import by_query
from tests.tables.test_queries import TASK, line, make_queries

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MISSED = pd.DataFrame({"user": 1, "relevance": [1, 0, 1], "score": [0.9, 0.5, None]})
FILL = {"score": -np.inf}


def top_k_run(k=10):
    """Return judgements and a run. A fifth of the users have no list."""
    frame = make_queries([3, 12, 25, 80, 700] * 8).drop_duplicates(["user", "score"])
    frame = frame.rename_axis("item").reset_index()
    run = frame.sort_values("score").groupby("user").tail(k).query("user % 5 != user // 5 % 5")
    judged = frame[frame["relevance"] > 0]
    return judged[["user", "item", "relevance"]], run[["user", "item", "score"]]


def joined(k=10):
    return pd.merge(*top_k_run(k), how="outer").fillna(FILL | {"relevance": 0})


@needs.trec_eval
@pytest.mark.parametrize("k", [2, 10])
def test_an_outer_join_gives_the_values_of_trec_eval(k):
    import pytrec_eval as trec

    names = {"ndcg": "ndcg", "ndcg@5": "ndcg_cut_5", "map": "map", "mrr": "recip_rank"}
    names |= {"precision@5": "P_5", "recall@20": "recall_20", "hit_rate@5": "success_5"}
    judged, run = (
        {str(u): own.set_index("item").iloc[:, 1].rename(str).to_dict() for u, own in side}
        for side in (frame.groupby("user") for frame in top_k_run(k))
    )
    assert judged.keys() - run.keys()
    theirs = pd.DataFrame(trec.RelevanceEvaluator(judged, set(names.values())).evaluate(run)).T
    data = pd.merge(*top_k_run(k), how="outer")
    ours = line(data, list(names), fill=FILL | {"relevance": 0})
    for name, other in names.items():  # over all judged users, as trec_eval -c has it
        assert ours[name] == pytest.approx(theirs[other].sum() / len(judged), rel=1e-12)


@pytest.mark.parametrize("dtype", ["f8", "f4", "g", "O"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_against_the_definitions(dtype, shuffle):
    frame = joined().astype({"score": dtype})
    frame = frame.sample(frac=1, random_state=0) if shuffle else frame
    queries = [own for _, own in frame.groupby("user") if own["relevance"].any()]
    for name in ["ndcg", "ndcg@3", "map", "map@3", "mrr", "precision@15", "recall@9", "hit_rate@1"]:
        expected = [by_query.of_retrieved(name, [*q["relevance"]], [*q["score"]]) for q in queries]
        assert line(frame, name)[name] == pytest.approx(np.mean(expected), rel=1e-12)


@pytest.mark.parametrize(
    ("relevance", "scores", "expected"),
    [
        ([1, 0, 1], [0.9, 0.5, -np.inf], 0.5),
        ([1, 0, 0], [0.5, 0.9, -np.inf], 0),
        ([1, 0], [-np.inf, -np.inf], 0),
        ([1, 1], [0.9, -np.inf], 0.5),
        ([1, 0], [0.9, -np.inf], np.nan),
        ([1, 0], [-(2**63), 0], 0),
    ],
)
def test_the_area_of_a_query(relevance, scores, expected):
    data = {"user": [1] * len(scores), "relevance": relevance, "score": scores}
    np.testing.assert_equal(line(data, "query_auc")["query_auc"], expected)


def test_the_lowest_numbers_are_still_retrieved():
    for scores in ([-(2**63), 0], [np.finfo("f8").min, 0], np.array([0, 2**63], "u8")):
        assert line({"user": [1, 1], "relevance": [1, 0], "score": scores}, "mrr")["mrr"] == 0.5


@pytest.mark.parametrize("bad", [np.inf, np.nan, -np.nan])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("users", [[1, 1, 2], [1, 2, 1]])
def test_nothing_else_that_is_not_finite_is_taken(bad, dtype, users):
    data = {"user": users, "relevance": [1, 0, 1], "score": np.array([-np.inf, 0, bad], dtype)}
    with pytest.raises(ValueError, match="row 2: column 'score' has a"):
        line(data, "mrr")


def test_without_a_query_it_is_refused():
    for call in [
        lambda: fm.evaluate(MISSED.fillna(FILL), truth="relevance", score="score"),
        lambda: fm.ndcg_score([[1, 0]], [[0, -np.inf]]),
        lambda: fm.roc_auc_score([1, 0], np.array([0, -np.inf], object)),
    ]:
        with pytest.raises(ValueError, match="infinite value"):
            call()
    with pytest.raises(ValueError, match="a finite number"):
        fm.evaluate(MISSED, truth="relevance", score="score", fill=FILL)


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table, pl.from_pandas])
def test_each_way_with_a_missing_score(frame):
    data = frame(MISSED)
    assert line(data, "map", fill=FILL)["map"] == 0.5
    with pytest.raises(ValueError, match="missing value.*use fill to give 'score' the score -inf"):
        line(data, "map")
    with pytest.warns(UserWarning, match="left out relevant items"):
        line(data, "map", missing="drop")
    with pytest.warns(UserWarning, match="ranked as if they had been retrieved"):
        line(data, "map", fill={"score": -1e9})
    assert line(frame(MISSED.assign(relevance=[1, 0, 0])), "map", missing="drop")["map"] == 1
    with pytest.warns(UserWarning, match="items that 'score' has scored"):
        line(frame(MISSED.assign(relevance=[None, 1, 0])), "map", missing="drop")


def test_a_model_that_returns_nothing_loses_its_gate():
    frame = joined().assign(new=lambda f: f["score"].mask(f["user"] % 5 == 0))
    task = TASK | {"score": ["new", "score"], "metrics": "ndcg@10", "fill": {"new": -np.inf}}
    with pytest.raises(fm.RequirementError):
        fm.evaluate(frame, **task).report(baseline="score").require("ndcg@10_change>=0")


def test_the_fill_is_saved_as_strict_json():
    evaluation = fm.evaluate(MISSED, **TASK, metrics="map", fill=FILL)
    fm.save(evaluation, file := io.BytesIO())
    json.loads(zipfile.ZipFile(file).read("header.json"), parse_constant=pytest.fail)
    file.seek(0)
    total = fm.load(file) + pickle.loads(pickle.dumps(evaluation))
    assert total.report().rows[0]["map"] == 0.5


@pytest.mark.parametrize(
    ("content", "more"),
    [
        ("u,y,s\n1,1,0.9\n1,0,0.5\n1,1,\n", "--fill s=-inf"),
        ("u,y,s\n1,1,9\n1,0,5\n1,1,NA\n", "--fill s=-inf"),
        ("u,y,s\n1,1,0.9\n1,0,0.5\n1,1,-inf\n", ""),
        ("u;y;s\n1;1;0,9\n1;0;0,5\n1;1;-Inf\n", ""),
        ("u,y,s\n1,1,0.9\n1,0,0.5\n1,1,-Infinity\n", ""),
        ('{"u":1,"y":1,"s":0.9}\n{"u":1,"y":0,"s":0.5}\n{"u":1,"y":1,"s":-Infinity}\n', ""),
    ],
)
def test_in_a_text_file(content, more, tmp_path):
    (tmp_path / "run").write_text(content)
    options = f"--truth y --score s --query u --require map==0.5 {more}"
    assert main(["report", str(tmp_path / "run"), *options.split()]) == 0
