"""Imports an optional dependency, or says how to get it."""

from importlib import import_module
from typing import Any


def need(module: str, purpose: str, package: str | None = None) -> Any:
    """Return a module that is not a dependency."""
    try:
        return import_module(module)
    except ImportError as error:
        package = package or module.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}: pip install '{package}'") from error
