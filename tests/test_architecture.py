"""Imports point down the floors of the package."""

import ast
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
    "_evaluation",
    "_config",
    "plot",
    "distributed",
    "integrations",
    "_cli",
    "__main__",
    "__init__",
]


def test_imports_point_down():
    root = Path(fm.__file__).parent
    for path in root.rglob("*.py"):
        floor = FLOORS.index(path.relative_to(root).with_suffix("").parts[0])
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for package, *inside in (
                    f"{prefix}{alias.name}".split(".") for alias in node.names
                ):
                    assert package != "sklearn", path
                    assert package != "fastmetrics" or FLOORS.index(inside[0]) <= floor, path
