"""Writes the table of docs/names.md from the registry: ``make names``."""

import subprocess
import sys

from bench import measure

if __name__ == "__main__":
    command = [sys.executable, "-m", "fastmetrics", "metrics", "--format", "markdown"]
    table = subprocess.check_output(command, encoding="utf-8").rstrip()
    measure.publish("metrics", table, write=True)
