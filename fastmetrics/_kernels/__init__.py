"""The compiled loops, in the best instruction set that this CPU has.

Each module here has a stub beside its source, which documents its entry points.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from fastmetrics._kernels.cpu import has_avx2

__all__ = [
    "ISA",
    "counting",
    "curves",
    "encoding",
    "groups",
    "indicators",
    "losses",
    "sums",
    "sweep",
]


def _choose_isa() -> str:
    available = ["baseline", "avx2"] if has_avx2() else ["baseline"]
    choice = os.environ.get("FASTMETRICS_ISA") or available[-1]
    if choice not in available:
        raise ValueError(f"FASTMETRICS_ISA is {choice!r}, but this CPU can run only {available}")
    return choice


ISA = _choose_isa()

if TYPE_CHECKING:
    from fastmetrics._kernels import (
        counting,
        curves,
        encoding,
        groups,
        indicators,
        losses,
        sums,
        sweep,
    )
else:
    globals().update({name: import_module(f"{__name__}.{ISA}.{name}") for name in __all__[1:]})
