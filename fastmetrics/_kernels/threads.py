"""How many threads the kernels may use."""

import math
import operator
import os
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path

_QUOTA_FILES = [("", "cpu.max"), ("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]  # v2 and v1
MAX_THREADS = 255

_chosen: int | None = None


def set_num_threads(n: int | None) -> None:
    """Set how many threads the kernels may use. Results do not depend on it.

    Parameters
    ----------
    n : int or None
        At least 1. None restores the default that `get_num_threads` describes.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.set_num_threads(1)
    >>> fm.get_num_threads()
    1
    >>> fm.set_num_threads(None)
    """
    global _chosen
    if n is not None and operator.index(n) < 1:
        raise ValueError(f"n must be at least 1, not {n}")
    _chosen = None if n is None else operator.index(n)


def get_num_threads() -> int:
    """Return how many threads the kernels may use.

    Returns
    -------
    int
        The first that is set of `set_num_threads`, ``FASTMETRICS_NUM_THREADS`` and
        ``OMP_NUM_THREADS``; otherwise the CPUs that affinity and the cgroup quota allow.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.get_num_threads() >= 1
    True
    """
    if _chosen is not None:
        return _chosen
    if own := os.environ.get("FASTMETRICS_NUM_THREADS", "").strip():
        if not own.isdecimal() or int(own) < 1:
            raise ValueError(f"FASTMETRICS_NUM_THREADS must be a positive integer, not {own!r}")
        return int(own)
    shared = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if shared.isdecimal() and int(shared) > 0:
        return int(shared)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, cgroup_cpus() or MAX_THREADS)


@cache
def cgroup_cpus(
    root: Path = Path("/sys/fs/cgroup"), memberships: Path = Path("/proc/self/cgroup")
) -> int | None:
    """Read the least CPU quota of this process's cgroup and those above it, rounded up."""
    own = {""}
    with suppress(OSError):
        entries = (line.split(":", 2) for line in memberships.read_text().splitlines())
        own |= {path.strip("/") for _, names, path in entries if {"", "cpu"} & {*names.split(",")}}
    folders = {folder for path in map(Path, own) for folder in (path, *path.parents)}
    quotas = []
    for folder, (base, *names) in product(folders, _QUOTA_FILES):
        with suppress(OSError, ValueError):  # no such hierarchy, or the quota is "max"
            text = " ".join((root / base / folder / name).read_text() for name in names)
            quota, period = map(int, text.split())
            quotas += [math.ceil(quota / period)] if quota > 0 else []
    return min(quotas, default=None)
