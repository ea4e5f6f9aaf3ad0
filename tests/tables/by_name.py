"""Each metric of the registry from its definition, row by row, in fractions where it can be.

An oracle takes true values, a model's values, weights and the text after @. A division by zero
makes it undefined.
"""

import math
from fractions import Fraction
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np
from sklearn import metrics

import fastmetrics as fm
from tests.oracles import exact


def value_of(name, y, model, weights, threshold=None):
    stem, at, parameter = name.partition("@")
    weights = np.ones(len(y)) if weights is None else weights
    rows = [row for row in zip(exact(y), exact(model), exact(weights), strict=True) if row[2]]
    try:
        if stem + at in OF_COUNTS:
            cut = Fraction(1 if threshold is None else threshold)
            cells = [(1, True), (0, True), (1, False), (0, False)]
            counts = [sum(w for t, p, w in rows if (t, p >= cut) == cell) for cell in cells]
            return float(OF_COUNTS[stem + at](*counts, *map(Fraction, [parameter] * bool(at))))
        return float(OF_ROWS[stem + at](rows, *[parameter] * bool(at)))
    except ZeroDivisionError:
        return math.nan


def _kappa(tp, fp, fn, tn):
    n = tp + fp + fn + tn
    chance = ((tp + fp) * (tp + fn) + (tn + fn) * (tn + fp)) / n**2
    return ((tp + tn) / n - chance) / (1 - chance)


OF_COUNTS = {
    "accuracy": lambda tp, fp, fn, tn: (tp + tn) / (tp + fp + fn + tn),
    "precision": lambda tp, fp, fn, tn: tp / (tp + fp),
    "recall": lambda tp, fp, fn, tn: tp / (tp + fn),
    "f1": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn),
    "fbeta@": lambda tp, fp, fn, tn, b: (1 + b * b) * tp / ((1 + b * b) * tp + b * b * fn + fp),
    "specificity": lambda tp, fp, fn, tn: tn / (tn + fp),
    "fpr": lambda tp, fp, fn, tn: fp / (tn + fp),
    "fnr": lambda tp, fp, fn, tn: fn / (tp + fn),
    "npv": lambda tp, fp, fn, tn: tn / (tn + fn),
    "jaccard": lambda tp, fp, fn, tn: tp / (tp + fp + fn),
    "mcc": lambda tp, fp, fn, tn: (
        (tp * tn - fp * fn) / math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    ),
    "kappa": _kappa,
    "quadratic_kappa": _kappa,
    "balanced_accuracy": lambda tp, fp, fn, tn: (tp / (tp + fn) + tn / (tn + fp)) / 2,
    "selection_rate": lambda tp, fp, fn, tn: (tp + fp) / (tp + fp + fn + tn),
    "prevalence": lambda tp, fp, fn, tn: (tp + fn) / (tp + fp + fn + tn),
    "n_positive": lambda tp, fp, fn, tn: tp + fn,
    "n_negative": lambda tp, fp, fn, tn: tn + fp,
    "tp": lambda tp, fp, fn, tn: tp,
    "fp": lambda tp, fp, fn, tn: fp,
    "fn": lambda tp, fp, fn, tn: fn,
    "tn": lambda tp, fp, fn, tn: tn,
}


def _sum(rows, term):
    return sum(w * term(t, p) for t, p, w in rows)


def _mean(rows, term):
    return _sum(rows, term) / _sum(rows, lambda t, p: 1)


def _points(rows):
    """TP and FP at each threshold, from infinity down."""
    points = [(0, 0)]
    for cut in sorted({p for _, p, _ in rows}, reverse=True):
        tied = [(t, w) for t, p, w in rows if p == cut]
        tp, fp = points[-1]
        points.append((tp + sum(w * t for t, w in tied), fp + sum(w * (1 - t) for t, w in tied)))
    return points


def _roc(rows):
    points = _points(rows)
    return [(Fraction(fp) / points[-1][1], Fraction(tp) / points[-1][0]) for tp, fp in points]


def _area(rows, limit=1):
    total, roc = 0, _roc(rows)
    for (x, y), (next_x, next_y) in pairwise(roc):
        if (width := min(next_x, limit) - x) > 0:
            total += width * (y + (next_y - y) * width / (next_x - x) / 2)
    return total


def _partial_area(rows, text):
    limit = Fraction(text)
    return (1 + (_area(rows, limit) - limit**2 / 2) / (limit - limit**2 / 2)) / 2


def _average_precision(rows):
    points = _points(rows)
    steps = pairwise(points)
    return sum((tp - before) * tp / (tp + fp) for (before, _), (tp, fp) in steps) / points[-1][0]


def _recall_at_precision(rows, text):
    points = _points(rows)
    return (
        Fraction(max(tp for tp, fp in points if tp >= Fraction(text) * (tp + fp))) / points[-1][0]
    )


def _top(rows, text):
    """The rows, each with the part of its weight that lies above the cut."""
    by_weight = text.endswith("%")
    sizes = [w if by_weight else 1 for _, _, w in rows]
    room = Fraction(text[:-1]) / 100 * sum(sizes) if by_weight else Fraction(text)

    def inside(score):
        above = sum(size for (_, p, _), size in zip(rows, sizes, strict=True) if p > score)
        tied = sum(size for (_, p, _), size in zip(rows, sizes, strict=True) if p == score)
        return min(max((room - above) / tied, 0), 1)

    shares = {score: inside(score) for score in {p for _, p, _ in rows}}
    return [(t, p, w * shares[p]) for t, p, w in rows]


def _truth(t, _):
    return t


def _log_loss(rows):
    clip = Fraction(2) ** -52
    return _mean(rows, lambda t, p: -math.log(min(max(p if t else 1 - p, clip), 1 - clip)))


def _normalized_entropy(rows):
    prevalence = _mean(rows, _truth)
    constant = [(t, prevalence, w) for t, _, w in rows]
    return _log_loss(rows) / (_log_loss(constant) * (0 < prevalence < 1))


def _ece(rows, text="10"):
    edges = [k / int(text) for k in range(1, int(text) + 1)]
    bins = [[] for _ in edges]
    for row in rows:
        bins[next(k for k, edge in enumerate(edges) if row[1] <= edge)].append(row)
    return sum(abs(_sum(own, lambda t, p: p - t)) for own in bins) / _sum(rows, lambda t, p: 1)


def _mse(rows):
    return _mean(rows, lambda t, p: (p - t) ** 2)


def _variance(rows, term):
    mean = _mean(rows, term)
    return _mean(rows, lambda t, p: (term(t, p) - mean) ** 2)


def _msle(rows):
    return _mean(rows, lambda t, p: (math.log1p(p) - math.log1p(t)) ** 2)


def _deviance(rows, power):
    y, p, w = np.array(rows or [1 / 0], float).T
    return metrics.mean_tweedie_deviance(y, p, sample_weight=w, power=float(power))


def _pinball(rows, text):
    q = Fraction(text)
    return _mean(rows, lambda t, p: q * max(t - p, 0) + (1 - q) * max(p - t, 0))


def _huber(rows, text):
    d = Fraction(text)
    return _mean(
        rows, lambda t, p: (p - t) ** 2 / 2 if abs(p - t) <= d else d * (abs(p - t) - d / 2)
    )


def quantile(pairs, text):
    """The mean of the lowest and the highest value that has this share of the weight below it."""
    wanted = Fraction(text) * sum(w for _, w in pairs)
    if not pairs:
        raise ZeroDivisionError
    possible = [
        x
        for x, _ in pairs
        if sum(w for y, w in pairs if y < x) <= wanted <= sum(w for y, w in pairs if y <= x)
    ]
    return (min(possible) + max(possible)) / 2


def pearson(rows):
    true, pred = _mean(rows, _truth), _mean(rows, lambda t, p: p)
    covariance = _mean(rows, lambda t, p: (t - true) * (p - pred))
    square = covariance**2 / _variance(rows, _truth) / _variance(rows, lambda t, p: p)
    return math.copysign(math.sqrt(square), covariance)


def _mean_ranks(rows, side):
    ranks, below = {}, 0
    for value, tied in groupby(sorted(rows, key=itemgetter(side)), itemgetter(side)):
        weight = sum(w for *_, w in tied)
        ranks[value], below = below + weight / 2, below + weight
    return ranks


def _spearman(rows):
    true, pred = _mean_ranks(rows, 0), _mean_ranks(rows, 1)
    return pearson([(true[t], pred[p], w) for t, p, w in rows])


def _lorenz_area(rows, side):
    """Between the diagonal and the curve of cumulative truth, which runs straight through ties."""
    area = height = width = 0
    for _, tied in groupby(sorted(rows, key=itemgetter(side), reverse=True), itemgetter(side)):
        tied = list(tied)
        step, rise = sum(w for *_, w in tied), _sum(tied, _truth)
        area, height, width = area + step * (height + rise / 2), height + rise, width + step
    return area - Fraction(height * width) / 2


def _pass_at(rows, text):
    n, n_passed, k = len(rows), sum(p == 1 for _, p, _ in rows), int(text)
    return 1 - Fraction(math.comb(n - n_passed, k), math.comb(n, k))


def _error_quantile(rows, text="0.5"):
    return quantile([(abs(p - t), w) for t, p, w in rows], text)


OF_ROWS = {
    "pearson": pearson,
    "spearman": _spearman,
    "normalized_gini": lambda rows: _lorenz_area(rows, 1) / _lorenz_area(rows, 0),
    "median_absolute_error": _error_quantile,
    "abs_error@": _error_quantile,
    "pass@": _pass_at,
    "mean": lambda rows: _mean(rows, _truth),
    "sum": lambda rows: _sum(rows, _truth),
    "std": lambda rows: math.sqrt(_variance(rows, _truth)),
    "quantile@": lambda rows, text: quantile([(t, w) for t, _, w in rows], text),
    "roc_auc": _area,
    "average_precision": _average_precision,
    "gini": lambda rows: 2 * _area(rows) - 1,
    "ks": lambda rows: max(abs(y - x) for x, y in _roc(rows)),
    "partial_auc@": _partial_area,
    "recall_at_fpr@": lambda rows, text: max(y for x, y in _roc(rows) if x <= Fraction(text)),
    "recall_at_precision@": _recall_at_precision,
    "precision@": lambda rows, text: _mean(_top(rows, text), _truth),
    "recall@": lambda rows, text: _sum(_top(rows, text), _truth) / _sum(rows, _truth),
    "lift@": lambda rows, text: _mean(_top(rows, text), _truth) / _mean(rows, _truth),
    "log_loss": _log_loss,
    "brier": _mse,
    "normalized_entropy": _normalized_entropy,
    "calibration_ratio": lambda rows: _sum(rows, lambda t, p: p) / _sum(rows, _truth),
    "ece": _ece,
    "ece@": _ece,
    "mse": _mse,
    "rmse": lambda rows: math.sqrt(_mse(rows)),
    "mae": lambda rows: _mean(rows, lambda t, p: abs(p - t)),
    "bias": lambda rows: _mean(rows, lambda t, p: p - t),
    "max_error": lambda rows: max((abs(p - t) for t, p, _ in rows), default=math.nan),
    "r2": lambda rows: 1 - _mse(rows) / _variance(rows, _truth),
    "explained_variance": lambda rows: (
        1 - _variance(rows, lambda t, p: p - t) / _variance(rows, _truth)
    ),
    "mape": lambda rows: _mean(rows, lambda t, p: abs((p - t) / t)),
    "smape": lambda rows: _mean(rows, lambda t, p: 2 * abs(p - t) / (abs(t) + abs(p) or 1)),
    "wape": lambda rows: _sum(rows, lambda t, p: abs(p - t)) / _sum(rows, lambda t, p: abs(t)),
    "msle": _msle,
    "rmsle": lambda rows: math.sqrt(_msle(rows)),
    "pinball@": _pinball,
    "huber@": _huber,
    "poisson_deviance": lambda rows: _deviance(rows, 1),
    "gamma_deviance": lambda rows: _deviance(rows, 2),
    "tweedie_deviance@": _deviance,
}


def _function(function, **options):
    return lambda y, model, w: function(y, model, sample_weight=w, **options)


def _method(state, method):
    return lambda *rows: getattr(state().update(*rows), method)()


def _outcomes(rows):
    """Each row as its truth, its model's value, its weight and its amount, with its outcome."""
    for t, p, w, amount in rows:
        flagged = p >= Fraction(1, 2)
        yield w, amount, t and flagged, not t and flagged, t and not flagged, not (t or flagged)


def _caught(rows):
    caught = sum(w * amount * tp for w, amount, tp, *_ in _outcomes(rows))
    return caught / sum(w * amount * t for t, _, w, amount in rows)


def _cost(rows):
    return sum(w * (amount * fn + 5 * fp) for w, amount, _, fp, fn, _ in _outcomes(rows))


def _false_omission(rows):
    fn, tn = (sum(row[0] * row[place] for row in _outcomes(rows)) for place in (4, 5))
    return Fraction(fn) / (fn + tn)


def _of_three(term):
    return lambda rows: _mean([row[:3] for row in rows], term)


FORMULAS = {
    "caught:higher = sum(estimate * tp) / sum(estimate * truth)": ("score predicted", _caught),
    'cost:lower = sum(col("estimate") * fn + 5 * fp)': ("score predicted", _cost),
    "false_omission:lower = fn / (fn + tn)": ("score predicted", _false_omission),
    "within:higher = mean(abs(prediction - truth) <= 0.25 * abs(truth))": (
        "estimate",
        _of_three(lambda t, p: abs(p - t) <= abs(t) / 4),
    ),
    "logic = mean(1 < truth <= 4 and not prediction > 3 or truth == prediction)": (
        "estimate",
        _of_three(lambda t, p: (1 < t <= 4 and not p > 3) or t == p),
    ),
    "functions = mean(where(truth > 2, log(truth - 2), -exp(prediction / 4)) + sqrt(truth) ** 3)": (
        "estimate",
        _of_three(lambda t, p: (math.log(t - 2) if t > 2 else -math.exp(p / 4)) + t**1.5),
    ),
    "clipped = mean(minimum(maximum(prediction, 1), 3) ** 2)": (
        "estimate value",
        _of_three(lambda t, p: min(max(p, 1), 3) ** 2),
    ),
    "over:lower = quantile(prediction - truth, 0.9)": (
        "estimate score",
        lambda rows: quantile([(p - t, w) for t, p, w, _ in rows], "0.9"),
    ),
    "skill:higher = 100 * (roc_auc - brier)": (
        "score",
        lambda rows: 100 * (_area(three := [row[:3] for row in rows]) - _mse(three)),
    ),
}
"""Users' formulas, each with the kinds of input that it suits and its oracle."""


def value_of_formula(entry, y, model, weights, amounts):
    weights = np.ones(len(y)) if weights is None else weights
    columns = map(exact, (y, model, weights, amounts))
    try:
        return float(FORMULAS[entry][1]([row for row in zip(*columns, strict=True) if row[2]]))
    except ZeroDivisionError:
        return math.nan


OTHER_ROUTES = {
    "accuracy": [_function(fm.accuracy_score), _method(fm.Confusion, "accuracy")],
    "precision": [_function(fm.precision_score), _method(fm.Confusion, "precision")],
    "recall": [_function(fm.recall_score), _method(fm.Confusion, "recall")],
    "f1": [_function(fm.f1_score), _method(fm.Confusion, "f1")],
    "fbeta@2": [_function(fm.fbeta_score, beta=2)],
    "specificity": [_method(fm.Confusion, "specificity")],
    "jaccard": [_function(fm.jaccard_score)],
    "mcc": [_function(fm.matthews_corrcoef), _method(fm.Confusion, "mcc")],
    "kappa": [_function(fm.cohen_kappa_score)],
    "quadratic_kappa": [_function(fm.cohen_kappa_score, weights="quadratic")],
    "median_absolute_error": [_function(fm.median_absolute_error)],
    "balanced_accuracy": [_function(fm.balanced_accuracy_score)],
    "roc_auc": [_function(fm.roc_auc_score), _method(fm.Ranking, "roc_auc")],
    "average_precision": [
        _function(fm.average_precision_score),
        _method(fm.Ranking, "average_precision"),
    ],
    "ks": [_method(fm.Ranking, "ks")],
    "partial_auc@0.1": [_function(fm.roc_auc_score, max_fpr=0.1)],
    "log_loss": [_function(fm.log_loss)],
    "brier": [_function(fm.brier_score_loss)],
    "mse": [_function(fm.mean_squared_error), _method(fm.Residuals, "mse")],
    "rmse": [_function(fm.root_mean_squared_error), _method(fm.Residuals, "rmse")],
    "mae": [_function(fm.mean_absolute_error), _method(fm.Residuals, "mae")],
    "bias": [_method(fm.Residuals, "bias")],
    "max_error": [_method(fm.Residuals, "max_error")],
    "r2": [_function(fm.r2_score), _method(fm.Residuals, "r2")],
    "explained_variance": [
        _function(fm.explained_variance_score),
        _method(fm.Residuals, "explained_variance"),
    ],
    "mape": [_function(fm.mean_absolute_percentage_error)],
    "msle": [_function(fm.mean_squared_log_error)],
    "rmsle": [_function(fm.root_mean_squared_log_error)],
    "pinball@0.9": [_function(fm.mean_pinball_loss, alpha=0.9)],
    "poisson_deviance": [_function(fm.mean_poisson_deviance)],
    "gamma_deviance": [_function(fm.mean_gamma_deviance)],
    "tweedie_deviance@1.5": [_function(fm.mean_tweedie_deviance, power=1.5)],
}
"""The one-shot functions and state methods that give a metric of the registry."""
