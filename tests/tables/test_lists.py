"""Ranked lists of ids, in each container and as each tool writes them."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from tests import needs
from tests.tables import by_query
from tests.tables.test_registry import NAMES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TASK = {"truth": "clicked", "ranked": "top"}
IDS = {
    "integers": lambda i: 7 * i - 20,
    "large": lambda i: 2**62 + i,
    "words": lambda i: f"item {i}",
    "awkward": lambda i: (
        ["a,b", "it's", 'say "x"', "é\\", "007", "x...", "[z]"][i % 7]
        + " v" * (i > 6)
        + str(i)[: i > 6]
    ),
}


def users(n=60, most=12, repeats=True, ids=int):
    random = np.random.default_rng(0)
    clicked, top = (
        [
            [ids(int(i)) for i in random.choice(2 * most, k, repeats)]
            for k in random.integers(0, size, n)
        ]
        for size in (most // 2, most)
    )
    return pd.DataFrame({"user": range(n), "clicked": clicked, "top": top})


def line(data, metrics=("ndcg@5", "map", "recall@3"), **more):
    row = fm.evaluate(data, **TASK | more, metrics=metrics).report().rows[0]
    return {name: row[name] for name in ([metrics] if isinstance(metrics, str) else metrics)}


def expected(frame):
    names = "ndcg@5", "map", "recall@3"
    return pytest.approx({name: by_query.value_of_lists(name, frame, None) for name in names})


@pytest.mark.parametrize("most", [12, 3000])
def test_short_and_long_lists_against_the_definitions(most):
    frame, names = (
        users(60 if most < 100 else 3, most),
        [n for n in NAMES["ranked"] if "auc" not in n],
    )
    found = line(frame, names)
    assert found == pytest.approx(
        {name: by_query.value_of_lists(name, frame, None) for name in names}
    )


@needs.trec_eval
def test_against_trec_eval():
    import pytrec_eval as trec

    frame = users(repeats=False).query("clicked.str.len() > 0")
    judged = {str(u): dict.fromkeys(map(str, own), 1) for u, own in frame["clicked"].items()}
    run = {
        str(u): {str(x): -float(i) for i, x in enumerate(own)} for u, own in frame["top"].items()
    }
    names = {"ndcg": "ndcg", "ndcg@5": "ndcg_cut_5", "map": "map", "mrr": "recip_rank"}
    names |= {"precision@5": "P_5", "recall@5": "recall_5", "hit_rate@5": "success_5"}
    theirs = pd.DataFrame(trec.RelevanceEvaluator(judged, set(names.values())).evaluate(run)).T
    means = {name: theirs[other].sum() / len(judged) for name, other in names.items()}
    assert line(frame, list(names)) == pytest.approx(means, rel=1e-12)


def test_empty_and_null_rankings_repeats_and_empty_queries():
    data = {"clicked": [[1, 2, 2], [3], [3], []], "top": [[1, 1, 2], None, [], [4]]}
    names = ["precision@3", "recall@2", "mrr"]
    for missing in ("raise", "drop"):
        assert line(data, names, missing=missing) == pytest.approx(
            dict(zip(names, [2 / 9, 1 / 6, 1 / 3], strict=True))
        )
    zero = fm.evaluate(data, **TASK, empty_queries="zero", metrics="mrr")
    assert [zero.report().rows[0][n] for n in ("n_queries", "n_empty_queries", "mrr")] == [
        4,
        1,
        0.25,
    ]
    with pytest.raises(ValueError, match="differ in empty_queries"):
        zero + fm.evaluate(data, **TASK, metrics="mrr")


def test_empty_queries_among_scored_items():
    data = {"q": [1, 1, 2], "y": [1, 0, 0], "s": [2, 1, 3], "genre": list("aba")}
    task = {"truth": "y", "score": "s", "query": "q", "by": "genre", "metrics": "ndcg"}
    assert fm.evaluate(data, **task, empty_queries="zero").report().columns["ndcg"].tolist() == [
        0.5,
        0.5,
        0,
    ]
    with pytest.raises(ValueError, match="empty_queries needs query or ranked"):
        fm.evaluate(data, truth="y", score="s", empty_queries="zero")


def as_arrays(frame):
    return frame.assign(**{name: frame[name].map(np.array) for name in TASK.values()})


CONTAINERS = {
    "lists": lambda frame: frame.to_dict("list"),
    "arrays": as_arrays,
    "sets": lambda frame: frame.assign(
        clicked=frame["clicked"].map(set), top=frame["top"].map(tuple)
    ),
    "arrow": lambda frame: pa.table(frame).to_reader(7),
    "arrow in pandas": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda frame: pl.from_pandas(frame).lazy(),
    "duckdb": lambda frame: duckdb.from_arrow(pa.table(frame)),
}
WRITERS = {
    "pandas.csv": lambda frame, to: frame.to_csv(to, index=False),
    "numpy.csv": lambda frame, to: as_arrays(frame).to_csv(to, index=False),
    "scalars.csv": lambda frame, to: frame.assign(top=as_arrays(frame)["top"].map(list)).to_csv(to),
    "duckdb.csv": lambda frame, to: duckdb.from_arrow(pa.table(frame)).write_csv(str(to)),
    "pandas.jsonl": lambda frame, to: frame.to_json(to, orient="records", lines=True),
    "pandas.parquet": lambda frame, to: frame.to_parquet(to),
    "polars.arrow": lambda frame, to: pl.from_pandas(frame).write_ipc(to),
}


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("source", [*CONTAINERS, *WRITERS])
def test_each_container_and_writer(source, ids, tmp_path):
    frame = users(ids=IDS[ids])
    if (source, ids) == ("duckdb.csv", "awkward"):
        needs.newer(duckdb, "1.1.", "does not quote the ids in a list")
    if source in WRITERS:
        WRITERS[source](frame, tmp_path / source)
    assert line(tmp_path if source in WRITERS else CONTAINERS[source](frame)) == expected(frame)


def test_a_matrix_a_single_relevant_id_and_ids_of_two_types(tmp_path):
    top, wanted = np.array([[1, 2, 3], [3, 2, 1]]), {"mrr": 0.75}
    for clicked in (
        [1, 2],
        [1.0, 2.0],
        ["1", "2"],
        [["1"], ["2", "x"]],
        pa.array([[1], [2]], pa.list_(pa.uint8())),
    ):
        assert line({"clicked": clicked, "top": top}, "mrr") == wanted
    assert line(pl.DataFrame({"clicked": [1, 2], "top": top}), "mrr") == wanted
    pd.DataFrame({"clicked": [1, 2, None], "top": [*top.tolist(), []]}).to_csv(tmp_path / "a.csv")
    assert line(tmp_path, "mrr", missing="drop") == wanted


def test_the_same_bits_with_any_threads():
    random = np.random.default_rng(0)
    data = {
        "clicked": random.integers(0, 50, (40_000, 5)),
        "top": random.integers(0, 50, (40_000, 10)),
    }
    try:
        found = [fm.set_num_threads(n) or line(data) for n in (1, 3)]
    finally:
        fm.set_num_threads(None)
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("clicked", "top", "message"),
    [
        ([[1], None], [[1], [1]], "row 1: column 'clicked' has a missing value .* an empty list"),
        ([[1], [1]], [[1, 2], [2, None]], "row 1: column 'top' has a missing item"),
        ([[1], [1]], pa.array([["a"], [None]]), "row 1: column 'top' has a missing item"),
        ([[1], [1]], np.array([[1, 2], [2, np.nan]]), "row 1: column 'top' has a missing item"),
        ([[1], [1]], ["[1]", "[2, null]"], "row 1: column 'top' has a missing item"),
        ([[1], [1]], [1, 2], "row 0: column 'top' has a value that is no list"),
        ([[1], [1]], ["[1]", "1 2"], "row 1: column 'top' has a value that is no list; write"),
        (["a", "a,b"], [["a"], ["a"]], "row 1: column 'clicked' has a text that may hold several"),
        ([[1], [1]], [[1], {1, 2}], "row 1: column 'top' has a set, which has no order"),
        ([[1], [1]], [[1], 7], "row 1: column 'top' has 7 in place of a list"),
        ([[1], [1]], [[1], [(2, 0.9)]], "row 1: column 'top' has an item that is no plain id"),
        ([[1], [1]], pa.array([[], [{"item": 1}]]), "row 1: column 'top' has an item that is no"),
        ([[1], [1]], ["[1]", str(np.arange(2000))], "row 1: column 'top' has a list that is cut"),
        (
            ['{"a": 1}'] * 2,
            [["a"]] * 2,
            "row 0: column 'clicked' has a list that is cut short, nested or",
        ),
        ([{"a": 1}] * 2, [["a"]] * 2, "row 0: column 'clicked' has {'a': 1} in place of a list"),
    ],
)
def test_refusals(clicked, top, message):
    with pytest.raises(ValueError, match=message):
        line({"clicked": clicked, "top": top})


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table, dict])
@pytest.mark.parametrize("clicked", [[[2], None], [2, None], ["2", None]])
@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_fill_makes_a_null_truth_empty(container, clicked, missing, tmp_path):
    data = container({"clicked": clicked, "top": [[1, 2], [1, 2]]})
    fm.save(fm.evaluate(data, **TASK, fill={"clicked": []}, missing=missing), tmp_path / "a.fm")
    (row,) = fm.load(tmp_path / "a.fm").report(metrics="mrr").rows
    assert (row["n_rows"], row["n_empty_queries"], row["mrr"]) == (2, 1, 0.5)
    with pytest.raises(ValueError, match="give column 'clicked' an empty list, not 0"):
        fm.evaluate(data, **TASK, fill={"clicked": 0})


def test_a_single_id_may_have_spaces_if_ranked_ids_have():
    data = {"clicked": ["The Thing", "Up"], "top": [["Up", "The Thing"], ["Up"]]}
    assert fm.evaluate(data, **TASK).report(metrics="mrr").rows[0]["mrr"] == 0.75
