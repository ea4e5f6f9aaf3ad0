"""The one list of metrics by name. Reports, gates, the command, the docs and the tests read it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from fastmetrics._metrics import (
    classification,
    correlations,
    drift,
    forecasts,
    ftests,
    multiclass,
    probability,
    ranking,
    regression,
    retrieval,
    spelling,
    values,
)
from fastmetrics._metrics.fields import Field
from fastmetrics._metrics.metric import Metric
from fastmetrics._metrics.recipes import Recipe, Recipes


class Entry(NamedTuple):
    """A metric, the kinds of input that it can score, and how it gets into a report.

    A "listed" metric is asked for by name, and so is a "drift", which needs an earlier evaluation.
    An "unlisted" one is a namesake, for a kind of input that only `Metrics` has.
    The "leading" and "trailing" ones come unasked, before and after those.
    """

    metric: Metric
    inputs: tuple[str, ...]
    usage: Literal["listed", "unlisted", "drift", "leading", "trailing"] = "listed"

    @property
    def stem(self) -> str:
        """The name without its parameter."""
        return self.metric.name.partition("@")[0]

    def fits(self, has_parameter: bool) -> bool:
        """Say whether the name may be written with, or without, a parameter."""
        parameter = self.metric.parameter
        return bool(parameter) if has_parameter else not parameter or bool(parameter.default)


_OF_LABEL_LOGITS = *classification.METRICS, *ranking.METRICS, *probability.OF_LOGITS
_SPELLINGS = {
    "query": "score= with query=",
    "scale": "estimate= with scale=",
    "average_over": "value= with average_over=",
    "label_logits": "multilabel logits=",
}

# Released versions let a formula have these names, so they are not reserved. Add any new name.
_UNRESERVED = {"fnr", "quadratic_kappa", "perplexity", "median_absolute_error", "mase", "rmsse"}
_UNRESERVED |= {"pearson", "spearman", "normalized_gini"}

ENTRIES = [
    *(Entry(m, ("predicted", "score", "probabilities", "logits")) for m in classification.METRICS),
    *(Entry(m, ("score",)) for m in (*ranking.METRICS, *probability.METRICS)),
    *(Entry(m, ("probabilities", "logits")) for m in multiclass.METRICS),
    *(Entry(m, ("estimate",)) for m in (*regression.METRICS, *correlations.METRICS)),
    *(Entry(m, ("scale",)) for m in forecasts.SCALED),
    *(Entry(m, ("quantiles",)) for m in forecasts.OF_QUANTILES),
    *(Entry(m, ("query", "ranked")) for m in retrieval.METRICS),
    *(Entry(m, ("value",)) for m in values.METRICS),
    *(Entry(m, ("average_over",)) for m in values.OF_UNITS),
    *(Entry(m, ("label_logits",), "unlisted") for m in _OF_LABEL_LOGITS),
    Entry(drift.OF_SCORES, ("score",), "drift"),
    Entry(drift.OF_VALUES, ("value",), "drift"),
    *(Entry(m, ("query", "ranked"), "leading") for m in retrieval.COUNTS),
    *(Entry(m, ("groups",), "trailing") for m in ftests.ONE_WAY),
    *(Entry(m, ("estimate",), "trailing") for m in ftests.OF_FIT),
]


def list_metrics() -> list[dict[str, Any]]:
    """List the metrics that `evaluate` and reports know by name.

    Returns
    -------
    list of dict
        Each has `name`, with an example of any parameter after its ``@``; `inputs`, the keywords
        of `evaluate` that suit it, where "query" goes with `score`, "scale" with `estimate`, and
        "average_over" with `value`; `direction`, which says what is better: "higher", "lower",
        "nearest 0", "nearest 1" or "none"; and `summary`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.list_metrics()[2]
    {'name': 'recall', 'inputs': ['predicted', 'score', 'probabilities', 'logits'],
     'direction': 'higher', 'summary': 'TP / (TP + FN)'}
    """
    listed: dict[str, dict[str, Any]] = {}
    for m, inputs, _ in (entry for entry in ENTRIES if entry.usage == "listed"):
        new = {"name": m.name, "inputs": [], "direction": m.direction, "summary": m.summary}
        listed.setdefault(m.name, new)["inputs"] += inputs
    return list(listed.values())


@lru_cache(maxsize=1024)
def find_recipe(name: str, *keywords: str) -> Recipe:
    """Return how to compute a metric for one of some kinds of input, or say why it cannot be."""
    stem, has_parameter, text = name.partition("@")
    namesakes = [entry for entry in _requestable(keywords) if entry.stem == stem]
    if not namesakes:
        raise ValueError(f"there is no metric {name!r}{_suggestion(name, keywords)}")
    fitting = [entry for entry in namesakes if entry.fits(bool(has_parameter))]
    if not has_parameter and not any(set(keywords) & set(entry.inputs) for entry in fitting):
        fitting = [e for e in namesakes if set(keywords) & set(e.inputs)] or fitting
    namesakes = fitting or namesakes
    metric = next((m for m, inputs, _ in namesakes if set(keywords) & set(inputs)), None)
    if metric is None:
        suitable = _either([keyword for entry in namesakes for keyword in entry.inputs])
        given = _either([own for own in keywords if own == keywords[0] or own not in _SPELLINGS])
        given += _suggestion(name, keywords)
        raise ValueError(f"metric {name!r} needs {suitable}, not {given}")
    if isinstance(metric.recipe, Recipe):
        if has_parameter:
            raise ValueError(f"metric {name!r} takes no parameter; did you mean {stem!r}?")
        return _completed(metric.recipe, metric)
    assert metric.parameter is not None
    value = metric.parameter.read(text) if has_parameter else metric.parameter.default
    if value is None:
        example = f"{stem}@{metric.parameter.default}" if metric.parameter.default else metric.name
        wanted = metric.parameter.wanted
        raise ValueError(f"metric {name!r} needs {wanted} after @, as in {example!r}")
    return _completed(metric.recipe(value), metric)


def refuse_drift(recipes: Recipes) -> Recipes:
    """Check some metrics where there is no earlier evaluation."""
    for name in (name for name, recipe in recipes.items() if recipe.drift):
        raise ValueError(f"{name} needs an earlier evaluation as baseline, or --since")
    return recipes


@lru_cache(maxsize=64)
def implied_recipes(
    usage: str, keywords: tuple[str, ...], parameter: int | None = None
) -> dict[str, Recipe]:
    """Return the "leading" or "trailing" metrics of a kind. Some come only with a parameter."""
    metrics = [m for m, inputs, own in ENTRIES if own == usage and set(keywords) & set(inputs)]
    found = ((m.name, m.recipe) for m in metrics if parameter or not m.parameter)
    return {name: own if isinstance(own, Recipe) else own(parameter) for name, own in found}


def is_reserved(name: str, keywords: Sequence[str]) -> bool:
    """Say whether a kind of input has a metric or a field whose name no formula may take."""
    own = (entry for entry in ENTRIES if set(keywords) & set(entry.inputs) and entry.fits(False))
    return name not in _UNRESERVED and any(entry.stem == name for entry in own)


def _requestable(keywords: Sequence[str]) -> list[Entry]:
    own = (e for e in ENTRIES if e.usage == "unlisted" and set(keywords) & set(e.inputs))
    return [*(entry for entry in ENTRIES if entry.usage in ("listed", "drift")), *own]


def _completed(recipe: Recipe, metric: Metric) -> Recipe:
    return replace(recipe, direction=metric.direction, range=metric.range)


def _either(keywords: Sequence[str]) -> str:
    return " or ".join(_SPELLINGS.get(own, f"{own}=") for own in keywords)


def _suggestion(name: str, keywords: Sequence[str]) -> str:
    suitable = [
        entry for entry in reversed(_requestable(keywords)) if set(keywords) & set(entry.inputs)
    ]
    names = {e.stem: e.metric.name for e in sorted(suitable, key=lambda e: e.fits("@" in name))}
    if (metric := Field.parse(name, names).metric) in names.keys() - {name}:
        return f"; ask for {metric!r}, whose other fields come with a baseline, a reference or ci"
    if "(" in name:
        return f"; a formula needs a name, as in {'cost = ' + name!r:.80}"
    stem = spelling.intended(name, names)
    hint = f"; did you mean {names[stem]!r}?" if stem else "."
    return f"{hint} `fastmetrics metrics` lists them all"
