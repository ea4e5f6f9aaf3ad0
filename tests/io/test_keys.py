"""One reading of a key for `by`, `query` and `resample`, whatever its type or spelling."""

import datetime
import subprocess
import sys
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from fastmetrics._inputs import groups
from fastmetrics._io import batches, frames, reading
from fastmetrics._plan import keys as plan_keys
from tests import needs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TASK = {"truth": "y", "estimate": "y", "by": "k", "metrics": "mae"}
IDS = [uuid.UUID(int=1), uuid.UUID(int=2**127)]


def sizes(evaluation):
    return {row["segment"]: row["n_rows"] for row in evaluation.report().rows[1:]}


def write(folder, *columns):
    for index, keys in enumerate(columns):
        if isinstance(keys, str):
            (folder / f"{index}.csv").write_text(
                "y,k\n" + "".join(f"1,{k}\n" for k in keys.split("|"))
            )
        else:
            pq.write_table(pa.table({"y": [1] * len(keys), "k": keys}), folder / f"{index}.parquet")
    return folder


@pytest.mark.parametrize(
    "columns", [("1|2", "1.0"), ("1.0", "1|2"), ([1, 2], "1.0"), ("1.0|2", [1])]
)
def test_whole_floats_meet_their_integers(columns, tmp_path):
    assert sizes(fm.evaluate(write(tmp_path, *columns), **TASK)) == {1: 2, 2: 1}
    assert fm.evaluate(tmp_path, truth="y", score="y", query="k").report().rows[0]["n_queries"] == 2


def test_versions_stay_text(tmp_path):
    assert sizes(fm.evaluate(write(tmp_path, "1.0|2.0", "1.0"), **TASK)) == {"1.0": 2, "2.0": 1}
    assert len(sizes(fm.evaluate(write(tmp_path, "1.0|1.1", "1.10"), **TASK))) == 3


@pytest.mark.parametrize(
    "columns",
    [
        ("1", "1.0", "x"),
        ("03", [3]),
        ("true", "TRUE"),
        ("2026-03-01 12:00:00", "2026-03-01T12:00:00"),
        ("2026-03-01 00:00:00+00:00", "2026-03-01"),
    ],
)
def test_two_spellings_are_pointed_out(columns, tmp_path):
    write(tmp_path, *columns)
    for task in (TASK, {"truth": "y", "score": "y", "query": "k"}):
        with pytest.warns(UserWarning, match="count as two segments or queries"):
            fm.evaluate(tmp_path, **task)


@pytest.mark.parametrize("keyword", ["query", "resample"])
def test_times_beside_their_text_are_refused(keyword, tmp_path):
    write(tmp_path, [datetime.date(2026, 3, 1)], "2026-03-01")
    with pytest.raises(ValueError, match="0.parquet: column 'k' holds dates or times, but in"):
        fm.evaluate(tmp_path, truth="y", score="y", **{keyword: "k"})
    assert sizes(fm.evaluate(tmp_path, **TASK)) == {"2026-03-01": 2}


def test_folders_of_bools_add_to_a_table_of_bools(tmp_path):
    table = pa.table({"y": [1, 1], "k": [True, False]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["k"])
    assert sizes(fm.evaluate(tmp_path, **TASK) + fm.evaluate(table, **TASK)) == {False: 2, True: 2}


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["1", "NULL"], [1]), (["2026-03-01", "nan"], ["2026-03-01"]), (["DE", "NA"], ["DE", "NA"])],
)
def test_a_folder_that_spells_out_null(names, expected, tmp_path):
    for name in names:
        (tmp_path / f"k={name}").mkdir()
        (tmp_path / f"k={name}" / "a.csv").write_text("y\n1\n")
    assert list(sizes(fm.evaluate(tmp_path, **TASK, missing="drop"))) == expected


def test_null_partitions_as_the_libraries_write_and_read_them(tmp_path):
    duckdb.sql(
        f"copy (from (values (1, 7), (1, null)) t(y, k)) to '{tmp_path / 'd'}' "
        "(format parquet, partition_by k)"
    )
    pq.write_to_dataset(pa.table({"y": [1, 1], "k": [7, None]}), tmp_path / "a", ["k"])
    for data in (tmp_path / "d", tmp_path / "a", pq.read_table(tmp_path / "a")):
        assert sizes(fm.evaluate(data, **TASK, missing="drop")) == {7: 1}


def test_logical_types_of_parquet(tmp_path):
    table = pa.table({"y": [1], "k": [datetime.datetime(9999, 12, 31)]})
    pq.write_table(table, tmp_path / "a", use_deprecated_int96_timestamps=True, store_schema=False)
    assert sizes(fm.evaluate(tmp_path / "a", **TASK)) == {"9999-12-31": 1}
    needs.newer(pa, "17.", "reads a UUID as bytes")
    duckdb.sql(f"copy (select 1 y, '{IDS[1]}'::uuid k) to '{tmp_path / 'b'}' (format parquet)")
    assert sizes(fm.evaluate(tmp_path / "b", **TASK)) == {str(IDS[1]): 1}


@pytest.mark.slow
def test_periods_in_a_process_that_has_not_imported_pandas(tmp_path):
    pd.DataFrame({"y": [1], "k": pd.PeriodIndex(["2026-03"], freq="M")}).to_parquet(tmp_path / "a")
    line = "-m fastmetrics report a --truth y --estimate y --by k"
    assert b"2026-03" in subprocess.check_output([sys.executable, *line.split()], cwd=tmp_path)


def arrow(first, second, dtype=None):
    return pa.array([first, second, None, first], dtype)


def through_arrow(values):
    return pa.table(pd.DataFrame({"k": values}))["k"]


def columns_of_each_layout():
    """Yield a column whose rows are a, b, missing and a, with the names of a and b."""
    chunks = [pa.DictionaryArray.from_arrays([0, 1], names) for names in (["a", "b"], [None, "a"])]
    for column, names in [
        (pc.run_end_encode(arrow(1, 2)), [1, 2]),
        (pc.run_end_encode(arrow("a", "b")), ["a", "b"]),
        (pa.chunked_array(chunks), ["a", "b"]),
        (arrow("a", "b", pa.string_view()), ["a", "b"]),
        (arrow(1000, 1001, pa.time64("ns")), ["00:00:00.000001", "00:00:00.000001001"]),
        (arrow(0, 10**12, pa.timestamp("s")), ["1970-01-01", "33658-09-27T01:46:40.000000"]),
    ]:
        yield column, names
        yield pd.Series(pd.arrays.ArrowExtensionArray(column)), names
    if hasattr(pa, "uuid"):
        yield arrow(IDS[0].bytes, IDS[1].bytes, pa.uuid()), list(map(str, IDS))
    months = pd.PeriodIndex(["2026-01", "2026-02", None, "2026-01"], freq="M")
    yield through_arrow(months), ["2026-01", "2026-02"]
    yield through_arrow(pd.cut([1, 5, np.nan, 1], [0, 2, 9])), ["(0, 2]", "(2, 9]"]
    for large in (2, 2**100):
        yield pl.Series([1, large, None, 1], dtype=pl.Int128), [1, large]
    yield pl.Series([0, 1, None, 0]).cast(pl.Time), ["00:00:00", "00:00:00.000000001"]
    for missing in (None, np.nan):
        text = np.dtypes.StringDType(na_object=missing)
        yield np.array(["a", "b", missing, "a"], text), ["a", "b"]


@pytest.mark.parametrize(("column", "names"), list(columns_of_each_layout()))
def test_each_layout_with_a_missing_value(column, names):
    data, scored = {"y": np.ones(4), "k": column}, {"truth": "y", "score": "y", "missing": "drop"}
    assert sizes(fm.evaluate(data, **TASK, missing="drop")) == dict(zip(names, [2, 1], strict=True))
    assert fm.evaluate(data, **scored, resample="k").n_rows == 3
    assert fm.evaluate(data, **scored, query="k").report().rows[0]["n_queries"] == 2
    with pytest.raises(ValueError, match="row 2: column 'k' has a missing value"):
        fm.evaluate(data, **TASK)


def test_rare_layouts_in_the_functions():
    for column in (pc.run_end_encode(pa.array([1, 1, 2])), pl.Series([1, 1, 2], dtype=pl.Int128)):
        assert (fm.accuracy_score(column, [1, 1, 2]), fm.max_error(column, [1, 1, 2])) == (1, 0)
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    with pytest.raises(ValueError, match="y_true has values of several types"):
        fm.accuracy_score(union, [1])


def test_a_long_dictionary_is_converted_once(tmp_path, monkeypatch):
    names = [f"user{i}" for i in range(200_000)]
    frame = pd.DataFrame({"y": 1.0, "k": pd.Categorical.from_codes(np.arange(6000), names)})
    frame.to_feather(tmp_path / "a", chunksize=100)
    calls = []
    for module in (frames, reading):
        monkeypatch.setattr(
            module, "make_batch", lambda *a: calls.append(1) or batches.make_batch(*a)
        )
    for data in (tmp_path / "a", pa.table(frame).to_reader(100)):
        assert len(sizes(fm.evaluate(data, **TASK))) == 6000
    assert len(calls) == 2


@pytest.mark.parametrize("make", [pa.table, pl.from_pandas, lambda frame: frame.astype(object)])
def test_too_many_text_keys_are_refused_before_they_are_converted(make, monkeypatch):
    def table(n_keys):
        return make(pd.DataFrame({"y": 1, "k": [f"user{i % n_keys}" for i in range(3000)]}))

    monkeypatch.setattr(groups, "MAX_SEGMENTS", 2000)
    assert len(sizes(fm.evaluate(table(2000), **TASK))) == 2000
    monkeypatch.setattr(plan_keys, "read_keys", None)
    with pytest.raises(ValueError, match="more than 2,000 segments"):
        fm.evaluate(table(2001), **TASK)


@pytest.mark.parametrize("kind", ["csv", "parquet", "feather"])
def test_the_keys_of_files_are_counted_once_they_are_many(kind, tmp_path, monkeypatch):
    def write_part(start, stop):
        frame = pd.DataFrame({"y": 1, "k": [f"user{i}" for i in range(start, stop)]})
        getattr(frame, f"to_{kind}")(tmp_path / f"{start:04}")

    monkeypatch.setattr(groups, "MAX_SEGMENTS", 2000)
    for start in range(0, 2000, 100):
        write_part(start, start + 100)
    assert len(sizes(fm.evaluate(tmp_path, **TASK))) == 2000
    write_part(2000, 2001)
    calls = []
    monkeypatch.setattr(reading, "make_batch", lambda *a: calls.append(1) or batches.make_batch(*a))
    with pytest.raises(ValueError, match="more than 2,000 segments"):
        fm.evaluate(tmp_path, **TASK)
    assert len(calls) == 3
