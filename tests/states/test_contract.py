"""What every state promises."""

import pickle

import numpy as np
import pytest

import fastmetrics as fm
from tests.registry import assert_close, make_data
from tests.states.examples import KINDS, fill, read

DATA = make_data(900)
pytestmark = pytest.mark.parametrize("kind", KINDS)


def test_batches_and_shards_equal_the_whole(kind):
    make, columns, _ = KINDS[kind]
    shards = np.split(np.random.default_rng(0).permutation(900), [0, 1, 3, 400])
    streamed = make()
    for rows in shards:
        batch = [DATA[column][rows] for column in columns]
        assert streamed.update(*batch) is streamed
        for array in batch:
            array[:] = 0  # a caller may reuse its buffers
        if streamed.n_rows > 100:
            read(kind, streamed)
    for state in (streamed, sum(fill(kind, DATA, rows) for rows in shards[::-1])):
        assert_close(read(kind, state), read(kind, fill(kind, DATA)))


def test_adding_changes_only_the_left_of_plus_equals(kind):
    first, second = fill(kind, DATA, slice(400)), fill(kind, DATA, slice(400, None))
    before = pickle.dumps(second)
    total = first + second
    assert (first.n_rows, total.n_rows) == (400, 900)
    same = first
    first += second
    assert same is first
    assert_close(read(kind, first), read(kind, total), 0, 0)
    assert pickle.dumps(second) == before
    first += first
    assert first.n_rows == 1800


def test_a_refused_batch_changes_nothing(kind):
    state, columns = fill(kind, DATA), KINDS[kind][1]
    before = pickle.dumps(state)
    for spoilt in columns:
        with pytest.raises(ValueError, match="row 899"):
            state.update(
                *(np.append(DATA[c][:-1], np.nan) if c == spoilt else DATA[c] for c in columns)
            )
    assert pickle.dumps(state) == before


def test_pickles_and_files_keep_everything(kind, tmp_path):
    for state in (fill(kind, DATA), KINDS[kind][0]()):
        fm.save(state, tmp_path / "state")
        for copy in (pickle.loads(pickle.dumps(state)), fm.load(tmp_path / "state")):
            assert repr(copy) == repr(state)
            assert_close(
                read(kind, copy + fill(kind, DATA)), read(kind, state + fill(kind, DATA)), 0, 0
            )


def test_an_empty_state_has_no_metrics(kind):
    with pytest.raises(ValueError, match="no rows"):
        read(kind, KINDS[kind][0]())


def test_other_kinds_do_not_add(kind):
    with pytest.raises(TypeError, match="cannot add"):
        fill(kind, DATA) + (fm.Residuals() if kind == "anova" else fm.Anova())
