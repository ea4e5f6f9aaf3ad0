from typing import Any

from fastmetrics._kernels.layout import Floats

def measure(
    name: str,
    setting: float,
    swap: bool,
    entries: Any,
    sizes: Floats | None,
    values: Floats,
    start: int,
    stop: int,
    first: int,
    last: int,
) -> None:
    """Fill ``values[start:stop, first:last]``: each group's measure without each bucket.

    With `swap`, the classes change places. `sizes` gives the rows of each entry, for a cut at a
    number of rows.
    """
