"""Saved states: old files stay readable, and bad ones are refused."""

import contextlib
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import zipfile
from functools import reduce
from itertools import product
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._locations.writing import atomic_write
from tests.registry import assert_close, make_data
from tests.states.examples import KINDS, fill, read
from tests.tables.test_evaluate import assert_same_rows

FROZEN = Path(__file__).parents[1] / "frozen" / "v1"
VERSION_2, VERSION_3 = FROZEN.with_name("v2"), FROZEN.with_name("v3")
ROWS = json.loads((FROZEN / "rows.json").read_text())
DATA = {name: np.array(column) for name, column in ROWS.items()}
KEYED = DATA | {
    "text": np.array(["a", "ö", None], object)[DATA["class"] % 3],
    "day": np.datetime64("2024-01-01") + DATA["call"],
    "time": pd.Series(
        pd.to_datetime(1.7e9 + 1e5 * np.arange(60), unit="s", utc=True)
    ).dt.tz_convert("Asia/Tokyo"),
    "late": np.where(np.arange(60) % 7, DATA["label"], np.nan),
    "flag": DATA["call"] > 0,
    "half": DATA["label"] / 2,
    "hash": DATA["class"].astype(np.uint64) + np.uint64(2**63),
    "customer": np.char.add("c", (np.arange(60) // 2).astype(str)),
    **{f"z_{c}": DATA["rough"] * (DATA["guess"] == c) / 4 + c * DATA["score"] for c in range(4)},
    **{f"q{level}": DATA["estimate"] + level / 100 - 0.5 for level in (10, 50, 90)},
    "clicked": [[c, 4][:n] for c, n in zip(DATA["class"], DATA["guess"], strict=True)],
    "top": np.column_stack([DATA["guess"], DATA["call"] + 3]),
}
REPORTS = json.loads((FROZEN / "reports.json").read_text())
REPORTS_2 = {
    name: report
    for path in sorted(VERSION_2.glob("reports*.json"))
    for name, report in json.loads(path.read_text()).items()
}
REPORTS_3 = REPORTS_2 | {
    name: report
    for path in sorted(VERSION_3.glob("reports*.json"))
    for name, report in json.loads(path.read_text()).items()
}
LOOPS = {
    "logits-metrics": lambda: fm.Metrics("accuracy@2", "brier", "roc_auc", ignore=3).update(
        DATA["class"], logits=np.column_stack([KEYED[f"z_{c}"] for c in range(4)])
    ),
    "multilabel-metrics": lambda: fm.Metrics("f1", "ks", threshold=0.3, ignore=np.nan).update(
        DATA["label"].reshape(-1, 2), score=DATA["score"].reshape(-1, 2), weight=DATA["weight"][:30]
    ),
}
LOOPS_3 = {
    "label-logits-metrics": lambda: fm.Metrics(
        "f1", "roc_auc", "log_loss", "ece", threshold=0.3
    ).update(DATA["label"].reshape(-1, 2), logits=DATA["rough"].reshape(-1, 2) - 10),
    "label-decisions-metrics": lambda: fm.Metrics(multilabel=True).update(
        DATA["label"].reshape(-1, 2), predicted=DATA["call"].reshape(-1, 2)
    ),
}


def naive_errors():
    return fm.naive_errors(KEYED, truth="value", time="time", by=["flag", "class"], season=2)


def scaled_by(scale):
    return fm.evaluate(KEYED, truth="value", estimate="rough", average_over="class", scale=scale)


def thawed(name, folder=FROZEN):
    return fm.load(folder / f"{name}.fm"), pickle.loads((folder / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("kind", KINDS)
def test_frozen_states_open_and_still_add(kind):
    fresh, more = fill(kind, DATA), fill(kind, make_data(300))
    for state in (*thawed(kind), *thawed(kind, VERSION_2), *thawed(kind, VERSION_3)):
        assert_close(read(kind, state), read(kind, fresh))
        assert_close(read(kind, state + more), read(kind, fresh + more))


def test_a_frozen_evaluation_opens():
    fresh = fm.evaluate(DATA, truth="label", score=["score", "rough"], by=["class", "call"])
    for evaluation in thawed("evaluation"):
        np.testing.assert_equal((evaluation + fresh).report().rows, (fresh + fresh).report().rows)


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
@pytest.mark.parametrize(
    ("folder", "name"),
    [
        *product([FROZEN], REPORTS),
        *product([VERSION_2], REPORTS_2),
        *product([VERSION_3], REPORTS_3),
    ],
)
def test_frozen_evaluations_give_their_reports_and_still_add(folder, name):
    expected = (REPORTS if folder == FROZEN else REPORTS_3)[name]
    fresh = fm.evaluate(KEYED, **expected["keywords"])
    ci = 0.9 if "resample" in expected["keywords"] else None  # which shows that the buckets agree
    for evaluation in thawed(name, folder):
        assert_same_rows(evaluation.report().rows, expected["rows"])
        assert_same_rows(
            (evaluation + fresh).report(ci=ci).rows, (fresh + fresh).report(ci=ci).rows
        )


def test_frozen_naive_errors_open_and_so_does_what_they_scaled():
    fresh = scaled_by(naive_errors())
    for scale, evaluation in zip(
        *(thawed(n, VERSION_3) for n in ("naive-errors", "naive-evaluation")), strict=True
    ):
        assert_same_rows(
            (scaled_by(scale) + evaluation).report().rows, (fresh + fresh).report().rows
        )


@pytest.mark.parametrize("name", LOOPS | LOOPS_3)
def test_frozen_loops_open_and_still_add(name):
    fresh = (LOOPS | LOOPS_3)[name]()
    for state in (*(thawed(name, VERSION_2) if name in LOOPS else ()), *thawed(name, VERSION_3)):
        assert state.compute() == pytest.approx(fresh.compute())
        assert (state + fresh).n_rows == 2 * fresh.n_rows


@pytest.mark.parametrize("folder", [VERSION_2, VERSION_3])
def test_a_frozen_columnar_report_opens(folder):
    report = pickle.loads((folder / "report.pickle").read_bytes())
    assert_same_rows(report.rows, REPORTS_2["named-scores-evaluation"]["rows"])
    assert report.to_pandas()["day"].dtype.kind == "M"


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
@pytest.mark.parametrize("name", REPORTS_3)
def test_false_arrays_in_an_evaluation_are_refused_or_harmless(name, tmp_path):
    changes = [lambda a: a[:-1], lambda a: a[::-1], lambda a: -1 - a.astype(float), np.zeros_like]
    n_rows = REPORTS_3[name]["rows"][0]["n_rows"]
    with zipfile.ZipFile(VERSION_3 / f"{name}.fm") as old:
        members = {member: old.read(member) for member in old.namelist()}
    for member, change in product(members.keys() - {"header.json"}, changes):
        with zipfile.ZipFile(tmp_path / "x", "w") as new:
            changed = npy(change(np.load(io.BytesIO(members[member]))))
            for other, content in (members | {member: changed}).items():
                new.writestr(other, content)
        try:
            evaluation = fm.load(tmp_path / "x")
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            assert change is not changes[0]
            with contextlib.suppress(ValueError):
                ci = 0.9 if "resampled" in name else None
                assert evaluation.report(ci=ci).rows[0]["n_rows"] == n_rows


def test_a_frozen_report_of_breakdowns_opens():
    report = pickle.loads((VERSION_3 / "report-of-breakdowns.pickle").read_bytes())
    assert_same_rows(report.rows, REPORTS_3["resampled-formulas-evaluation"]["rows"])
    assert report.dropped_by_column == {"late": 9} and report.check("cost>=0").passed


def test_frozen_slices_open():
    (found,) = slices = pickle.loads((VERSION_3 / "slices.pickle").read_bytes())
    assert (str(found), found.n_rows, found.gap) == ("age < 30", 400, -1)
    assert "Confirmed 1 slice in which the accuracy of guess is worse" in repr(slices)


def test_frozen_results_open():
    results = pickle.loads((FROZEN / "results.pickle").read_bytes())
    assert_same_rows(
        results["report"].require("n_rows>1").rows, REPORTS["classes-evaluation"]["rows"]
    )
    assert "(macro)" in str(results["report"])
    assert results["counts"] == fill("ranking", DATA).at(0.5).counts()
    assert results["interval"].estimate == fill("ranking", DATA).roc_auc()
    assert (results["f_test"].df, len(results["paired"].difference)) == ((3, 56), 3)
    assert results["names"] == [fm.evaluate, fm.Evaluation, fm.RequirementError]


@pytest.mark.parametrize("kind", ["confusion", "binned-ranking"])
@pytest.mark.slow
def test_no_cut_or_flipped_byte_gives_another_state(kind, tmp_path):
    good, path = (FROZEN / f"{kind}.fm").read_bytes(), tmp_path / "bad.fm"
    expected = pickle.dumps(fm.load(FROZEN / f"{kind}.fm"))
    for at in range(len(good)):
        path.write_bytes(good[:at])
        with pytest.raises(ValueError, match="cannot load .*bad.fm"):
            fm.load(path)
        path.write_bytes(good[:at] + bytes([good[at] ^ 0x41]) + good[at + 1 :])
        try:
            assert pickle.dumps(fm.load(path)) == expected  # such as a byte of a timestamp
        except ValueError as error:
            assert "cannot load" in str(error)


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("ranking", {"version": 4}, "newer fastmetrics"),
        ("ranking", {"format": "other"}, "not a fastmetrics file"),
        ("ranking", {"kind": "evaluate"}, "the kind 'evaluate'"),
        ("ranking", {"n_rows": 1}, "invalid counts"),
        ("ranking", {"pos.npy": npy(np.ones(3))}, "invalid pos"),
        ("ranking", {"scores.npy": npy(np.arange(60.0))}, "order of scores"),
        ("ranking", {"neg.npy": npy(np.array([None] * 60))}, "invalid neg"),
        (
            "ranking",
            {"neg.npy": npy(np.ones(60)).replace(b"(60,), }         ", b"(60000000000,), }")},
            "invalid neg",
        ),
        ("confusion", {"labels": [0, 1]}, "invalid keys"),
        ("residuals", {"sums.npy": npy(np.ones((1, 3)))}, "invalid sums"),
        ("anova", {"groups": [0, 0, 1, 2]}, "invalid labels"),
    ],
)
def test_well_formed_files_with_false_content(kind, change, message, tmp_path):
    with zipfile.ZipFile(FROZEN / f"{kind}.fm") as old, zipfile.ZipFile(tmp_path / "x", "w") as new:
        header = json.loads(old.read("header.json"))
        members = change | {
            "header.json": json.dumps({k: change.get(k, v) for k, v in header.items()})
        }
        for name in old.namelist():
            new.writestr(name, members.get(name) or old.read(name))
    with pytest.raises(ValueError, match=message):
        fm.load(tmp_path / "x")


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["plan", "average_by"], "series", "the key 'average_by'"),
        (["notes"], [], "the key 'notes'"),
        (["plan", "input"], "survival", "the kind of input 'survival'"),
        (["plan", "aggregates", 0, "type"], "sketch", "the aggregate 'sketch'"),
        (["plan", "aggregates", 0, "decay"], 0.5, "the key 'decay'"),
        (["plan", "breakdowns", 0, 0, "type"], "geohash", "the kind of key 'geohash'"),
        (["plan", "models", 0, "columns", "exposure"], "days", "the key 'exposure'"),
        (["breakdowns", 0, "keys", 0, "unit"], "km", "the key 'unit'"),
        (["0.exposures.npy"], npy(np.ones(3)), "the key '0.exposures'"),
    ],
)
def test_what_a_later_release_may_add_is_refused_by_name(place, value, message):
    file = io.BytesIO()
    with zipfile.ZipFile(VERSION_3 / "named-scores-evaluation.fm") as old:
        members = {member: old.read(member) for member in old.namelist()}
    header = json.loads(members["header.json"])
    reduce(getitem, place[:-1], members if type(value) is bytes else header)[place[-1]] = value
    with zipfile.ZipFile(file, "w") as new:
        for member, content in (members | {"header.json": json.dumps(header)}).items():
            new.writestr(member, content)
    with pytest.raises(ValueError, match=f"{message}, which only a newer fastmetrics"):
        fm.load(io.BytesIO(file.getvalue()))


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    fm.save(fill("anova", DATA), tmp_path / "state.fm")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match="state.fm"):
        fm.save(fm.Anova(), tmp_path / "state.fm")
    assert [fm.load(path).n_rows for path in tmp_path.iterdir()] == [60]


@pytest.mark.parametrize("kind", [fm.Ranking, fm.Confusion, fm.Residuals])
@pytest.mark.parametrize("weight", [0, 5e-324, 1e-305, 2.4e299])
def test_what_saves_loads(kind, weight, tmp_path):
    state = kind().update([0, 1, 0, 1], [0, 1, 1, 1], [weight] * 4)
    fm.save(state, tmp_path / "state.fm")
    for twin in (fm.load(tmp_path / "state.fm"), pickle.loads(pickle.dumps(state))):
        np.testing.assert_equal(twin._parts(), state._parts())


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_draft_is_no_more_open_than_its_target_and_the_rename_is_synced(
    mode, tmp_path, monkeypatch
):
    path, synced = tmp_path / "state.fm", []
    path.touch()
    path.chmod(mode)
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(os.fstat(fd).st_ino))
    with atomic_write(path) as draft:
        assert os.fstat(draft.fileno()).st_mode & 0o777 == 0o600
    assert path.stat().st_mode & 0o777 == mode
    assert synced == [path.stat().st_ino, tmp_path.stat().st_ino]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_sigterm_leaves_the_old_file_and_no_draft(tmp_path):
    code = """if True:
        import os, signal, fastmetrics as fm
        fm.save(fm.Anova().update([1], [1]), "state.fm")
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
        fm.save(fm.Anova(), "state.fm")
    """
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGTERM
    assert [fm.load(path).n_rows for path in tmp_path.iterdir()] == [1]


def months(*names):
    return pd.DataFrame({"y": 1.0, "e": 2.0, "m": names})


@pytest.mark.parametrize(("names", "sizes"), [(["09", "10"], [2, 2]), (["10"], [1, 2])])
def test_frozen_segments_of_two_types_open_and_still_add(names, sizes, tmp_path):
    months(*names).to_parquet(tmp_path / "new", partition_cols=["m"])
    new = fm.evaluate(tmp_path / "new", truth="y", estimate="e", by="m")
    for old in thawed("mixed-segments"):
        assert [row["segment"] for row in old.report().rows] == [None, 10, "09"]
        for total in (old + new, new + old):
            rows = total.report().rows[1:]
            assert {row["segment"]: row["n_rows"] for row in rows} == {
                "09": sizes[0],
                "10": sizes[1],
            }
            assert total.state(segment=10).n_rows == sizes[1]


def test_a_frozen_order_of_categories_opens():
    for evaluation in thawed("ordered-segments"):
        assert [row["segment"] for row in evaluation.report().rows] == [None, "low", "mid", "high"]


def test_pickled_functions_keep_their_old_homes():
    for name in ("r2_score", "explained_variance_score", "adjusted_r2_score"):
        old = f"cfastmetrics._functions.regression\n{name}\n.".encode()
        assert pickle.loads(old) is getattr(fm, name)
