"""The argument `threshold`: one number, a number for each model, or an alert rate."""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from fastmetrics._accumulators.base import DEFAULT_THRESHOLD
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.options import NUMBER, check_range
from fastmetrics._kernels.layout import Array

N_SAMPLED = 1024
BY_MODEL = "by model"

_TOP = re.compile(f"top:{NUMBER}%")


class AlertRate(NamedTuple):
    """Gives each model the lowest threshold that flags at most a share of the weight."""

    percent: float

    def __str__(self) -> str:
        return f"top:{repr(self.percent).removesuffix('.0')}%"


Threshold: TypeAlias = float | Mapping[str, float] | AlertRate


def parse_threshold(given: Any, models: Sequence[str]) -> Threshold | None:
    """Check the argument. An integer stays one, since a float might round it."""
    if given is None or isinstance(given, AlertRate):
        return given
    if isinstance(given, str):
        if not _TOP.fullmatch(given) or not 0 < (percent := float(given[4:-1])) <= 100:
            raise ValueError(
                "threshold must be a number, a dict from model to number, or an alert rate above 0 "
                f"and up to 100%, such as 'top:1%'; not {given!r:.60}"
            )
        return AlertRate(percent)
    if not isinstance(given, Mapping):
        return _number("threshold", given)
    if set(given) != set(models):
        wanted = f"each of the models {listing(models)}"
        raise ValueError(f"threshold must name {wanted}, but names {listing(given) or 'none'}")
    return {name: _number(f"the threshold of {name!r}", given[name]) for name in models}


def _number(name: str, value: Any) -> float:
    number = check_range(name, value, -math.inf)
    return int(value) if isinstance(value, Integral) and int(value) != number else number


def rule_of(threshold: Threshold | None) -> str | None:
    """Say how the models got thresholds of their own, or return None if they share one."""
    if isinstance(threshold, AlertRate):
        return str(threshold)
    return BY_MODEL if isinstance(threshold, Mapping) else None


def by_model(threshold: Threshold | None, models: Sequence[str]) -> dict[str, float | None]:
    """Return each model's threshold, or None where the rows have yet to show it."""
    if isinstance(threshold, Mapping):
        return dict(threshold)
    return dict.fromkeys(models, None if isinstance(threshold, AlertRate) else threshold)


def sample_of(scores: Array) -> Array:
    """Return enough scores to show whether they are probabilities."""
    return scores[:: len(scores) // N_SAMPLED + 1]


def doubts_of_default(name: str, scores: Array) -> list[str]:
    """Return a warning if some of these scores cannot be probabilities."""
    if not (scores.min(initial=0) < 0 or scores.max(initial=0) > 1):
        return []
    return [
        f"{name} has values outside 0 to 1, but is cut at the default threshold of "
        f"{DEFAULT_THRESHOLD} for metrics like f1; give a threshold, such as 0 for logits"
    ]
