"""Which files count, and what their folders say."""

import subprocess
import sys

import deltalake
import pandas as pd
import pytest

import fastmetrics as fm

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

FRAME = pd.DataFrame({"y": [0, 1], "p": [0.2, 0.9]})
TASK = {"truth": "y", "score": "p"}


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        FRAME.to_csv(root / name, index=False)


def test_a_delta_table_is_refused_with_a_way_that_works(tmp_path):
    path = tmp_path / "table"
    for frame in (FRAME.assign(p=[0.9, 0.2]), FRAME):
        deltalake.write_deltalake(path, frame.assign(c="DE"), partition_by="c", mode="overwrite")
    (tmp_path / "link").symlink_to(path / "c=DE")
    for inside in ("", "table", "table/c=DE", "table/c=DE/*.parquet", "**/*.parquet", "link"):
        with pytest.raises(ValueError, match="table is a Delta table") as caught:
            fm.evaluate(tmp_path / inside, **TASK)
    way = str(caught.value).partition("; pass ")[2].partition(" to ")[0]
    stream = eval(way, {"DeltaTable": deltalake.DeltaTable, "path": path})
    assert fm.evaluate(stream, **TASK, by="c").state(segment="DE").roc_auc() == 1
    with pytest.warns(UserWarning, match="Delta table"):
        assert fm.evaluate(deltalake.DeltaTable(path).file_uris(), **TASK).n_rows == 2


@pytest.mark.parametrize(
    ("sign", "kind"),
    [
        ("metadata/00001-abc.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "streaming sink"),
    ],
)
def test_other_lake_tables_are_refused(sign, kind, tmp_path, monkeypatch):
    write(tmp_path / "t[1]", sign, "data/c=DE/a.csv")
    monkeypatch.chdir(tmp_path / "t[1]" / "data")
    for path in (tmp_path, "..", ".", "c=DE", "*/*.csv"):
        with pytest.raises(ValueError, match=f"{kind}.*fastmetrics.*evaluate"):
            fm.evaluate(path, **TASK)


@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_hidden_names_are_skipped_as_by_spark(pattern, tmp_path):
    write(tmp_path, "lr=0.1.csv", "_k=1/a.csv", "metadata/a.csv")
    write(tmp_path, ".lr=0.1.csv.Ab12Cd", ".k=1/a.csv", "b.csv._COPYING_", "_logs/a.csv")
    assert fm.evaluate(tmp_path / pattern, **TASK).n_rows == 6


@pytest.mark.parametrize("pattern", ["", "job", "job/*.csv"])
def test_an_unfinished_job_is_pointed_out(pattern, tmp_path):
    write(tmp_path, "job/a.csv", "job/_temporary/0/b.csv")
    with pytest.warns(UserWarning, match="job has _temporary but no _SUCCESS") as caught:
        assert fm.evaluate(tmp_path / pattern, **TASK).n_rows == 2
    assert len(caught) == 1
    (tmp_path / "job" / "_SUCCESS").touch()
    assert fm.evaluate(tmp_path / pattern, **TASK).n_rows == 2


def test_a_path_that_leaves_a_partition_does_not_get_its_value(tmp_path, monkeypatch):
    write(tmp_path, "c=DE/a.csv", "b.csv", "c=FR/c.csv")
    monkeypatch.chdir(tmp_path / "c=DE")
    with pytest.raises(ValueError, match="no column 'c'"):
        fm.evaluate("../b.csv", **TASK, by="c")
    rows = fm.evaluate(["a.csv", "../c=FR"], **TASK, by="c").report().rows
    assert [row["segment"] for row in rows] == [None, "DE", "FR"]


def test_files_are_read_at_exit(tmp_path):
    write(tmp_path, "a.csv")
    FRAME.to_parquet(tmp_path / "b.parquet")
    FRAME.to_json(tmp_path / "c.json", orient="records", lines=True)
    code = """if True:
        import atexit, fastmetrics as fm
        @atexit.register
        def score():
            fm.set_num_threads(2)
            print(fm.evaluate(".", truth="y", score="p").n_rows)
    """
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (result.stdout.strip(), result.stderr) == (b"6", b"")
