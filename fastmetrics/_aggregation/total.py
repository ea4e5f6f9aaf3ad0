"""A sum of aggregates, most of which are not yet added, so that a long sum takes linear time."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from fastmetrics._aggregation.aggregate import PartialAggregate, TallyBacklog, merge, one_negative
from fastmetrics._inputs.groups import Groups
from fastmetrics._kernels.layout import MAX_BUCKETS, N_BUCKETS

_MOST_WEIGHT = 1e80


def form_of(aggregate: PartialAggregate) -> Hashable:
    """Do as `Accumulator.form` for a whole aggregate."""
    forms = [a.form(value) for values in aggregate.models for a, value in values.items()]
    for keys in aggregate.groups.columns:
        are_mixed = keys.dtype == object and set(map(type, keys)) != {str}
        forms.append(None if are_mixed else keys.dtype.str)
    is_heavy = aggregate.weights is not None and aggregate.weights.max(initial=0) > _MOST_WEIGHT
    return None if is_heavy or None in forms else tuple(forms)


class Total(NamedTuple):
    """Immutable: each method returns a new one."""

    backlog: TallyBacklog
    form: Hashable
    neg_label: Any
    most_groups: int

    @classmethod
    def holding(cls, aggregate: PartialAggregate) -> "Total":
        """Start from one aggregate."""
        return cls(
            TallyBacklog.holding(aggregate),
            form_of(aggregate),
            aggregate.neg_label,
            aggregate.groups.size,
        )

    def plus(self, aggregate: PartialAggregate) -> "Total":
        """Add an aggregate, or raise."""
        assert self.backlog.top is not None
        plan = self.backlog.top.plan.joined_with(aggregate.plan)
        limit = min(
            MAX_BUCKETS // N_BUCKETS if plan.resample else Groups.limit()[0],
            *(a.most_groups(value) for values in aggregate.models for a, value in values.items()),
        )
        most_groups = self.most_groups + aggregate.groups.size
        if self.form is None or form_of(aggregate) != self.form or most_groups > limit:
            return self.holding(merge([*self.backlog.aggregates(), aggregate]))
        neg_label = one_negative([self.neg_label, aggregate.neg_label])
        return Total(self.backlog.plus(aggregate, may_hold=True), self.form, neg_label, most_groups)

    def aggregate(self) -> PartialAggregate:
        """Add up all that waits."""
        return merge(self.backlog.aggregates())
