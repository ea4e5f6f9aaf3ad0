"""Several breakdowns, bins and time windows, and what rolls up to what."""

import json
import pickle
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from tests import needs
from tests.tables.test_evaluate import assert_same_rows
from tests.tables.test_registry import FRAME

TASK = {"truth": "y", "score": "score", "metrics": ["roc_auc", "log_loss"]}
DAYS = ["2025-01-01", "2025-12-29", "2026-01-04", "2027-01-03"]
WEEKS = {"2024-12-30": 1, "2025-12-29": 2, "2026-12-28": 1}
BERLIN = pd.Series(pd.to_datetime(["2026-10-25 22:30Z", "2026-10-25 23:30Z"])).dt.tz_convert(
    "Europe/Berlin"
)


def evaluate(column, by, **keywords):
    return fm.evaluate({"x": column, "v": np.zeros(len(column))}, value="v", by=by, **keywords)


def sizes(report):
    return {row["segment"]: row["n_rows"] for row in report.rows[1:]}


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        [int(day.replace("-", "")) for day in DAYS],
        [f"{day}T23:59:59.5+02:00" for day in DAYS],
        list(map(date.fromisoformat, DAYS)),
        np.array(DAYS, "M8[D]"),
        np.array(DAYS, "M8[ns]") + np.timedelta64(86399, "s"),
        pd.Categorical(DAYS),
        pd.Series([f"{day} 00:00:01 UTC" for day in DAYS], dtype="string[pyarrow]"),
        pl.Series([f"{day} 12:00:00" for day in DAYS]),
        pl.Series(DAYS).str.to_date(),
        pa.array([f"{day}T12:00:00Z" for day in DAYS]),
        pa.array(np.array(DAYS, "M8[s]")).dictionary_encode(),
    ],
)
def test_weeks_start_on_monday(column):
    assert sizes(evaluate(column, "x:week").report()) == WEEKS
    assert sizes(evaluate(column, "x:day").report(by="x:week")) == WEEKS


@pytest.mark.parametrize("window", ["hour", "day", "week", "month", "quarter", "year"])
@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Kathmandu", "+05:30"])
def test_windows_are_those_of_pandas(window, zone):
    if zone == "+05:30":
        needs.newer(pa, "17.", "knows no fixed offsets")
    seconds = (
        np.random.default_rng(0).integers(-(10**7), 4 * 10**7, 500) + (zone is not None) * 10**9
    )
    times = pd.Series(pd.to_datetime(seconds, unit="s", utc=True)).dt.tz_convert(zone)
    periods = times.dt.tz_localize(None).dt.to_period({"hour": "h"}.get(window, window[0].upper()))
    counts = periods.dt.start_time.value_counts().sort_index()
    expected = {start.isoformat().removesuffix("T00:00:00"): n for start, n in counts.items()}
    for column in (times, pa.array(times)):
        assert sizes(evaluate(column, f"x:{window}").report()) == expected
        for finer in ("x", "x:hour"):
            copy = pickle.loads(pickle.dumps(evaluate(column, finer)))
            assert sizes((copy + copy).report(by=f"x:{window}")) == {
                start: 2 * n for start, n in expected.items()
            }


@pytest.mark.parametrize(
    "column",
    [
        BERLIN,
        BERLIN.astype("category"),
        pd.DatetimeIndex(BERLIN),
        pl.from_pandas(BERLIN),
        pa.array(BERLIN),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(BERLIN))),
        [
            datetime(2026, 10, 25, hour, 30, tzinfo=UTC).astimezone(ZoneInfo("Europe/Berlin"))
            for hour in (22, 23)
        ],
    ],
)
def test_windows_are_cut_in_the_zone_of_the_column(column):
    assert sizes(evaluate(column, "x:week").report()) == {"2026-10-19": 1, "2026-10-26": 1}


def test_a_filler_keeps_the_zone():
    column = pd.concat([BERLIN, BERLIN[:1].mask([True])], ignore_index=True)
    report = evaluate(column, "x:week", fill={"x": "2026-01-01"}).report()
    assert sizes(report) == {"2025-12-29": 1, "2026-10-19": 1, "2026-10-26": 1}


def test_times_of_two_zones_do_not_roll_up():
    both = evaluate(BERLIN, "x") + evaluate(BERLIN.dt.tz_convert("UTC"), "x")
    with pytest.raises(ValueError, match="does not know the time zone of 'x'"):
        both.report(by="x:week")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["2026-03-01", "01/03/2026"], "row 1: column 'x' has '01/03/2026', whose day and month"),
        (["2026-03-01", "2026-02-30"], "row 1: column 'x' has '2026-02-30', which is no date"),
        (["2026-03-01", "2026-03"], "row 1: column 'x' has '2026-03', which names no one week"),
        (pa.array(["2026-03-01T10:00:00", "2026-03-01T10:61:00"]), "row 1: .* which is no date"),
        ([20260301, 1772323200], "row 1: column 'x' has 1772323200, which could count"),
        (["2026-03-01", "1772323200000"], "row 1: column 'x' has '1772323200000', which could"),
        (["2026-03-01", None], "row 1: column 'x' has a missing value"),
        (np.array(["2026-03-01", "NaT"], "M8[s]"), "row 1: column 'x' has a missing value"),
    ],
)
def test_what_is_no_date_is_refused(column, message):
    with pytest.raises(ValueError, match=message):
        evaluate(column, "x:week")


@pytest.mark.parametrize("n_edges", [1, 3, 17, 1000])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u1", "O"])
def test_bins_are_those_of_numpy(n_edges, dtype):
    random = np.random.default_rng(n_edges)
    edges = np.sort(random.choice(1000, n_edges, replace=False)) / 4
    values = (random.integers(0, 1000, 3000) / 4).astype(dtype)
    report = evaluate(values, "x:" + ",".join(map(str, edges))).report()
    counts = np.bincount(np.digitize(values.astype(float), edges))
    assert report.columns["n_rows"][1:].tolist() == counts[counts > 0].tolist()


def test_the_names_and_edges_of_bins():
    values = [-np.inf, 9.99, 10, 50, 199, 200, np.inf]
    expected = {"<10": 2, "[10, 50)": 1, "[50, 200)": 2, ">=200": 2}
    assert list(sizes(evaluate(values, "x:10,50,200").report()).items()) == [*expected.items()]
    both = evaluate(values[4:], "x:1e1, 50.0,200") + evaluate(values[:4], "x:10,50,200")
    assert list(sizes(both.report()).items()) == [*expected.items()]
    assert sizes(both.report(by="x:50")) == {"<50": 3, ">=50": 4}
    assert sizes(evaluate(values[1:-1], "x").report(by="x:50")) == {"<50": 2, ">=50": 3}
    assert [*sizes(evaluate([2**60 - 1, 2**60], f"x:{2**60}").report()).values()] == [1, 1]


@pytest.mark.parametrize(
    ("column", "by", "message"),
    [
        ([1, np.nan], "x:5", "row 1: column 'x' has a missing value"),
        (["a", "b"], "x:5", "row 0: column 'x' has 'a' in place of a number"),
        ([1, 2], "x:50,10", "no column 'x:50,10'.* ascending edges"),
        ([1, 2], "x:weekly", "no column 'x:weekly'.* hour, day, week"),
        ([1, 2], "x:" + ",".join(map(str, range(1001))), "up to 1,000 ascending edges"),
        ([1, 2], "x+v", "To cross keys, give a list"),
    ],
)
def test_bad_bins(column, by, message):
    with pytest.raises(ValueError, match=message):
        evaluate(column, by)


@pytest.mark.parametrize(
    ("kept", "wanted"),
    [("x:week", "x:month"), ("x:day", "x:hour"), ("x:month", "x:week"), ("x:day", "x")],
)
def test_what_does_not_roll_up(kept, wanted):
    with pytest.raises(
        ValueError, match=f"no segments that add up to '{wanted}', only .* '{kept}'"
    ):
        evaluate(DAYS, kept).report(by=wanted)


def test_other_refusals_of_a_roll_up():
    with pytest.raises(ValueError, match="no segments that add up to 'x:20'"):
        evaluate([1, 30], "x:10,50").report(by="x:20")
    with pytest.raises(ValueError, match="up to 'x:week': 'x' has 'unknown', which is no date"):
        evaluate([DAYS[0], "unknown"], "x").report(by="x:week")


@pytest.mark.parametrize("name", ["x:week", "x:1,2"])
@pytest.mark.parametrize("has_stem", [False, True])
@pytest.mark.parametrize("form", ["frame", "stream", "csv", "jsonl", "parquet", "folders"])
def test_a_column_of_the_same_name_wins(name, has_stem, form, tmp_path):
    frame = pd.DataFrame({name: ["a", "b", "b"], "v": 0.5, "x" if has_stem else "z": 1})
    source = {"frame": frame, "stream": pa.table(frame).to_reader(2)}.get(form, tmp_path / form)
    frame.to_csv(tmp_path / "csv", index=False)
    frame.to_json(tmp_path / "jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "parquet")
    pq.write_to_dataset(pa.table(frame), tmp_path / "folders", [name])
    evaluation = pickle.loads(pickle.dumps(fm.evaluate(source, value="v", by=name)))
    assert sizes(evaluation.report()) == sizes(evaluation.report(by=name)) == {"a": 1, "b": 2}


def test_a_column_and_a_window_of_one_name_do_not_add():
    column = fm.evaluate({"x:week": ["2026-03-02"], "v": [1]}, value="v", by="x:week")
    with pytest.raises(ValueError, match="names a column in only some"):
        column + evaluate(DAYS, "x:week")
    filled = fm.evaluate({"x:week": [None], "v": [1]}, value="v", by="x:week", fill={"x:week": "a"})
    assert sizes(filled.report()) == {"a": 1}


def test_windows_of_files_and_folders(tmp_path):
    frame = pd.DataFrame({"day": DAYS, "v": 1.5, "time": [f"{day} 08:15:00" for day in DAYS]})
    frame.to_parquet(tmp_path / "folders", partition_cols=["day"])
    pd.concat([frame, frame[:1].assign(day="NA", time="")]).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    for path in ("folders", "a.csv", "a.jsonl"):
        keys = ["day:week", "time:week", "day"]
        evaluation = fm.evaluate(tmp_path / path, value="v", breakdowns=keys, missing="drop")
        for by in keys[:2]:
            assert sizes(evaluation.report(by=by)) == WEEKS


@pytest.mark.parametrize("options", [{}, {"ci": 0.9}])
def test_each_breakdown_is_what_it_would_be_alone(options):
    task = TASK | {"score": ["score", "predicted"], "resample": "user", "metrics": "roc_auc"}
    breakdowns, options = ["shop", ["day", "shop"], "value:2,4"], options | {"baseline": "score"}
    rows = fm.evaluate(FRAME, **task, breakdowns=breakdowns).report(**options).rows
    assert list(rows[0])[:4] == ["model", "breakdown", "segment", "n_rows"]
    titles = [row.pop("breakdown") for row in rows]
    assert list(dict.fromkeys(titles)) == [None, "shop", "day+shop", "value:2,4"]
    alone = [fm.evaluate(FRAME, **task, by=by).report(**options).rows for by in breakdowns]
    assert_same_rows(rows, alone[0] + alone[1][2:] + alone[2][2:])


def test_frames_have_a_column_for_each_key():
    data = {"v": [1, 2], "a": ["x", "y"], "b": [1, 1]}
    report = fm.evaluate(data, value="v", breakdowns=["a", ["b", "a"], "v:2"]).report()
    expected = {
        "model": ["v"] * 7,
        "breakdown": [None, "a", "a", "b+a", "b+a", "v:2", "v:2"],
        "a": [None, "x", "y", "x", "y", None, None],
        "b": [None, None, None, 1, 1, None, None],
        "v:2": [None] * 5 + ["<2", ">=2"],
        "n_rows": [2] + [1] * 6,
        "mean": [1.5, 1, 2, 1, 2, 1, 2],
    }
    for copy in (report, pickle.loads(pickle.dumps(report))):
        assert list(copy.to_arrow().to_pydict().items()) == list(expected.items())
        assert copy.to_polars().to_dict(as_series=False) == expected
        assert pa.table(copy.to_pandas()).to_pydict() == expected


def test_gates_states_and_the_page_see_every_breakdown(tmp_path):
    evaluation = fm.evaluate(FRAME, **TASK, breakdowns=["shop", "value:2", ["shop", "date:day"]])
    report = evaluation.report(breakdowns=["value:2", "date:week"])
    failures = report.check("n_rows>100").failures
    assert [(own["breakdown"], own["segment"]) for own in failures] == [
        ("value:2", "<2"),
        ("date:week", "2025-12-22"),
    ]
    assert "breakdown" in report.worst("log_loss", 1).rows[0]
    assert "breakdown" not in evaluation.report(by="shop").rows[0]
    assert evaluation.state(segment={"date:week": "2025-12-22"}).n_rows == sum(FRAME["day"] == 1)
    with pytest.raises(ValueError, match="must be a dict from key to value"):
        evaluation.state(segment="a")
    evaluation.report().to_html(tmp_path / "page.html")
    assert "Over time" in (tmp_path / "page.html").read_text("utf-8")


def test_an_earlier_evaluation_is_rolled_up_to_each_breakdown():
    earlier = fm.evaluate(FRAME, **TASK, by=["shop", "date"])
    now = fm.evaluate(FRAME, **TASK, breakdowns=["shop", "date:week"])
    assert np.nanmax(np.abs(now.report(baseline=earlier).columns["log_loss_change"])) < 1e-12


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"breakdowns": ["shop"], "by": "day"}, "by or breakdowns, but not both"),
        ({"breakdowns": []}, "1 to 100 of them, not 0"),
        ({"breakdowns": [f"value:{i}" for i in range(101)]}, "1 to 100 of them, not 101"),
        ({"breakdowns": ["shop", []]}, "no key"),
        ({"breakdowns": ["shop", ["shop"]]}, "lists 'shop' twice"),
    ],
)
def test_bad_breakdowns(keywords, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate("nowhere.csv", **TASK, **keywords)
