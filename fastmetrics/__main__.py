"""Runs the command line as ``python -m fastmetrics``."""

import sys

from fastmetrics._cli import main

if __name__ == "__main__":
    sys.exit(main())
