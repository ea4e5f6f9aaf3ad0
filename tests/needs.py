"""Programs and references that only some tests need. Without one they skip."""

import os
import platform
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


def newer(module, than, reason):
    """Skip on the oldest declared version of a library, which lacks something."""
    if module.__version__.startswith(than):
        pytest.skip(f"{module.__name__} {than} {reason}")


def trec_eval(test):
    """Excuse a test only where pytrec_eval has no wheel. Elsewhere a failed import fails it."""
    if (platform.system(), platform.machine()) == ("Linux", "x86_64"):
        return test
    return pytest.mark.no_wheel(pytest.mark.skip("pytrec_eval has no wheel here")(test))
