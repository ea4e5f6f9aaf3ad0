"""Files as other tools write them: whole-file formats, nested fields, copies and side files."""

import gzip
import io
import json
import pickle
import zipfile

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import fastmetrics as fm
from fastmetrics._io import whole_files

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "y": RANDOM.integers(0, 2, 60),
        "p": RANDOM.integers(1, 10**14, 60) / 1e14,
        "shop": RANDOM.choice(["Zürich", 'a, "b"', "007"], 60),
        "size": RANDOM.integers(1, 3, 60),
        "day": np.datetime64("2026-03-01", "s") + RANDOM.integers(0, 3, 60) * 86400,
    }
)
TASK = {"truth": "y", "score": "p", "metrics": "log_loss"}


def rows(data, **more):
    return fm.evaluate(data, **TASK | more).report().rows


def arrays(frame):
    return {name: np.asarray(own, str if name == "shop" else None) for name, own in frame.items()}


def with_cover(frame, path):
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        pd.DataFrame({"notes": ["none"]}).to_excel(writer, sheet_name="cover")
        frame.to_excel(writer, sheet_name="scores", startrow=3, startcol=2)


WRITERS = {
    "pandas.json": lambda f, to: f.to_json(
        to, orient="records", double_precision=15, date_format="iso", indent=2
    ),
    "polars.json": lambda f, to: pl.from_pandas(f).write_json(to),
    "duckdb.json.gz": lambda f, to: duckdb.from_arrow(pa.table(f)).query(
        "t", f"copy t to '{to}' (format json, array)"
    ),
    "openpyxl.xlsx": lambda f, to: f.to_excel(to, engine="openpyxl"),
    "xlsxwriter.xlsx": lambda f, to: f.to_excel(to, engine="xlsxwriter", index=False),
    "cover.xlsx": with_cover,
    "plain.npz": lambda f, to: np.savez(to, **arrays(f), unused=np.array([{}])),
    "packed.npz": lambda f, to: np.savez_compressed(
        to, **arrays(f) | {"p": f[["p"]].to_numpy(">f8")}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_what_its_frame_does(name, tmp_path):
    WRITERS[name](FRAME, tmp_path / name)
    by = ["shop", "size", "day:day"]
    assert rows(tmp_path / name, by=by) == rows(FRAME, by=by)


@pytest.mark.parametrize(
    ("name", "row"), [("polars.json", 8), ("cover.xlsx", 12), ("plain.npz", 7)]
)
def test_an_error_has_the_row_that_the_user_sees(name, row, tmp_path):
    WRITERS[name](FRAME.assign(p=FRAME["p"].mask(FRAME.index == 7)), tmp_path / name)
    with pytest.raises(ValueError, match=f"row {row}: column 'p' has a missing value"):
        rows(tmp_path / name)


def test_a_matrix_of_an_npz_holds_the_classes(tmp_path):
    data = {"y": np.array([0, 2, 1]), "out": np.asfortranarray(RANDOM.normal(size=(3, 3)), "f4")}
    np.savez(tmp_path / "a.npz", **data)
    task = {"truth": "y", "logits": "out", "metrics": "log_loss"}
    found, expected = (fm.evaluate(own, **task).report() for own in (tmp_path / "a.npz", data))
    assert found.rows[0] == expected.rows[0]


def saved(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def zipped(file, **members):
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def workbook(file, *sheets, far_cell=False):
    book = openpyxl.Workbook()
    for lines in sheets:
        sheet = book.create_sheet()
        for line in lines:
            sheet.append(line)
    if far_cell:
        sheet["XFD1048576"] = 1
    book.save(file)


SHEET = [["y", "p"], [1, 0.5]]
REFUSED = {
    "not one valid JSON array": b'[{"y": 1, "p": 1},',
    "row 2: expected an array of JSON objects": b'[{"y": 1, "p": 1}, 3]',
    "has no rows": b"[]",
    "several sheets, 'Sheet1', 'Sheet2'": saved(workbook, SHEET, SHEET),
    "row 2: column 'p' has .*#DIV/0!": saved(workbook, [SHEET[0], [1, "#DIV/0!"]]),
    "a total row": saved(pl.from_pandas(FRAME).write_excel, column_totals=True),
    "never calculated": saved(FRAME.assign(p="=1/2").to_excel, engine="xlsxwriter"),
    "has formulas": saved(workbook, [SHEET[0], [1, "=1/2"]]),
    "unpacks to more than": saved(workbook, SHEET, far_cell=True),
    "cannot read": saved(workbook, SHEET)[:-100],
    "cannot read .*a: ": saved(zipped, **{"xl/workbook.xml": "<"}),
    "is a zip archive; unpack it": saved(zipped, **{"a.csv": "y,p"}),
    r"'y' .*astype\(str\)": saved(np.savez, y=np.array([1], object), p=[0.5]),
    "differ in length": saved(np.savez, y=[1], p=[0.5, 0.5]),
    r"the shape \(\)": saved(np.savez, y=1, p=[0.5]),
    "numpy.savez": saved(np.save, [1]),
    "is a pickle": pickle.dumps(FRAME),
    "could be 'p', and they differ in row 3": b"y,p,p\n0,.2,.2\n1,.7,.8\n",
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_is_refused(words, tmp_path):
    (tmp_path / "a").write_bytes(REFUSED[words])
    with pytest.raises(ValueError, match=words):
        rows(tmp_path / "a")


@pytest.mark.parametrize("name", ["duckdb.json.gz", "openpyxl.xlsx", "packed.npz"])
def test_the_unpacked_size_has_a_limit(name, tmp_path, monkeypatch):
    WRITERS[name](FRAME, tmp_path / name)
    monkeypatch.setattr(whole_files, "MAX_TEXT_BYTES", 2000)
    monkeypatch.setattr(whole_files, "MAX_ARRAY_BYTES", 2000)
    with pytest.raises(ValueError, match="unpacks to more than"):
        rows(tmp_path / name)


def test_a_header_in_brackets_is_no_json(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(b"[id],y,p\n1,1,0.5\n"))
    assert rows(tmp_path / "a")[0]["n_rows"] == 1


NESTED = [
    {"y": 1, "doc": {"topic": "x", "out": {"p": 0.9}, "a": 1}, "doc.a": 5},
    {"y": 0, "doc": {"topic": "z", "out": {"p": 0.2}, "a": 2}, "doc.a": 5},
    {"y": 0, "doc": None, "doc.a": 5},
]
NESTING = {
    "jsonl": lambda to: to.write_text("\n".join(map(json.dumps, NESTED))),
    "json": lambda to: to.write_text(json.dumps(NESTED)),
    "parquet": lambda to: pq.write_table(pa.Table.from_pylist(NESTED), to),
    "arrow": lambda to: pa.feather.write_feather(pa.Table.from_pylist(NESTED), to),
}


@pytest.mark.parametrize("suffix", NESTING)
def test_a_dotted_name_reaches_inside(suffix, tmp_path):
    NESTING[suffix](path := tmp_path / f"a.{suffix}")
    report = fm.evaluate(
        path, value="doc.out.p", by=["doc.topic", "doc.a"], missing="drop"
    ).report()
    assert [(row["segment"], row["mean"]) for row in report.rows[1:]] == [
        (["x", 5], 0.9),
        (["z", 5], 0.2),
    ]
    assert report.dropped_rows == 1
    with pytest.raises(ValueError, match="no column 'doc.topics'.*'doc.topic'"):
        fm.evaluate(path, value="y", by="doc.topics")


def test_equal_copies_of_a_column_are_one(tmp_path):
    twice = FRAME[["y", "p", "p"]]
    twice.to_csv(tmp_path / "a.csv")
    table = pa.Table.from_arrays([pa.array(FRAME[name]) for name in "ypp"], [*"ypp"])
    assert rows(tmp_path / "a.csv") == rows(twice) == rows(table) == rows(FRAME)
    with pytest.raises(ValueError, match="2 columns that could be 'p'"):
        rows(FRAME[["y", "p", "size"]].set_axis([*"ypp"], axis=1))


LAYOUTS = {
    ".pred_*": {".pred_class": ["a", "b"], ".pred_a": [0.8, 0.4], ".pred_b": [0.2, 0.6]},
    "p*": {"predict": ["a", "b"], "pa": [0.8, 0.4], "pb": [0.2, 0.6]},
    "prediction_*": {
        "prediction_a": [0.8, 0.4],
        "prediction_b": [0.2, 0.6],
        "prediction_label": ["a", None],
    },
}


@pytest.mark.parametrize("pattern", LAYOUTS)
def test_a_column_of_text_is_no_class(pattern, tmp_path):
    frame = pd.DataFrame(LAYOUTS[pattern] | {"y": ["a", "b"]})
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.json", orient="records")
    for data in (frame, pa.table(frame), pl.from_pandas(frame).lazy(), *tmp_path.iterdir()):
        report = fm.evaluate(data, truth="y", probabilities=pattern, metrics="log_loss").report()
        assert report.rows[0]["log_loss"] == pytest.approx(-np.log([0.8, 0.6]).mean())


def test_the_fields_of_an_object_may_be_the_classes(tmp_path):
    (tmp_path / "a").write_text('{"y": "cat", "p": {"cat": 0.75, "dog": 0.25}}')
    report = fm.evaluate(
        tmp_path / "a", truth="y", probabilities="p.*", metrics="log_loss"
    ).report()
    assert report.rows[0]["log_loss"] == pytest.approx(-np.log(0.75))


def test_side_files_are_skipped(tmp_path):
    FRAME.to_csv(tmp_path / "q.csv")
    query = "0f8fad5b-d9cb-469f-a165-70867728950e"
    for name in ("q.csv.metadata", f"{query}.metadata", f"{query}-manifest.csv", "manifest"):
        (tmp_path / name).write_bytes(b"\0\1")
    (tmp_path / "0.part").touch()
    assert rows(tmp_path) == rows(FRAME)


def test_a_calculated_formula_gives_its_saved_value(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a") as book:
        book.set_calc_mode("manual")  # so that it is not marked as yet to be calculated
        sheet = book.add_worksheet()
        for index, line in enumerate(SHEET):
            sheet.write_row(index, 0, line)
        sheet.write_formula("B2", "=1/4", None, 0.25)
    assert rows(tmp_path / "a")[0]["log_loss"] == pytest.approx(np.log(4))


@pytest.mark.parametrize("keyword", ["score", "predicted", "estimate"])
def test_the_default_json_of_pandas_is_named(keyword, tmp_path):
    pd.DataFrame({"y": [0, 1], "p": [0, 1]}).to_json(tmp_path / "a.json")
    with pytest.raises(ValueError, match=r"an object for each column.*orient='records'"):
        fm.evaluate(tmp_path / "a.json", truth="y", **{keyword: "p"})


def test_a_long_default_json_of_pandas_gets_the_same_advice(tmp_path):
    pd.DataFrame({"y": 1, "p": np.linspace(0, 1, 400_000)}).to_json(tmp_path / "a.json")
    with pytest.raises(ValueError, match=r"longer than 4 MiB; .*orient='records'"):
        fm.evaluate(tmp_path / "a.json", truth="y", score="p")
