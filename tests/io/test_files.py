"""Files as programs and people save them."""

import bz2
import gzip
import json
import lzma
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from fastmetrics._io import text_files
from tests.tables.test_evaluate import FRAME, TASKS, assert_same_report

CLEAN = "label,p,city,note\n1,0.25,Köln,x\n0,0.5,Köln,y\n1,1234.5,NA,z\n0,-0.125,NA,w\n"
SEMICOLONS = CLEAN.replace(",", ";")
R_TABLE = (  # as R 4.2 writes it
    '"label" "p" "city" "note"\n"1" 1 0.25 "Köln" "x\\""\n"2" 0 0.5 "Köln" "y"\n'
    '"3" 1 1234.5 "NA" "z"\n"4" 0 -0.125 "NA" "w"\n'
)
VARIANTS = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "title": "Scores; week 3, final\n\n" + CLEAN,
    "empty rows": CLEAN.replace("x\n", "x\n\n,,,\n  \n") + "\n\n",
    "spaces and case": CLEAN.replace("label,p", " Label , P").replace(",", " , "),
    "words": CLEAN.replace("\n1,", "\nTRUE,", 1).replace("\n1,", "\nyes,").replace("\n0,", "\nNo,"),
    "floats": CLEAN.replace("\n1,", "\n1.0,", 1),
    "a line break in a field": CLEAN.replace(",w", ',"w,\nv"'),
    "quotes after spaces": CLEAN.replace(",Köln", ', "Köln"', 1),
    "a header that starts as bzip2 does": "BZh1," + CLEAN.replace("\n", "\nx,", 4),
    "a field that ends in a backslash": '"a","b",' + CLEAN.replace("\n", '\n"c:\\","1,2",', 4),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode("utf-16")),
    "two encodings": CLEAN.encode().replace("ö".encode(), "ö".encode("cp1252"), 1),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "write.table": R_TABLE,
    "write.table with commas": R_TABLE.replace(" ", ","),
    "write.table with tabs and no quotes": R_TABLE.replace('\\"', "")
    .replace('"', "")
    .replace(" ", "\t"),
}

POOLS = []  # a pool must outlive its buffers


def evaluate(tmp_path, content, **task):
    (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
    return fm.evaluate(tmp_path / "data", **(task or {"truth": "label", "score": "p"}))


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_of_a_csv_file(variant, tmp_path):
    table = {
        "label": [1, 0, 1, 0],
        "p": [0.25, 0.5, 1234.5, -0.125],
        "city": ["Köln", "Köln", "NA", "NA"],
    }
    for task, content in [({"score": "p"}, fm.Ranking.roc_curve), ({"predicted": "label"}, str)]:
        ours = evaluate(tmp_path, VARIANTS[variant], truth="label", by="city", **task)
        expected = fm.evaluate(table, truth="label", by="city", **task)
        np.testing.assert_equal(content(ours.state()), content(expected.state()))
        assert_same_report(ours, expected)


def write_stream(frame, path):
    with pa.ipc.new_stream(path, pa.table(frame).schema) as writer:
        writer.write_table(pa.table(frame), 100)


def write_hive(frame, path):
    frame.to_parquet(path, partition_cols=["shop", "label", "class"])
    (path / "_SUCCESS").touch()
    (path / ".part-0.crc").write_text("checksum")


WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=100),
    "hive": write_hive,
    "feather": pd.DataFrame.to_feather,
    "stream": write_stream,
    "csv": pd.DataFrame.to_csv,
    "jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, double_precision=15
    ),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_formats(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "CHUNK_BYTES", 4096)
    WRITERS[kind](FRAME, tmp_path / "data")
    for task in TASKS:
        expected = fm.evaluate(FRAME, by=["shop", "call"], **task)
        assert_same_report(
            fm.evaluate(str(tmp_path / "da*"), by=["shop", "call"], **task), expected
        )


def test_a_column_that_starts_like_integers(tmp_path):
    content = "label,p\n" + "0,0\n1,1\n" * 600_000 + "1,-0.5\n"
    assert evaluate(tmp_path, content).state().roc_auc() == 600_000 / 600_001
    with pytest.warns(UserWarning, match="read as text"):
        state = evaluate(
            tmp_path, content.replace("-0.5", "B"), truth="label", predicted="p"
        ).state()
    assert state.labels.tolist() == ["0", "1", "B"]


def test_json_whose_types_vary(tmp_path):
    content = (
        '\ufeff{"Label": true, "p": 1}\r\n\r\n{"Label": 0, "p": "0.5"}\r\n{"p": 0.25, "Label": 1.0}'
    )
    assert evaluate(tmp_path, content).state().roc_auc() == 0.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "title\nlabel,p\n1,0.5\n\n \n0,high\n",
            "row 6: column 'p' has 'high' in place of a number",
        ),
        ("label,p\n1,0.5\n0,\n", "row 3: column 'p' has a missing value"),
        ("id,label,p\n1,1,0.5\n2,,\n", "row 3: column '.*' has a missing value"),
        ("label,p\n1,inf\n", "row 2: column 'p' has an infinite value"),
        ("label,p\n0,1\n2,1\n", r"row 3: column 'label' has a label \(2\)"),
        ("label,p\n0.5,1\n", "row 2: column 'label' has a continuous value"),
        ("label;p\n1;1.234\n", "row 2: column 'p' has an ambiguous number"),
        ('label,p\n1,"1,234"\n', "row 2: column 'p' has an ambiguous number"),
        ("label;p\n1;0,5\n0;0.5\n", "row 3: column 'p' has '0.5'"),
        ("label,p\n1,0,5\n", "row 2: there are 3 fields"),
        ("id,label,p\n1,1,0,5\n2,0,0,7\n", "row 2: there are 4 fields"),
        ("id;label;p\n1;1;5;\n2;0;7;\n", "row 2: there are 4 fields"),
        ("label,p\n1,1\nlabel,p\n", "row 3: column 'label' has a label"),
        ("id\tlabel\tp\na\t1\t0\t5\nb\t0\t1\t7\n", "row 2: there are 4 fields"),
        ('"id","label","p"\n"a",1,0,5\n"b",0,1,7\n', "row 2: there are 4 fields"),
        ('label,p,note\n1,1,"open\n0,2,x\n', "row 2: a quote opens"),
        ("label,p,P,p\n1,1,1,0\n", "2 columns that could be 'p'"),
        ("label;prob\n1;1\n", "no column 'p'; its columns are 'label', 'prob'"),
        ("label,p\n", "no rows"),
        ("", "is empty"),
        ('{"label": 1, "p": 1}\n\n{"label": 0}\n', "row 3: column 'p' has a missing value"),
        ('{"label": 1, "p": 1}\n{"label": 0, "p"\n', "row 2: expected one JSON object"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot read"),
    ],
)
def test_bad_files_are_located(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        evaluate(tmp_path, content)


@pytest.mark.parametrize("size", [0, 2, 500])
def test_a_corrupt_file_stops_a_folder(size, tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:size])
    with pytest.raises(ValueError, match="cannot read .*b.parquet"):
        fm.evaluate(tmp_path, truth="label", score="score")


def test_a_file_cannot_count_twice(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="twice"):
        fm.evaluate([tmp_path, tmp_path / "a.parquet"], truth="label", score="score")


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl"])
def test_a_column_comes_before_a_folder_of_its_name(kind, tmp_path):
    folder = tmp_path / "score=0.3" / "day=mon"
    folder.mkdir(parents=True)
    WRITERS[kind](FRAME, folder / "data")
    task = {"truth": "label", "score": "score", "by": "day"}
    assert_same_report(fm.evaluate(tmp_path, **task), fm.evaluate(FRAME.assign(day="mon"), **task))


def test_globs_respect_markers(tmp_path):
    for folder in ("day=1", "_temporary"):
        (tmp_path / folder).mkdir()
        FRAME.to_parquet(tmp_path / folder / "a.parquet")
    assert fm.evaluate(tmp_path / "**" / "*.parquet", truth="label", score="score").n_rows == 600
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta table"):
        fm.evaluate(tmp_path / "*", truth="label", score="score")


def test_typed_files_keep_their_values(tmp_path):
    times = pd.to_datetime(["2024-01-01 11:00"] * 2).tz_localize("Europe/Berlin")
    frame = pd.DataFrame(
        {"y": ["NA", "EU"], "p": [1, 2], "t": times, "flag": [True, False], "q": True}
    )
    frame.to_parquet(tmp_path / "hive", partition_cols=["flag"])
    for task in (
        {"truth": "y", "score": "p", "pos_label": "EU"},
        {"truth": "flag", "predicted": "q"},
    ):
        assert_same_report(*(fm.evaluate(data, by="t", **task) for data in (tmp_path, frame)))


@pytest.mark.parametrize("name", ["€", "£5", "São", "Œuf", "½"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_late_letter_is_decoded(name, encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "CHUNK_BYTES", 64)
    for content in (
        "y,s\n" + "1,a\n" * 99 + f"1,{name}\n",
        '{"y": 1, "s": "a"}\n' * 99 + f'{{"y": 1, "s": "{name}"}}',
    ):
        ours = evaluate(tmp_path, content.encode(encoding), truth="y", estimate="y", by="s")
        assert ours.state(segment=name).n_rows == 1


@pytest.mark.parametrize("kind", ["stream", "parquet", "feather"])
def test_files_joined_end_to_end_give_all_rows_or_an_error(kind, tmp_path):
    frames = FRAME[:300], FRAME[300:].reset_index(drop=True)
    for name, frame in zip("ab", frames, strict=True):
        WRITERS[kind](frame, tmp_path / name)
    joined = (tmp_path / "a").read_bytes() + (tmp_path / "b").read_bytes()
    if kind == "stream":
        assert_same_report(evaluate(tmp_path, joined, **TASKS[0]), fm.evaluate(FRAME, **TASKS[0]))
        joined += b"and more"
    with pytest.raises(ValueError, match="cannot read" if kind == "stream" else "joined end to"):
        evaluate(tmp_path, joined, **TASKS[0])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Binary])
def test_string_views(dtype, tmp_path):
    frame = pl.DataFrame({"y": [0, 1, 1, 0], "p": [0.1, None, 0.7, 0.2], "s": [*"aab", None]})
    frame.with_columns(pl.col("s").cast(dtype)).write_ipc(tmp_path / "data")
    task = {"truth": "y", "score": "p", "by": "s", "missing": "drop"}
    for data in (tmp_path / "data", pa.ipc.open_file(tmp_path / "data").read_all()):
        assert_same_report(fm.evaluate(data, **task), fm.evaluate(frame, **task))


def test_chunked_dictionaries(tmp_path):
    for letter in "ab":
        names = pd.Categorical([f"{letter}{i}" for i in range(100)])
        pd.DataFrame({"y": 1, "s": names}).to_parquet(tmp_path / f"{letter}.parquet")
    report = fm.evaluate(pq.read_table(tmp_path), truth="y", estimate="y", by="s").report()
    assert [row["n_rows"] for row in report.rows] == [200] + [1] * 200


def test_strings_stored_as_binary(tmp_path):
    table = pa.table({"y": ["0", "1"], "p": [0.1, 0.2], "s": ["0", "ö"]})
    binary = pa.schema({"y": pa.binary(), "p": pa.float64(), "s": pa.binary()})
    pq.write_table(table, tmp_path / "text")
    pq.write_table(table.cast(binary), tmp_path / "binary")
    for task in ({"score": "p", "by": "s"}, {"predicted": "s"}):
        reports = (fm.evaluate(tmp_path / name, truth="y", **task) for name in ("binary", "text"))
        assert_same_report(*reports)


@pytest.mark.parametrize("last", [1, "1"], ids=["steady types", "line by line"])
def test_unused_json_fields_are_not_built(last, tmp_path):
    rows = [{"label": i % 2, "p": i, "features": {f"f{i}": 1}} for i in range(8000)]
    content = "\n".join(map(json.dumps, [*rows, {"label": 1, "p": last}]))
    evaluate(tmp_path, '{"label": 1, "p": "1"}')  # so that imports are not counted
    default = pa.default_memory_pool()
    POOLS.append(pa.proxy_memory_pool(default))
    pa.set_memory_pool(POOLS[-1])
    tracemalloc.start()
    try:
        assert evaluate(tmp_path, content).n_rows == 8001
        assert POOLS[-1].max_memory() + tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(default)


def test_json_objects_over_several_lines(tmp_path):
    content = "\n".join(json.dumps({"Label": i, "p": i}, indent=2) for i in (0, 1))
    assert evaluate(tmp_path, content).n_rows == 2


@pytest.mark.parametrize("again", ["y,p", '\ufeff"y",p', " Y , P ", "p,y"])
@pytest.mark.parametrize("predicted", ["y", "p"])
def test_a_second_header_is_no_class(again, predicted, tmp_path):
    task = {"truth": "y", "predicted": predicted}
    with pytest.raises(ValueError, match="row 4: the header stands here again"):
        evaluate(tmp_path, f"y,p\na,b\n\n{again}\na,a\n", **task)
    assert evaluate(tmp_path, "y,p\ny,n\nn,n\n", **task).n_rows == 2


def test_an_empty_file_cannot_hide_the_one_before_it(tmp_path):
    FRAME.to_parquet(tmp_path / "a")
    pq.ParquetWriter(tmp_path / "b", pa.table(FRAME).schema).close()
    joined = (tmp_path / "a").read_bytes() + (tmp_path / "b").read_bytes()
    with pytest.raises(ValueError, match="joined end to"):
        evaluate(tmp_path, joined, **TASKS[0])
