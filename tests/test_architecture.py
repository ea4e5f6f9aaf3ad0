"""Imports point down the floors of the package, and each concern stays in its own file."""

import ast
import re
from pathlib import Path

import fastmetrics as fm

FLOORS = [
    "_version",
    "_results",
    "_kernels",
    "_inputs",
    "_locations",
    "_accumulators",
    "_metrics",
    "_states",
    "_functions",
    "_io",
    "_drawing",
    "_plan",
    "_aggregation",
    "_estimates",
    "_report",
    "_slices",
    "_evaluation",
    "_config",
    "plot",
    "distributed",
    "integrations",
    "_cli",
    "__main__",
    "__init__",
]


ROOT = Path(fm.__file__).parent


def lines_with(pattern, outside):
    return [
        f"{path.name}: {line.strip()}"
        for path in ROOT.rglob("*.py")
        if not path.match(outside)
        for line in path.read_text("utf-8").splitlines()
        if re.search(pattern, line)
    ]


def test_imports_point_down():
    for path in ROOT.rglob("*.py"):
        floor = FLOORS.index(path.relative_to(ROOT).with_suffix("").parts[0])
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for package, *inside in (
                    f"{prefix}{alias.name}".split(".") for alias in node.names
                ):
                    assert package != "sklearn", path
                    assert package != "fastmetrics" or FLOORS.index(inside[0]) <= floor, path


def test_few_lines_outside_the_kinds_ask_which_kind_it_is():
    identity = r"isinstance\((\w+\.)*kind,|kind\.(name|keyword|state) (==|!=|in|is|or)\b"
    trait = r"\[(\w+\.)*kind\.name\]|kind\.(allows|takes_matrix|plots_rows)"
    assert 0 < len(lines_with(f"{identity}|{trait}", "_plan/*kind*.py")) < 20


def test_only_the_typed_constructors_make_a_recipe():
    assert lines_with(r"\bRecipe\(", "_metrics/recipes.py") == []


def test_the_suffixes_of_fields_are_in_one_file():
    assert lines_with(r"[}\"']_(low|high|change|min|max)\b", "_metrics/fields.py") == []


def test_the_architecture_page_names_each_file_of_the_engine():
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
    for folder in ("_plan", "_aggregation", "_estimates", "_report", "_slices", "_evaluation"):
        cells = "".join(re.findall(rf"^\| (`{folder}/\w+\.py.*?) \|", page, re.M))
        files = {path.name for path in (ROOT / folder).glob("[a-z]*.py")}
        assert set(re.findall(r"\w+\.py", cells)) == files
