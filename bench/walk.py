"""Hunts for cliffs: ``python -m bench.walk [--write]``.

Every function and every metric of the registry runs on each variant of its input. The slowest are
printed, against scikit-learn on the same input and against NumPy's read of as many float64 values.
"""

import argparse
import re
import time
import warnings
from functools import cache, partial
from itertools import chain, product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse
import scipy.stats
from sklearn import feature_selection, metrics

import fastmetrics as fm
from bench import measure
from tests.registry import LABEL_COLUMNS, METRICS, assert_close, make_all_data

TARGET = 2
LABELS = LABEL_COLUMNS | {"tags", "gains"}
DTYPES = {  # of labels and of numbers, for the first argument and for the others
    "narrow": [("i1", "f4")] * 2,
    "float16": [("u2", "f2")] * 2,
    "mixed": [("f8", "f4"), ("i4", "f8")],
    "big-endian": [(">i8", ">f8")] * 2,
}
CONTAINERS = {
    "strided": lambda array: np.repeat(array, 2, axis=0)[::2],
    "list": np.ndarray.tolist,
    "pandas": lambda array: pd.Series(array) if array.ndim == 1 else pd.DataFrame(array),
    "nullable pandas": lambda array: CONTAINERS["pandas"](array).convert_dtypes(),
    "Polars": lambda array: pl.Series(array) if array.ndim == 1 else pl.DataFrame(array),
    "Arrow": lambda a: pa.chunked_array(np.array_split(a, 8)) if a.ndim == 1 else a,
}
TEXTS = {
    "NumPy text": lambda array: array.astype("U4"),
    "pandas text": lambda array: pd.Series(array.astype("U4")),
    "categories": lambda array: pd.Series(array.astype("U4"), dtype="category"),
}
BY_OUTPUT = ("squared", "absolute_error", "percentage", "r2_score", "variance", "pinball")
BY_LABEL = (
    "accuracy_s",
    "multilabel",
    "zero_one",
    "hamming",
    "precision",
    "recall",
    "f1",
    "jaccard",
)
OF_CLASSES = {
    "roc_auc_score": [{"multi_class": "ovr"}, {"multi_class": "ovo"}],
    **{name: [{}] for name in ("log_loss", "brier_score_loss", "d2_log_loss_score", "hinge_loss")},
}
NAMED = {  # scikit-learn's function for each metric of the registry that it has
    **{name: f"{name}_score" for name in ("accuracy", "precision", "recall", "f1", "jaccard")},
    **{name: f"{name}_score" for name in ("balanced_accuracy", "roc_auc", "average_precision")},
    **{name: f"{name}_score" for name in ("r2", "explained_variance")},
    **{name: f"mean_{name}" for name in ("poisson_deviance", "gamma_deviance")},
    **{name: name for name in ("log_loss", "max_error")},
    "mcc": "matthews_corrcoef",
    "kappa": "cohen_kappa_score",
    "brier": "brier_score_loss",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "msle": "mean_squared_log_error",
    "rmsle": "root_mean_squared_log_error",
}
INPUTS = {
    "predicted": ("label", "call"),
    "score": ("label", "score"),
    "estimate": ("value", "estimate"),
    "probabilities": ("class", "probabilities"),
}


@cache
def table(n_values, n_classes, in_matrix):
    data = make_all_data(max(n_values // n_classes, 4) if in_matrix else n_values, 0, 4)
    if n_classes != 4:
        data = make_all_data(len(data["label"]), 0, n_classes) if in_matrix else dict(data)
        data["class"] = np.arange(len(data["label"])) * 7 % n_classes
        data["guess"] = np.where(data["call"], data["class"], data["class"][::-1])
    return data


def twin_of(name):
    modules = [scipy.stats] if name == "f_oneway" else [metrics, feature_selection]
    return next((getattr(module, name) for module in modules if name in module.__all__), None)


def shaped(metric, n):
    """Yield a title, arrays and options for each shape that a function takes."""
    name, in_matrix = metric.name, "probabilities" in metric.columns
    if in_matrix or name in OF_CLASSES:
        columns = metric.columns if in_matrix else ("class", "probabilities")
        for k, order, more in product((3, 30, 1000), "CF", OF_CLASSES.get(name, [{}])):
            if more.get("multi_class") != "ovo" or k <= 30:
                arrays = [np.asarray(table(n, k, True)[c], order=order) for c in columns]
                listed = {"labels": np.arange(k)} if columns[0] == "class" else {}
                if name == "f_classif":
                    arrays[1] = arrays[1] % 3
                yield f"{k} columns, {order}, {more}".removesuffix(", {}"), arrays, more | listed
    if metric.columns[:2] == ("class", "guess"):
        for k in (2, 100, 3000):
            yield f"{k} classes", metric.arguments(table(n, k, False)), {}
    columns = None
    if metric.columns == ("value", "estimate") and any(part in name for part in BY_OUTPUT):
        columns = None if name.startswith("adjusted") else metric.columns
    elif name in ("roc_auc_score", "average_precision_score"):
        columns = metric.columns
    elif metric.columns == ("class", "guess") and name.startswith(BY_LABEL):
        columns = "label", "call"
    for k, order in product((2, 50, 2000, n // 50), "CF") if columns else ():
        arrays = [np.asarray(table(n, 4, False)[c].reshape(-1, k), order=order) for c in columns]
        yield f"{n // k:,} x {k:,}, {order}", arrays, {}
        if (k, order, columns) == (50, "C", ("label", "call")):
            yield "sparse", arrays, {"convert": scipy.sparse.csr_matrix}


def variants(metric, n):
    """Do the same for all variants. An option `convert` is applied to each array."""
    data = table(n, 4, "probabilities" in metric.columns)
    arrays, are_labels = metric.arguments(data), [c in LABELS for c in metric.columns]
    yield "plain", arrays, {}
    if metric.weighted:
        yield "weighted", arrays, {"sample_weight": data["weight"]}
    for title, (first, other) in DTYPES.items():
        dtypes = [(other if i else first)[not is_label] for i, is_label in enumerate(are_labels)]
        yield title, list(map(np.ndarray.astype, arrays, dtypes)), {}
    for title, convert in CONTAINERS.items():
        yield title, arrays, {"convert": convert}
    for title, convert in TEXTS.items() if metric.columns == ("class", "guess") else ():
        yield title, arrays, {"convert": convert}
    yield from shaped(metric, n)


def called(function, arrays, options, share=1):
    """Return the call on a share of the rows, or of the columns if those are more."""
    options, shape = dict(options), arrays[0].shape
    convert, part = options.pop("convert", np.asarray), (slice(max(shape[0] // share, 50)),)
    if shape == arrays[-1].shape and shape[-1] > shape[0]:
        part = slice(None), slice(max(shape[1] // share, 2))
    if "sample_weight" in options:
        options["sample_weight"] = options["sample_weight"][part]
    return partial(function, *(convert(array[part]) for array in arrays), **options)


def of_functions(n):
    for metric in METRICS:
        for title, arrays, more in variants(metric, n):
            given = arrays, dict(metric.options) | more
            twin = twin_of(metric.name)
            ours = partial(called, getattr(fm, metric.name), *given)
            exact = all(array.dtype.kind != "f" or array.itemsize == 8 for array in arrays)
            yield f"`{metric.name}`", title, ours, twin and partial(called, twin, *given), exact


def in_batches(arrays, size, consume, share=1):
    edges = range(0, len(arrays[0]) // share, size)
    size = min(size, edges.stop)
    return partial(consume, [[array[at : at + size] for array in arrays] for at in edges])


def of_registry(n):
    def ours(name, kind, batches):
        state = fm.Metrics(name)
        for truth, model in batches:
            state.update(truth, **{kind: model})
        return state.compute()[name]

    def theirs(function, batches):
        return [function(*batch) for batch in batches][0]  # noqa: RUF015

    for entry, kind in product(fm.list_metrics(), INPUTS):
        name, data = entry["name"], table(n, 4, kind == "probabilities")
        if kind not in entry["inputs"] or name == "psi":
            continue
        twin = getattr(metrics, NAMED[name]) if name in NAMED else None
        if kind != entry["inputs"][0] and name not in ("log_loss", "brier"):
            twin = None  # it would need a threshold or an argmax first
        for size in (n, n // 100, max(n // 1000, 100)):
            batched = partial(in_batches, [data[column] for column in INPUTS[kind]], size)
            calls = partial(ours, name, kind), partial(theirs, twin)
            title = f"`{kind}=` in batches of {size:,}"
            mine, other = (partial(batched, call) for call in calls)
            yield f"`Metrics` of `{name}`", title, mine, twin and other, size == n


def of_queries(n):
    data = table(n, 4, False)
    names = [entry["name"] for entry in fm.list_metrics() if "query" in entry["inputs"]]
    for name, size in product(names, (2, 100, n // 4)):
        rows = {"y": data["class"], "s": data["score"], "q": np.arange(n) // size}
        call = partial(fm.evaluate, rows, truth="y", score="s", query="q", metrics=name)
        yield f"`{name}`", f"queries of {size:,}", lambda call=call: call, None, False


def times_faster(ours, seconds, theirs, exact):
    """Where scikit-learn takes long over a part of the input, that bounds the ratio."""
    for share in (100, 10):
        try:
            answer = (part := theirs(share))()
        except (ValueError, TypeError, AttributeError):  # it does not take this input
            return np.inf
        if exact and share == 100:
            assert_close(ours(share)(), answer, 1e-6, 1e-6)
        if (bound := measure.seconds(part) / seconds) > 2 * TARGET:
            return bound
    calls, turns = (ours(), theirs()), []
    for _ in range(3):
        time.sleep(0.2)  # BLAS keeps its threads spinning after a call
        turns.append([measure.best_of({"": call}, 9, 0.15)[""] for call in calls])
    mine, other = np.min(turns, axis=0).tolist()
    return other / mine


def main(n, only, n_shown, write):
    found, read = [], measure.best_of({"": measure.read(np.ones(2 * n))})[""]
    for job, variant, ours, theirs, exact in chain(of_functions(n), of_registry(n), of_queries(n)):
        if re.search(only, f"{job} {variant}"):
            call = ours()
            try:
                seconds = measure.best_of({"": call}, 3, 0.05)[""]
            except ValueError:
                if "float16" not in variant:  # whose probabilities may not add up to 1
                    raise
                continue
            ratio = times_faster(ours, seconds, theirs, exact) if theirs else np.inf
            found.append((ratio, seconds, job, variant))

    def shown(key):
        rows = [
            [
                f"{job}, {variant}",
                measure.duration(seconds),
                f"{seconds / read:.0f}",
                f"{ratio:.1f}" + " **missed**" * (ratio < TARGET) if ratio < np.inf else "",
            ]
            for ratio, seconds, job, variant in sorted(found, key=key)[:n_shown]
        ]
        return measure.table(["Job", "Time", "Reads", "Times as fast as scikit-learn"], rows)

    n_missed = sum(ratio < TARGET for ratio, *_ in found)
    text = (
        f"Of {len(found):,} jobs on {n:,} values, {n_missed} miss the target. "
        f"The nearest to scikit-learn:\n\n{shown(lambda row: row[0])}\n\n"
        f"The slowest, with a least ratio:\n\n{shown(lambda row: -row[1])}"
    )
    measure.publish("walk", text, write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--values", type=int, default=1_000_000)
    parser.add_argument("--only", default="", help="time the jobs whose names match this")
    parser.add_argument("--show", type=int, default=6, help="rows in each table")
    parser.add_argument("--write", action="store_true", help="put the tables in the docs")
    warnings.simplefilter("ignore")
    main(*vars(parser.parse_args()).values())
