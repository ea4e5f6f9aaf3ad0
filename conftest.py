"""Settings for the tests and the docstring examples."""

import os
import signal
import sys
from collections.abc import Iterator

import pytest

os.environ["MPLBACKEND"] = "agg"
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it


@pytest.fixture(autouse=True)
def close_figures() -> Iterator[None]:
    """Leave no figure open."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the flag that CI passes."""
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session: pytest.Session) -> None:
    """Let no missing program or package pass unseen."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])
    if any(
        "no wheel for this" not in str(test.longrepr) for test in skipped
    ) and session.config.getoption("no_skips"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
