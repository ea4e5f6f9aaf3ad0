"""The one list of metrics by name. Reports, gates, the command, the docs and the tests read it."""

from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

from fastmetrics._metrics import of_counts, of_estimates, of_probabilities, of_scores
from fastmetrics._metrics.entry import Metric, Recipe


class Entry(NamedTuple):
    """A metric, and the keywords of `evaluate` whose columns it can score."""

    metric: Metric
    inputs: tuple[str, ...]

    @property
    def stem(self) -> str:
        """The name without its parameter."""
        return self.metric.name.partition("@")[0]


ENTRIES = [
    Entry(metric, inputs)
    for family, inputs in [
        (of_counts.METRICS, ("predicted", "score")),
        (of_scores.METRICS, ("score",)),
        (of_probabilities.METRICS, ("score",)),
        (of_estimates.METRICS, ("estimate",)),
    ]
    for metric in family
]


def list_metrics() -> list[dict[str, Any]]:
    """List the metrics that `evaluate` and reports know by name.

    Returns
    -------
    list of dict
        Each has `name`, with an example of any parameter after its ``@``; `inputs`, the keywords
        of `evaluate` that suit it; `direction`, which says what is better: "higher", "lower",
        "nearest 0", "nearest 1" or "none"; and `summary`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.list_metrics()[2]
    {'name': 'recall', 'inputs': ['predicted', 'score'], 'direction': 'higher',
     'summary': 'TP / (TP + FN)'}
    """
    return [
        {"name": m.name, "inputs": list(inputs), "direction": m.direction, "summary": m.summary}
        for m, inputs in ENTRIES
    ]


@lru_cache(maxsize=1024)
def find_recipe(name: str, keyword: str) -> Recipe:
    """Return how to compute a metric for the columns of a keyword, or say why it cannot be."""
    stem, has_parameter, text = name.partition("@")
    namesakes = [entry for entry in ENTRIES if entry.stem == stem]
    if not namesakes:
        raise ValueError(f"there is no metric {name!r}{_suggestion(name, keyword)}")
    metric, inputs = max(namesakes, key=lambda e: bool(e.metric.parameter) == bool(has_parameter))
    if keyword not in inputs:
        suitable = " or ".join(f"{other}=" for other in inputs)
        raise ValueError(
            f"metric {name!r} needs {suitable}, not {keyword}={_suggestion(name, keyword)}"
        )
    if isinstance(metric.recipe, Recipe):
        if has_parameter:
            raise ValueError(f"metric {name!r} takes no parameter; did you mean {stem!r}?")
        return metric.recipe
    assert metric.parameter is not None
    value = metric.parameter.read(text) if has_parameter else metric.parameter.default
    if value is None:
        example = f"{stem}@{metric.parameter.default}" if metric.parameter.default else metric.name
        raise ValueError(
            f"metric {name!r} needs {metric.parameter.wanted} after @, as in {example!r}"
        )
    return metric.recipe(value)


def _suggestion(name: str, keyword: str) -> str:
    names = {
        entry.stem: entry.metric.name for entry in reversed(ENTRIES) if keyword in entry.inputs
    }
    stem = name.partition("@")[0].lower().removesuffix("_score")
    initials = "".join(word[:1] for word in stem.split("_"))  # as mae is to mean_absolute_error
    nearest = [other for other in (stem, initials) if other in names]
    nearest = nearest or sorted((other for other in names if other.endswith(f"_{stem}")), key=len)
    nearest = nearest or get_close_matches(stem, names, 1, 0)
    hint = f"; did you mean {names[nearest[0]]!r}?" if nearest else "."
    return f"{hint} `fastmetrics metrics` lists them all"
