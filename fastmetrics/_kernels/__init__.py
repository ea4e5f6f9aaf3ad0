"""The compiled loops, in the best instruction set that this CPU has.

Each module here has a stub beside its source, which documents its entry points.
"""

import os
from importlib import import_module
from importlib.util import find_spec

from fastmetrics._kernels.cpu import has_avx2

_MODULES = """
    area_bounds bins checks columns correlation counting curves encoding entry_sort expressions
    indicators left_out lists losses measures ordering quantiles queries quotes rare records
    selection series slice_bins slice_scores slices softmax sums sweep tables tagged texts units
    variance
""".split()  # noqa: SIM905


def _is_built(isa: str) -> bool:
    package = f"{__name__}.{isa}"
    return bool(find_spec(package)) and all(find_spec(f"{package}.{name}") for name in _MODULES)


def _choose_isa() -> str:
    # A universal2 build for macOS has no AVX2 modules, although its Intel half could run them.
    available = ["baseline", "avx2"] if has_avx2() and _is_built("avx2") else ["baseline"]
    choice = os.environ.get("FASTMETRICS_ISA") or available[-1]
    if choice not in available:
        raise ValueError(f"FASTMETRICS_ISA is {choice!r}, but only {available} can run here")
    return choice


ISA = _choose_isa()

globals().update({name: import_module(f"{__name__}.{ISA}.{name}") for name in _MODULES})
