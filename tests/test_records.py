"""Reports and saved files give what they gave when they were recorded."""

import io
import pickle

import pytest

import fastmetrics as fm
from fastmetrics._estimates.baselines import baseline_of
from fastmetrics._evaluation.evaluation import sets_of
from fastmetrics._report.building import ReportOptions, dry_run
from tests import records


def assert_same(found, expected, where=""):
    """Compare types and orders exactly, and floats as far as platforms agree."""
    if isinstance(expected, dict):
        assert list(found) == list(expected), where
        for key in expected:
            assert_same(found[key], expected[key], f"{where} {key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{where} {index}")
    else:
        close = pytest.approx(expected, 1e-9, 1e-10, True) if type(expected) is float else expected
        assert (type(found), found) == (type(expected), close), where


@pytest.mark.parametrize(("name", "keywords"), list(records.evaluations()))
def test_an_evaluation(name, keywords):
    recorded = records.recorded("outputs.json")[name]
    expected = {title: {"rows": own["rows"]} for title, own in recorded.items()}
    fresh = fm.evaluate(records.data("now"), **keywords)
    assert_same(records.outputs_of(pickle.loads(pickle.dumps(fresh)), keywords), expected)
    saved = fm.load(io.BytesIO(records.recorded(f"{name}.fm")))
    assert_same(records.outputs_of(saved, keywords), expected)
    assert (saved + fresh).n_rows == (fresh + saved).n_rows == 2 * fresh.n_rows


@pytest.mark.parametrize("name", records.LOOPS)
def test_a_loop(name):
    saved, fresh = fm.load(io.BytesIO(records.recorded(f"loop {name}.fm"))), records.loop(name)
    for state in (saved, fresh):
        assert_same(records.outputs_of_loop(state), records.recorded("outputs.json")[name])
    assert (saved + fresh).n_rows == 2 * fresh.n_rows


@pytest.mark.parametrize("line", records.COMMANDS)
def test_a_command(line, tmp_path):
    code, document = records.output_of_command(line, tmp_path)
    assert document.pop("dropped_by_column") == {}
    assert_same([code, document], records.recorded("outputs.json")[line])


@pytest.mark.parametrize(("name", "keywords"), list(records.evaluations()))
def test_a_dry_run_has_the_fields_of_the_report(name, keywords):
    sets = sets_of(fm.load(io.BytesIO(records.recorded(f"{name}.fm"))))
    for title, options in records.reports(keywords):
        other = baseline_of(sets if title == "earlier" else options.get("baseline"))
        asked = ReportOptions(**options | {"baseline": other})
        row = records.recorded("outputs.json")[name][title]["rows"][0]
        expected = [field for field in row if field not in ("segment", "label", "support")]
        assert (
            list(dry_run(sets.plan, None, None, asked, bool(keywords["weight"])).columns)
            == expected
        )
