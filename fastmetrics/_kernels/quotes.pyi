def scan(
    text: memoryview, delimiter: int, n_fields: int, backslashes: bool, final: bool
) -> tuple[memoryview, int, int, bool, int, list[tuple[int, int, int, int]]]:
    """Return the fields of `_io.quoting.Scan`, for text that starts at a record.

    With `backslashes`, one escapes a quote or a backslash inside quotes. `final` says that no
    more text follows.
    """

def holds(text: memoryview, byte: int) -> bool: ...
def close_in_their_lines(text: memoryview, delimiter: int) -> bool:
    """Say, much faster than `scan`, that all quoted fields are whole and hold no line break."""
