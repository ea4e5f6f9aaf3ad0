"""Text keys that stay in Arrow, against Python's own strings."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from fastmetrics._inputs.texts import Texts, number_strings
from fastmetrics._io.units import hash_strings
from fastmetrics._kernels import units

RANDOM = np.random.default_rng(0)
PIECES = ["", "a", "aa", "\0", "é", "z" * 7, "z" * 8, "customer-", "\U0001f600", "\uffff", "7"]
WORDS = sorted({"".join(RANDOM.choice(np.array(PIECES, object), k % 9)) for k in range(20_000)})
ORDERS = {
    "shuffled": RANDOM.integers(0, len(WORDS), 300_000),
    "runs": np.arange(len(WORDS)).repeat(RANDOM.integers(1, 50, len(WORDS))),
    "long runs": RANDOM.integers(0, 40, 100).repeat(3000),
}
TASK = {"truth": "y", "estimate": "e", "by": "id", "metrics": "mae"}


@pytest.mark.parametrize("dtype", [pa.string(), pa.large_string(), pa.string_view()])
@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_each_layout_is_numbered_and_hashed(dtype, order):
    words = [WORDS[i] for i in order]
    array = pa.array(words, dtype)
    for column in (
        array,
        pa.chunked_array([array[:5], array[5:5], array[5:70_001], array[70_001:]]),
    ):
        codes, values = number_strings(column)
        names = [value.decode() for value in values.to_pylist()]
        assert names == list(dict.fromkeys(words))
        assert np.array_equal(np.array(names, object)[codes], np.array(words, object))
        assert np.array_equal(hash_strings(column, np.uint8), units.of_objects(WORDS)[order])


def test_a_run_ends_where_only_the_bytes_go_on():
    words = ["ab", "ab", "abab", "ab", "a", "b", "", "", "ab"] + ["ab"] * 99 + ["abab"] * 99
    codes, values = number_strings(pa.array(words))
    assert [own.decode() for own in values.take(codes).to_pylist()] == words


def test_the_order_is_pythons():
    words = [WORDS[i] for i in ORDERS["shuffled"][:50_000]] + ["x" * 100_000 + c for c in "ba"]
    distinct, places = Texts(pa.array(words, pa.large_string())).in_order()
    assert list(distinct) == sorted(set(words))
    assert distinct.take(places).tolist() == words


def test_offsets_that_leave_their_buffer_are_refused():
    buffers = [None, pa.py_buffer(np.array([0, 99, 2], np.int32)), pa.py_buffer(b"ab")]
    with pytest.raises(IndexError, match="outside its buffer"):
        number_strings(pa.Array.from_buffers(pa.string(), 2, buffers))


def in_files(write, suffix):
    def source(table, folder):
        for index, start in enumerate(range(0, len(table), 4000)):
            write(table[start : start + 4000], folder / f"{index}.{suffix}")
        return folder

    return source


SOURCES = {
    "arrow": lambda table, _: table,
    "dictionary": lambda table, _: table.set_column(0, "id", table["id"].dictionary_encode()),
    "binary": lambda table, _: table.set_column(0, "id", table["id"].cast(pa.binary())),
    "stream": lambda table, _: table.to_reader(1500),
    "polars": lambda table, _: pl.from_arrow(table),
    "pandas": lambda table, _: table.to_pandas(),
    "objects": lambda table, _: table.to_pydict(),
    "parquet": in_files(pq.write_table, "parquet"),
    "csv": in_files(pa.csv.write_csv, "csv"),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_many_ids_give_one_report_from_every_source(source, tmp_path_factory):
    ids = [f"id {i}" for i in np.random.default_rng(1).integers(0, 3000, 10_000)]
    frame = pd.DataFrame({"id": ids, "y": 0, "e": np.arange(len(ids))})
    expected = frame.groupby("id")["e"].mean()
    data = source(pa.table(frame.to_dict("list")), tmp_path_factory.mktemp("data"))
    evaluation = fm.evaluate(data, **TASK)
    fm.save(evaluation, path := tmp_path_factory.mktemp("saved") / "a.fm")
    few = fm.evaluate({"id": ids[:1], "y": [0], "e": [expected[ids[0]]]}, **TASK)
    for own in (evaluation, fm.load(path) + evaluation, evaluation + few):
        report = own.report()
        for table in (report.to_arrow(), report.to_polars(), report.to_pandas()):
            assert pa.table(table)["id"].to_pylist() == [None, *expected.index]
        assert report.columns["mae"][1:] == pytest.approx(expected.to_numpy())
        assert b"pyarrow" not in (saved := pickle.dumps(report)) and b"Texts" not in saved
        assert pickle.loads(saved).rows == report.rows


@pytest.mark.parametrize(("other", "n_warnings"), [("007", 1), ("008", 0)])
def test_twins_among_many_ids_are_warned_of(other, n_warnings):
    ids = ["7", *(f"id {i}" for i in range(2000))]
    parts = (
        pa.table({"id": own, "y": [0] * len(own), "e": [1] * len(own)})
        for own in (ids, [other, "x"])
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sum(fm.evaluate(part, **TASK) for part in parts).report()
    assert ["'7' and '007' count as two" in str(w.message) for w in caught] == [True] * n_warnings
