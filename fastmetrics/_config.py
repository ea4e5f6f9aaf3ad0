"""Describes the installation, for bug reports and benchmarks."""

import platform

import numpy as np

from fastmetrics._kernels import ISA
from fastmetrics._kernels.threads import get_num_threads
from fastmetrics._version import __version__


def show_config() -> None:
    """Print the versions, the instruction set in use and the number of threads.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.show_config()
    fastmetrics ...
    """
    print(f"fastmetrics {__version__}")
    print(f"Python {platform.python_version()}, NumPy {np.__version__}")
    print(f"platform: {platform.system()} {platform.machine()}")
    print(f"instruction set: {ISA}")
    print(f"threads: {get_num_threads()}")
