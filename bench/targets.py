"""The workloads that have a speed target, each with a yardstick and an independent answer."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics

import fastmetrics as fm
from bench import baselines
from bench.measure import read, sort
from tests.registry import awkward_scores, make_data


class Job(NamedTuple):
    ours: Callable
    unit: str
    yardstick: Callable
    target: float
    numpy: Callable | None = None
    sklearn: Callable | None = None
    answer: Callable | None = None  # where neither of those two gives it


def streamed(make, method, *columns):
    state = make()
    for start in range(0, len(columns[0]), 10_000):
        state.update(*(column[start : start + 10_000] for column in columns))
    return getattr(state, method)()


def jobs(n):
    """Return the jobs by name. Text takes a tenth of the rows."""
    d = make_data(n, n_classes=10)
    y, s, w = d["label"], d["score"], d["weight"]
    binary, classes, fit = (y, d["call"]), (d["class"], d["guess"]), (d["value"], d["estimate"])
    bools, fit32 = [a.astype(bool) for a in binary], [a.astype(np.float32) for a in fit]
    s32, rare = s.astype(np.float32), (w < max(0.001, 10 / n)).astype(np.int64)
    groups = d["value"], d["class"]
    names = np.array([f"class {i}" for i in range(10)], dtype=object)
    text = [pd.Series(names[column[: n // 10]], dtype="str") for column in classes]

    def job(name, arrays, yardstick, target, numpy=None, slow=True, **options):
        unit, measure = yardstick or ("read", read(*arrays, *options.values()))
        theirs = partial(getattr(metrics, name), *arrays, **options) if slow else None
        ours = partial(getattr(fm, name), *arrays, **options)
        return Job(
            ours,
            unit,
            measure,
            target,
            numpy and partial(numpy, *arrays, *options.values()),
            theirs,
        )

    def auc(labels, scores, target, yardstick=s, slow=False):
        return job(
            "roc_auc_score",
            (labels, scores),
            ("sort", sort(yardstick)),
            target,
            baselines.roc_auc,
            slow,
        )

    def small(name, arrays, target):
        arrays = [array[:1000] for array in arrays]
        theirs = partial(getattr(metrics, name), *arrays)
        return Job(
            partial(getattr(fm, name), *arrays), "scikit-learn", theirs, target, answer=theirs
        )

    by_sort = "sort", sort(s)
    return {
        "binary F1": job("f1_score", binary, None, 0.75, baselines.f1),
        "binary confusion matrix": job(
            "confusion_matrix", binary, None, 0.75, partial(baselines.confusion_matrix, k=2)
        ),
        "10-class confusion matrix": job(
            "confusion_matrix", classes, None, 1.1, partial(baselines.confusion_matrix, k=10)
        ),
        "F1, bools": job("f1_score", bools, None, 1, baselines.f1),
        "F1, weighted": job("f1_score", binary, None, 1, baselines.f1, sample_weight=w),
        "RMSE": job("root_mean_squared_error", fit, None, 0.75, baselines.rmse),
        "R²": job("r2_score", fit, None, 0.75, baselines.r2),
        "R², float32": job("r2_score", fit32, None, 1, baselines.r2),
        "log loss": job("log_loss", (y, s), None, 4, baselines.log_loss),
        "one-way F, 10 groups": Job(
            lambda: fm.anova_f_test(*groups)[0],
            "read",
            read(*groups),
            1.5,
            partial(baselines.anova, *groups),
            lambda: stats.f_oneway(*(groups[0][groups[1] == k] for k in range(10)))[0],
        ),
        "ROC curve": job("roc_curve", (y, s), by_sort, 1.5),
        "AUC": auc(y, s, 0.55, slow=True),
        "AUC, float32 and bools": auc(bools[0], s32, 0.7, s32),
        "AUC, weighted": job("roc_auc_score", (y, s), by_sort, 1.2, sample_weight=w),
        "average precision": job(
            "average_precision_score", (y, s), by_sort, 0.8, baselines.average_precision
        ),
        "AUC, 100 distinct scores": auc(y, s.round(2), 0.25),
        "AUC, 0.1% positives": auc(rare, s, 0.4),
        **{f"AUC, {name}": auc(y, scores, 1.2) for name, scores in awkward_scores(n).items()},
        "confusion matrix, pandas strings, 1/10 of the rows": Job(
            partial(fm.confusion_matrix, *text),
            "factorize",
            lambda: [column.factorize() for column in text],
            1.25,
            answer=lambda: baselines.confusion_matrix(
                *(column[: n // 10] for column in classes), 10
            ),
        ),
        "F1, 1,000 rows": small("f1_score", binary, 0.01),
        "AUC, 1,000 rows": small("roc_auc_score", (y, s), 0.01),
        "R², 1,000 rows": small("r2_score", fit, 0.04),
        "Confusion, batches of 10,000": Job(
            partial(streamed, fm.Confusion, "f1", *binary),
            "read",
            read(*binary),
            5,
            answer=partial(baselines.f1, *binary),
        ),
        "Residuals, batches of 10,000": Job(
            partial(streamed, fm.Residuals, "r2", *fit),
            "read",
            read(*fit),
            5,
            answer=partial(baselines.r2, *fit),
        ),
        "Ranking, batches of 10,000": Job(
            partial(streamed, fm.Ranking, "roc_curve", y, s),
            "roc_curve",
            partial(fm.roc_curve, y, s),
            3,
            answer=partial(fm.roc_curve, y, s),
        ),
        "AUC with its interval": Job(
            lambda: fm.Ranking().update(y, s).interval("roc_auc")[0],
            *by_sort,
            2.5,
            answer=partial(baselines.roc_auc, y, s),
        ),
        "DeLong's test": Job(
            lambda: fm.delong_test(y, s, w).difference[0],
            *by_sort,
            6,
            answer=lambda: baselines.roc_auc(y, s) - baselines.roc_auc(y, w),
        ),
    }
