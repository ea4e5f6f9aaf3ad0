"""A column has one type and one reading, wherever its files and their blocks are cut."""

import json
from decimal import Decimal

import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._io import text_files

HASH = 2**63 + 5


@pytest.fixture(params=[64, 1 << 22], ids=["small blocks", "one block"])
def evaluate(request, tmp_path, monkeypatch):
    """Write text, or a dict as Parquet, under each name, and score the folder."""
    monkeypatch.setattr(text_files, "CHUNK_BYTES", request.param)

    def evaluate(files, **task):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, dict):
                pd.DataFrame(content).to_parquet(folder / name)
            else:
                (folder / name).write_text(content, "utf-8")
        return fm.evaluate(folder, truth="y", **task)

    return evaluate


def sizes(evaluation):
    return {row["segment"]: row["n_rows"] for row in evaluation.report().rows[1:]}


def as_csv(columns):
    return pd.DataFrame(columns, dtype=object).to_csv(index=False)


def as_json(columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join(json.dumps(dict(zip(columns, row, strict=True))) for row in rows)


@pytest.mark.parametrize("spell", [as_csv, as_json, dict])
def test_hashes_stay_distinct_in_any_role(evaluate, spell):
    up, down = [HASH, HASH + 1], [HASH + 1, HASH]
    assert evaluate({"a": spell({"y": up, "p": down})}, predicted="p").state().accuracy() == 0
    assert evaluate({"a": spell({"y": up, "p": down})}, estimate="p").state().mae() == 1
    data = {"a": spell({"y": [0, 1], "p": up})}
    assert evaluate(data, score="p").state().roc_auc() == 1
    assert len(evaluate(data, groups="p").state().groups) == 2
    assert len(sizes(evaluate(data, estimate="y", by="p"))) == 2
    data = {"a": spell({"y": up, "p": [0, 1]})}
    assert evaluate(data, score="p", pos_label=HASH + 1).state().roc_auc() == 1


@pytest.mark.parametrize("spell", [as_csv, as_json])
@pytest.mark.parametrize("scores", [[HASH, -1], [2**70, 2**70 + 1], [0.5, 2**53 + 1]])
def test_integers_that_nothing_holds_are_refused(evaluate, spell, scores):
    with pytest.raises(ValueError, match="float64 would round|mixes integers"):
        evaluate({"a": spell({"y": [0, 1], "p": scores})}, score="p").report()


def test_a_float_printed_without_its_point_is_read(evaluate):
    data = {"a": "y,p\n0,0.5\n1,123456789012345680000\n"}
    assert evaluate(data, score="p").state().roc_auc() == 1


ROW = {"y": [1]}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"s=01/a": ROW, "s=10/a": ROW}, {"01": 1, "10": 1}),
        ({"s=10/a": ROW, "s=9/a": "y\n1\n"}, {9: 1, 10: 1}),
        ({"s=7/a": ROW, "s=x/a": ROW, "z/s=007/a": ROW}, {"007": 1, "7": 1, "x": 1}),
        ({"a": ROW | {"s": [1]}, "b": ROW | {"s": ["1"]}}, {"1": 2}),
        ({"a": ROW | {"s": ["1"]}, "b": ROW | {"s": [1]}}, {"1": 2}),
        ({"a": "y,s\n1,1\n", "b": ROW | {"s": ["1"]}, "c": '{"y": 1, "s": 1.0}'}, {"1": 3}),
        ({"a": "y,s\n" + "1,10\n" * 30 + "1,09\n"}, {"09": 1, "10": 30}),
        ({"a": '{"y": 1, "s": 1.0}\n' * 9 + '{"y": 1, "s": "x"}'}, {"1": 9, "x": 1}),
    ],
)
def test_segments_have_one_type(evaluate, files, expected):
    assert sizes(evaluate(files, estimate="y", by="s")) == expected


@pytest.mark.parametrize(
    ("files", "task"),
    [
        ({"a": ROW | {"s": [0.5]}, "b": ROW | {"s": ["0.5"]}}, {"estimate": "y", "by": "s"}),
        ({"a": {"y": [1], "s": [1]}, "b": {"y": ["1"], "s": ["1"]}}, {"predicted": "s"}),
        ({"a": ROW | {"s": [1]}, "b": ROW | {"s": ["1"]}}, {"groups": "s"}),
    ],
)
def test_types_that_cannot_meet_name_file_and_column(evaluate, files, task):
    with pytest.raises(ValueError, match=r"a: column '[ys]' holds \w+ values, but .*b holds text"):
        evaluate(files, **task)


def test_classes_have_one_type(evaluate):
    files = {"a": "y,p\n" + "yes,no\n" * 20, "b": "y,p\nno,no\n"}
    assert evaluate(files, predicted="p").state().labels.tolist() == [0, 1]
    for more in ("y,p\nno,maybe\n", {"y": ["no"], "p": ["maybe"]}):
        state = evaluate(files | {"c": more}, predicted="p").state()
        assert (state.labels.tolist(), state.n_rows) == (["maybe", "no", "yes"], 22)
    with pytest.warns(UserWarning, match="read as text"):
        state = evaluate({"y=10/a": {"p": ["10"]}, "y=x/a": {"p": ["x"]}}, predicted="p").state()
    assert state.accuracy() == 1


EARLY = "y\tp\n" + "0\t1.500\n0\t1.400\n" * 10


def test_a_late_decimal_mark_counts_from_the_first_row(evaluate):
    assert evaluate({"a": EARLY}, estimate="p").state().max_error() == 1.5
    assert evaluate({"a": EARLY + "0\t1.234,5\n"}, estimate="p").state().max_error() == 1500
    semicolons = "y;p\n" + "0;1,500\n" * 20
    assert evaluate({"a": semicolons + "0;0,5\n"}, estimate="p").state().max_error() == 1.5
    assert evaluate({"a": semicolons + "0.5;1\n"}, estimate="p").state().max_error() == 1500
    both = {"a": "y,p\n0,0.5\n", "b": "y;p\n0;1,5\n"}
    assert evaluate(both, estimate="p").state().mae() == 1


@pytest.mark.parametrize(
    "files",
    [
        {"a": EARLY, "b": "y\tp\n0\t1.234,5\n"},
        {"0": "y\tp\n0\t1.234,5\n", "a": EARLY},
        {"a": EARLY + "0,5\t1\n"},
    ],
)
def test_a_mark_in_doubt_is_refused(evaluate, files):
    with pytest.raises(ValueError, match=r"a, row 2: column 'p' has an ambiguous number \('1.500'"):
        evaluate(files, estimate="p")


@pytest.mark.parametrize("task", [{"predicted": "p"}, {"groups": "p"}])
def test_grouped_digits_in_labels(evaluate, task):
    for content in ('y,p\n1,1\n1,"1,000"\n', "y;p\n1;1\n1;1.000\n"):
        with pytest.raises(ValueError, match="row 3: column 'p' has an ambiguous number"):
            evaluate({"a": content}, **task)
    for content, expected in [
        ('y,p,w\n1.0,1,0.5\n1,"1,000",0.5\n', [1, 1000]),
        ("y;p\n1;1,000\n1;0,000\n", [0, 1]),
        ("y,p\n1,1.000\n1,1\n", [1]),
    ]:
        state = evaluate({"a": content}, **task).state()
        assert list(map(int, state.groups if "groups" in task else state.labels)) == expected


def test_json_fields_may_be_absent(evaluate):
    files = {
        "part-0.json": "",
        "part-1.json": '{"y": 1}\n{}\n',
        "part-2.json": '{"y": 0}\n' * 150 + '{"y": 1, "P": 2}\n{"y": 1, "P": NaN}\n',
    }
    evaluation = evaluate(files, estimate="p", missing="drop")
    assert (evaluation.state().mae(), evaluation.report().dropped_rows) == (1, 153)
    with pytest.raises(ValueError, match="part-1.json, row 1: column 'p' has a missing value"):
        evaluate(files | {"part-1.json": '{"y": 1}'}, estimate="p")
    with pytest.raises(ValueError, match="no column 'q'; its columns are 'y'"):
        evaluate(files, estimate="q", missing="drop")


@pytest.mark.parametrize("other", [1, "a"])
def test_nan_is_no_segment_in_json(evaluate, other):
    files = {"a": as_json({"y": [1, 1], "s": [other, float("nan")]})}
    assert sizes(evaluate(files, estimate="y", by="s", missing="drop")) == {other: 1}


@pytest.mark.filterwarnings("ignore:the classes are read as text")
@pytest.mark.parametrize("name", "ac")
def test_classes_keep_their_spelling_beside_typed_strings(evaluate, name):
    files = {"b/y=1.0/a": {"p": ["1.0"]}, name: "y,p\n1.0,1.0\n1E5,1E5\n10E4,10E4\n"}
    state = evaluate(files, predicted="p").state()
    assert (state.labels.tolist(), state.accuracy()) == (["1.0", "10E4", "1E5"], 1)
    assert evaluate({"a": "y,p\n1E5,10E4\n"}, predicted="p").state().accuracy() == 0
    assert evaluate({"a": "y,p\n1e+05,100000\n"}, predicted="p").state().accuracy() == 1


def test_decimal_classes_are_numbers(evaluate):
    files = {"a": {"y": [Decimal(1), Decimal(0)], "p": [1, 1]}}
    assert evaluate(files, predicted="p").state().accuracy() == 0.5


def test_marks_that_are_not_in_doubt(evaluate):
    assert len(evaluate({"a": "y;p\n1;0,500\n2;1,000\n"}, groups="p").state().groups) == 2
    files = {"a": "y,p\n0,1.500\n", "b": "y;p\n0;0,5\n"}
    assert evaluate(files, estimate="p").state().mae() == 1
    with pytest.raises(ValueError, match="'0,5' in place of a number"):
        evaluate({"a": '{"y": 0, "p": 1.234}\n{"y": 0, "p": "0,5"}'}, estimate="p")


def test_an_exact_json_key_never_loses_to_a_folded_one(evaluate):
    files = {"a": '{"y": 0, "P": 9}\n' * 150 + '{"y": 0, "P": 9, "p": 1}\n'}
    with pytest.raises(ValueError, match="missing value|'P' in its first rows, and later 'p'"):
        evaluate(files, estimate="p")


def test_a_whole_float_joins_its_text(evaluate):
    text = evaluate({"a": "y,s\n1,1\n1,x\n"}, estimate="y", by="s")
    floats = evaluate({"a": {"y": [1], "s": [1.0]}}, estimate="y", by="s")
    assert sizes(text + floats) == {"1": 2, "x": 1}
