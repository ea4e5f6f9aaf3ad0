"""The examples in CONTRIBUTING.md do what it says, once they are where it puts them."""

import pickle
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._accumulators import described
from fastmetrics._estimates import baselines
from fastmetrics._metrics import classification, registry
from fastmetrics._plan import keys
from fastmetrics._report import building
from tests.registry import make_data

TEXT = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text("utf-8")
METRIC, KEY, CONTRAST = map(textwrap.dedent, re.findall(r"```python\n(.*?) *```", TEXT, re.S))
TASK = {"truth": "label", "predicted": "call", "resample": True}


@pytest.fixture
def fdr(monkeypatch):
    entry = registry.Entry(eval(METRIC, vars(classification)), ("predicted",))
    monkeypatch.setattr(registry, "ENTRIES", [*registry.ENTRIES, entry])
    yield
    registry.find_recipe.cache_clear()


def test_the_metric_with_two_classes(fdr):
    (row,) = fm.evaluate(make_data(2000), **TASK, metrics=["fdr", "precision"]).report(ci=0.9).rows
    assert row["fdr_low"] < row["fdr"] == pytest.approx(1 - row["precision"])


def test_the_metric_with_three_classes(fdr):
    data = {"label": [0, 0, 1, 1, 2, 2], "call": [0, 1, 1, 1, 2, 0]}
    found = fm.evaluate(data, **TASK, metrics="fdr").report().columns["fdr"]
    assert found == pytest.approx([5 / 18, 1 / 2, 1 / 3, 0])


def test_the_key(monkeypatch):
    monkeypatch.setattr(described, "_TYPES", dict(described._TYPES))
    exec(KEY, dict(vars(keys)))
    data = {"label": [0, 1, 1, 1], "call": [0, 1, 0, 1], "age": [21, 29, 30, 47]}
    direct = fm.evaluate(data, **TASK, by="age:decade", metrics="accuracy")
    fine = fm.evaluate(data, **TASK, by="age", metrics="accuracy")
    for report in (pickle.loads(pickle.dumps(direct)).report(), fine.report(by="age:decade")):
        found = [(row["segment"], row["accuracy"]) for row in report.rows]
        assert found == [(None, 0.75), (20, 1), (30, 0), (40, 1)]
    with pytest.raises(ValueError, match="row 0: column 'age' has a value that is no number"):
        fm.evaluate(data | {"age": list("abcd")}, **TASK, by="age:decade")


@pytest.mark.parametrize(("truth", "predicted"), [("label", "call"), ("class", "guess")])
def test_the_contrast(truth, predicted, monkeypatch):
    exec(CONTRAST, names := dict(vars(baselines)))
    monkeypatch.setattr(building, "baseline_of", lambda *_: names["AllRows"]())
    data = make_data(3000) | {"shop": np.arange(3000) % 3}
    task = {"truth": truth, "predicted": predicted, "by": "shop", "resample": True}
    rows = fm.evaluate(data, **task, metrics="f1").report(ci=0.9).rows
    totals = {row.get("label"): row["f1"] for row in rows if row["segment"] is None}
    for row in rows[len(totals) :]:
        assert row["f1_excess"] == pytest.approx(row["f1"] - totals[row.get("label")])
        assert row["f1_excess_low"] < row["f1_excess"] < row["f1_excess_high"]
