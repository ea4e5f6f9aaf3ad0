"""Class probabilities and logits: their forms, their names, their digits and their refusals."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import log_softmax, softmax
from sklearn import metrics

import fastmetrics as fm
from tests.tables import by_class, by_name
from tests.tables.test_evaluate import assert_same_rows

ANIMALS = ["cat", "dog", "eel"]
P = np.array([[0.5, 0.25, 0.25], [0.125, 0.75, 0.125], [0.625, 0.25, 0.125], [0, 0.25, 0.75]])
Y = [0, 1, 2, 2]
WIDE = pd.DataFrame(
    {"y": np.take(ANIMALS, Y), "p_eel": P[:, 2], "p_cat": P[:, 0], "p_dog": P[:, 1]}
)
LOSS = metrics.log_loss(Y, P)


def value(data, name="log_loss", **keywords):
    return fm.evaluate(data, truth="y", metrics=name, **keywords).report().rows[0][name]


def test_columns_are_matched_by_name(tmp_path):
    WIDE[:2].to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    WIDE.iloc[2:3, ::-1].to_parquet(tmp_path / "b.parquet")
    WIDE[3:].to_json(tmp_path / "c.jsonl", orient="records", lines=True)
    by_dict = {name: f"p_{name}" for name in ANIMALS[::-1]}
    for data in (WIDE, pl.from_pandas(WIDE), pa.table(WIDE), WIDE.to_dict("list"), tmp_path):
        for columns in ("p_*", by_dict):
            assert value(data, probabilities=columns) == pytest.approx(LOSS)


def test_numbered_classes_sort_as_numbers():
    p = np.full((2, 12), 0.05) + 0.4 * np.eye(12)[[2, 10]]
    frame = pd.DataFrame(p).add_prefix("p").assign(y=[2, 10])
    for data in (frame, frame.astype({"y": str}), frame.astype({"y": float})):
        assert value(data, probabilities="p*") == pytest.approx(-math.log(0.45))


LISTS = {
    "lists": lambda: {"y": Y, "p": P.tolist()},
    "matrix": lambda: {"y": Y, "p": P},
    "pandas": lambda: pd.DataFrame({"y": Y, "p": list(P)}),
    "pandas Arrow": lambda: pa.table(LISTS["lists"]()).to_pandas(types_mapper=pd.ArrowDtype),
    "polars list": lambda: pl.DataFrame({"y": Y, "p": P.tolist()}),
    "polars array": lambda: pl.DataFrame({"y": Y, "p": P.astype("f4")}),
    "arrow slice": lambda: pa.table({"y": [0, *Y], "p": [[1.0], *P.tolist()]})[1:],
    "arrow chunks": lambda: pa.concat_tables(pa.table(LISTS["lists"]())[a : a + 2] for a in (0, 2)),
    "arrow tensor": lambda: pa.table({"y": Y, "p": pa.FixedShapeTensorArray.from_numpy_ndarray(P)}),
}
WRITERS = {
    "pandas.parquet": lambda path: LISTS["pandas"]().to_parquet(path),
    "arrays.csv": lambda path: LISTS["pandas"]().to_csv(path),
    "lists.csv": lambda path: pd.DataFrame(LISTS["lists"]()).to_csv(path),
    "pandas.jsonl": lambda path: LISTS["pandas"]().to_json(path, orient="records", lines=True),
    "polars.parquet": lambda path: LISTS["polars array"]().write_parquet(path),
    "polars.arrow": lambda path: LISTS["polars list"]().write_ipc(path),
}


@pytest.mark.parametrize("form", [*LISTS, *WRITERS])
def test_a_column_of_lists(form, tmp_path):
    if form in WRITERS:
        WRITERS[form](tmp_path / form)
    data = tmp_path / form if form in WRITERS else LISTS[form]()
    assert value(data, probabilities="p") == pytest.approx(LOSS)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_missing_and_ragged_lists(frame):
    data = frame({"y": [*Y, 0, 0], "p": [*P.tolist(), None, [0.5, None, 0.5]]})
    assert value(data, probabilities="p", missing="drop") == pytest.approx(LOSS)
    with pytest.raises(ValueError, match="row [45]: column 'p' has a missing"):
        value(data, probabilities="p")
    with pytest.raises(ValueError, match="row 1: column 'p' has a list of 2 values"):
        value(frame({"y": [0, 0], "p": [[1.0, 0.0, 0.0], [1.0, 0.0]]}), probabilities="p")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("width", [3, 31, 32, 33, 100, 2500])
def test_any_width_against_the_definition(width, dtype):
    random = np.random.default_rng(width)
    y, z = random.integers(0, width, 150), random.normal(0, 3, (150, width))
    z[np.arange(75), y[:75]] += 9
    z[::4] = z[::4].round()
    z = z.astype(dtype)
    p = softmax(z.astype(float), axis=1)
    for name in ("accuracy", "accuracy@2", "log_loss", "brier", "ece"):
        expected = pytest.approx(
            by_class.value_of(name, y, p), rel=1e-6 if dtype == "f4" else 1e-12
        )
        assert value({"y": y, "z": z}, name, logits="z") == expected
        assert value({"y": y, "p": np.asfortranarray(p)}, name, probabilities="p") == expected
    for bad, column in [(np.nan, 0), (np.nan, -1), (np.nan, y[9]), (np.inf, 1)]:
        for kind, values in [("logits", z.copy()), ("probabilities", p.astype(dtype))]:
            values[9, column] = bad
            with pytest.raises(ValueError, match="row 9"):
                fm.Metrics("accuracy").update(y, **{kind: values})


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_logits_are_never_clipped(dtype):
    for row in ([0, 5000, -5000], [0, -30, -40], [0, -200, -300], [1e30, 1e30, 0], [0, 1, -np.inf]):
        z = np.array([row], dtype)
        gaps = z[0].astype(float) - z.max()
        expected = math.log1p(np.exp(np.sort(gaps)[:-1]).sum()) - gaps[0]
        assert value({"y": [0], "z": z}, logits="z") == pytest.approx(expected, rel=1e-5, abs=0)
    margins = {"y": [1, 0, 1], "z": np.log([3, 3, 1.5])}
    assert value(margins, logits="z") == pytest.approx(math.log(80 / 9) / 3, rel=1e-14)


def test_logits_are_ranked_by_their_probabilities():
    random = np.random.default_rng(0)
    y, z = random.integers(0, 3, 200), random.normal(size=(200, 3)) + random.normal(0, 9, (200, 1))
    expected = metrics.roc_auc_score(y, np.exp(log_softmax(z, axis=1)), multi_class="ovr")
    assert value({"y": y, "z": z}, "roc_auc", logits="z") == pytest.approx(expected)


def test_the_lines_of_the_classes():
    names = ["recall", "roc_auc", "log_loss"]
    rows = fm.evaluate(WIDE, truth="y", probabilities="p_*", metrics=names).report().rows
    assert [row["label"] for row in rows] == [None, *ANIMALS]
    for c, row in enumerate(rows[1:]):
        assert row["roc_auc"] == pytest.approx(metrics.roc_auc_score(np.equal(Y, c), P[:, c]))
        assert (row["recall"], math.isnan(row["log_loss"])) == ([1, 1, 0.5][c], True)


def test_two_classes_give_the_report_of_a_score():
    data = {"y": list("ababb"), "p_a": [0.75, 0.625, 0.25, 0.125, 0.25]}
    data["p_b"] = 1 - np.array(data["p_a"])
    task = {"truth": "y", "metrics": ["f1", "roc_auc", "log_loss", "brier"], "pos_label": "a"}
    rows = fm.evaluate(data, **task, score="p_a").report().rows
    found = fm.evaluate(data, **task, probabilities="p_*").report().rows
    assert_same_rows(found, [rows[0] | {"model": "p_*"}])


@pytest.mark.parametrize(
    ("change", "keywords", "message"),
    [
        (
            {"y": ["cat", "dog", "fox", "eel"]},
            {},
            r"row 2: .*\('fox'\) that is not among the classes",
        ),
        ({"p_dog": [0.25, 1.5, 0.25, 0.25]}, {}, "row 1: column 'p_dog' has a probability"),
        ({"p_dog": [0.25, 0.25, 0.25, 0.25]}, {}, "row 1: .* sum to 0.5"),
        ({}, {"probabilities": "q_*"}, "fits none"),
        ({}, {"probabilities": {"cat": "p_cat"}}, "two or more classes"),
        ({}, {"probabilities": ["p_cat", "p_dog", "p_eel"]}, "pattern"),
        (
            {},
            {"probabilities": None, "score": ["p_cat", "p_dog"], "pos_label": "cat"},
            "probabilities=",
        ),
        ({}, {"probabilities": None, "score": ["p_cat", "p_dog", "p_eel"]}, "probabilities="),
        (
            {"p_cat": -np.inf},
            {"probabilities": None, "logits": "p_*"},
            "row 0: .* rules out the true",
        ),
        ({}, {"metrics": "ks"}, "needs score="),
    ],
)
def test_refusals(change, keywords, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate(WIDE.assign(**change), truth="y", **{"probabilities": "p_*"} | keywords)


def test_evaluations_of_other_classes_do_not_add():
    renamed = WIDE.rename(columns={"p_eel": "p_elk"})[:2]
    with pytest.raises(ValueError, match="same classes throughout"):
        sum(fm.evaluate(data, truth="y", probabilities="p_*") for data in (WIDE, renamed))


@pytest.mark.parametrize("weight", [None, "w"])
def test_calibration_and_lift_tables(weight):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"p": random.integers(0, 21, 300) / 20, "w": random.random(300)})
    frame = frame.assign(y=1 * (random.random(300) < frame["p"]), s=np.arange(300) % 2)
    evaluation = fm.evaluate(frame, truth="y", score="p", weight=weight, by="s")
    for segment, part in [(None, frame), (1, frame[1::2])]:
        w = part[weight] if weight else 1 + 0 * part["p"]
        sums = pd.DataFrame({"w": w, "p": w * part["p"], "y": w * part["y"]})
        sums = sums.groupby(pd.cut(part["p"], [-1, 0.25, 0.5, 0.75, 1])).sum()
        table = evaluation.calibration(segment=segment, bins=4)
        found = [table[name] for name in ("weight", "mean_score", "positive_rate")]
        np.testing.assert_allclose(found, [sums["w"], sums["p"] / sums["w"], sums["y"] / sums["w"]])
        table = evaluation.lift(segment=segment, bins=4)
        for name in ("precision", "recall", "lift"):
            cuts = [f"{name}@{share}%" for share in (25, 50, 75, 100)]
            expected = [by_name.value_of(cut, part["y"], part["p"], w) for cut in cuts]
            np.testing.assert_allclose(table[name], expected)
        np.testing.assert_allclose(table["bin_lift"].cumsum() / 4, table["recall"])


def test_calibration_of_the_likeliest_class():
    evaluation = fm.evaluate(WIDE, truth="y", probabilities="p_*")
    table = evaluation.calibration()
    assert table["weight"].tolist() == [0, 0, 0, 0, 1, 0, 1, 2, 0, 0]
    assert table["positive_rate"][[4, 6, 7]].tolist() == [1, 0, 1]
    for call, message in [
        (lambda: evaluation.calibration(bins=4), "again with 'ece@4'"),
        (lambda: evaluation.calibration(bins=0), "bins"),
        (evaluation.lift, "lift needs score="),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_gate_skips_the_classes_for_a_metric_of_all():
    report = fm.evaluate(WIDE, truth="y", probabilities="p_*").report(ci=0.9)
    for _ in range(2):  # from the columns, and then from the rows
        assert report.require("log_loss<1", "ece<1").rows
        with pytest.raises(
            fm.RequirementError, match=r"^log_loss<0.1 fails for model 'p_\*': [^f]*$"
        ):
            report.require("log_loss<0.1")


def test_what_a_pattern_takes():
    data = {"y": [0, 1], "z_0": [2, 0], "z_1": [0, 2], "z_new_0": [1, 0], "z_new_1": [0, 1]}
    report = fm.evaluate(data, truth="y", logits=["z_*", "z_new_*"]).report()
    np.testing.assert_allclose(report.columns["log_loss"], np.log1p(np.exp([-2, -1])))
    with pytest.warns(UserWarning, match="also gives the classes 'new_0', 'new_1'"):
        value(data, logits="z_*")
    with pytest.raises(ValueError, match="pos_label is 0"):
        value(data, logits="z_0", pos_label=0)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table, "json"])
def test_named_fields_are_refused(frame, tmp_path):
    data = {"y": ["a"], "p": [{"a": 0.5, "b": 0.5}]}
    pd.DataFrame(data).to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    with pytest.raises(ValueError, match="named fields in place of a list"):
        value(tmp_path if frame == "json" else frame(data), probabilities="p")
