"""Checks of the headers and arrays that come out of a file or a pickle."""

from collections import defaultdict
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._inputs.labels import label_array
from fastmetrics._kernels.layout import N_BUCKETS, Array, Floats

Header: TypeAlias = dict[str, Any]
Arrays: TypeAlias = dict[str, Array]


def require(holds: Any, what: str) -> None:
    """Refuse a stored state that breaks an invariant."""
    if not holds:
        raise ValueError(f"it is damaged (invalid {what})")


class Totals(NamedTuple):
    """What a saved evaluation says of each group, with which each accumulator must agree."""

    sizes: Array  # the rows; or only the most that there can be, for a bucket
    weight: Floats
    weighted: bool
    buckets: Floats | None = None  # the weight by group, bucket and any class of scores
    max_bins: int | None = None

    @classmethod
    def of_state(cls, n_rows: int, weight: float, weighted: bool) -> "Totals":
        """Describe a single group."""
        return cls(np.array([n_rows]), np.array([weight if weighted else n_rows], float), weighted)

    def repeated(self, n_times: int) -> "Totals":
        """Repeat each group, as for its classes."""
        buckets = None if self.buckets is None else self.buckets.repeat(n_times, axis=0)
        sizes, weight = self.sizes.repeat(n_times), self.weight.repeat(n_times)
        return self._replace(sizes=sizes, weight=weight, buckets=buckets)

    def by_bucket(self) -> "Totals":
        """Let each bucket of each group be a group."""
        assert self.buckets is not None
        return Totals(self.sizes.repeat(N_BUCKETS), self.buckets.sum(axis=2).ravel(), self.weighted)

    def check_weights(self, parts: Array, offsets: Array | None = None) -> None:
        """Require that the weights between each two offsets make that of a group."""
        is_integer = self.weighted or are_integers(parts)
        sums = parts if offsets is None else sums_between(parts, offsets)
        require(is_integer and are_equal(sums, self.weight, self.weighted), "counts")


def sums_between(values: Array, offsets: Array) -> Floats:
    """Add up the values from each offset to the next."""
    sums, filled = np.zeros(len(offsets) - 1), offsets[:-1] < offsets[1:]
    are_small = values.dtype == np.uint8 and np.diff(offsets).max(initial=0) < 2**24
    with np.errstate(over="ignore"):
        dtype = np.uint32 if are_small else np.float64  # the first is five times as fast
        sums[filled] = np.add.reduceat(values, offsets[:-1][filled], dtype=dtype)
    return sums


def are_integers(*counts: Array) -> bool:
    """Say whether all are integers."""
    return all(own.dtype.kind != "f" or np.array_equal(own, np.floor(own)) for own in counts)


def at_most(values: Array, limits: Array) -> bool:
    """Compare sums that were added in different orders."""
    return bool((values * (1 - 1e-6) <= limits + 1e-300).all())


def are_equal(first: Array, second: Array, weighted: bool) -> bool:
    """Compare counts exactly, and sums of weights as far as rounding allows."""
    if weighted:
        return at_most(first, second) and at_most(second, first)
    return np.array_equal(first, second)


def read_array(arrays: Arrays, name: str, dtypes: str, *shape: int | None) -> Array:
    """Return a finite array of one of some dtypes, in a shape where None is any length."""
    array = arrays[name]
    require(array.dtype.str[1:] in dtypes.split() and array.ndim == len(shape), name)
    require(all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), name)
    require(np.isfinite(array).all(), name)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def read_optional(arrays: Arrays, name: str, dtypes: str, length: int) -> Array | None:
    """Do as `read_array` for a vector that may be absent."""
    return read_array(arrays, name, dtypes, length) if name in arrays else None


def read_scores(header: Header, arrays: Arrays, n_groups: int) -> tuple[int | None, Array, Array]:
    """Return the `max_bins` of some curves, the offset of each, and their scores."""
    max_bins, offsets = header["max_bins"], read_array(arrays, "offsets", "i8", n_groups + 1)
    require(max_bins is None or (type(max_bins) is int and max_bins >= 2), "bins")
    scores = read_array(arrays, "scores", "f8" if max_bins else "f8 i8 u8", None)
    require(offsets[0] == 0 and offsets[-1] == len(scores), "offsets")
    require((offsets[:-1] <= offsets[1:]).all(), "offsets")
    return max_bins, offsets, scores


def read_labels(values: Any, ordered: bool = True) -> Array:
    """Return distinct labels from a JSON list."""
    require(type(values) is list, "labels")
    text = all(type(value) is str for value in values)
    require(text or all(type(x) in (bool, int, float) and x % 1 == 0 for x in values), "labels")
    require(len(set(values)) == len(values) and (not ordered or values == sorted(values)), "labels")
    return label_array(values)


def read_keys(arrays: Arrays, limit: int) -> Array:
    """Return the ascending keys of sparse cells."""
    keys = read_array(arrays, "keys", "i8", None)
    require((keys[:-1] < keys[1:]).all(), "keys")
    require(not len(keys) or (keys[0] >= 0 and int(keys[-1]) < limit), "keys")
    return keys


def by_prefix(arrays: Arrays) -> defaultdict[str, Arrays]:
    """Sort arrays by their names up to the first point, and name each by the rest."""
    found: defaultdict[str, Arrays] = defaultdict(dict)
    for name, array in arrays.items():
        prefix, _, rest = name.partition(".")
        found[prefix][rest] = array
    return found


def by_field(table: Array, prefix: str = "") -> Arrays:
    """Return an array for each field of some records, under names such as ``squared.unit``."""
    if table.dtype.names is None:
        return {prefix[:-1]: table}
    parts = (by_field(table[name], f"{prefix}{name}.") for name in table.dtype.names)
    return {name: array for part in parts for name, array in part.items()}


def read_records(arrays: Arrays, dtype: np.dtype[Any], length: int, what: str) -> Array:
    """Undo `by_field`."""
    fields = {key: read_array(arrays, key, "f8", length) for key in by_field(np.empty(0, dtype))}
    table = np.empty(length, dtype)
    for name, field in by_field(table).items():
        field[:] = fields[name]
    return _checked_records(table, what)


def flat_records(table: Array) -> Array:
    """Return a vector of records as a matrix, with a column for each field."""
    return np.ascontiguousarray(table).view(np.float64).reshape(len(table), table.itemsize // 8)


def read_flat_records(arrays: Arrays, name: str, dtype: np.dtype[Any], length: int) -> Array:
    """Undo `flat_records`."""
    matrix = read_array(arrays, name, "f8", length, dtype.itemsize // 8)
    return _checked_records(matrix.view(dtype)[:, 0], name)


def _checked_records(table: Array, what: str) -> Array:
    """Require positive units, and no negative field but the parts of a mean."""
    for name, field in by_field(table).items():
        if not name.endswith(("shift", "rest")):
            require((field > 0 if name.endswith("unit") else field >= 0).all(), what)
    return table
