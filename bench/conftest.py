"""Options of the pytest-benchmark suites, and their tables of ratios."""

from functools import cache

import pytest

from bench import measure, targets

jobs = cache(targets.jobs)
RESULTS = {"targets": [], "functions": []}
PACKAGES = """scikit-learn scipy pandas pyarrow polars duckdb chdb rapidstats scors polars-ds
fast-stats lightgbm xgboost-cpu torchmetrics dask pyspark"""
HEADINGS = {
    "targets": ["Job", "Time", "Ratio", "Target", "Extra memory", "NumPy", "scikit-learn or SciPy"],
    "functions": ["Function", "Time", "scikit-learn or SciPy", "Times faster"],
}


def pytest_addoption(parser):
    parser.addoption("--rows", type=int, default=10_000_000, help="rows of the standard workload")
    parser.addoption("--write", action="store_true", help="put the tables in the docs")
    parser.addoption(
        "--ours-only", action="store_true", help="skip scikit-learn where NumPy answers"
    )


def pytest_generate_tests(metafunc):
    if "job_name" in metafunc.fixturenames:
        metafunc.parametrize("job_name", list(jobs(1000)))


@pytest.fixture
def job(job_name, pytestconfig):
    return jobs(pytestconfig.getoption("rows"))[job_name]


@pytest.fixture
def results():
    return RESULTS


def pytest_terminal_summary(config):
    for section, rows in RESULTS.items():
        if rows:
            table = measure.table(HEADINGS[section], rows)
            measure.publish(section, table, config.getoption("write"))
    measure.publish("machine", measure.machine(*PACKAGES.split()), config.getoption("write"))
