"""Results depend on neither the threads nor the instruction set."""

import _thread
import hashlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._kernels import pool, threads
from fastmetrics._kernels.ahead import run_ahead
from fastmetrics._kernels.threads import cgroup_cpus
from tests.registry import METRICS, flatten, make_all_data, make_data

signal.signal(signal.SIGINT, signal.default_int_handler)  # the wheel's job has no conftest.py


def fingerprints():
    data, prints = make_all_data(600_000), {}
    tied = data | {"score": data["score"].round(5), "value": data["value"].astype("f4")}
    for metric in METRICS:
        results = [metric.call(fm, metric.arguments(data))]
        if metric.weighted:
            results.append(metric.call(fm, metric.arguments(tied), sample_weight=data["weight"]))
        prints[metric.name] = hashlib.sha256(flatten(results).tobytes()).hexdigest()
    logits = 9 * data["probabilities"].reshape(-1, 40)
    for z in (logits, logits.astype("f4"), data["probabilities"]):
        prints[str(z.shape), z.itemsize] = (
            fm.Metrics().update(data["class"][: len(z)], logits=z).compute()
        )
    for power in (-1, 1.2):
        prints[power] = fm.mean_tweedie_deviance(data["value"], data["estimate"], power=power)
    return prints


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )


@pytest.mark.slow
def test_results_are_bit_identical():
    prints = []
    try:
        for n in (1, 2, 7):
            fm.set_num_threads(n)
            prints.append(fingerprints())
    finally:
        fm.set_num_threads(None)
    assert prints[0] == prints[1] == prints[2]
    code = f"import {__name__} as t; t.fm.show_config(); print(t.fingerprints())"
    output = run(code, FASTMETRICS_ISA="baseline").stdout
    assert "instruction set: baseline" in output
    assert output.splitlines()[-1] == str(prints[0])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_threads_of_its_own():
    code = """if True:
        import os, threading, numpy as np, fastmetrics as fm
        y = np.arange(10**6)
        expected = fm.roc_auc_score(y % 2, y)
        if os.fork() == 0:
            print(fm.roc_auc_score(y % 2, y) == expected, threading.active_count() > 1, flush=True)
            os._exit(0)
        os.wait()
    """
    assert run(code, FASTMETRICS_NUM_THREADS="2").stdout == "True True\n"


def test_callers_on_many_threads_share_the_pool():
    data = make_data(300_000)
    with ThreadPoolExecutor(4) as callers:
        results = {
            *callers.map(lambda _: fm.roc_auc_score(data["label"], data["score"]), range(12))
        }
    assert results == {fm.roc_auc_score(data["label"], data["score"])}


@pytest.fixture
def allow_helpers(monkeypatch):
    """Ask for four threads from a fresh pool, of which only some may start."""
    start = threading.Thread.start

    def allow(n):
        permits = iter(range(n))

        def start_if_allowed(thread):
            if next(permits, None) is None:
                time.sleep(0.002)  # lets a running helper take the job that was queued for this one
                raise RuntimeError("can't start new thread")
            start(thread)

        monkeypatch.setattr(threading.Thread, "start", start_if_allowed)

    monkeypatch.setattr(pool, "_pool", None)
    monkeypatch.setattr(threads, "_chosen", 4)
    return allow


@pytest.mark.parametrize("n_helpers", [0, 1, 2])
@pytest.mark.slow
def test_results_do_not_depend_on_whether_helpers_start(allow_helpers, n_helpers):
    expected = fingerprints()
    pool._pool = None
    allow_helpers(n_helpers)
    assert fingerprints() == expected


def test_a_job_whose_submission_failed_is_awaited(allow_helpers):
    """The one helper is busy, so submitting fails; once free, it takes the queued job."""
    allow_helpers(1)
    caller, busy, taken = threading.get_ident(), threading.Event(), threading.Event()
    pool.Offer(busy.wait).post()

    def task(index):
        if threading.get_ident() == caller:
            busy.set()
            assert taken.wait(30)
        else:
            taken.set()
            time.sleep(0.05)
        return index

    assert pool.map_tasks(task, 2) == [0, 1]


@pytest.mark.parametrize("when", ["working", "waiting"])
def test_helpers_are_awaited_when_the_caller_is_interrupted(allow_helpers, when):
    caller, taken, finished = threading.get_ident(), threading.Event(), []

    def task(index):
        if threading.get_ident() != caller:
            taken.set()
            time.sleep(0.05)
            if when == "waiting":
                _thread.interrupt_main()
            time.sleep(0.05)
            finished.append(index)
        elif taken.wait(30) and when == "working":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pool.map_tasks(task, 2)
    assert len(finished) == 1


def test_an_interrupt_while_a_helper_has_the_turn_stops_reading_ahead(allow_helpers):
    caller, taken = threading.get_ident(), threading.Event()

    def jobs():
        while threading.get_ident() == caller:
            yield partial(taken.wait, 30)
        taken.set()
        time.sleep(0.05)
        _thread.interrupt_main()
        time.sleep(0.05)
        yield from itertools.repeat(int)

    with pytest.raises(KeyboardInterrupt), run_ahead(jobs()) as items:
        all(item is not None for item in items)


def test_a_job_that_nobody_takes_holds_no_rows(allow_helpers):
    allow_helpers(0)
    values = np.arange(1e6)
    alive = weakref.ref(values)
    assert fm.max_error(values, values) == 0
    del values
    assert alive() is None


@pytest.mark.parametrize("n_helpers", [0, 1])
def test_reading_ahead_loses_no_item(allow_helpers, n_helpers):
    allow_helpers(n_helpers)
    with run_ahead(partial(int, item) for item in range(200)) as items:
        assert list(items) == list(range(200))


@pytest.mark.parametrize("stage", ["drawing", "running"])
def test_reading_ahead_is_bounded_and_fails_in_order(allow_helpers, stage):
    drawn, seen = [], []

    def jobs():
        for item in range(200):
            drawn.append(1 // (item != 50 or stage != "drawing"))
            yield partial(lambda own: own // (own != 50), item)

    def consume(items):
        for item in items:
            time.sleep(0.0005)
            seen.append((item, len(drawn) - item))

    with pytest.raises(ZeroDivisionError), run_ahead(jobs()) as items:
        consume(items)
    assert [item for item, _ in seen] == list(range(50))
    assert 1 < max(ahead for _, ahead in seen) <= 6


def test_without_the_avx2_modules_the_baseline_runs(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(fm.__file__).parent, tmp_path / "fastmetrics", ignore=ignored)
    for module in (tmp_path / "fastmetrics" / "_kernels" / "avx2").glob("*.*.*"):
        module.unlink()
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); "
    code += "import fastmetrics; fastmetrics.show_config()"
    assert "instruction set: baseline" in run(code, FASTMETRICS_ISA="").stdout


def test_where_the_thread_count_comes_from(monkeypatch):
    monkeypatch.delenv("FASTMETRICS_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    assert fm.get_num_threads() == 5
    monkeypatch.setenv("FASTMETRICS_NUM_THREADS", "3")
    assert fm.get_num_threads() == 3
    monkeypatch.setenv("FASTMETRICS_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="FASTMETRICS_NUM_THREADS"):
        fm.get_num_threads()
    with pytest.raises(ValueError, match="at least 1"):
        fm.set_num_threads(0)


@pytest.mark.parametrize(("quota", "cpus"), [("150000 100000", 2), ("max 100000", None)])
def test_cgroup_quota(tmp_path, quota, cpus):
    (tmp_path / "cpu.max").write_text(quota)
    assert cgroup_cpus(tmp_path) == cpus


def test_the_least_quota_of_nested_cgroups(tmp_path):
    (tmp_path / "jobs/ours/step").mkdir(parents=True)
    for folder, quota in [
        ("", "max"),
        ("jobs", 800),
        ("jobs/ours", 300),
        ("jobs/ours/step", "max"),
    ]:
        (tmp_path / folder / "cpu.max").write_text(f"{quota} 100")
    (tmp_path / "own").write_text("3:memory:/elsewhere\n0::/jobs/ours/step\n")
    assert cgroup_cpus(tmp_path, tmp_path / "own") == 3


def test_an_unknown_instruction_set_is_refused():
    assert "FASTMETRICS_ISA is 'mmx'" in run("import fastmetrics", FASTMETRICS_ISA="mmx").stderr


def test_importing_leaves_the_gil_as_it_was():
    state = "getattr(sys, '_is_gil_enabled', bool)()"
    done = run(f"import sys; before = {state}; import fastmetrics; assert {state} == before")
    assert done.returncode == 0, done.stderr


def test_no_task_is_drawn_twice_or_lost():
    fm.set_num_threads(8)
    try:
        drawn = pool.share(list, 300_000)
    finally:
        fm.set_num_threads(None)
    assert sorted(task for own in drawn for task in own) == list(range(300_000))


def test_threads_may_read_the_same_inputs_and_states():
    data = make_data(300_000)
    words, numbers = data["class"].astype(str).astype(object), data["value"].tolist()
    batches = [{k: v[i::3] for k, v in data.items()} for i in range(3)]

    def readers():
        ranking, loop, groups = fm.Ranking(), fm.Metrics("roc_auc"), fm.Anova()
        for batch in batches:
            ranking.update(batch["label"], batch["score"])
            loop.update(batch["label"], score=batch["score"])
            groups.update(batch["value"], batch["class"])
        total = sum(fm.evaluate(b, truth="label", score="score", by="class") for b in batches)
        yield from (ranking.average_precision, loop.compute, groups.f_test)
        yield lambda: total.report().rows
        yield lambda: (fm.accuracy_score(words, words[::-1]), fm.max_error(numbers, data["score"]))

    with ThreadPoolExecutor(6) as callers:
        for alone, shared in zip(readers(), readers(), strict=True):
            start = threading.Barrier(6)
            found = callers.map(lambda _, read=shared, at=start: (at.wait(), read())[1], range(6))
            assert list(found) == [alone()] * 6


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_is_forked_while_another_thread_sorts(monkeypatch):
    from fastmetrics._accumulators.sorted_curves import SortedCurves

    started, forked, of_rows = threading.Event(), threading.Event(), SortedCurves.of_rows

    def slowly(*arguments, **options):
        if threading.current_thread() is not threading.main_thread():
            started.set()
            forked.wait()
        return of_rows(*arguments, **options)

    def area():
        return fm.evaluate({"y": [0, 1], "p": [0, 1]}, truth="y", score="p").state().roc_auc()

    monkeypatch.setattr(SortedCurves, "of_rows", slowly)
    (thread := threading.Thread(target=area)).start()
    started.wait()
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)
        os._exit(area() != 1)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
