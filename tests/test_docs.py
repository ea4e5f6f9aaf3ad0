"""The examples in the README and the docs run as written."""

import doctest
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fastmetrics as fm
from examples import payments
from fastmetrics._cli import main
from fastmetrics._cli.arguments import build_parser
from tests import clustered, needs
from tests.registry import METRICS, make_data

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def commands(text):
    return [
        shlex.split(line)
        for line in re.findall(
            r"^ *fastmetrics ((?:report|slices|threshold|compare) .*)",
            text.replace("\\\n", ""),
            re.M,
        )
    ]


@pytest.fixture
def with_payments(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    payments.write()
    capsys.readouterr()


@pytest.mark.usefixtures("with_payments")
def test_the_commands_of_the_tutorial_print_what_it_shows(capsys):
    shown = re.findall(r"```text\n(.*?)```", PAGES["tutorial.md"], re.S)
    found = [(main(own), capsys.readouterr().out) for own in commands(PAGES["tutorial.md"])]
    assert found == list(zip([1, 0], shown, strict=True))
    assert "For channel app, the AUC of challenger" in Path("tonight.html").read_text("utf-8")


def test_each_page_is_in_one_part_of_the_manual():
    parts = "".join(PAGES[name] for name in ("how-to.md", "concepts.md", "reference.md"))
    listed = re.findall(r"^\| \[.*?\]\((.*?)\.\w+\)", parts, re.M)
    of_site = PAGES["index.md"].split(":caption: How-to")[1].split(":caption: Project")[0]
    assert listed == [
        name
        for name in re.findall(r"^[\w-]+$", of_site, re.M)
        if name not in ("how-to", "concepts", "reference")
    ]


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if ">>>" in text])
def test_python_examples(name, request):
    if name == "tutorial.md":
        request.getfixturevalue("with_payments")
    test = doctest.DocTestParser().get_doctest(PAGES[name], {}, name, name, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert (failed, attempted > 0) == (0, True)


def test_the_readme_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    __import__("demo").breast_cancer()
    assert [main(command) for command in commands(PAGES["README.md"])] == [0]
    assert "Passed 1 of 1" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_the_nightly_gate(tmp_path, monkeypatch, capsys):
    def night(seed, change=lambda frame: frame):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(clustered.draw(clustered.Scenario(6000, 10, -1.5), random))
        countries = np.take(np.array([*"ABCDEFG", None]), frame["customer"] % 8)
        frame = frame.assign(new=frame["p_new"], old=frame["p_old"], country=countries)
        frame.loc[:11, ["country", "y"]] = "tiny", False
        frame["y"] = frame["y"].astype(float).mask(frame.index.isin(range(50, 56)))
        change(frame).to_parquet("scored/part-0.parquet")
        codes = [main(command) for command in commands(PAGES["gates.md"])]
        return codes, re.findall(
            r"fails(?: for model 'new', segment '(\w+)')?", capsys.readouterr().err
        )

    def worse_in_c(frame):
        return frame.assign(
            new=frame["new"].mask(frame["country"] == "C", np.roll(frame["new"], 99))
        )

    monkeypatch.chdir(tmp_path)
    os.mkdir("scored")
    night(0)
    os.rename("tonight.fm", "last_week.fm")
    assert night(1) == night(2) == ([0, 0], [])
    codes, segments = night(3, worse_in_c)
    assert (codes, [name for name in segments if name]) == ([1, 1], ["C", "C"])
    assert night(4, lambda frame: frame.assign(y=frame["y"].mask(frame.index % 9 == 0)))[0] == [
        1,
        0,
    ]
    assert night(5, lambda frame: frame.assign(new=frame["new"] ** 2))[0] == [0, 1]


def test_each_page_with_commands_has_a_test():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("*.py"))
    assert [
        name for name, text in PAGES.items() if commands(text) and f'"{name}"' not in tests
    ] == []


def test_the_examples_of_help_parse():
    parser = build_parser()
    found = {parser.parse_args(command).command for command in commands(parser.epilog)}
    assert found == {"report", "slices", "threshold", "compare"}


def test_the_page_on_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    random, n_rows = np.random.default_rng(0), 4000
    label = random.random(n_rows) < 0.3
    new, old = (expit(3 * label - 2 + random.normal(0, noise, n_rows)) for noise in (1, 2))
    country, day = random.choice(["DE", "FR"], n_rows), random.integers(1, 3, n_rows)
    frame = pd.DataFrame({"label": label, "p": new, "new": new, "old": old})
    frame = frame.assign(country=country, day=day)
    for name, rows in {
        "scored": frame,
        "monday": frame[day == 1],
        "tuesday": frame[day == 2],
    }.items():
        os.mkdir(name)
        rows.to_parquet(f"{name}/part-0.parquet")
    x = np.column_stack([np.ones(50), random.normal(size=(50, 5))])
    y = x.sum(axis=1) + random.normal(size=50)
    small, large = (own @ np.linalg.lstsq(own, y)[0] for own in (x[:, :3], x))
    pd.DataFrame({"y": y, "small": small, "large": large}).to_csv("fits.csv")
    found = [(main(own), capsys.readouterr().out) for own in commands(PAGES["commands.md"])]
    assert [code for code, _ in found] == [0] * 7
    assert json.loads(found[3][1])["rows"][0]["roc_auc"] == fm.roc_auc_score(label, new)


def test_the_commands_on_queries(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    clicked = random.random(4000) < 0.2
    new, old = (2 * clicked + random.normal(0, noise, 4000) for noise in (1, 3))
    frame = pd.DataFrame({"user": np.arange(4000) // 20, "clicked": 1.0 * clicked, "s": new})
    joined = frame.assign(new=new, old=old, clicked=frame["clicked"].where(clicked))
    joined.loc[::7, ["s", "new", "old"]] = None
    for name, rows in {"candidates": frame, "joined": joined}.items():
        os.mkdir(name)
        rows.to_parquet(f"{name}/part-0.parquet")
    assert [main(own) for own in commands(PAGES["queries.md"])] == [0, 0, 0]
    assert capsys.readouterr().err == ""
    joined.assign(new=joined["old"], old=joined["new"]).to_parquet("joined/part-0.parquet")
    assert [main(own) for own in commands(PAGES["queries.md"])] == [0, 1, 0]


def test_the_table_of_names_is_the_registry(capsys):
    assert main(["metrics", "--format", "markdown"]) == 0
    assert f"<!-- metrics -->\n{capsys.readouterr().out}<!-- /metrics -->" in PAGES["names.md"]


def test_every_metric_is_explained():
    assert [
        m.name for m in METRICS if f"`{m.name}`" not in PAGES["metrics.md"] + PAGES["states.md"]
    ] == []


@pytest.mark.slow
def test_the_pytorch_recipe():
    torch, recipe = pytest.importorskip("torch", reason="needs PyTorch"), {}
    exec(re.search(r"```python\n(.*?)```", PAGES["loops.md"], re.S)[1], recipe)
    model, x, y = torch.nn.Linear(3, 8), torch.randn(40, 3), torch.arange(40) % 8
    y[::7] = -100
    found = recipe["validate"](model, zip(x.split(16), y.split(16), strict=True))
    expected = torch.nn.functional.cross_entropy(model(x), y).item()
    assert found["log_loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("engine", ["dask", "spark"])
@pytest.mark.slow
def test_cluster_recipes(engine, tmp_path):
    if engine == "spark":
        needs.java()
    data = make_data(500)
    (tmp_path / "scored").mkdir()
    pd.DataFrame({"label": data["label"], "p": data["score"]}).to_parquet(
        tmp_path / "scored" / "a.parquet"
    )
    (recipe,) = [
        code
        for code in re.findall(r"```python\n(.*?)```", PAGES["distributed.md"], re.S)
        if engine in code
    ]
    (tmp_path / "recipe.py").write_text(recipe)
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    output = subprocess.check_output(
        [sys.executable, "recipe.py"], cwd=tmp_path, env=environment, text=True
    )
    assert float(output.split()[0]) == pytest.approx(fm.roc_auc_score(data["label"], data["score"]))


def test_each_listed_warning_is_in_the_source():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "fastmetrics").rglob("*.py"))
    source = re.sub(r'"\n\s*f?"', "", source)
    phrases = re.findall(r"^\| `(.+?)` \|", PAGES["warnings.md"], re.M)
    assert len(phrases) > 20
    assert [phrase for phrase in phrases if phrase not in source] == []
