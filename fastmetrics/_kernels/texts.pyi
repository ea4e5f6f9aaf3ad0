from fastmetrics._kernels.layout import Array, Strings

class Dictionary:
    """Numbers the distinct strings of one chunk after another, as they appear."""

    def number(self, strings: Strings, codes: Array) -> None:
        """Write the int32 code of as many strings as there is room for."""

    def arrays(self) -> tuple[Array, Array]:
        """Return the int64 offsets and the bytes of the distinct strings."""

def order(strings: Strings, n: int) -> Array:
    """Return the rows in the order of their bytes, which for UTF-8 is Python's order of text."""
