"""The table of the kinds of input, and the choice of one by the arguments of a call."""

from typing import Any

from fastmetrics._plan import class_kinds, number_kinds, query_kinds
from fastmetrics._plan.kind import Kind

_KINDS = (
    class_kinds.Scores,
    class_kinds.PredictedLabels,
    number_kinds.Regression,
    number_kinds.AnovaGroups,
    class_kinds.Probabilities,
    class_kinds.Logits,
    query_kinds.RankedItems,
    number_kinds.PlainValues,
    number_kinds.ScaledRegression,
    number_kinds.QuantileForecasts,
    query_kinds.ListsOfIds,
    class_kinds.LabelLogits,
    class_kinds.LabelDecisions,
)
KINDS = {kind.name: kind() for kind in _KINDS}
KEYWORDS = tuple(dict.fromkeys(kind.keyword for kind in KINDS.values()))
"""The arguments of `evaluate` of which exactly one names the models."""

_MULTILABEL = {kind.keyword: kind for kind in KINDS.values() if kind.is_multilabel}


def kind_of(keyword: str, query: Any = None, scale: Any = None, multilabel: bool = False) -> Kind:
    """Return the kind that one of `KEYWORDS` stands for, beside some other arguments."""
    if multilabel:
        return _MULTILABEL.get(keyword, KINDS["score"])
    KINDS[keyword].check(query=query, scale=scale)
    return KINDS["query" if query is not None else keyword if scale is None else "scale"]
