"""Queries and a training loop, beside their peers: ``python -m bench.predictions [--write]``.

A peer gets its own preferred form of the input without being timed for it. One that is not
installed is absent.
"""

import argparse
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
from scipy.special import log_softmax
from sklearn import metrics

import fastmetrics as fm
from bench import measure
from bench.segments import in_clickhouse, verdict

ITEMS, DEPTH, BATCH = 100, 10, 256
NAMES = "accuracy", "accuracy@5", "log_loss", "ece"
SORTS = 1.5 if measure.has_avx512() else 1  # NumPy sorts half as fast again with AVX-512


def make_queries(n_rows):
    random = np.random.default_rng(0)
    relevance = random.choice(5, n_rows, p=[0.6, 0.2, 0.1, 0.07, 0.03])
    score = 1 / (1 + np.exp(1 - 0.5 * relevance - random.normal(size=n_rows)))
    return {"query": np.arange(n_rows) // ITEMS, "relevance": relevance, "score": score}


def our_ndcg(data):
    task = {"truth": "relevance", "score": "score", "query": "query", "metrics": [f"ndcg@{DEPTH}"]}
    return fm.evaluate(data, **task).report().columns[f"ndcg@{DEPTH}"][0]


def lightgbm(data):
    library, n_rows = import_module("lightgbm"), len(data["score"])
    options = {"objective": "lambdarank", "metric": "ndcg", "eval_at": DEPTH, "verbose": -1}
    options |= {"label_gain": list(range(5)), "num_threads": fm.get_num_threads()}
    rows = library.Dataset(
        np.zeros((n_rows, 1), np.float32),
        data["relevance"],
        group=np.full(n_rows // ITEMS, ITEMS),
        init_score=data["score"],
        params={"verbose": -1},
    )
    booster = library.Booster(options | {"is_provide_training_metric": True}, rows)
    return lambda: booster.eval_train()[0][2]


def xgboost(data):
    library, features = import_module("xgboost"), np.zeros((len(data["score"]), 1), np.float32)
    rows = library.DMatrix(
        features, data["relevance"], base_margin=data["score"], qid=data["query"]
    )
    options = {"objective": "rank:ndcg", "eval_metric": f"ndcg@{DEPTH}", "ndcg_exp_gain": False}
    booster = library.Booster(options | {"nthread": fm.get_num_threads()}, [rows])
    return lambda: float(booster.eval(rows).rpartition(":")[2])


def clickhouse(data):
    session = in_clickhouse(pa.table(data))

    def dcg(order):
        top = f"arraySlice(arrayReverseSort((gain, key) -> key, gains, {order}), 1, {DEPTH})"
        return f"arraySum((gain, place) -> gain / log2(place + 1), {top}, range(1, {DEPTH + 1}))"

    lists = "select groupArray(relevance) gains, groupArray(score) scores from t group by query"
    query = f"select avg({dcg('scores')} / {dcg('gains')}) from ({lists})"
    return lambda: float(str(session.query(query, "CSV")))


def torchmetrics(data):
    torch, retrieval = import_module("torch"), import_module("torchmetrics.retrieval")
    columns = [torch.from_numpy(data[name]) for name in ("score", "relevance", "query")]

    def run():
        metric = retrieval.RetrievalNormalizedDCG(top_k=DEPTH)
        metric.update(*columns)
        return metric.compute().item()

    return run


PEERS = {"lightgbm": lightgbm, "xgboost": xgboost, "chdb": clickhouse, "torchmetrics": torchmetrics}
IN_ORDER_ONLY = "lightgbm", "xgboost"


def peer_time(run, expected):
    """Check a peer's answer, which may be in float32, and time it."""
    answers = []
    first = measure.seconds(lambda: answers.append(run()))
    np.testing.assert_allclose(answers[0], expected, 1e-3)
    return measure.duration(first if first > 3 else measure.best_of({"peer": run}, 3)["peer"])


def queries(n_rows):
    ordered, order = make_queries(n_rows), np.random.default_rng(1).permutation(n_rows)
    shuffled = {name: column[order] for name, column in ordered.items()}
    matrices = (ordered[name].reshape(-1, ITEMS) for name in ("relevance", "score"))
    expected, rows = metrics.ndcg_score(*matrices, k=DEPTH, ignore_ties=True), []
    for name, data, target in [("in query order", ordered, 0.75), ("shuffled", shuffled, 1.5)]:
        np.testing.assert_allclose(our_ndcg(data), expected, 1e-12)
        calls = {"ours": partial(our_ndcg, data), "sort": measure.sort(ordered["score"])}
        best = measure.best_of(calls, 9, 5)
        row = [f"`ndcg@{DEPTH}`, {name}", measure.duration(best["ours"])]
        row += verdict(best["ours"] / best["sort"], target * SORTS, "sort")
        for peer, make in PEERS.items():
            if data is shuffled and peer in IN_ORDER_ONLY:
                row.append("needs order")
            else:
                row.append(peer_time(make(data), expected) if find_spec(peer) else "absent")
        rows.append(row)
    return rows


def make_logits(n_rows, n_classes=1000):
    random = np.random.default_rng(0)
    y, z = random.integers(0, n_classes, n_rows), 2 * random.normal(size=(n_rows, n_classes))
    z[np.arange(n_rows), y] += 8
    return y, z.astype(np.float32)


def our_loop(batches):
    state = fm.Metrics(*NAMES)
    for y, z in batches:
        state.update(y, logits=z)
    return list(state.compute().values())


def torch_loop(batches):
    torch, library = import_module("torch"), import_module("torchmetrics.classification")
    tensors, n_classes = [list(map(torch.from_numpy, b)) for b in batches], batches[0][1].shape[1]

    def run():
        states = [library.MulticlassAccuracy(n_classes, k, "micro") for k in (1, 5)]
        states.append(library.MulticlassCalibrationError(n_classes, 10))
        loss = 0
        for y, z in tensors:
            loss += torch.nn.functional.cross_entropy(z, y, reduction="sum").item()
            for state in states:
                state.update(z, y)
        top, top_5, ece = (state.compute().item() for state in states)
        return [top, top_5, loss / sum(len(y) for y, _ in tensors), ece]

    return run


def plain_values(y, z):
    logs = log_softmax(z.astype(np.float64), axis=1)
    own, confidence = logs[np.arange(len(y)), y], np.exp(logs.max(axis=1))
    higher = (logs > own[:, np.newaxis]).sum(axis=1)
    gaps = np.bincount(np.ceil(10 * confidence).astype(int), confidence - (higher == 0))
    return [np.mean(higher < 1), np.mean(higher < 5), -own.mean(), np.abs(gaps).sum() / len(y)]


def loop(n_rows):
    y, z = make_logits(n_rows)
    batches = [(y[at : at + BATCH], z[at : at + BATCH]) for at in range(0, n_rows, BATCH)]
    np.testing.assert_allclose(our_loop(batches), expected := plain_values(y, z), 1e-6)
    best = measure.best_of({"ours": partial(our_loop, batches), "exp": partial(np.exp, z)}, 25, 5)
    return [
        f"four metrics of {n_rows:,} x 1,000 logits",
        measure.duration(best["ours"]),
        *verdict(best["ours"] / best["exp"], 1.5, "`np.exp`"),
        *[""] * 3,
        peer_time(torch_loop(batches), expected) if find_spec("torchmetrics") else "absent",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    options = parser.parse_args()
    last = loop(options.rows // 1000)  # first, while no peer has threads that spin
    headings = ["Job", "Time", "Ratio", "Target", "LightGBM", "XGBoost", "ClickHouse"]
    table = measure.table([*headings, "torchmetrics"], [*queries(options.rows), last])
    measure.publish("predictions", table, options.write)
