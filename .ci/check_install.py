"""Checks that a wheel built from the sdist, and an install from git, work outside the checkout."""

import json
import subprocess
import sys
import tempfile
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


with tempfile.TemporaryDirectory() as folder:
    subprocess.run(
        [sys.executable, "-m", "build", "-qq", "--outdir", folder, ROOT], check=True, cwd=folder
    )
    (wheel,) = Path(folder).glob("*.whl")
    check(wheel.as_uri(), Path(folder, "wheel"), ["", "[cli,plot]"])
    repository = ROOT.as_uri().replace("file://", "git+file://localhost")  # an old pip needs a host
    check(repository, Path(folder, "git"), ["[cli,plot]"])
