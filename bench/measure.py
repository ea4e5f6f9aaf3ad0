"""Clocks, memory gauges and the two yardsticks."""

import ctypes
import gc
import multiprocessing
import platform
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np

import fastmetrics as fm
from fastmetrics._kernels import ISA


def read(*arrays):
    """The yardstick for one pass: NumPy's max over the same bytes, on one thread."""
    words = [array.view(np.uint8)[: array.nbytes // 8 * 8].view(np.int64) for array in arrays]
    return lambda: [word.max() for word in words]


def sort(scores):
    """The yardstick for ranking."""
    return lambda: np.sort(scores)


def seconds(call, loops=1):
    start = time.perf_counter()
    for _ in range(loops):
        call()
    return (time.perf_counter() - start) / loops


def loops_for(call):
    """Return how many calls fill a few milliseconds."""
    once = seconds(call)
    return 1 if once > 0.05 else max(1, int(0.004 / min(once, seconds(call))))


def best_of(calls, rounds=5, budget=1.0):
    """Time some calls in turns, so that all meet the same noise. Slow ones get fewer turns."""
    best = {name: seconds(call) for name, call in calls.items()}
    loops = {name: loops_for(call) if best[name] < 0.05 else 1 for name, call in calls.items()}
    for done in range(1, rounds):
        for name, call in calls.items():
            if best[name] * done < budget:
                best[name] = min(best[name], seconds(call, loops[name]))
    return best


def _status(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def peak_bytes():
    """The peak resident memory of this process. Linux only."""
    return _status("VmHWM")


def extra_bytes(call):
    """How far a call raises resident memory at its peak; NaN except with Linux and glibc."""
    gc.collect()
    try:
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # or the call reuses freed pages, unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    except OSError:
        return float("nan")
    before = _status("VmRSS")
    call()
    return max(0, peak_bytes() - before)


def alone(function, *arguments):
    """Call a function in a new process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def duration(value):
    unit, scale = next(pair for pair in [("s", 1), ("ms", 1e-3), ("µs", 0)] if value >= pair[1])
    return f"{float(f'{value / (scale or 1e-6):.3g}'):g} {unit}"


def table(headings, rows):
    lines = [headings, ["---"] + ["--:"] * (len(headings) - 1), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def _cpu_info():
    return Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""


def has_avx512():
    """Whether NumPy uses it."""
    return bool({"X86_V4", "AVX512_SKX"} & {*np.show_config("dicts")["SIMD Extensions"]["found"]})


def machine(*packages):
    def installed(name):
        try:
            return f"{name} {version(name)}"
        except PackageNotFoundError:
            return f"{name} absent"

    names = [
        line.split(":")[1].strip()
        for line in _cpu_info().splitlines()
        if line.startswith("model name")
    ]
    return (
        f"{names[0] if names else platform.machine()}{' with AVX-512' * has_avx512()}, "
        f"{fm.get_num_threads()} threads, {ISA} kernels, {platform.system()}, "
        f"Python {platform.python_version()}, {', '.join(map(installed, ('numpy', *packages)))}."
    )


def publish(section, text, write):
    """Print a table, and perhaps put it between its marks in the docs."""
    print(f"\n{text}\n")
    if write:
        start, end = f"<!-- {section} -->\n", f"<!-- /{section} -->"
        pages = (Path(__file__).parents[1] / "docs").glob("*.md")
        (page,) = (page for page in pages if start in page.read_text("utf-8"))
        before, rest = page.read_text("utf-8").split(start)
        page.write_text(f"{before}{start}{text}\n{end}{rest.split(end)[1]}", "utf-8")
