"""A sum of settled tallies, most of which are not yet added, so that a long sum takes linear time.

Only a tally that is sure to fit may wait. Any other is added at once, and so is refused at once.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

from fastmetrics._evaluation.tally import Tally, TallyBacklog, add_tallies, one_negative
from fastmetrics._inputs.groups import Groups
from fastmetrics._kernels.layout import MAX_BUCKETS, N_BUCKETS

_MOST_WEIGHT = 1e80


def form_of(tally: Tally) -> Hashable:
    """Do as `Accumulator.form` for a whole tally."""
    forms = [a.form(value) for values in tally.models for a, value in values.items()]
    for keys in tally.groups.columns:
        are_mixed = keys.dtype == object and set(map(type, keys)) != {str}
        forms.append(None if are_mixed else keys.dtype.str)
    is_heavy = tally.weights is not None and tally.weights.max(initial=0) > _MOST_WEIGHT
    return None if is_heavy or None in forms else tuple(forms)


class Total(NamedTuple):
    """Immutable: each method returns a new one."""

    backlog: TallyBacklog
    form: Hashable
    neg_label: Any
    most_groups: int

    @classmethod
    def holding(cls, tally: Tally) -> "Total":
        """Start from one tally."""
        return cls(TallyBacklog.holding(tally), form_of(tally), tally.neg_label, tally.groups.size)

    def plus(self, tally: Tally) -> "Total":
        """Add a tally, or raise."""
        assert self.backlog.top is not None
        task = self.backlog.top.task.joined_with(tally.task)
        limit = min(
            MAX_BUCKETS // N_BUCKETS if task.resample else Groups.limit()[0],
            *(a.most_groups(value) for values in tally.models for a, value in values.items()),
        )
        most_groups = self.most_groups + tally.groups.size
        if self.form is None or form_of(tally) != self.form or most_groups > limit:
            return self.holding(add_tallies([*self.backlog.tallies(), tally]))
        neg_label = one_negative([self.neg_label, tally.neg_label])
        return Total(self.backlog.plus(tally, may_hold=True), self.form, neg_label, most_groups)

    def tally(self) -> Tally:
        """Add up all that waits."""
        return add_tallies(self.backlog.tallies())
