"""Every library at every size, on one thread and on all: ``python -m bench.scaling``."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bench import measure, peers
from tests.registry import make_data

THREAD_VARIABLES = [
    "FASTMETRICS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
]


def measure_all(sizes, patience):
    """Yield a record for each job, size and library, until a library would outlast `patience`."""
    last = {}
    for n in sizes:
        data = make_data(n, n_classes=10)
        for job, columns in peers.JOBS.items():
            calls, records, expected = {}, {}, None
            for library, prepare in peers.LIBRARIES.items():
                if library != "fastmetrics" and last.get((job, library), 0) * n > patience:
                    continue
                record = {"job": job, "rows": n, "library": library}
                try:
                    if not (call := prepare(job, *(data[column] for column in columns))):
                        continue
                    answers = []
                    record["bytes"] = measure.extra_bytes(
                        lambda c=call, a=answers: a.append(
                            (time.perf_counter(), c(), time.perf_counter())
                        )
                    )
                except Exception as error:
                    if library == "fastmetrics":
                        raise
                    yield record | {
                        "note": "absent"
                        if isinstance(error, ImportError)
                        else f"fails with {type(error).__name__}"
                    }
                    continue
                start, answer, end = answers[0]
                expected = answer if expected is None else expected
                if not np.allclose(answer, expected, rtol=1e-6, atol=0):
                    if library in ("NumPy", "scikit-learn", "SciPy"):
                        raise AssertionError(
                            f"{job}, {n} rows: {expected}, but {library} has {answer}"
                        )
                    yield record | {"note": "gives another answer"}
                records[library] = record | {"seconds": end - start}
                if n <= 1000 or end - start < (2.5 if library == "fastmetrics" else 0.3):
                    calls[library] = call
            for library, best in measure.best_of(calls, budget=0.4).items():
                records[library]["seconds"] = min(best, records[library]["seconds"])
            for library, record in records.items():
                last[job, library] = record["seconds"] / n
                yield record


def tables(runs):
    sizes = sorted({record["rows"] for record in runs["all"]})
    headings = ["Job", *(f"{n:,}" for n in sizes)]

    def grid(records, cell):
        def at(job, n):
            found = [r for r in records if (r["job"], r["rows"]) == (job, n) and "seconds" in r]
            return cell({record["library"]: record for record in found})

        return measure.table(headings, [[job, *(at(job, n) for n in sizes)] for job in peers.JOBS])

    def lead(found):
        ours = found.pop("fastmetrics")["seconds"]
        numpy = found.pop("NumPy", None)
        rival = min(found.values(), key=lambda record: record["seconds"], default=None)
        ratios = [record and record["seconds"] / ours for record in (rival, numpy)]
        shown = ["-" if not r else f"**{r:.2f}**" if r < 1 else f"{r:.1f}" for r in ratios]
        name = rival["library"] if rival else ""
        return f"{measure.duration(ours)}<br>{shown[0]} {name}<br>{shown[1]} NumPy"

    def memory(found):
        ours = found.pop("fastmetrics")["bytes"] / 1e6
        others = [record["bytes"] / 1e6 for name, record in found.items() if name != "NumPy"]
        return f"{ours:.0f} / " + (f"{min(others):.0f}" if others else "-")

    notes = {f"{r['library']} {r['note']} on {r['job']}" for r in runs["all"] if "note" in r}
    return "\n\n".join(
        [
            "### All threads",
            grid(runs["all"], lead),
            "### One thread",
            grid(runs["one"], lead),
            "### Peak extra memory in MB: fastmetrics / the leanest other library",
            grid(runs["all"], memory),
            *(f"{note}." for note in sorted(notes)),
        ]
    )


def plot(runs, path):
    figure, lines = Figure((13, 6.6), layout="constrained"), {}
    for ax, job in zip(figure.subplots(2, 4, sharex=True).flat, peers.JOBS, strict=True):
        curves = [("all", name, name, "-", f"C{i}") for i, name in enumerate(peers.LIBRARIES)]
        for run, library, label, style, colour in [
            ("one", "fastmetrics", "fastmetrics, one thread", "--", "C0"),
            *curves,
        ]:
            found = [
                r
                for r in runs[run]
                if (r["job"], r["library"]) == (job, library) and "seconds" in r
            ]
            if found:
                points = [(r["rows"], 1e9 * r["seconds"] / r["rows"]) for r in found]
                (lines[label],) = ax.loglog(
                    *zip(*points, strict=True),
                    style,
                    color=colour,
                    linewidth=2.5 if label == "fastmetrics" else 1.2,
                )
        ax.set_title(job)
        ax.grid(alpha=0.3)
    figure.supxlabel("Rows")
    figure.supylabel("Nanoseconds per row")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=9, frameon=False)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-rows", type=int, default=10**8)
    parser.add_argument(
        "--patience", type=float, default=3, help="seconds allowed for one call of a peer"
    )
    parser.add_argument("--write", action="store_true", help="put the tables and the plot in docs/")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        sizes = [10**power for power in range(2, 10) if 10**power <= options.max_rows]
        print(json.dumps(list(measure_all(sizes, options.patience))))
        return
    command = [sys.executable, "-m", "bench.scaling", "--child", *sys.argv[1:]]
    runs = {
        name: json.loads(subprocess.check_output(command, env=os.environ | limits))
        for name, limits in {"all": {}, "one": dict.fromkeys(THREAD_VARIABLES, "1")}.items()
    }
    measure.publish("scaling", tables(runs), options.write)
    if options.write:
        plot(runs, Path(__file__).parents[1] / "docs" / "scaling.png")


if __name__ == "__main__":
    main()
