"""Options of the pytest-benchmark suites, and their tables of ratios."""

from functools import cache

import pytest

from bench import measure, targets

jobs = cache(targets.jobs)
RESULTS = {"targets": [], "functions": []}
HEADINGS = {
    "targets": ["Job", "Time", "Ratio", "Target", "Extra memory", "NumPy", "scikit-learn or SciPy"],
    "functions": ["Function", "Time", "scikit-learn or SciPy", "Times faster"],
}


def pytest_addoption(parser):
    parser.addoption("--rows", type=int, default=10_000_000, help="rows of the standard workload")
    parser.addoption("--write", action="store_true", help="put the tables in docs/benchmarks.md")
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
            n_rows = config.getoption("rows") // (1 if section == "targets" else 10)
            note = f"{n_rows:,} rows. {measure.machine('scikit-learn', 'scipy', 'pandas')}"
            text = f"{measure.table(HEADINGS[section], rows)}\n\n{note}"
            measure.publish(section, text, config.getoption("write"))
