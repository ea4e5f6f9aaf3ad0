"""What the search needs of a metric: a loss for each row, and its value on held-out rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.base import DEFAULT_THRESHOLD
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._aggregation.batches import summarise
from fastmetrics._estimates.classes import positive_label
from fastmetrics._estimates.sections import Question, sections_of
from fastmetrics._estimates.thresholds import thresholds_of
from fastmetrics._inputs.errors import holding_undefined
from fastmetrics._inputs.groups import Grouping, Groups
from fastmetrics._io.batches import Batch
from fastmetrics._kernels import group_sums, slice_bins, slices
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes, Floats
from fastmetrics._kernels.ranks import Curve
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._metrics.recipes import Recipe
from fastmetrics._plan.keys import Key
from fastmetrics._plan.plan import Plan
from fastmetrics._report.warning_rules import warn_of_default_cuts

HALF = N_BUCKETS // 2  # the buckets from here on are held out

_SCORE_BINS = 2048


class BucketOrder(NamedTuple):
    """The rows of a batch in the order of their buckets, and where each bucket starts."""

    rows: Array
    offsets: Array

    @classmethod
    def of(cls, buckets: Array) -> "BucketOrder":
        """Sort rows."""
        rows, offsets = slice_bins.order_by_bucket(buckets)
        return cls(rows, offsets[: N_BUCKETS + 1])

    @property
    def first_held_out(self) -> int:
        """The place of the first row that is held out."""
        return int(self.offsets[HALF])


class RowLosses(NamedTuple):
    """The rows of a batch, in the order of their buckets."""

    weights: Floats  # whose mean is about 1
    residuals: Floats  # the weight, times what the row adds to the metric in `Loss.unit`
    held_out: tuple[Array, ...]  # what `Loss.sums` reads, for the held-out rows only


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """The metric of a model, less that of any baseline, which is then the plan's second model."""

    plan: Plan
    neg_label: Any
    sign: int  # 1 if higher values are worse, and else -1
    overall: Floats  # each model's metric on all rows

    @property
    def unit(self) -> float:
        """What a residual of 1 is worth. It keeps them within the range of float32."""
        return float(np.abs(self.overall).max()) or 1

    @property
    def signs(self) -> Floats:
        """What each model's metric counts for in the value of a slice."""
        return np.array([1.0, -1.0][: len(self.plan.models)])

    @abstractmethod
    def of_rows(self, batch: Batch, order: BucketOrder) -> RowLosses:
        """Return the losses of a batch, given the order that sorts its rows by bucket."""

    @abstractmethod
    def sums(self, held_out: Sequence[Array], offsets: Array, rows: Array) -> Floats:
        """Sum up some held-out rows by bucket and model. These sums add and subtract."""

    @abstractmethod
    def values(self, sums: Floats) -> Floats:
        """Return the metric for each of the first two axes of some sums."""

    @abstractmethod
    def denominators(self, sums: Floats) -> Floats:
        """Return the weights by bucket that the metric needs enough of, with buckets last."""

    def binning_error(self, sums: Floats) -> float:
        """Return how far the value of some rows can be from the exact one, given their total."""
        return 0

    def _weights(self, batch: Batch, order: BucketOrder) -> Array:
        given = self.plan.weight
        return batch.values[given].take(order.rows) if given else np.ones(batch.n_rows)


@dataclass(frozen=True, eq=False)
class MeanLoss(Loss):
    """A metric that is a mean over rows, or the root of one. Each row is evaluated as a group."""

    mean_weight: float
    positive: Any

    @property
    def _power(self) -> int:
        (recipe,) = self.plan.metrics.values()
        return recipe.row_power or 1

    def of_rows(self, batch: Batch, order: BucketOrder) -> RowLosses:
        numbers = np.arange(n_rows := batch.n_rows)
        rows = Grouping(
            Groups((numbers,), ([],)), Codes(numbers, n_rows), np.broadcast_to(1, n_rows)
        )
        plan = replace(self.plan, weight=None, breakdowns=((Key("row"),),))
        by_row = summarise(batch._replace(groupings=[rows], buckets=None), plan, self.neg_label)
        given, power = self._weights(batch, order) / np.float64(self.mean_weight), self._power
        weights, residuals, held_out = given, np.zeros(n_rows), list[Array]()
        each = zip(_values(by_row.first, self.positive), self.overall, self.signs, strict=True)
        for values, overall, sign in each:
            own, losses = given, values.take(order.rows)
            losses /= self.unit
            losses **= power
            if (are_undefined := np.isnan(losses)).any():  # as recall is on a negative row
                own, losses = np.where(are_undefined, 0, given), np.where(are_undefined, 0, losses)
            centre = (overall / self.unit) ** power
            slope = 1 if power == 1 or not centre else 0.5 / np.sqrt(centre)
            weights = own if not held_out or own is weights else np.maximum(weights, own)
            kept = own[order.first_held_out :]
            is_shared = held_out and np.array_equal(held_out[0], kept)
            held_out += [
                held_out[0] if is_shared else kept.copy(),
                kept * losses[order.first_held_out :],
            ]
            losses -= centre
            losses *= own
            losses *= self.sign * sign * slope
            residuals += losses
        return RowLosses(weights, residuals, tuple(held_out))

    def sums(self, held_out: Sequence[Array], offsets: Array, rows: Array) -> Floats:
        pairs = zip(held_out[::2], held_out[1::2], strict=True)
        return np.stack([slices.sum_buckets(rows, offsets, *own)[:, :2] for own in pairs], axis=1)

    def values(self, sums: Floats) -> Floats:
        means = sums[..., 1] / sums[..., 0]
        found: Floats = means if self._power == 1 else np.sqrt(np.maximum(means, 0))
        return found * self.unit

    def denominators(self, sums: Floats) -> Floats:
        return sums[..., 0].T


@dataclass(frozen=True, eq=False)
class AucLoss(Loss):
    """A row's loss is the share of the other class that it is ranked wrongly against.

    Scores are put in bins that each have an equal share of the two classes together.
    """

    edges: tuple[Floats, ...]  # of each model
    wrong: Floats  # by model, bin and class: the loss
    is_mixed: Array  # by model and bin: whether it holds different scores
    mean_weights: Floats  # of each class, over half the rows

    @classmethod
    def of(cls, total: PartialAggregate, overall: Floats) -> "AucLoss":
        """Choose the bins, given the curves of all rows."""
        edges, tables, is_mixed = [], [], np.zeros((len(overall), _SCORE_BINS), bool)
        for values, mixed in zip(total.models.values(), is_mixed, strict=True):
            bins = values[CURVES].bins
            lowest, pos, neg, highest = (x[::-1] + 0.0 for x in (*bins.curve, bins.bin_max))
            starts, shares = np.arange(len(lowest)), (pos / pos.sum() + neg / neg.sum()) / 2
            if len(starts) > _SCORE_BINS:
                before = np.floor((shares.cumsum() - shares) * _SCORE_BINS * (1 - 1e-9))
                starts = np.unique(before.clip(0), return_index=True)[1]
            table = np.zeros((_SCORE_BINS, 2))
            table[: len(starts)] = np.add.reduceat(np.column_stack([neg, pos]), starts)
            mixed[: len(starts)] = np.maximum.reduceat(highest, starts) > lowest[starts]
            edges.append(lowest[starts[1:]])
            tables.append(table)
        shares = np.array(tables) / (classes := tables[0].sum(axis=0))
        below = shares.cumsum(axis=1) - shares / 2
        wrong = np.stack([below[..., 1], 1 - below[..., 0]], axis=-1)
        facts = tuple(edges), wrong, is_mixed, classes / (total.n_rows / 2)
        return cls(total.plan, total.neg_label, -1, overall, *facts)

    @property
    def unit(self) -> float:
        return 2  # AUC moves with the mean loss of each class

    def of_rows(self, batch: Batch, order: BucketOrder) -> RowLosses:
        plan, truth = self.plan, batch.values[self.plan.models[0].columns["truth"]]
        positive = (
            plan.kind.prepare_truth(truth, plan, self.neg_label)[0]
            .astype(np.uint8)
            .take(order.rows)
        )
        weights = self._weights(batch, order) / self.mean_weights.take(positive)
        losses, held_out = (
            np.zeros(batch.n_rows),
            list[Array]([weights[order.first_held_out :].copy()]),
        )
        for i, model in enumerate(plan.models):
            cells = np.empty(batch.n_rows, np.uint16)
            scores = batch.values[model.columns["prediction"]]
            slice_bins.write_bins(scores, self.edges[i], 0, *order, cells)
            cells += cells + positive
            losses += (self.signs[i] * (self.wrong[i] - (1 - self.overall[i]))).take(cells)
            held_out.append(cells[order.first_held_out :].copy())
        return RowLosses(weights, weights * losses, tuple(held_out))

    def sums(self, held_out: Sequence[Array], offsets: Array, rows: Array) -> Floats:
        if not len(rows):
            return np.zeros((HALF, len(self.edges), _SCORE_BINS, 2))
        (weights, *cells), width = (own.take(rows) for own in held_out), 2 * _SCORE_BINS
        firsts = np.arange(0, HALF * width, width, dtype=np.int32).repeat(
            np.diff(rows.searchsorted(offsets))
        )
        tables = (
            group_sums.sum_weights(weights, Codes(firsts + own, HALF * width)) for own in cells
        )
        return np.stack([table.reshape(HALF, -1, 2) for table in tables], axis=1)

    def values(self, sums: Floats) -> Floats:
        neg, pos = (np.maximum(sums[..., ::-1, side], 0).ravel() for side in (0, 1))
        offsets = np.arange(0, len(pos) + 1, _SCORE_BINS)
        curves = SortedCurves.exact(Curve(np.empty(len(pos)), pos, neg), offsets)
        return curves.measure("area").reshape(sums.shape[:2])

    def denominators(self, sums: Floats) -> Floats:
        found: Floats = sums[:, 0].sum(axis=1).T
        return found

    def binning_error(self, sums: Floats) -> float:
        tied = (sums.prod(axis=-1) * self.is_mixed).sum(axis=-1)
        return float((tied / sums.sum(axis=1).prod(axis=-1)).sum() / 2)


def _values(aggregate: PartialAggregate, positive: Any) -> list[Floats]:
    """Return each model's value of the plan's one metric, in each group."""
    plan = aggregate.plan
    (name,), cuts = plan.metrics, thresholds_of(aggregate, None)
    with quietly(), holding_undefined():
        sections = sections_of(aggregate, Question(plan.metrics, cuts, positive))
    return [own.estimates[name].value for own in sections if own.index.labels is None]


def is_auc(name: str, recipe: Recipe) -> bool:
    """Say whether this is the AUC of one score for each row."""
    return name == "roc_auc" and recipe.needs == (CURVES,)


def check_metric(name: str, recipe: Recipe) -> None:
    """Refuse a metric that slices cannot be searched by."""
    if recipe.direction.startswith("nearest"):
        raise ValueError(
            f"slices cannot be searched by {name!r}, which can be worse in two directions; give "
            "one as a formula, such as 'over:lower = mean(prediction - truth)'"
        )
    if not (recipe.row_power or is_auc(name, recipe)):
        raise ValueError(
            f"slices cannot be searched by {name!r}; metric must be a mean over rows, such as "
            "log_loss, accuracy, recall or mae, or rmse, a formula that is one mean(...), or the "
            "roc_auc of score="
        )
    if recipe.direction not in ("higher", "lower"):
        raise ValueError(
            f"no value of {name!r} is worse than another; give metric as a formula that says which "
            "are better, such as 'latency:lower = mean(prediction)'"
        )


def loss_of(total: PartialAggregate) -> Loss:
    """Return the loss of a plan's one metric, given the aggregate of all rows."""
    ((name, recipe),), positive = total.plan.metrics.items(), positive_label(total)
    overall = np.concatenate(_values(total, positive))
    if np.isnan(overall).any():
        raise ValueError(f"{name} is undefined on these rows, so no slice can be worse by it")
    if is_auc(name, recipe):
        return AucLoss.of(total, overall)
    if positive is None and recipe.multiclass and not recipe.multiclass.pooled:
        raise ValueError(
            f"with three or more classes, {name} is a mean over classes and not over rows; "
            "search by accuracy or log_loss"
        )
    sign, mean_weight = 1 if recipe.direction == "lower" else -1, total.total_weight / total.n_rows
    if (plan := total.plan).models[0].threshold is None:
        if plan.kind.needs_threshold(plan.metrics):
            warn_of_default_cuts(total)
        plan = plan.with_threshold(DEFAULT_THRESHOLD).with_metrics(plan.metric_names)
    return MeanLoss(plan, total.neg_label, sign, overall, mean_weight, positive)
