"""Reads evaluations of format 2, which held the keywords of `evaluate` and one breakdown.

It does not list its accumulators, so they are those that the keywords give today.
"""

from fastmetrics._accumulators.stored import Arrays, Header
from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._evaluation import stored_aggregates
from fastmetrics._io.batches import Dropped
from fastmetrics._plan.plan import Plan


def read(header: Header, arrays: Arrays) -> GroupingSets:
    """Rebuild the plan and its aggregate."""
    keywords = dict(header["keywords"])
    if classes := keywords.pop("classes", None):
        keywords["logits" if "logits" in keywords else "probabilities"] = dict(classes)
    if cut := keywords.pop("cut", None):
        keywords["threshold"] = float(cut)
    plan = Plan.from_keywords(**keywords)
    (by,) = plan.breakdowns
    aggregate = stored_aggregates.read(plan, by, header["neg_label"], header, arrays)
    return GroupingSets((aggregate,), Dropped(header["dropped_rows"]))
