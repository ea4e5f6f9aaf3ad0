"""Programs that some tests need beside Python. Without one they skip."""

import os
import shutil

import pytest


def java():
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        pytest.skip("needs Java 17 or later, for Spark")


def chromium():
    names = "chromium", "chromium-browser", "google-chrome"
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(
        "needs Chromium or Chrome"
    )
