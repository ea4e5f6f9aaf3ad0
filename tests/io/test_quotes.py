"""Every line of a delimited file becomes a row, or the run stops."""

import csv
import io

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._io import text_files
from tests.io.test_files import evaluate

SPARK = 'y,p,s\n0,0.1,a\n1,0.9,"TV 55\\""\n1,0.0,b\n0,1.0,c\n1,0.2,"TV 55\\""\n0,0.3,d\n'


def sizes(evaluation):
    return {row["segment"]: row["n_rows"] for row in evaluation.report().rows}


def test_a_backslash_escapes_a_quote(tmp_path):
    evaluation = evaluate(tmp_path, SPARK, truth="y", score="p", by="s")
    assert (evaluation.n_rows, evaluation.state().roc_auc()) == (6, 1 / 3)
    assert sizes(evaluation)['TV 55"'] == 2


def test_one_way_of_quoting_serves_all_files(tmp_path):
    (tmp_path / "a.csv").write_text('y,s\n1,"c:\\\\,"\n')
    assert "c:\\\\," in sizes(fm.evaluate(tmp_path, truth="y", estimate="y", by="s"))
    (tmp_path / "b.csv").write_text('y,s\n1,"c:\\\\,"\n1,"5\\""\n')
    assert sizes(fm.evaluate(tmp_path, truth="y", estimate="y", by="s"))["c:\\,"] == 2


def escaped_as_by_spark(text):
    if not set(text) & set('",\n\r'):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


@pytest.mark.parametrize("block", [64, 1 << 22])
@pytest.mark.parametrize("writer", ["csv", "Spark"])
@pytest.mark.parametrize("seed", range(20))
def test_any_text_comes_back(writer, seed, block, tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "CHUNK_BYTES", block)
    random = np.random.default_rng(seed)
    texts = ["<" + "".join(random.choice(list('a", \\\n'), 5)) + ">" for _ in range(40)]
    out = io.StringIO()
    if writer == "csv":
        csv.writer(out).writerows([["y", "s", "p"], *([1, text, 2] for text in texts)])
    else:
        out.write("y,s,p\n" + "".join(f"1,{escaped_as_by_spark(text)},2\n" for text in texts))
    evaluation = evaluate(tmp_path, out.getvalue(), truth="y", estimate="p", by="s")
    assert sizes(evaluation) == {None: 40} | {text: texts.count(text) for text in texts}


@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("task", [{"score": "p"}, {"predicted": "p"}])
@pytest.mark.slow
def test_stray_quotes_give_every_row_or_an_error(column, task, tmp_path):
    strays = ['"', '"a', 'a"', 'a"b', '"a"b', '"a""', '"a\\"', "a"]
    outcomes = set()
    for first in strays:
        for second in strays:
            for gap in (0, 2):
                lines = [["y", "p"], *([str(i % 2), "1"] for i in range(6))]
                notes = ["note", "x", first, *["x"] * gap, second, *["x"] * (3 - gap)]
                for line, note in zip(lines, notes, strict=True):
                    line.insert(column, note)
                content = "\n".join(map(",".join, lines))
                try:
                    outcomes.add(evaluate(tmp_path, content, truth="y", **task).n_rows)
                except ValueError as error:
                    assert ", row " in str(error)
                    outcomes.add("error")
    assert outcomes == {6, "error"}


@pytest.mark.parametrize(
    "note",
    [
        '"one\ntwo"',
        '"one\r\n\r\nwell, yes, no"',
        '"in\n1,000 ways"',
        '"Rooms\n1, 2, and 3 are free"',
        '"Best" buy',
        '5" disk',
        '"c:\\"',
    ],
)
def test_real_text_is_read(note, tmp_path):
    content = f"label,p,note\n1,0.5,{note}\n0,0.25,{note}\n1,0.75,x\n"
    assert evaluate(tmp_path, content).n_rows == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('label,p,"note\n1,1,x\n0,1,y"\n1,1,z\n', "row 1: a quote opens"),
        ('label,p,n\n1,1,"a\nb"\n1,1,"x\n0,1,y"\n', "row 3: a quote .* look like rows"),
        ('label,p,n\n1,1,x\n1,1,"x\n' + "0,1,y\n" * 100, "row 3: a quote does not close"),
        ("label,p\r\n" + "0,1\r\n\r\n" * 100 + "0,1,2\r\n", "row 202: there are 3 fields"),
    ],
)
def test_faults_are_located(content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "CHUNK_BYTES", 64)
    with pytest.raises(ValueError, match=message):
        evaluate(tmp_path, content)


@pytest.mark.parametrize("closing", ["False,1,b", "NA,1,b", "0,,b", "0,1,b, c"])
def test_a_swallowed_row_may_be_an_odd_one(closing, tmp_path):
    with pytest.raises(ValueError, match="row 2: a quote .* look like rows"):
        evaluate(tmp_path, f'label,p,n\nTrue,1,"a\n{closing}"\nTrue,1,c\n')
