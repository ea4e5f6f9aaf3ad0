"""The one list of metrics by name. Reports, gates, the command, the docs and the tests read it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from fastmetrics._metrics import (
    classification,
    multiclass,
    probability,
    ranking,
    regression,
    retrieval,
    spelling,
)
from fastmetrics._metrics.entry import Metric, Recipe


class Entry(NamedTuple):
    """A metric, and the keywords of `evaluate` whose columns it can score."""

    metric: Metric
    inputs: tuple[str, ...]

    @property
    def stem(self) -> str:
        """The name without its parameter."""
        return self.metric.name.partition("@")[0]

    def fits(self, has_parameter: bool) -> bool:
        """Say whether the name may be written with, or without, a parameter."""
        parameter = self.metric.parameter
        return bool(parameter) if has_parameter else not parameter or bool(parameter.default)


ENTRIES = [
    Entry(metric, inputs)
    for family, inputs in [
        (classification.METRICS, ("predicted", "score", "probabilities", "logits")),
        (ranking.METRICS, ("score",)),
        (probability.METRICS, ("score",)),
        (multiclass.METRICS, ("probabilities", "logits")),
        (regression.METRICS, ("estimate",)),
        (retrieval.METRICS, ("query",)),
    ]
    for metric in family
]


def list_metrics() -> list[dict[str, Any]]:
    """List the metrics that `evaluate` and reports know by name.

    Returns
    -------
    list of dict
        Each has `name`, with an example of any parameter after its ``@``; `inputs`, the keywords
        of `evaluate` that suit it, where "query" stands for `score` with `query`; `direction`,
        which says what is better: "higher", "lower", "nearest 0", "nearest 1" or "none"; and
        `summary`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.list_metrics()[2]
    {'name': 'recall', 'inputs': ['predicted', 'score', 'probabilities', 'logits'],
     'direction': 'higher', 'summary': 'TP / (TP + FN)'}
    """
    listed: dict[str, dict[str, Any]] = {}
    for m, inputs in ENTRIES:
        new = {"name": m.name, "inputs": [], "direction": m.direction, "summary": m.summary}
        listed.setdefault(m.name, new)["inputs"] += inputs
    return list(listed.values())


@lru_cache(maxsize=1024)
def find_recipe(name: str, *keywords: str) -> Recipe:
    """Return how to compute a metric for the columns of some keyword, or say why it cannot be."""
    stem, has_parameter, text = name.partition("@")
    namesakes = [entry for entry in ENTRIES if entry.stem == stem]
    if not namesakes:
        raise ValueError(f"there is no metric {name!r}{_suggestion(name, keywords)}")
    namesakes = [entry for entry in namesakes if entry.fits(bool(has_parameter))] or namesakes
    metric = next((m for m, inputs in namesakes if set(keywords) & set(inputs)), None)
    if metric is None:
        suitable = _either([keyword for entry in namesakes for keyword in entry.inputs])
        given = _either(keywords) + _suggestion(name, keywords)
        raise ValueError(f"metric {name!r} needs {suitable}, not {given}")
    if isinstance(metric.recipe, Recipe):
        if has_parameter:
            raise ValueError(f"metric {name!r} takes no parameter; did you mean {stem!r}?")
        return _completed(metric.recipe, metric)
    assert metric.parameter is not None
    value = metric.parameter.read(text) if has_parameter else metric.parameter.default
    if value is None:
        example = f"{stem}@{metric.parameter.default}" if metric.parameter.default else metric.name
        raise ValueError(
            f"metric {name!r} needs {metric.parameter.wanted} after @, as in {example!r}"
        )
    return _completed(metric.recipe(value), metric)


def _completed(recipe: Recipe, metric: Metric) -> Recipe:
    recipe = classification.for_any_classes(recipe)
    return recipe._replace(direction=metric.direction, bounds=metric.bounds)


def _either(keywords: Sequence[str]) -> str:
    return " or ".join("score= with " * (name == "query") + f"{name}=" for name in keywords)


def _suggestion(name: str, keywords: Sequence[str]) -> str:
    suitable = [entry for entry in reversed(ENTRIES) if set(keywords) & set(entry.inputs)]
    names = {e.stem: e.metric.name for e in sorted(suitable, key=lambda e: e.fits("@" in name))}
    if (metric := re.sub(r"(_change)?(_low|_high)?$", "", name, count=1)) in names.keys() - {name}:
        return f"; ask for {metric!r}, whose change and ends come with a baseline and ci"
    stem = spelling.intended(name, names)
    hint = f"; did you mean {names[stem]!r}?" if stem else "."
    return f"{hint} `fastmetrics metrics` lists them all"
