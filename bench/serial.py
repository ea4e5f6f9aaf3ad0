"""How much of each job cannot use more threads: ``python -m bench.serial [--write]``.

The job is cut up as for 16 threads, and one thread runs all its tasks. A timer samples whether that
thread is inside shared work, how many tasks there are to share, and whether it holds the GIL.
Needs Linux and a C compiler.
"""

import argparse
import ctypes
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import fastmetrics as fm
from bench import measure, nightly_data, segments
from fastmetrics._io import files
from fastmetrics._kernels import pool
from tests.registry import make_data

N_THREADS, TARGET = 16, 0.03
SAMPLER = """
#include <signal.h>
int PyGILState_Check(void);
volatile int width = 1;
volatile long samples[65];
static void sample(int number) { samples[PyGILState_Check() ? 1 : width]++; }
void start(void) { sigaction(SIGALRM, &(struct sigaction){{sample}, .sa_flags = SA_RESTART}, 0); }
"""


def install_sampler():
    """Return the samples by the number of threads that could have worked."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-shared", "-fPIC", "-xc", "-o", path := Path(folder, "sampler.so"), "-"]
        subprocess.run(command, input=SAMPLER, text=True, check=True)
        sampler = ctypes.CDLL(path)
    sampler.start()
    width, real = ctypes.c_int.in_dll(sampler, "width"), pool.share

    def share(work, n_tasks):
        before, width.value = width.value, min(width.value * max(n_tasks, 1), N_THREADS)
        result = work(iter(range(n_tasks)))
        width.value = before
        return [result]

    @contextmanager
    def run_ahead(jobs):
        """Count decoding as if the caller did nothing meanwhile."""
        jobs = list(jobs)
        yield iter(share(lambda tasks: [jobs[task]() for task in tasks], len(jobs))[0])

    files.run_ahead = run_ahead
    for module in list(sys.modules.values()):
        if module.__name__.startswith("fastmetrics") and vars(module).get("share") is real:
            module.share = share
    return (ctypes.c_long * 65).in_dll(sampler, "samples")


def jobs(n):
    data = make_data(n, n_classes=10)
    ranked, fit = (data["label"], data["score"]), (data["value"], data["estimate"])
    yield "binary F1", partial(fm.f1_score, data["label"], data["call"])
    yield "10-class matrix", partial(fm.confusion_matrix, data["class"], data["guess"])
    yield "RMSE", partial(fm.root_mean_squared_error, *fit)
    yield "R²", partial(fm.r2_score, *fit)
    yield "log loss", partial(fm.log_loss, *ranked)
    yield "one-way F", partial(fm.anova_f_test, data["value"], data["class"])
    yield "AUC", partial(fm.roc_auc_score, *ranked)
    yield "AUC, weighted", partial(fm.roc_auc_score, *ranked, sample_weight=data["weight"])
    yield "average precision", partial(fm.average_precision_score, *ranked)
    yield "ROC curve", partial(fm.roc_curve, *ranked)
    with tempfile.TemporaryDirectory() as folder:
        nightly_data.write_files(folder, n)
        yield "the nightly job", partial(nightly_data.nightly, folder)
    for name, keys, _, is_plain in segments.keys(n):
        for metric in segments.TASKS if is_plain else ():
            yield f"`{metric}` by {name}", partial(segments.ours, data | {"key": keys}, metric)


def main(n, only, write):
    fm.set_num_threads(N_THREADS)
    samples, rows = install_sampler(), []
    for name, job in jobs(n):
        if only not in name:
            continue
        job()
        samples[:], end = [0] * len(samples), time.perf_counter() + 1
        signal.setitimer(signal.ITIMER_REAL, 2e-4, 2e-4)
        while time.perf_counter() < end:
            job()
        signal.setitimer(signal.ITIMER_REAL, 0)
        serial = samples[1] / sum(samples)
        gain = sum(samples) / sum(count / width for width, count in enumerate(samples) if count)
        rows.append([name, f"{serial:.1%}" + " **missed**" * (serial > TARGET), f"{gain:.1f}"])
    headings = ["Job", "On one thread or in the GIL", f"Most that {N_THREADS} threads could gain"]
    measure.publish("serial", measure.table(headings, rows), write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--only", default="", help="time the jobs whose names hold this")
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    main(*vars(parser.parse_args()).values())
