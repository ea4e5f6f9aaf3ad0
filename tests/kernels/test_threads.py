"""Results depend on neither the threads nor the instruction set."""

import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastmetrics as fm
from fastmetrics._kernels.threads import cgroup_cpus
from tests.registry import METRICS, flatten, make_all_data, make_data


def fingerprints():
    data, prints = make_all_data(600_000), {}
    tied = data | {"score": data["score"].round(5), "value": data["value"].astype("f4")}
    for metric in METRICS:
        results = [metric.call(fm, metric.arguments(data))]
        if metric.weighted:
            results.append(metric.call(fm, metric.arguments(tied), sample_weight=data["weight"]))
        prints[metric.name] = hashlib.sha256(flatten(results).tobytes()).hexdigest()
    return prints


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )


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
    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(lambda _: fm.roc_auc_score(data["label"], data["score"]), range(12)))
    assert results == {fm.roc_auc_score(data["label"], data["score"])}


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


def test_an_unknown_instruction_set_is_refused():
    assert "FASTMETRICS_ISA is 'mmx'" in run("import fastmetrics", FASTMETRICS_ISA="mmx").stderr
