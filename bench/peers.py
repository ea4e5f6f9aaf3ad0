"""Each job as each library does it best. Conversions to its favourite types are not timed."""

from functools import partial
from importlib import import_module

import numpy as np
import polars as pl
from scipy import stats
from sklearn import metrics

import fastmetrics as fm
from bench import baselines

JOBS = {
    "binary F1": ("label", "call"),
    "10-class matrix": ("class", "guess"),
    "ROC AUC": ("label", "score"),
    "average precision": ("label", "score"),
    "RMSE": ("value", "estimate"),
    "R²": ("value", "estimate"),
    "log loss": ("label", "score"),
    "one-way F": ("value", "class"),
}
_FUNCTIONS = [
    "f1_score",
    "confusion_matrix",
    "roc_auc_score",
    "average_precision_score",
    "root_mean_squared_error",
    "r2_score",
    "log_loss",
]
_SHARED_NAMES = dict(zip(JOBS, _FUNCTIONS, strict=False))


def _compact(job, a, b):
    return (
        (a.astype(bool), b.astype(bool) if job == "binary F1" else b)
        if JOBS[job][0] == "label"
        else (a, b)
    )


def ours(job, a, b):
    if job == "one-way F":
        return lambda: fm.anova_f_test(a, b).statistic
    return partial(getattr(fm, _SHARED_NAMES[job]), *_compact(job, a, b))


def numpy(job, a, b):
    functions = [
        baselines.f1,
        partial(baselines.confusion_matrix, k=10),
        baselines.roc_auc,
        baselines.average_precision,
        baselines.rmse,
        baselines.r2,
        baselines.log_loss,
        baselines.anova,
    ]
    return partial(dict(zip(JOBS, functions, strict=True))[job], *_compact(job, a, b))


def sklearn(job, a, b):
    if job != "one-way F":
        return partial(getattr(metrics, _SHARED_NAMES[job]), *_compact(job, a, b))


def scipy(job, a, b):
    if job == "one-way F":
        samples = [a[b == group] for group in np.unique(b)]
        return lambda: stats.f_oneway(*samples).statistic


def rapidstats(job, a, b):
    module = import_module("rapidstats.metrics")
    a, b = map(pl.Series, _compact(job, a, b))
    return {
        "binary F1": lambda: module.confusion_matrix(a, b).fbeta,
        "ROC AUC": partial(module.roc_auc, a, b),
        "average precision": partial(module.average_precision, a, b),
        "RMSE": partial(module.root_mean_squared_error, a, b),
        "R²": partial(module.r2, a, b),
    }.get(job)


def scors(job, a, b):
    module = import_module("scors")
    if function := {"ROC AUC": module.roc_auc, "average precision": module.average_precision}.get(
        job
    ):
        return partial(function, a.astype(np.uint8), b)


def polars_ds(job, a, b):
    pds = import_module("polars_ds")
    query = {
        "binary F1": lambda: pds.query_confusion_matrix("a", "b", all_metrics=True).struct.field(
            "f1"
        ),
        "ROC AUC": lambda: pds.query_roc_auc("a", "b"),
        "RMSE": lambda: pds.query_l2("a", "b").sqrt(),
        "R²": lambda: pds.query_r2("a", "b"),
        "log loss": lambda: pds.query_log_loss("a", "b"),
        "one-way F": lambda: pds.f_test("a", group="b").struct.field("statistic"),
    }.get(job)
    if query:
        frame = pl.DataFrame(
            {
                "a": a.astype(bool)
                if job == "binary F1"
                else a.astype(np.uint32)
                if job == "ROC AUC"
                else a,
                "b": b,
            }
        )
        expression = query()
        return lambda: frame.select(expression).item()


def fast_stats(job, a, b):
    module = import_module("fast_stats")
    if job == "binary F1":
        return partial(module.binary_f1_score, *_compact(job, a, b))
    if job == "10-class matrix":
        return partial(module.confusion_matrix, a, b, list(range(10)))


LIBRARIES = {
    "fastmetrics": ours,
    "NumPy": numpy,
    "scikit-learn": sklearn,
    "SciPy": scipy,
    "rapidstats": rapidstats,
    "scors": scors,
    "polars-ds": polars_ds,
    "fast-stats": fast_stats,
}
