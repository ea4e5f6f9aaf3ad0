import gzip
import io
import json
import lzma
import traceback
from pathlib import Path
from urllib.parse import quote

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.fs
import pytest

import fastmetrics as fm
from fastmetrics._cli import main
from fastmetrics._locations.credentials import scrubbed, shown
from tests.io.conftest import KEY, SECRET
from tests.registry import make_data
from tests.tables.test_evaluate import assert_same_report
from tests.test_docs import PAGES, commands

FRAME = pd.DataFrame(make_data(40_000))[["label", "score", "value"]]
SMALL, TASK = FRAME[:300], {"truth": "label", "score": "score"}
TOKEN = "0123456789abcdef"
USER = f"{KEY}:{quote(SECRET, '')}@"


def ipc(frame, open_writer):
    table, out = pa.table(frame), io.BytesIO()
    with open_writer(out, table.schema) as writer:
        writer.write_table(table, max_chunksize=9000)
    return out.getvalue()


FORMATS = {
    "a.parquet": lambda frame: frame.to_parquet(row_group_size=9000),
    "a.csv": lambda frame: frame.to_csv().encode("utf-8-sig"),
    "a.csv.gz": lambda frame: gzip.compress(frame.to_csv().encode("utf-16"), 1),
    "a.csv.xz": lambda frame: lzma.compress(frame.to_csv().encode(), preset=0),
    "a.jsonl": lambda frame: "\n".join(map(json.dumps, frame.to_dict("records"))).encode(),
    "a.arrow": lambda frame: ipc(frame, pa.ipc.new_file),
    "a.arrows": lambda frame: 2 * ipc(frame[: len(frame) // 2], pa.ipc.new_stream),
}


@pytest.mark.parametrize("frame", [SMALL, FRAME], ids=["small", "large"])
@pytest.mark.parametrize("name", FORMATS)
def test_an_object_reads_as_its_file(name, frame, bucket, tmp_path):
    (tmp_path / name).write_bytes(content := FORMATS[name](frame))
    bucket.put(name, content)
    memory = fsspec.filesystem("memory")
    memory.pipe(f"{bucket.name}/{name}", content)
    expected = fm.evaluate(tmp_path / name, **TASK).report().rows
    for data, filesystem in [
        (bucket.url(name), None),
        (bucket.url(name, USER), None),
        (f"{bucket.name}/{name}", bucket.filesystem),
        (f"s3://{bucket.name}/{name}", bucket.filesystem),
        (f"memory://{bucket.name}/{name}", None),
        (bucket.name, memory),
        ((tmp_path / name).as_uri(), None),
        (name, pa.fs.SubTreeFileSystem(str(tmp_path), pa.fs.LocalFileSystem())),
        (tmp_path, fsspec.filesystem("file")),
    ]:
        assert fm.evaluate(data, **TASK, filesystem=filesystem).report().rows == expected


@pytest.mark.parametrize(
    "pattern",
    ["", "s", "s/", "s/*", "s/**", "**/*.csv", "*/c=*/d=[12]/p*", "s/c=New%20York/**", "s/*/d=1"],
)
def test_folders_and_globs_are_those_of_a_disk(pattern, bucket, tmp_path):
    names = [f"s/c={c}/d={d}/part.csv" for c in ("DE", "New%20York", "Köln 1") for d in (1, 2, 3)]
    for index, name in enumerate(
        [*names, "s/_SUCCESS", "s/.a.crc", "s/_x/a.csv", "s/c=DE_$folder$"]
    ):
        content = SMALL[20 * index :][:20].to_csv().encode() if name in names else b""
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
        bucket.put(name, content)
        fsspec.filesystem("memory").pipe(f"{bucket.name}/{name}", content)
    expected = fm.evaluate(tmp_path / pattern, **TASK, by=["c", "d"])
    for url in (bucket.url(pattern), f"memory://{bucket.name}/{pattern}"):
        assert_same_report(fm.evaluate(url, **TASK, by=["c", "d"]), expected)


def test_a_folder_is_listed_once_and_unused_columns_stay_behind(bucket):
    wide = FRAME.assign(**{f"x{i}": np.random.default_rng(i).random(len(FRAME)) for i in range(20)})
    for day in range(12):
        bucket.put(f"s/day={day}/a.parquet", (wide if day == 0 else SMALL).to_parquet())
    bucket.traffic.log.clear()
    assert fm.evaluate(bucket.url("s"), **TASK, by="day").n_rows == len(FRAME) + 11 * len(SMALL)
    assert len(bucket.traffic.log) < 2 * 12 + 25
    assert sum(size for *_, size in bucket.traffic.log) < len(wide.to_parquet()) / 8


def test_what_a_disk_refuses_a_bucket_refuses(bucket):
    bucket.put("t/_delta_log/0.json", b"{}")
    bucket.put("t/c=DE/a.parquet", SMALL.to_parquet())
    bucket.put("two.parquet", 2 * SMALL.to_parquet())
    bucket.put("bad.csv", b"label,score\n1,x\n")
    for keys, message in [
        (["t/c=DE"], f"s3://{bucket.name}/t is a Delta table"),
        (["two.parquet"], "several files joined"),
        (["bad.csv", "ba*"], "named twice"),
        (["bad.csv"], f"s3://{bucket.name}/bad.csv, row 2: column 'score'"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.evaluate(list(map(bucket.url, keys)), **TASK)
    with pytest.raises(FileNotFoundError, match=f"no file matches s3://{bucket.name}/none$"):
        fm.evaluate(bucket.url("none"), **TASK)
    with pytest.raises(TypeError, match="filesystem goes with paths"):
        fm.evaluate(SMALL, **TASK, filesystem=bucket.filesystem)
    with pytest.raises(TypeError, match="PyArrow's or fsspec's, not str"):
        fm.evaluate("a.csv", **TASK, filesystem="s3")


def test_rights_to_one_prefix_are_enough(bucket):
    bucket.put("team/scored/a.csv", SMALL.to_csv().encode())
    bucket.traffic.refuses = lambda r: "team/scored" not in r.path + r.args.get("prefix", "")
    assert fm.evaluate(bucket.url("team/scored"), **TASK).n_rows == len(SMALL)


def assert_no_credential(caught):
    text = "".join(traceback.format_exception(caught.value))
    assert [word for word in (KEY, "of-the-tests", TOKEN) if word in text] == []


@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.arrow"])
def test_a_failed_read_stops_the_run(name, bucket):
    for folder in "12":
        bucket.put(f"s/{folder}/{name}", FORMATS[name](FRAME))
    bucket.traffic.log.clear()
    fm.evaluate(bucket.url("s"), **TASK)
    n_reads = sum(method == "GET" and "/2/" in path for method, path, _ in bucket.traffic.log)
    for n_allowed in range(n_reads):
        allowed = iter(range(n_allowed))
        bucket.traffic.refuses = lambda r, left=allowed: (
            r.method == "GET" and "/2/" in r.path and next(left, None) is None
        )
        with pytest.raises(OSError, match=f"cannot read s3://{bucket.name}/s/2/{name}") as caught:
            fm.evaluate(bucket.url("s", USER), **TASK)
        assert_no_credential(caught)
    assert n_reads > 1


def test_a_signed_link(bucket):
    import boto3

    bucket.put("a.parquet", FRAME.to_parquet())
    link = boto3.client("s3", endpoint_url=f"http://{bucket.endpoint}").generate_presigned_url(
        "get_object", {"Bucket": bucket.name, "Key": "a.parquet"}
    )
    assert fm.evaluate(link, **TASK).n_rows == len(FRAME)
    bucket.traffic.refuses = lambda request: "Range" in request.headers
    for url in (link, link.replace("a.parquet", "b.parquet"), link.replace("//", f"//{USER}")):
        with pytest.raises((OSError, ValueError), match=r"[ab]\.parquet(?!\?)") as caught:
            fm.evaluate(f"{url}&token={TOKEN}", **TASK)
        assert_no_credential(caught)


def test_no_message_shows_a_credential(bucket, capsys):
    raw, state = f"{KEY}:{SECRET}@", fm.evaluate(SMALL, **TASK)
    bucket.traffic.refuses = lambda request: True
    for url in (bucket.url("a", raw), bucket.url("a", USER), bucket.url("a", USER) + "&typo=1"):
        for call in (fm.load, lambda u: fm.save(state, u), lambda u: fm.evaluate(u, **TASK)):
            with pytest.raises((OSError, ValueError), match=f"s3://{bucket.name}/a") as caught:
                call(url)
            assert_no_credential(caught)
        assert main(["report", "-", "--plot", url]) == 2
        with pytest.raises(SystemExit):
            main(["metrics", url])
        assert "of-the-tests" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("s3://k:se/cr+et@b/x", "s3://b/x"),
        ("s3://k:12/cret@b/x", "s3://b/x"),
        ("s3://k:a/b/c=@b/x", "s3://b/x"),
        ("ftp://k:p@ss@host:21/x?t=1", "ftp://host:21/x"),
        ("ftp://k:p?s#s@host/x", "ftp://host/x"),
        ("https://token@host/x", "https://host/x"),
        ("http://host:80/me@work/x.csv", "http://host:80/me@work/x.csv"),
        ("http://[::1]:80/a@b?user=me@work", "http://[::1]:80/a@b"),
        ("s3://b/t=10:30/me@work.csv", "s3://b/t=10:30/me@work.csv"),
        ("a?b@c.csv", "a?b@c.csv"),
    ],
)
def test_how_a_url_is_shown(url, expected):
    assert (shown(url), scrubbed(f"see '{url}'")) == (expected, f"see '{expected}'")


def test_saved_objects_and_open_files(bucket, tmp_path):
    state = fm.evaluate(SMALL, **TASK)
    fm.save(state, tmp_path / "a.fm")
    fm.save(state, bucket.url("new/a.fm"))
    fm.save(state, "memory://saved/a.fm")
    assert (bucket.keys(), bucket.get("new/a.fm")) == (
        ["new/a.fm"],
        (tmp_path / "a.fm").read_bytes(),
    )
    with gzip.open(tmp_path / "a.fm.gz", "wb") as file:
        fm.save(state, file)
    with gzip.open(tmp_path / "a.fm.gz") as file:
        for source in (file, bucket.url("new/a.fm"), "memory://saved/a.fm"):
            assert_same_report(fm.load(source), state)
        assert not file.closed
    with pytest.raises(ValueError, match="cannot load the open file: it is truncated"):
        fm.load(io.BytesIO(bucket.get("new/a.fm")[:-30]))
    with pytest.raises(FileNotFoundError, match="b.fm: there is no such file"):
        fm.load(bucket.url("b.fm"))
    for call in (fm.load, lambda file: fm.save(state, file)):
        with pytest.raises(TypeError, match="binary mode, not StringIO"):
            call(io.StringIO())


@pytest.mark.parametrize("step", ["uploads", "partNumber=2", "copy", "interrupt"])
def test_a_failed_upload_leaves_the_old_object(step, bucket, monkeypatch):
    def interrupted(file, stream, _):
        stream.write(file.read(1000))
        raise KeyboardInterrupt

    scores = np.arange(2_500_000.0)
    large = fm.Ranking().update(scores % 2, scores)
    bucket.put("a.fm", b"old")
    bucket.traffic.refuses = lambda request: (
        step in request.query_string.decode()
        or (step == "copy" and "x-amz-copy-source" in request.headers)
    )
    if step == "interrupt":
        monkeypatch.setattr("shutil.copyfileobj", interrupted)
    with pytest.raises(KeyboardInterrupt if step == "interrupt" else OSError):
        fm.save(large, bucket.url("a.fm"))
    assert (bucket.keys(), bucket.get("a.fm")) == (["a.fm"], b"old")


def test_the_command_reads_and_writes_a_bucket(bucket, capsys):
    def run(*words):
        return main(["report", *words, "--format", "json"]), capsys.readouterr()

    bucket.put("scored/a.parquet", SMALL.to_parquet())
    data = [bucket.url("scored/"), "--truth", "label", "--score", "score"]
    files = {"--save": "out/a.fm", "--plot": "out/a.png", "--html": "out/a.html"}
    assert run(*data, *(w for flag, key in files.items() for w in (flag, bucket.url(key))))[0] == 0
    starts = [bucket.get(key)[:4] for key in files.values()]
    assert starts == [b"PK\x03\x04", b"\x89PNG", b"<!do"]
    _, (out, _) = run(bucket.url("out/*.fm"), "--since", bucket.url("out/a.fm"))
    assert json.loads(out)["rows"][0]["roc_auc_change"] == 0
    assert "in their folder" in run(*data, "--save", bucket.url("scored/a.fm"))[1].err
    assert (
        "one of the inputs" in run(bucket.url("out/a.fm"), "--html", bucket.url("out/a.fm"))[1].err
    )
    bucket.traffic.refuses = lambda request: request.method in ("PUT", "POST")
    bucket.traffic.log.clear()
    code, (out, err) = run(*data, "--save", bucket.url("out/b.fm"))
    assert (code, out, "cannot write" in err) == (2, "", True)
    assert not [path for _, path, _ in bucket.traffic.log if path.endswith(".parquet")]


def test_urls_that_are_not_what_they_seem(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SMALL.to_csv("a #1.csv")
    for url in ("file://a.csv", "file://", "file://data/a.csv"):
        with pytest.raises(ValueError, match="names a host"):
            fm.evaluate(url, **TASK)
    for url in (f"file://{tmp_path}/a #1.csv", f"file://localhost{tmp_path}/a%20%231.cs?"):
        assert fm.evaluate(url, **TASK).n_rows == len(SMALL)
    with pytest.raises(ValueError, match="pass a URL as a string") as caught:
        fm.evaluate(Path(f"s3://{USER}bucket/a"), **TASK)
    assert_no_credential(caught)
    with pytest.raises(TypeError, match="BytesIO"):
        fm.load(b"PK\x03\x04\0")


@pytest.mark.parametrize("key", ["s//b.csv", "s/day=1//b.csv"])
def test_a_key_with_two_slashes_stops_the_run(key, bucket):
    import boto3

    bucket.put("s/b.csv", content := SMALL.to_csv().encode())
    client = boto3.client("s3", endpoint_url=f"http://{bucket.endpoint}")
    client.put_object(Bucket=bucket.name, Key=key, Body=content)
    for pattern in ("s", "s/**/*.csv"):
        with pytest.raises(ValueError, match="two slashes"):
            fm.evaluate(bucket.url(pattern), **TASK)


def test_the_command_of_the_manual(bucket):
    bucket.put("scored/part-0.csv", b"label,p\n0,0.2\n1,0.9\n")
    (command,), prefix = commands(PAGES["storage.md"]), "s3://bucket/"
    assert main([bucket.url(w.removeprefix(prefix)) if prefix in w else w for w in command]) == 0
    assert fm.load(bucket.url("nightly/monday.fm")).n_rows == 2
