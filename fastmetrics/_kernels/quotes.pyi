def scan(
    text: bytes, delimiter: int, n_fields: int, backslashes: bool, final: bool
) -> tuple[memoryview, int, int, bool, int, list[tuple[int, int, int, int]]]:
    """Return the fields of `_io.quoting.Scan`, for text that starts at a record.

    With `backslashes`, one escapes a quote or a backslash inside quotes. `final` says that no
    more text follows.
    """
