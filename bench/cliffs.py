"""Jobs one step away from the standard workload: ``python -m bench.cliffs [--write]``."""

import argparse
import pickle
from functools import partial

import numpy as np
from sklearn import feature_selection, metrics

import fastmetrics as fm
from bench import baselines, measure
from bench.predictions import SORTS
from bench.segments import verdict
from tests.registry import assert_close, make_data

CHECKED = 500  # rows, for the functions that scikit-learn takes long over


def read(*arrays):
    return "read", measure.read(*(array.ravel("K") for array in arrays))


def function(name, arrays, module=metrics, **options):
    """Check the first rows against scikit-learn, and return the call on all."""
    some = [array[:CHECKED] for array in arrays]
    assert_close(*(getattr(m, name)(*some, **options) for m in (fm, module)), 1e-8)
    return partial(getattr(fm, name), *arrays, **options)


def rankings(n, data):
    y, s, sort = data["label"], data["score"], ("sort", measure.sort(data["score"]))

    def bounded():
        return fm.Ranking(max_bins=65536).update(y, s).roc_auc()

    assert_close(bounded(), baselines.roc_auc(y, s), 1e-4)
    yield "`Ranking(max_bins=65536)` and its AUC", bounded, read(y, s), 5
    rare = (data["weight"] < max(0.001, 10 / n)).astype(np.int64)
    assert_close(fm.roc_auc_score(rare, s), baselines.roc_auc(rare, s))
    yield "AUC, 0.1% positives", partial(fm.roc_auc_score, rare, s), sort, 0.2
    tags = y.reshape(-1, 20) | np.eye(20, dtype=int)[0]
    tags[:, 1] = 0
    for name in ("roc_auc_score", "average_precision_score"):
        call = function(name, (tags, s.reshape(-1, 20)), average="samples")
        yield f"`{name}` by row, 20 labels", call, sort, 1
    used = slice(3 * n // 10)
    shards = zip(*(np.array_split(side[used], 300) for side in (y, s)), strict=True)
    states = [pickle.loads(pickle.dumps(fm.Ranking().update(*shard))) for shard in shards]
    assert_close(sum(states).roc_auc(), baselines.roc_auc(y[used], s[used]))
    sort = "sort", measure.sort(s[used])
    yield "`sum` of 300 rankings, and its AUC", lambda: sum(states).roc_auc(), sort, 5


def matrices(n, data):
    fit = data["value"], data["estimate"]
    for shape in [(n // 50, 50), (50, n // 50)]:
        for order in "CF":
            arrays = [np.asarray(side.reshape(shape), order=order) for side in fit]
            for name in ("mean_squared_error", "mean_absolute_error", "r2_score"):
                title = f"`{name}`, {shape[0]:,} x {shape[1]:,}, {order} order"
                yield title, function(name, arrays), read(*arrays), 1.25
    yield "`mean_squared_log_error`", function("mean_squared_log_error", fit), read(*fit), 3
    marks = [data[name].reshape(-1, 500) for name in ("label", "call")]
    yield "macro F1, 500 labels", function("f1_score", marks, average="macro"), read(*marks), 1.25
    for name in ("accuracy_score", "hamming_loss"):
        yield f"`{name}`, 500 labels", function(name, marks), read(*marks), 1.25
    ranked = data["class"][: n // 1000], data["score"].reshape(-1, 1000)
    call = function("top_k_accuracy_score", ranked, k=5, labels=np.arange(1000))
    yield "top-5 accuracy, 1,000 classes", call, read(*ranked), 1.5
    features = data["value"].reshape(-1, 100), data["score"][: n // 100]
    call = function("f_regression", features, feature_selection)
    yield "`f_regression`, 100 features", call, read(*features), 2.5


def classes(n, data):
    pairs = data["class"], data["guess"]
    count = "`bincount`", lambda: np.bincount(pairs[0] * 1000 + pairs[1])
    yield "confusion matrix, 1,000 classes", function("confusion_matrix", pairs), count, 0.75
    batches = list(zip(*(np.array_split(side[: n // 20], 500) for side in pairs), strict=True))

    def streamed():
        state = fm.Confusion()
        for batch in batches:
            state.update(*batch)
        return state.matrix()

    assert_close(streamed(), metrics.confusion_matrix(*(side[: n // 20] for side in pairs)))
    yield (
        "the same as a state, in 500 batches",
        streamed,
        ("sort", measure.sort(data["score"])),
        0.5,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--only", default="", help="time the jobs whose names hold this")
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    options, rows = parser.parse_args(), []
    values = make_data(options.rows, n_classes=1000)
    for family in (rankings, matrices, classes):
        for title, call, (unit, yardstick), target in family(options.rows, values):
            if options.only in title:
                best = measure.best_of({"ours": call, unit: yardstick}, 9)
                target *= SORTS if unit == "sort" else 1
                ratio = verdict(best["ours"] / best[unit], round(target, 3), unit)
                rows.append([title, measure.duration(best["ours"]), *ratio])
    table = measure.table(["Job", "Time", "Ratio", "Target"], rows)
    measure.publish("cliffs", table, options.write)
