from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmetrics._kernels.layout import Array, Floats

FINDINGS: np.dtype[Any]

class Bands:
    """Rows partitioned by score. Call `fill` for each piece, then `close`, then read."""

    n_bands: int
    n_pieces: int
    n_batches: int
    few_scores: bool
    def __init__(
        self, labels: Array, scores: Array, weights: Array | None, numbered: bool, n_threads: int
    ) -> None: ...
    def fill(self, piece: int) -> bool:
        """Partition a piece of the rows, and say whether its labels were all 0 or 1."""
    def close(self) -> tuple[int, int]:
        """Return the number of negatives and of positives."""
    def count_pairs(self, batches: Iterator[int]) -> int:
        """Return the part of twice the Mann-Whitney U whose negatives are in these batches."""
    def visit(
        self,
        batches: Iterator[int],
        name: str,
        findings: Array,
        outputs: tuple[Array, ...] = ...,
        sign: float = ...,
    ) -> None:
        """Sort each band of these batches, do a job, and fill its record of `FINDINGS`.

        "area" finds `positives`, `negatives` and `area`; "precision" and "ranks" a `total`; and
        "curve" the `start` and `size` of what it wrote to `outputs`: scores, positives and
        negatives. Counts go to a fourth and fifth array where they fit `in_bytes`. "order" writes
        the scores and row numbers of one class.
        """

def count_scores(
    y_true: Array, y_score: Array, sample_weight: Array | None, limit: int, start: int, stop: int
) -> tuple[Array, Floats] | None:
    """Return the bits of each distinct score with its (negative, positive) weight, unsorted.

    None means more than `limit` scores, or a label that is neither 0 nor 1.
    """
