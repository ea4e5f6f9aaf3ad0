from typing import Any

from fastmetrics._kernels.layout import Array, Floats

STRETCH_ENTRIES: int
STRETCH_DOUBLES: int

def weigh_stretches(entries: Any, firsts: Array, table: Floats, start: int, stop: int) -> None:
    """Fill some rows of a table with the weights of the stretches that start at `firsts`."""

def measure(
    name: str,
    setting: float,
    swap: bool,
    sweeps: Any,
    rows: Any,
    start: int,
    stop: int,
    piece: int,
    n_pieces: int,
    fractions: Floats,
) -> None:
    """For some groups, write one piece's part of the numerator and denominator of each lane.

    With `swap`, the classes change places. `rows` is `sweeps` itself, or for a cut at a number of
    rows has the same entries with their rows as weights.
    """
