"""The command line. Exit 0: done. 1: a requirement failed. 2: bad input or usage."""

import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

from fastmetrics._cli.arguments import parse
from fastmetrics._cli.commands import run
from fastmetrics._cli.output import tell
from fastmetrics._locations.writing import cleaning_up_on_sigterm

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    options = parse(sys.argv[1:] if argv is None else argv)
    told: set[str] = set()

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in told:
            told.add(str(message))
            tell(f"warning: {message}")

    try:
        with cleaning_up_on_sigterm(), warnings.catch_warnings():
            warnings.showwarning = show_warning
            return run(options)
    except KeyboardInterrupt:
        tell("interrupted")
        return _INTERRUPTED
    except (ValueError, TypeError, OSError, ImportError, MemoryError, Warning) as error:
        tell(f"error: {str(error) or 'out of memory'}")
        return 2
    except Exception:  # a fault of ours must not look like a failed requirement
        traceback.print_exc()
        return 2
