"""The states agree with the functions, and guard what they hold."""

import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from tests import oracles
from tests.registry import assert_close, make_data

D = make_data(3000)


@pytest.mark.parametrize("weights", [None, D["weight"]])
def test_states_agree_with_functions(weights):
    for make, columns, pairs in [
        (
            fm.Confusion,
            ("label", "call"),
            {
                "accuracy": fm.accuracy_score,
                "precision": fm.precision_score,
                "recall": fm.recall_score,
                "f1": fm.f1_score,
                "mcc": fm.matthews_corrcoef,
                "matrix": fm.confusion_matrix,
            },
        ),
        (
            fm.Ranking,
            ("label", "score"),
            {
                "roc_auc": fm.roc_auc_score,
                "roc_curve": fm.roc_curve,
                "average_precision": fm.average_precision_score,
                "precision_recall_curve": fm.precision_recall_curve,
            },
        ),
        (
            fm.Residuals,
            ("value", "estimate"),
            {
                "mse": fm.mean_squared_error,
                "rmse": fm.root_mean_squared_error,
                "mae": fm.mean_absolute_error,
                "r2": fm.r2_score,
                "explained_variance": fm.explained_variance_score,
            },
        ),
    ]:
        arrays = [D[column] for column in columns]
        state = make().update(*arrays, weights)
        for method, function in pairs.items():
            assert_close(
                getattr(state, method)(),
                function(*arrays, sample_weight=weights),
                0 if weights is None and method != "average_precision" else 1e-13,
                0,
            )


def test_metrics_that_only_states_have():
    y, scores = D["label"], D["score"].round(2)
    ranking = fm.Ranking().update(y, scores)
    assert_close(ranking.ks(), stats.ks_2samp(scores[y == 1], scores[y == 0]).statistic)
    cuts = [0.5, -np.inf, 0.25, 0.255, np.inf, 0.5]
    assert list(zip(*ranking.counts_at(cuts), strict=True)) == [
        oracles.counts_at(y, scores, t) for t in cuts
    ]
    errors = D["estimate"] - D["value"]
    residuals = fm.Residuals().update(D["value"], D["estimate"])
    assert_close([residuals.bias(), residuals.max_error()], [errors.mean(), np.abs(errors).max()])
    assert_close(
        residuals.adjusted_r2(3),
        float(1 - (1 - oracles.r2(D["value"], D["estimate"])) * 2999 / 2996),
    )


def test_a_confusion_from_a_ranking_keeps_its_positive_label():
    for positive, negative in [("a", "b"), (0, 1)]:
        ranking = fm.Ranking(positive).update([positive, positive, negative], [3, 1, 2])
        assert ranking.at(3).counts() == (1, 0, 1, 1)
        assert ranking.at(3).precision(pos_label=negative) == 0.5


def test_listed_labels_fix_the_matrix():
    state = fm.Confusion(labels=["dog", "cat", "eel"]).update(["cat"], ["dog"])
    assert str(state).splitlines()[::2] == [
        "true \\ predicted  dog  cat  eel",
        "             cat    1    0    0",
    ]
    with pytest.raises(ValueError, match="y_pred has a label .*'fox'.* at row 1"):
        state.update(["cat", "cat"], ["cat", "fox"])
    with pytest.raises(ValueError, match="cannot add"):
        state + fm.Confusion().update(["fox"], ["fox"])


@pytest.mark.parametrize(
    "other",
    [
        fm.Ranking(0),
        fm.Ranking(max_bins=8),
        fm.Ranking().update([2], [1]),
        fm.Ranking().update([1], [2**60 + 1]),
    ],
)
def test_rankings_that_do_not_belong_together(other):
    with pytest.raises(ValueError, match="cannot add|no one dtype"):
        fm.Ranking().update([0, 1], [0.1, 0.2]) + other


def test_a_ranking_refuses_a_third_label():
    with pytest.raises(ValueError, match=r"label \(2\) that is neither .* at row 1"):
        fm.Ranking().update([0], [1]).update([1, 2], [1, 1])
    with pytest.raises(ValueError, match="another type than pos_label"):
        fm.Ranking().update(["yes"], [1])


def test_a_batch_without_weight_is_fine_in_a_stream():
    state = fm.Residuals().update([5], [9], [0])
    with pytest.raises(ValueError, match="zero in every row"):
        state.mse()
    assert state.update([1], [2], [3]).max_error() == 1


def test_the_memory_of_a_ranking_follows_its_distinct_scores():
    state = fm.Ranking()
    for _ in range(200):
        state.update(D["label"], D["score"].round(2))
        assert sum(map(state._rows.size, state._rows.parts())) < 70_000
    assert state.roc_auc() == fm.roc_auc_score(D["label"], D["score"].round(2))
