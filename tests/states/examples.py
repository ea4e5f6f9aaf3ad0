"""One way to fill, and to read, each kind of state."""

from functools import partial

import fastmetrics as fm

KINDS = {
    "confusion": (
        fm.Confusion,
        ("class", "guess"),
        lambda s: [s.matrix(), s.f1(average="macro"), s.mcc()],
    ),
    "weighted-confusion": (
        fm.Confusion,
        ("label", "call", "weight"),
        lambda s: [s.counts(), s.specificity()],
    ),
    "ranking": (
        fm.Ranking,
        ("label", "score"),
        lambda s: [s.roc_auc(), s.roc_curve(), s.ks(), s.at(0.4).matrix()],
    ),
    "weighted-ranking": (
        fm.Ranking,
        ("label", "score", "weight"),
        lambda s: [s.roc_auc(), s.average_precision()],
    ),
    "binned-ranking": (
        partial(fm.Ranking, max_bins=16),
        ("label", "score"),
        lambda s: s.roc_auc_bounds(),
    ),
    "residuals": (
        fm.Residuals,
        ("value", "estimate"),
        lambda s: [s.rmse(), s.mae(), s.bias(), s.r2(), s.f_test(2)],
    ),
    "anova": (
        fm.Anova,
        ("value", "class"),
        lambda s: [s.sizes(), s.means(), s.f_test(), s.f_test(False)],
    ),
}


def fill(kind, data, rows=slice(None)):
    make, columns, _ = KINDS[kind]
    return make().update(*(data[column][rows] for column in columns))


def read(kind, state):
    return [state.n_rows, KINDS[kind][2](state)]
