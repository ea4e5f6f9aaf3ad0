"""The accumulator of any pointwise loss: its weighted sum in each group."""

import math
import sys
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.domains import PROBABILITY, Domain, find_bad_input
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.errors import RowError, too_large
from fastmetrics._kernels import group_sums, tables
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.status import BadRows

MAX_CELLS = 1 << 28
_PARAMETERS = "loss", "setting", "squared", "n_bins", "inputs"
_WIDEST_CLIP = float(np.finfo(np.float32).eps)  # that of float16 would cap a row's loss at 6.9


def clip_for(probabilities: Array) -> float:
    """Return how far the log loss keeps probabilities of this type from 0 and 1."""
    narrow = probabilities.itemsize < 8 and probabilities.dtype.kind == "f"
    return _WIDEST_CLIP if narrow else sys.float_info.epsilon


class Sums(Accumulator[Floats]):
    """Plain sums by group, whose kernel works on each row once for all breakdowns."""

    def summarise(self, rows: Rows) -> Floats:
        return self.summarise_each([rows])[0]

    @abstractmethod
    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Floats]: ...

    def shape(self, n_groups: int) -> tuple[int, ...]:
        """Return the shape of the sums."""
        return (n_groups,)

    def split(self, total: Floats, breakdowns: Sequence[Rows]) -> list[Floats]:
        """Cut up the tables that a kernel has laid end to end."""
        shapes = [self.shape(own.n_groups) for own in breakdowns]
        edges = pairwise([0, *accumulate(map(math.prod, shapes))])
        return [total[slice(*own)].reshape(shape) for own, shape in zip(edges, shapes, strict=True)]

    def combine(self, parts: Parts[Floats], n_groups: int) -> Floats:
        total = np.zeros(self.shape(n_groups))
        with np.errstate(over="ignore", invalid="ignore"):
            for table, mapping in parts:
                np.add.at(total, mapping, table)
        if not np.isfinite(total).all():
            raise too_large("y_true, y_pred or sample_weight")
        return total

    def to_arrays(self, value: Floats) -> tuple[Header, Arrays]:
        return {}, {"sums": value}

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Floats:
        return stored.read_array(arrays, "sums", "f8", *self.shape(n_groups))


@dataclass(frozen=True)
class LossSum(Sums, saved_as="loss_sum", parameters=_PARAMETERS):
    """A loss of `pointwise.pxd` or its square. Bins of the prediction make a second axis."""

    loss: str
    setting: float = 0
    domain: Domain | None = field(default=None, compare=False)
    squared: bool = False
    n_bins: int = 1
    inputs: tuple[str, ...] = Accumulator.inputs  # one alone serves as both arguments of the loss

    @property
    def name(self) -> str:
        setting = f"@{self.setting!r}".replace(".", "_") if self.setting else ""
        bins = f"_in_{self.n_bins}_bins" if self.n_bins > 1 else ""
        source = "" if self.inputs == Accumulator.inputs else f"_of_{self.inputs[-1]}"
        return f"sum_of_{'squared_' if self.squared else ''}{self.loss}{setting}{bins}{source}"

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Floats]:
        given = self.read(rows := breakdowns[0])
        truth, prediction = given * 2 if len(given) == 1 else given
        arguments = self.loss, self._setting_for(prediction), self.squared, self.domain, self.n_bins
        columns = truth, prediction, rows.weights, [own.codes for own in breakdowns]
        sizes = [math.prod(self.shape(own.n_groups)) for own in breakdowns]
        try:
            total = group_sums.sum_tables(
                tables.sum_losses, len(truth), sizes, *columns, *arguments
            )
            if total is None or not np.isfinite(total).all():
                raise BadRows
        except BadRows:
            raise find_bad_input(truth, prediction, rows.weights, self.domain) from None
        if self.squared:  # take off the floor that the kernel puts under each square
            total[total < 1e-230] = 0
        return self.split(total, breakdowns)

    def _setting_for(self, prediction: Array) -> float:
        return self.setting

    def shape(self, n_groups: int) -> tuple[int, ...]:
        if n_groups * self.n_bins > MAX_CELLS:
            raise ValueError(
                f"{self.n_bins:,} bins in each of {n_groups:,} segments pass the limit of "
                f"{MAX_CELLS:,}; ask for fewer bins"
            )
        return (n_groups, self.n_bins) if self.n_bins > 1 else (n_groups,)

    def source(self, weighted: bool) -> Accumulator[Any] | None:
        return ERRORS if self == ABSOLUTE else None

    def derive(self, kept: Mapping[Accumulator[Any], Any], weighted: bool) -> Floats | None:
        """Read from the sums of errors, or from exact curves, whose entries are weighted rows."""
        if self.source(weighted) in kept:
            absolute: Floats = kept[ERRORS]["absolute"]
            return absolute
        if self.inputs != Accumulator.inputs or CURVES not in kept:
            return None
        if (bins := kept[CURVES].bins).dropped is not None:
            return None
        if not len(bins.bin_max):
            return self.combine([], bins.n_groups)
        if not self._reads_curves(bins.bin_max):
            return None
        (truth, scores, weights), codes = bins.as_rows(np.arange(bins.n_groups), bins.n_groups)
        try:
            columns = {"truth": truth, "prediction": scores}
            return self.summarise(Rows(columns, len(truth), weights, codes))
        except RowError as error:  # its row is an entry of a curve, and means nothing to the user
            raise ValueError(f"the scores hold {error.cause.rstrip(',')}") from None

    def _reads_curves(self, scores: Array) -> bool:
        return True

    def check(self, value: Floats, totals: Totals) -> None:
        table = value.reshape(len(totals.weight), self.n_bins)
        size = np.abs(table).sum(axis=1)
        is_signed = self.loss == "error" and not self.squared
        require(is_signed or (table >= -1e-9 * totals.weight[:, np.newaxis]).all(), "sums")
        require(not size[totals.weight == 0].any(), "sums")
        is_bounded = self._largest is None or stored.at_most(size / self._largest, totals.weight)
        require(is_bounded, "sums")

    @property
    def _largest(self) -> float | None:
        """The most that a row can add for each unit of its weight, if there is a most."""
        if self.loss == "log_loss":
            return -math.log(sys.float_info.epsilon)
        if "brier" in self.inputs:
            return 2.5  # a row need not quite add up to 1
        is_share = self.loss in ("zero_truth", "within_top") or self.domain == PROBABILITY
        is_share |= "confidence" in self.inputs
        return 1 if is_share else None


ABSOLUTE = LossSum("absolute")


@dataclass(frozen=True)
class LogLossSum(LossSum, saved_as="log_loss_sum", parameters=("loss",)):
    """The log loss, whose clip goes by the type of each batch."""

    def _setting_for(self, prediction: Array) -> float:
        return clip_for(prediction)

    def _reads_curves(self, scores: Array) -> bool:
        """Decline where it matters, next to 0 and 1, whether the scores were float32."""
        if np.minimum(abs(scores), abs(1 - scores)).min() >= _WIDEST_CLIP:
            return True
        with np.errstate(over="ignore"):
            return bool((scores != scores.astype(np.float32)).any())
