"""Turns bytes into text."""

_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]


def decoded(value: bytes) -> str:
    """Return a value, a line or a small file as text."""
    from bs4.dammit import UnicodeDammit

    return str(UnicodeDammit(value, user_encodings=_ENCODINGS).unicode_markup) if value else ""
