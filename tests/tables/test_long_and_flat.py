"""The outputs that have one number for each name."""

import math
import pickle
import re
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pytest

import fastmetrics as fm
from tests.registry import make_data

DATA = make_data(3000) | {"shop": np.resize(["a", "b, c"], 3000)}
SCORES = {"truth": "label", "score": ["score", "rough"], "metrics": "roc_auc", "resample": True}
REPORTS = [
    fm.evaluate(DATA, **SCORES, by=["shop", "class"]).report(ci=0.9, baseline="rough"),
    fm.evaluate(DATA, truth="class", predicted="guess", breakdowns=["shop", "label"]).report(),
    fm.evaluate(DATA, truth="label", score="score", by="label").report(threshold="top:5%"),
    fm.evaluate(DATA, value="value").report(),
]


def test_all_runs_append():
    table = pa.concat_tables(report.to_long() for report in REPORTS)
    assert table.column_names == [
        "model",
        "breakdown",
        "segment",
        "label",
        "field",
        "value",
        "low",
        "high",
    ]
    assert table.schema.types == [pa.string()] * 5 + [pa.float64()] * 3


@pytest.mark.parametrize("report", REPORTS)
def test_each_defined_number_is_there_once(report):
    numbers = [
        value
        for row in report.rows
        for name, value in row.items()
        if name not in ("model", "breakdown", "segment", "label") and not math.isnan(value)
    ]
    rows = report.to_long().to_pylist()
    found = [
        row[name] for row in rows for name in ("value", "low", "high") if row[name] is not None
    ]
    assert found == numbers == list(report.to_flat().values())
    assert pickle.loads(pickle.dumps(report)).to_long() == report.to_long()


def test_what_is_undefined_is_null_and_what_has_no_meaning_is_absent():
    paired, _, one_class, _ = (report.to_long().to_pylist() for report in REPORTS)
    assert {row["model"] for row in paired if row["field"] == "roc_auc_change"} == {"score"}
    assert (paired[-1]["breakdown"], paired[-1]["segment"]) == ("shop+class", '"b, c", 3')
    assert (one_class[-1]["field"], one_class[-1]["value"]) == ("roc_auc", None)


def test_flat_names_are_readable():
    data = {"y": [0, 1], "p": [0.2, 0.9], "city": ["New York"] * 2, "amount": [5, 5]}
    task = {"truth": "y", "score": "p", "by": ["city", "amount:10"], "metrics": "recall@50%"}
    assert list(fm.evaluate(data, **task).report().to_flat())[1::2] == [
        "p/recall_at_50pct",
        "p/city.New_York/amount_10.below_10/recall_at_50pct",
    ]


def test_flat_names_are_distinct_and_safe():
    names = ["a b", "a_b", "a/b", "", " ", ".", "..", "../x", "東京", "大阪", "\0", "<5", "below_5"]
    names += ["x" * 300, "x" * 301]
    data = {name: np.ones(len(names)) for name in ("..", "m n", "m_n")} | {"key": names}
    flat = fm.evaluate(data, value=["..", "m n", "m_n"], by="key").report().to_flat()
    assert len(flat) == 3 * 2 * (len(names) + 1)
    for name in flat:
        assert re.fullmatch(r"[A-Za-z0-9_./-]{1,250}", name)
        assert str(PurePosixPath(name)) == name and not re.search(r"^\.|/\.\./", name)
