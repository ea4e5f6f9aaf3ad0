"""Which files count, and what their folders say."""

import json
import os
import subprocess
import sys

import deltalake
import fsspec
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
    (success := tmp_path / "job" / "_SUCCESS").touch()
    os.utime(success, (success.stat().st_mtime + 2,) * 2)
    assert fm.evaluate(tmp_path / pattern, **TASK).n_rows == 2


def test_a_path_that_leaves_a_partition_does_not_get_its_value(tmp_path, monkeypatch):
    write(tmp_path, "c=DE/a.csv", "b.csv", "c=FR/c.csv")
    monkeypatch.chdir(tmp_path / "c=DE")
    with pytest.raises(ValueError, match="no column 'c'"):
        fm.evaluate("../b.csv", **TASK, by="c")
    rows = fm.evaluate(["a.csv", "../c=FR"], **TASK, by="c").report().rows
    assert [row["segment"] for row in rows] == [None, "DE", "FR"]


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("metadata/v1.metadata.json.gz", "Iceberg"),
        ("metadata/00001-abc.gz.metadata.json", "Iceberg"),
        ("manifest/manifest-list-4ccc-0", "Paimon"),
        ("c=DE/delta_0000001_0000001_0000/000000_0", "Hive"),
        ("base_0000005_v0000123/000000_0", "Hive"),
        ("ducklake-0196f4a2-7c1e-7b3a-9f10-3c2d1e0f4a5b.parquet", "DuckLake"),
    ],
)
def test_more_signs_of_a_table(name, kind, tmp_path):
    write(tmp_path, name, "data/a.csv")
    with pytest.raises(ValueError, match=f"{kind} table"):
        fm.evaluate(tmp_path, **TASK)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["_started_111", "_started_1", "_committed_1"], "_started_111 but no _committed_111"),
        (["_SUCCESS", "_temporary/0/b.csv"], "a _SUCCESS that may be an earlier job's"),
        (["_SUCCESS", ".spark-staging-4f/day=1/b.csv"], ".spark-staging-4f: the job"),
        ([".hive-staging_hive_2026/b.csv"], ".hive-staging"),
        (["__magic_job-1/b.csv"], "__magic"),
    ],
)
def test_other_signs_of_an_unfinished_job(names, message, tmp_path):
    write(tmp_path, "day=1/a.csv", *names)
    memory = fsspec.filesystem("memory")
    memory.put(str(tmp_path), tmp_path.name, recursive=True)
    for path in (tmp_path, tmp_path / "day=1", f"memory://{tmp_path.name}/day=*/*.csv"):
        with pytest.warns(UserWarning, match=message):
            assert fm.evaluate(path, **TASK).n_rows == 2


def test_files_that_a_commit_does_not_count(tmp_path):
    old, new, again = (f"part-0-tid-{tid}-c000.csv" for tid in ("1-a-1", "2-b-1", "2-b-2"))
    write(tmp_path, new, "_started_2")
    (tmp_path / "_committed_2").write_text(json.dumps({"added": [new], "removed": [old]}))
    assert fm.evaluate(tmp_path, **TASK).n_rows == 2
    for stale in (old, again):
        write(tmp_path, stale)
        with pytest.warns(UserWarning, match=f"VACUUM.*{stale}"):
            fm.evaluate(tmp_path, **TASK)


def test_a_day_that_has_no_file_yet(tmp_path):
    write(tmp_path, "day=1/a.csv", "day=2/_temporary/0/a.csv")
    with pytest.warns(UserWarning, match="day=2 has _temporary"):
        fm.evaluate(tmp_path, **TASK)
