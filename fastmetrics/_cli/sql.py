"""Runs the query of ``--sql`` in DuckDB, whose result is then read like any lazy table."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastmetrics._inputs.optional import need
from fastmetrics._kernels.threads import get_num_threads
from fastmetrics._locations.credentials import scrubbed


@contextmanager
def result_of(query: str) -> Iterator[Any]:
    """Yield the relation of a query, and word any error that DuckDB meets while it is read."""
    duckdb, arrow = need("duckdb", "--sql"), need("pyarrow", "--sql")
    try:
        with duckdb.connect(config={"threads": get_num_threads()}) as connection:
            connection.execute(
                "set python_enable_replacements = false"
            )  # our variables are no tables
            connection.execute("set enable_progress_bar = false")  # it would go to standard output
            if (relation := connection.sql(query)) is None:
                raise ValueError("--sql must end in a query that gives rows, such as a SELECT")
            yield relation
    except (duckdb.Error, arrow.ArrowException, OSError) as error:
        raise ValueError(f"--sql failed: {scrubbed(' '.join(str(error).split()))}") from None
