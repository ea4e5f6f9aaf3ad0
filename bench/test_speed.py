"""Each answer is checked, and then timed. Only a wrong answer fails."""

import re
import time
from functools import cache, partial

import pytest
import scipy.stats
from sklearn import feature_selection, metrics

import fastmetrics as fm
from bench.measure import best_of, duration, extra_bytes, loops_for, seconds
from tests.registry import METRICS, assert_close, make_all_data

ROUNDS = 9
THREE_TIMES = re.compile("deviance|d2_|hinge|dcg|coverage|label_ranking")  # as fast, is the target
FUNCTIONS = [
    variant
    for metric in METRICS
    for variant in (
        [metric._replace(options=(("power", power),)) for power in (0, 1.2, 1.5, 2)]
        if "tweedie" in metric.name
        else [metric]
    )
]
all_data = cache(make_all_data)


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def test_target(benchmark, job_name, job, results, pytestconfig):
    ours, others = job.ours(), {}
    tolerance = 1e-3 if job_name == "R², float32" else 1e-8  # the others sum in float32
    for name in ("numpy", "sklearn", "answer"):
        skip = name == "sklearn" and job.numpy and pytestconfig.getoption("ours_only")
        if (call := getattr(job, name)) and not skip:
            answer, first = timed(call)
            assert_close(ours, answer, tolerance, 1e-12)
            others[name] = duration(first if first > 0.5 else best_of({name: call}, 3)[name])

    loops, yardstick_loops, marks = loops_for(job.ours), loops_for(job.yardstick), []
    benchmark.pedantic(  # the yardstick runs before each round, so both meet the same noise
        seconds,
        setup=lambda: (
            marks.append(seconds(job.yardstick, yardstick_loops)) or (job.ours, loops),
            {},
        ),
        rounds=ROUNDS,
    )
    best = benchmark.stats["min"] / loops
    ratio = benchmark.extra_info["ratio"] = best / min(marks)
    verdict = f"{job.target:g}" + " **missed**" * (ratio > job.target)
    memory = f"{extra_bytes(job.ours) / 1e6:.0f} MB"
    row = [job_name, duration(best), f"{ratio:.2g} x {job.unit}", verdict, memory]
    results["targets"].append([*row, others.get("numpy", ""), others.get("sklearn", "")])


def title(metric):
    power = dict(metric.options).get("power")
    return f"`{metric.name}`" + f", power {power}" * (power is not None)


@pytest.mark.parametrize("metric", FUNCTIONS, ids=title)
def test_function(benchmark, metric, results, pytestconfig):
    arguments = metric.arguments(all_data(pytestconfig.getoption("rows") // 10))
    if arguments[0].ndim == arguments[-1].ndim == 2:  # as many values, in queries of 100
        arguments = [matrix.ravel()[: len(matrix)].reshape(-1, 100) for matrix in arguments]
    ours = benchmark.pedantic(metric.call, (fm, arguments), rounds=ROUNDS)
    row = [title(metric), duration(benchmark.stats["min"]), "", ""]
    for module in (metrics, feature_selection, scipy.stats):
        if metric.name in module.__all__ and (metric.name == "f_oneway") == (module is scipy.stats):
            twin = partial(metric.call, module, arguments)
            answer, first = timed(twin)
            assert_close(ours, answer, 1e-6, 1e-6)
            theirs = min(first, best_of({"twin": twin}, 3)["twin"]) if first < 0.2 else first
            times = theirs / benchmark.stats["min"]
            missed = times < 3 and THREE_TIMES.search(metric.name)
            row[2:] = duration(theirs), f"{times:.1f}" + " **missed**" * bool(missed)
    results["functions"].append(row)
