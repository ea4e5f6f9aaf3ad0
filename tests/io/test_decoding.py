"""How a file is cut up and decoded changes no result, and neither do the threads."""

import json
import pickle
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from fastmetrics._io import row_groups, text_files
from fastmetrics._kernels import quotes
from tests.registry import assert_close, make_data

DATA = make_data(6000)
SHOPS = np.array(["a", "b\nc", 'd"e', "f,g"])[DATA["class"]]
TABLE = pa.table({name: DATA[name] for name in ("label", "score", "weight")} | {"shop": SHOPS})
TASK = {"truth": "label", "score": "score", "weight": "weight", "by": "shop"}


def write_ipc(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 70)


WRITERS = {
    "small row groups": lambda table, path: pq.write_table(table, path, 130),
    "one large row group": pq.write_table,
    "no dictionary": lambda table, path: pq.write_table(table, path, 900, use_dictionary=False),
    "differences": lambda table, path: pq.write_table(
        table, path, use_dictionary=False, column_encoding={"shop": "DELTA_BYTE_ARRAY"}
    ),
    "IPC": write_ipc,
    "CSV": pa.csv.write_csv,
    "JSON": lambda table, path: path.write_text("\n".join(map(json.dumps, table.to_pylist()))),
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(text_files, "CHUNK_BYTES", 5000)
    monkeypatch.setattr(row_groups, "_ROWS", 500)
    monkeypatch.setattr(row_groups, "_MOST_ROWS", 1000)
    yield
    fm.set_num_threads(None)


@pytest.mark.parametrize("writer", WRITERS)
def test_the_same_bits_on_any_threads(writer, tmp_path):
    for index in range(3):
        WRITERS[writer](TABLE.slice(2000 * index, 2000), tmp_path / str(index))
    saved = set()
    for n_threads in (1, 2, 7):
        fm.set_num_threads(n_threads)
        saved.add(pickle.dumps(found := fm.evaluate(tmp_path, **TASK)))
    assert len(saved) == 1
    columns, expected = (e.report().columns for e in (found, fm.evaluate(TABLE, **TASK)))
    assert [row["segment"] for row in found.report().rows] == [None, *np.unique(SHOPS)]
    for name in ("n_rows", "roc_auc", "f1"):
        assert_close(columns[name], expected[name])


@pytest.mark.parametrize("writer", WRITERS)
def test_the_first_fault_is_the_one_named(writer, tmp_path):
    fm.set_num_threads(7)
    weights = np.where(np.arange(6000) >= 4321, -1, DATA["weight"])
    WRITERS[writer](TABLE.set_column(2, "weight", [weights]), tmp_path / "a")
    (tmp_path / "b").write_bytes(b"PAR1 and nothing more")
    row = 4321 + {"CSV": 2, "JSON": 1}.get(writer, 0)
    with pytest.raises(ValueError, match=f"a, row {row}: column 'weight' has a negative"):
        fm.evaluate(tmp_path, **TASK)


@pytest.mark.parametrize("labels", ["01", "09", "ab", "0 ", "1"])
def test_labels_of_one_byte(labels, tmp_path):
    pairs = list(product(labels, repeat=2)) * 3
    (tmp_path / "a.csv").write_text("y,p,x\n" + "".join(f"{y},{p},x\n" for y, p in pairs))
    found = fm.evaluate(tmp_path, truth="y", predicted="p", missing="drop")
    n_labels = len(labels.strip())
    np.testing.assert_array_equal(found.state().matrix(), np.full((n_labels, n_labels), 3))


def test_the_quick_look_at_quotes_agrees_with_the_scan():
    random, n_plain = np.random.default_rng(0), 0
    for _ in range(20_000):
        text = b"a,\n" * random.choice([0, 680]) + bytes(
            random.choice(list(b'aa,,""\n\r'), 9).tolist()
        )
        if quotes.close_in_their_lines(memoryview(text), ord(",")):
            n_plain += b'"' in text
            _, end, n_records, stray, _, swallowing = quotes.scan(text, ord(","), 1, False, True)
            assert (end, n_records, stray, swallowing) == (
                len(text),
                len(text.splitlines()),
                False,
                [],
            )
    assert n_plain > 500


def test_an_ipc_file_that_was_cut_short_is_named_as_such(tmp_path):
    table, path = pa.table({"y": [0, 1] * 500, "p": [0.25, 0.5] * 500}), tmp_path / "cut.arrow"
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write(table)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="cut.arrow: it lacks its footer"):
        fm.evaluate(path, truth="y", score="p")
