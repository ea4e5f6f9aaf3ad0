"""How a kernel says that its input is unusable."""


class BadRows(Exception):
    """Some row is bad. The caller finds the first, off the hot path, and words the error."""


class NotBinary(Exception):
    """A kernel that needs labels 0 and 1 met another."""
