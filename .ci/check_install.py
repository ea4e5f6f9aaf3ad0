"""Checks that a wheel built from the sdist, and an install from git, work outside the checkout."""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BARE = """
import importlib.resources, fastmetrics as fm
assert "site-packages" in fm.__file__
files = importlib.resources.files(fm)
assert (files / "py.typed").is_file() and (files / "_kernels" / "sweep.pyi").is_file()
assert fm.f_oneway([1, 2, 3], [4, 5, 6]).statistic == 13.5
data = {"y": [0, 1, 0, 1], "p": [1, 2, 3, 4]}
fm.evaluate(data, truth="y", score="p").report(ci=0.9).require("roc_auc==0.75")
"""
REPORT = (
    "report scored --truth y --score p --by day --require roc_auc==0.75 --html a.html --save a.fm"
)


def check(source: str, folder: Path, installs: list[str]) -> None:
    """Install with each set of extras, and turn a folder into a gated report."""

    def run(program: str, *arguments: str) -> str:
        return subprocess.check_output(
            [folder / "venv/bin" / program, *arguments], cwd=folder, text=True
        )

    venv.create(folder / "venv", with_pip=True)
    for extras in installs:
        run("pip", "install", "-q", f"fastmetrics{extras} @ {source}")
        run("python", "-c", BARE)
    for day in ("2026-03-01", "2026-03-02"):
        (part := folder / "scored" / f"day={day}").mkdir(parents=True)
        (part / "part.csv").write_text("y,p\n0,0.1\n1,0.3\n0,0.5\n1,0.7\n")
    print(run("fastmetrics", *REPORT.split()))
    assert "Passed 1 of 1" in (folder / "a.html").read_text("utf-8")
    assert (
        json.loads(run("fastmetrics", "report", "a.fm", "--format", "json"))["rows"][0]["n_rows"]
        == 8
    )


def check_wheel_job(wheel: Path, folder: Path) -> None:
    """Run cibuildwheel's test command with nothing but what its settings name."""
    job = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["cibuildwheel"]
    venv.create(folder / "venv", with_pip=True)
    programs = folder / "venv/bin"
    subprocess.check_call([programs / "pip", "install", "-q", wheel, *job["test-requires"].split()])
    for source in job["test-sources"]:
        (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(
            ROOT / source, folder / source
        )
    program, *arguments = shlex.split(job["test-command"])
    subprocess.check_call([programs / program, *arguments, "-q"], cwd=folder)


with tempfile.TemporaryDirectory() as folder:
    subprocess.run(
        [sys.executable, "-m", "build", "-qq", "--outdir", folder, ROOT], check=True, cwd=folder
    )
    (wheel,) = Path(folder).glob("*.whl")
    check_wheel_job(wheel, Path(folder, "job"))
    check(wheel.as_uri(), Path(folder, "wheel"), ["", "[cli,plot]"])
    repository = ROOT.as_uri().replace("file://", "git+file://localhost")  # an old pip needs a host
    check(repository, Path(folder, "git"), ["[cli,plot]"])
