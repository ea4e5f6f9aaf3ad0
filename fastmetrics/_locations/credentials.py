"""Keeps what a URL holds before its host, and in its query, out of every message."""

import re
from urllib.parse import quote, unquote

_SCHEME = r"(?:[a-z]+::)*[A-Za-z][A-Za-z0-9+.-]+://"  # fsspec chains layers such as caches
_URL = re.compile(rf"({_SCHEME})(?:([^/?#]*)@)?([^?]*)(?:\?(.*))?", re.DOTALL)
# After this colon comes a port, or else a password that holds /, ? or #.
_BROKEN_USER = re.compile(
    rf"(?:(s3://|gs://)[^/?#@:]*:|({_SCHEME})[^/?#@:\[]*:(?![0-9]*[/?#]))[^/?#@]*[/?#][^@]*@"
)
_URL_IN_TEXT = re.compile(rf"{_SCHEME}[^\s'\"]+")
_SHORTEST_TOKEN = 16  # a shorter value of a query is a setting, such as a region


def is_url(path: object) -> bool:
    """Say whether this is text that starts with a scheme."""
    return isinstance(path, str) and bool(_URL.match(path))


def check_url(url: str) -> None:
    """Refuse a URL that would send part of its password out as the name of a host or a bucket."""
    if _BROKEN_USER.match(url):
        raise ValueError(
            f"the password in {shown(url)} holds / ? or #; percent-encode it, as %2F for a slash, "
            "or pass credentials in the environment"
        )


def shown(url: str) -> str:
    """Return a URL without its user, password and query. Any other path stays as it is."""
    if broken := _BROKEN_USER.match(url):
        return shown(broken.expand(r"\1\2") + url[broken.end() :])
    match = _URL.match(url)
    return match[1] + match[3] if match else url


def scrubbed(message: str, url: str = "") -> str:
    """Take credentials out of any URL in a message, and those of `url` out of all of it."""
    message = _URL_IN_TEXT.sub(lambda match: shown(match[0]), message.replace(url, shown(url)))
    user, query = match.group(2, 4) if (match := _URL.match(url)) else (None, None)
    values = (pair.rpartition("=")[2] or pair for pair in (query or "").split("&"))
    secrets = [*(user or "").split(":", 1), *(v for v in values if len(v) >= _SHORTEST_TOKEN)]
    for secret in filter(None, secrets):
        for spelling in (secret, unquote(secret), quote(unquote(secret), "")):
            message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", message)
    return message
