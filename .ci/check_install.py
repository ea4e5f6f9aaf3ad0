"""Checks that a wheel built from the sdist, and an install from git, work outside the checkout."""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CHECK = """
import importlib.resources, fastmetrics as fm
assert "site-packages" in fm.__file__
files = importlib.resources.files(fm)
assert (files / "py.typed").is_file() and (files / "_kernels" / "sweep.pyi").is_file()
assert fm.roc_auc_score([0, 1, 0, 1], [1, 2, 3, 4]) == 0.75
assert fm.f_oneway([1, 2, 3], [4, 5, 6]).statistic == 13.5
"""

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(
        [sys.executable, "-m", "build", "-qq", "--outdir", folder, ROOT], check=True, cwd=folder
    )
    (wheel,) = Path(folder).glob("*.whl")
    for index, source in enumerate([wheel, f"git+{ROOT.as_uri()}"]):
        scripts = Path(folder, str(index), "bin")
        venv.create(scripts.parent, with_pip=True)
        for program, *arguments in (
            ["pip", "install", "-q", source],
            ["python", "-c", CHECK],
            ["fastmetrics", "--version"],
        ):
            subprocess.run([scripts / program, *arguments], check=True, cwd=folder)
