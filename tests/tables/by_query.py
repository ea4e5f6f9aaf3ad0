"""Each metric of queries from its definition, averaged over every order of tied scores."""

import math
from itertools import chain, permutations, product
from statistics import fmean


def _dcg(gains, k):
    return sum(gain / math.log2(place + 2) for place, gain in enumerate(gains[:k]))


def _hits(gains, k=None):
    return [place + 1 for place, gain in enumerate(gains[:k]) if gain > 0]


def _average_precision(gains, k):
    precisions = [(i + 1) / place for i, place in enumerate(_hits(gains, k))]
    return sum(precisions) / min(k, len(_hits(gains)))


def _area(gains, _):
    pairs = [(i, j) for i, a in enumerate(gains) for j, b in enumerate(gains) if a > 0 == b]
    return fmean(i < j for i, j in pairs) if pairs else math.nan


OF_ONE_ORDER = {
    "ndcg": lambda gains, k: _dcg(gains, k) / _dcg(sorted(gains, reverse=True), k),
    "map": _average_precision,
    "mrr": lambda gains, k: 1 / min(_hits(gains, k), default=math.inf),
    "precision": lambda gains, k: len(_hits(gains, k)) / k,
    "recall": lambda gains, k: len(_hits(gains, k)) / len(_hits(gains)),
    "hit_rate": lambda gains, k: bool(_hits(gains, k)),
    "query_auc": _area,
}


def of_one_query(name, gains, scores):
    stem, _, k = name.partition("@")
    if not any(gains):
        return math.nan
    rows = list(zip(gains, scores, strict=True))
    ties = [[gain for gain, score in rows if score == tie] for tie in sorted(set(scores))[::-1]]
    orders = product(*(set(permutations(tie)) for tie in ties))
    return fmean(OF_ONE_ORDER[stem](list(chain(*order)), int(k or len(rows))) for order in orders)


def of_retrieved(name, gains, scores):
    """The same where a score of -inf means not retrieved. No other scores tie."""
    stem, _, k = name.partition("@")
    listed = [gain for score, gain in sorted(zip(scores, gains, strict=True)) if score > -math.inf]
    listed, k, n_relevant = listed[::-1], int(k or len(gains)), len(_hits(gains))
    hits = _hits(listed, k)
    return {
        "ndcg": _dcg(listed, k) / _dcg(sorted(gains, reverse=True), k),
        "map": sum((i + 1) / place for i, place in enumerate(hits)) / min(k, n_relevant),
        "mrr": 1 / min(hits, default=math.inf),
        "precision": len(hits) / k,
        "recall": len(hits) / n_relevant,
        "hit_rate": bool(hits),
    }[stem]


def value_of(name, frame, weight=None):
    """The mean over the users of a frame of relevance and scores."""
    total = weights = 0
    for _, rows in frame.groupby("user"):
        value = of_one_query(name, rows["relevance"].tolist(), rows["score"].tolist())
        if not math.isnan(value):
            own = rows[weight].iloc[0] if weight else 1
            total, weights = total + own * value, weights + own
    return total / weights if weights else math.nan


def of_lists(name, relevant, ranked):
    """One query, in which an item that is repeated is a miss at its later places."""
    if not (relevant := set(relevant)):
        return math.nan
    ranked = list(ranked)
    gains = [item in relevant and item not in ranked[:at] for at, item in enumerate(ranked)]
    missed = len(relevant) - sum(gains)
    if name == "query_auc":
        if all(gains):
            return sum(gains) / len(relevant) if missed else math.nan
        return _area(gains + [True] * missed, None)
    scores = [*range(len(gains), 0, -1), *[-math.inf] * missed]
    return of_retrieved(name, gains + [True] * missed, scores)


def value_of_lists(name, frame, weights):
    each = [of_lists(name, *own) for own in zip(frame["clicked"], frame["top"], strict=True)]
    weights = [1] * len(each) if weights is None else weights
    pairs = [(value, w) for value, w in zip(each, weights, strict=True) if not math.isnan(value)]
    total = sum(w for _, w in pairs)
    return sum(value * w for value, w in pairs) / total if total else math.nan
