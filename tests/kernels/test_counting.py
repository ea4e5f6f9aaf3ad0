import numpy as np
import pytest

import fastmetrics as fm
from tests import oracles


@pytest.mark.filterwarnings("ignore:there is only one label")
@pytest.mark.parametrize("n", [1, 511, 513, 300_000])
@pytest.mark.parametrize(
    ("low", "step", "k"),
    [(0, 1, 2), (0, 1, 10), (0, 1, 1500), (-5, 3, 40), (0, 2**40, 9), (2**24 - 3, 1, 3)],
)
def test_counts_are_exact(n, low, step, k):
    true, pred = low + step * np.random.default_rng(k).integers(0, k, (2, n))
    true.sort()  # so that large labels come late
    state = fm.Confusion().update(true, pred)
    labels, matrix = state.labels.tolist(), state.matrix()
    ours = {(labels[i], labels[j]): matrix[i, j] for i, j in np.argwhere(matrix).tolist()}
    assert ours == oracles.pair_counts(true, pred)
    np.testing.assert_array_equal(fm.confusion_matrix(true, pred), matrix)
    by_class = fm.multilabel_confusion_matrix(true, pred)
    np.testing.assert_array_equal(by_class[:, 1, 1], matrix.diagonal())
    np.testing.assert_array_equal(by_class[:, 1].sum(axis=1), matrix.sum(axis=1))
    np.testing.assert_array_equal(by_class[:, :, 1].sum(axis=1), matrix.sum(axis=0))
    assert fm.accuracy_score(true, pred) == state.accuracy() == (true == pred).mean()


def test_a_bool_is_any_byte_but_zero():
    odd = np.array([0, 2, 255, 1] * 200, np.uint8).view(bool)
    assert fm.confusion_matrix(odd, np.ones(800, bool)).tolist() == [[0, 200], [0, 600]]


def test_states_count_past_32_bits():
    state = fm.Confusion().update([1, 1, 0], [1, 0, 0])
    ranking = fm.Ranking().update([1, 1, 0], [2, 1, 1])
    for _ in range(40):
        state, ranking = state + state, ranking + ranking
    assert state.update([1], [1]).counts() == (2**40 + 1, 0, 2**40, 2**40)
    assert ranking.roc_auc() == 0.75
