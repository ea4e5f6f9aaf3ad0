"""URLs and stores that differ from a plain bucket."""

import functools
import http.server
import threading

import fsspec
import numpy as np
import pandas as pd
import pytest
from pyarrow import fs

import fastmetrics as fm

CSV, TASK = b"y,p\n0,0.2\n1,0.9\n", {"truth": "y", "score": "p"}


@pytest.fixture
def memory():
    store = fsspec.filesystem("memory")
    store.pipe("odd/scored/a.csv", CSV)
    yield store
    store.rm("odd", recursive=True)


def test_the_container_of_azure_stands_before_the_account(tmp_path):
    (tmp_path / "box" / "scored").mkdir(parents=True)
    (tmp_path / "box" / "scored" / "a.csv").write_bytes(CSV)
    store = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    assert (
        fm.evaluate(
            "abfss://box@account.dfs.core.windows.net/scored", **TASK, filesystem=store
        ).n_rows
        == 2
    )


@pytest.mark.parametrize("path", ["scored", "scored/a.csv", "scored/*.csv"])
def test_a_chained_url(memory, path):
    assert fm.evaluate(f"simplecache::memory://odd/{path}", **TASK).n_rows == 2


def test_brackets_are_no_pattern_in_a_target(memory):
    memory.pipe("odd/r1/a.fm", b"other")
    fm.save(fm.evaluate("memory://odd/scored", **TASK), "memory://odd/r[1]/a.fm")
    assert fm.load("memory://odd/r[1]/a.fm").n_rows == 2
    assert memory.find("odd")[:2] == ["/odd/r1/a.fm", "/odd/r[1]/a.fm"]
    assert memory.cat_file("odd/r1/a.fm") == b"other"


def test_an_empty_object_with_the_name_of_its_folder(bucket):
    bucket.put("scored/day=1/a.csv", CSV)
    for name in ("scored", "scored/day=1", "empty.csv"):
        bucket.put(name, b"")
    assert fm.evaluate(bucket.url("scored"), **TASK).n_rows == 2
    with pytest.raises(ValueError, match="is empty"):
        fm.evaluate(bucket.url("empty.csv"), **TASK)


@pytest.mark.slow
def test_a_server_without_ranges(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"y": random.integers(0, 2, 800_000), "p": random.random(800_000)})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    fm.save(expected := fm.evaluate(frame, **TASK), tmp_path / "a.fm")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a"
        try:
            found = [fm.evaluate(f"{url}.{suffix}", **TASK) for suffix in ("parquet", "csv")]
            found.append(fm.load(f"{url}.fm"))
        finally:
            server.shutdown()
    assert [own.report().rows for own in found] == [expected.report().rows] * 3
