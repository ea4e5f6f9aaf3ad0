from fastmetrics._kernels.layout import Array, Floats

def group_moments(
    matrix: Array, codes: Array, n_groups: int, start: int, stop: int
) -> Floats | None:
    """Return `layout.Moments` by column and group; None if a code is not below `n_groups`."""

def add_moment_tables(first: Floats, second: Floats) -> Floats:
    """Merge two tables of `layout.Moments`, record by record."""

def line_sums(
    matrix: Array, target: Array, frames: Floats, slopes: Floats | None, start: int, stop: int
) -> Floats:
    """For each column u and the target v, sum u * v, or (v - slope * u) ** 2 given `slopes`.

    Each is first standardised by its row of `frames`: shift, rest and scale. The target's is last.
    """

def one_way_tests(tables: Floats, equal_var: bool) -> Floats:
    """Return F and its second degrees of freedom, for each table of `layout.Moments` by group."""
