"""Settings for the tests and the docstring examples."""

import os
import signal
import sys
from collections.abc import Iterator

import pytest

SLOW_FIXTURES = {"dask_client", "spark_session", "distribute", "bucket"}

os.environ["MPLBACKEND"] = "agg"
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it


@pytest.fixture(autouse=True)
def close_figures() -> Iterator[None]:
    """Leave no figure open."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def offline_duckdb(monkeypatch: pytest.MonkeyPatch) -> None:
    """Keep the connection of ``--sql`` from installing extensions."""
    import duckdb

    connect, offline = duckdb.connect, {"autoinstall_known_extensions": False}
    monkeypatch.setattr(duckdb, "connect", lambda config: connect(config=config | offline))


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the flag that CI passes."""
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """Mark as slow whatever starts a cluster or a server."""
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_sessionfinish(session: pytest.Session) -> None:
    """Let no missing program or package pass unseen."""
    if session.config.getoption("no_skips"):
        stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
        if any("no_wheel" not in test.keywords for test in stats.get("skipped", [])):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
