"""The report as columns and as frames, and values for what is missing."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from tests.tables.test_evaluate import CONTAINERS, FRAME, TASKS, assert_same_report

KEYED = FRAME.assign(
    id=2**60 + FRAME["class"],
    day=datetime.date(2024, 1, 1),
    size=pd.Categorical(FRAME["shop"], list("cab"), ordered=True),
    model=FRAME["call"] > 0,
)


@pytest.mark.parametrize("task", TASKS)
def test_columns_rows_and_frames_agree(task):
    by = ["size", "id", "day", "model", "shop"]
    report = pickle.loads(pickle.dumps(fm.evaluate(KEYED, by=by, **task).report()))
    columns, rows = report.columns, report.rows
    assert report.rows is rows
    assert list(columns) == [field for field in rows[0] if field != "segment"]
    for field, column in columns.items():
        np.testing.assert_equal(column.tolist(), [row[field] for row in rows])
    keys = ["size", "id", "day", "by_model", "shop"]
    expected = [row["segment"] or [None] * 5 for row in rows]
    for table in (report.to_arrow(), report.to_polars().to_arrow(), pa.table(report.to_pandas())):
        assert table.column_names == ["model", *keys, *list(columns)[1:]]
        assert (table["id"].type, table["by_model"].type) == (pa.int64(), pa.bool_())
        assert pa.types.is_temporal(table["day"].type)
        assert pa.types.is_dictionary(table["size"].type)
        found = [[row[key] for key in keys] for row in table.to_pylist()]
        assert [[*k[:2], k[2] and str(k[2])[:10], *k[3:]] for k in found] == expected
        for field in list(columns)[:2] + ["label"] * ("label" in columns):
            assert table[field].to_pylist() == columns[field].tolist()
    assert report.to_pandas()["size"].cat.categories.tolist() == list("cab")


@pytest.mark.parametrize("task", TASKS)
def test_a_coarser_breakdown(task):
    fine = fm.evaluate(KEYED, by=["size", "id", "call"], **task)
    for by in (["call", "size"], "id", []):
        frames = (
            r.to_pandas() for r in (fine.report(by=by), fm.evaluate(KEYED, by=by, **task).report())
        )
        pd.testing.assert_frame_equal(*frames, rtol=1e-11)
    with pytest.raises(
        ValueError, match="no segments that add up to 'shop', only segments by 'size"
    ):
        fine.report(by="shop")


def test_a_long_report_prints_its_ends_and_is_gated_whole():
    data = {"y": np.zeros(500), "e": np.arange(500), "s": np.arange(500)}
    report = fm.evaluate(data, truth="y", estimate="e", by="s", metrics="mae").report()
    *lines, note = str(report).splitlines()
    assert [line.split()[1] for line in lines[1:]] == [
        "(all)",
        *map(str, range(19)),
        "...",
        *map(str, range(490, 500)),
    ]
    assert note == "471 of 501 rows are not shown"
    assert report._repr_html_().count("<tr>") == len(lines)
    with pytest.raises(
        fm.RequirementError, match="^mae!=250 fails for model 'e', segment 250: .*0$"
    ):
        report.require("mae!=250")
    with pytest.raises(fm.RequirementError, match="fails for 400 more rows$"):
        report.require("mae<=0")


def test_rows_that_their_owner_changes_are_gated_and_printed():
    report = fm.evaluate(FRAME, by="shop", **TASKS[2]).report()
    report.rows = [row | {"extra": 1} for row in report.rows if row["segment"] == "a"]
    assert len(str(report.require("n_rows==200", "extra==1")).splitlines()) == 3


@pytest.mark.parametrize("kind", [*CONTAINERS, "csv", "parquet"])
@pytest.mark.parametrize(
    ("fill", "task"),
    [
        ({"shop": "unknown"}, TASKS[0] | {"by": "shop"}),
        ({"class": -1, "shop": 0}, TASKS[2] | {"by": ["class", "shop"]}),
        ({"class": "none"}, TASKS[2] | {"by": "class"}),
        ({"weight": 1, "score": 0.5, "label": 0}, TASKS[0]),
        ({"guess": 7}, TASKS[1]),
    ],
)
def test_fill(kind, fill, task, tmp_path):
    frame, gaps = FRAME.convert_dtypes(), FRAME.index % 7 == 3
    holed = frame.assign(**{name: frame[name].mask(gaps) for name in fill})
    whole = frame.assign(**{n: frame[n].astype(object).mask(gaps, x) for n, x in fill.items()})
    if kind in CONTAINERS:
        data = CONTAINERS[kind](holed)
    else:
        getattr(holed, f"to_{kind}")(data := tmp_path / "data")
    assert_same_report(fm.evaluate(data, fill=fill, **task), fm.evaluate(whole, **task))


def test_fill_keeps_integers_and_their_digits():
    def segments(column, value):
        data = {"y": [1, 1], "s": column}
        report = fm.evaluate(data, truth="y", estimate="y", by="s", fill={"s": value}).report()
        return [row["segment"] for row in report.rows[1:]]

    assert segments(pd.Series([7, None]), "none") == ["7", "none"]
    assert segments(pl.Series([2**63 + 1, None], dtype=pl.UInt64), -1) == [-1, 2**63 + 1]
    assert segments(pa.array([1, None]), 2**70) == [1, 2**70]
    assert segments(pa.array([True, None]), False) == [False, True]
    assert segments(["FALSE", None], False) == ["FALSE"]
    assert segments(pa.array([None, None]), "none") == ["none"]
    assert segments(pd.Series(pd.to_datetime(["2024-01-01", None])), "never") == [
        "2024-01-01",
        "never",
    ]


@pytest.mark.parametrize(
    ("fill", "message"),
    [
        ({"town": "x"}, "fill names 'town', but the columns in use are"),
        ({"score": "x"}, "column 'score' a finite number, not 'x'"),
        ({"shop": None}, "a finite number, text or a date, not None"),
        ({"weight": -1}, "row 0: column 'weight' has a negative weight"),
    ],
)
def test_a_bad_fill(fill, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate(FRAME.assign(weight=np.nan), by="shop", fill=fill, **TASKS[0])


@pytest.mark.parametrize(
    "day", [datetime.date(2020, 1, 1), "2020-01-01", np.datetime64("2020-01-01")]
)
def test_a_date_fills_dates(day):
    data = {"y": [1, 1], "d": pa.array([datetime.date(2024, 1, 1), None])}
    report = fm.evaluate(data, truth="y", estimate="y", by="d", fill={"d": day}).report()
    assert report.to_arrow()["d"].to_pylist()[:2] == [None, datetime.date(2020, 1, 1)]


def test_an_interval_has_no_ends_where_bins_may_leave_no_trials():
    data = {"y": [1, 1, 1], "p": [0.4, 0.2, 0.6]}
    with pytest.warns(fm.ApproximationWarning):
        (row,) = fm.evaluate(data, truth="y", score="p", max_bins=2).report(ci=0.9).rows
    assert np.isnan([row["precision"], row["precision_low"]]).all()


def test_blank_keys_stay_visible_where_they_are_crossed():
    data = {"x": [1, 2], "a": ["", " "], "b": ["c", "c"]}
    lines = repr(fm.evaluate(data, value="x", by=["a", "b"]).report()).splitlines()
    assert ['"", c' in lines[2], '" ", c' in lines[3]] == [True, True]
