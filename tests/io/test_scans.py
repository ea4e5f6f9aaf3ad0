"""Tables that are read on demand."""

import deltalake
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from fastmetrics._io import runs, scans
from tests.tables import test_registry
from tests.tables.test_evaluate import FRAME, TASKS, assert_same_report


def delta(path):
    deltalake.write_deltalake(path.parent / "delta", pq.read_table(path).slice(0, 5))
    deltalake.write_deltalake(path.parent / "delta", pq.read_table(path), mode="overwrite")
    return deltalake.DeltaTable(path.parent / "delta")


SCANS = {
    "dataset": ds.dataset,
    "scanner": lambda path: ds.dataset(path).scanner(),
    "delta": delta,
    "duckdb": lambda path: duckdb.read_parquet(str(path)),
    "polars": pl.scan_parquet,
}


@pytest.fixture(params=SCANS)
def scanned(request, tmp_path, monkeypatch):
    monkeypatch.setattr(scans, "_ROWS", 100)
    monkeypatch.setattr(runs, "_JOINED_BYTES", 4000)

    def scanned(frame):
        frame.to_parquet(tmp_path / "a.parquet", row_group_size=70)
        return SCANS[request.param](tmp_path / "a.parquet")

    return scanned


def test_a_scan_equals_its_frame(scanned):
    frame = FRAME.assign(**{'Shop "n".1': FRAME["shop"].mask(FRAME.index % 7 == 0)})
    data = scanned(frame)
    for task in TASKS:
        task = task | {"by": 'shop "n".1', "missing": "drop"}
        assert_same_report(fm.evaluate(data, **task), fm.evaluate(frame, **task))
    with pytest.raises(ValueError, match="no column 'y'; its columns are .*'rough'"):
        fm.evaluate(data, truth="y", score="score")


def test_patterns_and_queries(scanned):
    data = scanned(frame := test_registry.FRAME)
    for kind in ("probabilities", "query"):
        task = test_registry.task_for(kind, weighted=False)
        assert_same_report(fm.evaluate(data, **task), fm.evaluate(frame, **task))


def test_unused_columns_are_never_made(tmp_path):
    table, task = pa.table(FRAME[["label", "score", "value"]]), {"truth": "label", "score": "score"}
    pq.write_table(table, path := tmp_path / "a.parquet")
    relation = duckdb.sql(f"select *, error('made' || label) as x from '{path}'")
    lazy = pl.scan_parquet(path).with_columns(x=(pl.col("score") + 1e9).cast(pl.Int8))
    start, content = (
        pq.read_metadata(path).row_group(0).column(2).dictionary_page_offset,
        path.read_bytes(),
    )
    (tmp_path / "torn.parquet").write_bytes(content[:start] + b"\xff" * 99 + content[start + 99 :])
    for data, broken in [
        (relation, "x"),
        (lazy, "x"),
        (ds.dataset(tmp_path / "torn.parquet"), "value"),
    ]:
        assert fm.evaluate(data, **task).n_rows == len(FRAME)
        with pytest.raises(Exception, match="made|conversion|thrift"):
            fm.evaluate(data, truth="label", score=broken)


def test_filters_are_kept():
    task, wanted = {"truth": "label", "score": "score"}, ds.field("shop") == "a"
    dataset = ds.dataset(pa.table(FRAME))
    for data in (
        dataset.filter(wanted),
        dataset.scanner(filter=wanted),
        duckdb.from_arrow(pa.table(FRAME)).filter("shop = 'a'"),
    ):
        assert_same_report(fm.evaluate(data, **task), fm.evaluate(FRAME[FRAME.shop == "a"], **task))


@pytest.mark.parametrize("name", ["^p.*$", "*"])
def test_a_lazy_frame_takes_no_name_as_a_pattern(name):
    frame = pl.DataFrame({"y": [0, 1], "p": [0.9, 0.1], name: [0.1, 0.9]})
    assert fm.evaluate(frame.lazy(), truth="y", score=name).state().roc_auc() == 1
