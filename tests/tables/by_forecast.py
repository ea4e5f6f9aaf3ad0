"""The metrics of scaled errors and of quantile forecasts from their definitions, in fractions."""

import math
from fractions import Fraction

import numpy as np

from tests.oracles import exact

LEVELS = {
    "0.1": "f-lo-80",
    "0.25": "f-lo-50",
    "0.5": "f-median",
    "0.75": "f-hi-50",
    "0.9": "f-hi-80",
}


def _pinball(row, level):
    q, gap = Fraction(level), row["value"] - row[LEVELS[level]]
    return max(q * gap, (q - 1) * gap)


def _mean_pinball(row, text):
    return _pinball(row, text) if text else sum(_pinball(row, q) for q in LEVELS) / len(LEVELS)


def _ends(row, text):
    percent = round(100 * float(text))
    return row[f"f-lo-{percent}"], row[f"f-hi-{percent}"]


def _interval_score(row, text):
    (low, high), y = _ends(row, text), row["value"]
    return high - low + 2 / (1 - Fraction(text)) * (max(low - y, 0) + max(y - high, 0))


OF_A_ROW = {
    "mase": lambda row, _: abs(row["estimate"] - row["value"]) / row["scale"],
    "rmsse": lambda row, _: ((row["estimate"] - row["value"]) / row["scale"]) ** 2,
    "pinball": _mean_pinball,
    "wql": lambda row, _: 2 * _mean_pinball(row, ""),
    "coverage": lambda row, text: _ends(row, text)[0] <= row["value"] <= _ends(row, text)[1],
    "interval_width": lambda row, text: _ends(row, text)[1] - _ends(row, text)[0],
    "interval_score": _interval_score,
}


def value_of(name, frame, weights):
    (stem, _, text), names = name.partition("@"), ["value", "estimate", "scale", *LEVELS.values()]
    weights = np.ones(len(frame)) if weights is None else weights
    columns = zip(exact(weights), *(exact(frame[own]) for own in names), strict=True)
    rows = [(w, dict(zip(names, values, strict=True))) for w, *values in columns if w]
    try:
        total = sum(w * OF_A_ROW[stem](row, text) for w, row in rows)
        mean = Fraction(total) / sum(
            w * abs(row["value"]) if stem == "wql" else w for w, row in rows
        )
    except ZeroDivisionError:
        return math.nan
    return math.sqrt(mean) if stem == "rmsse" else float(mean)
