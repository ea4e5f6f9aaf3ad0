import pickle

import numpy as np
import pytest

import fastmetrics as fm
from tests.registry import awkward_scores, make_data

Y = make_data(20_000)["label"]
SHAPES = awkward_scores(20_000) | {
    "around 1/2 and 1": np.add.outer([0.5, 1], np.arange(-5000, 5000) * 2.0**-53).ravel()
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("max_bins", [2, 100, 5000])
def test_bounds_hold_and_order_does_not_matter(shape, max_bins):
    scores = SHAPES[shape]
    whole = fm.Ranking(max_bins=max_bins).update(Y, scores)
    low, high = whole.roc_auc_bounds()
    assert low <= fm.roc_auc_score(Y, scores) <= high
    assert len(whole._bins().bin_max) <= max_bins
    for order in (np.argsort(scores), np.random.default_rng(0).permutation(len(Y))):
        shards = [
            fm.Ranking(max_bins=max_bins).update(Y[s], scores[s])
            for s in np.split(order, [50, 3000, 9000])
        ]
        total = sum(pickle.loads(pickle.dumps(shard)) for shard in shards)
        np.testing.assert_equal(total._parts(), whole._parts())


def test_exact_while_the_scores_fit():
    scores = np.arange(20_000) % 100 * 5e-324
    state = fm.Ranking(max_bins=100).update(Y, scores)
    assert state.roc_auc_bounds() == (fm.roc_auc_score(Y, scores),) * 2
    np.testing.assert_equal(state.roc_curve(), fm.roc_curve(Y, scores))


@pytest.mark.parametrize(
    "method",
    [
        "average_precision",
        "ks",
        "roc_curve",
        "precision_recall_curve",
        "best_threshold",
        "interval",
    ],
)
def test_approximate_results_say_so(method):
    with pytest.warns(fm.ApproximationWarning, match="max_bins=50"):
        getattr(fm.Ranking(max_bins=50).update(Y, SHAPES["logits"]), method)()


@pytest.mark.filterwarnings("error")
def test_counts_are_exact_between_bins_and_warn_inside_one():
    state = fm.Ranking(max_bins=50).update(Y, SHAPES["logits"])
    assert state.at(2).counts() == fm.Ranking().update(Y, SHAPES["logits"]).at(2).counts()
    with pytest.warns(fm.ApproximationWarning):
        state.at(2.01)


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
def test_a_gate_holds_over_all_that_the_bins_leave_open():
    y = np.repeat([0, 1, 0, 1], [40, 30, 60, 70])  # the 30 lowest positives lie under 60 negatives
    scores = np.repeat([0.001, 0.3, 0.31, 900], [40, 30, 60, 70]) + 1e-6 * np.arange(200)
    report = fm.evaluate({"y": y, "p": scores}, truth="y", score="p", max_bins=4).report(0.305)
    (row,) = report.rows
    assert fm.roc_auc_score(y, scores) == 0.82
    assert [row[f"roc_auc{end}"] for end in ("_min", "", "_max")] == pytest.approx([0.82, 0.91, 1])
    report.require("roc_auc>=0.81", "roc_auc!=0.5", "recall>=0.7", "roc_auc_max>=0.9")
    for text in ("roc_auc>=0.9", "roc_auc<=0.95", "roc_auc!=0.85", "precision>=0.9", "recall<0.8"):
        with pytest.raises(fm.RequirementError, match="anywhere from"):
            report.require(text)


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
@pytest.mark.parametrize("max_bins", [2, 5, 30])
@pytest.mark.parametrize("seed", range(6))
def test_bins_pass_no_gate_that_the_exact_scores_fail(max_bins, seed):
    data = make_data(400, seed)
    data["score"] = data["score"] if seed % 2 else -data["score"]
    exact, binned = (
        fm.evaluate(data, truth="label", score="score", max_bins=n) for n in (None, max_bins)
    )
    cut = np.median(data["score"])
    report = binned.report(cut, ci=0.9)
    for field, value in list(exact.report(cut, ci=0.9).rows[0].items())[3:]:
        for comparison in "<>":
            with pytest.raises(fm.RequirementError):
                report.require(f"{field}{comparison}{value!r}")
    for metric in ("roc_auc", "average_precision"):
        inner, outer = (evaluation.state().interval(metric) for evaluation in (exact, binned))
        assert outer.low <= min(inner.low, outer.estimate) < inner.high <= outer.high
