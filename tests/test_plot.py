import numpy as np
import pytest

import fastmetrics as fm
from tests.registry import make_data

D = make_data(200_000)
RANKING = fm.Ranking().update(D["label"], D["score"])


def test_curves_are_thinned_and_keep_their_area():
    fpr, tpr = fm.plot.roc(RANKING).lines[0].get_data()
    recall, precision = fm.plot.precision_recall(RANKING).lines[0].get_data()
    assert max(len(fpr), len(recall)) <= 10_000
    assert fm.auc(fpr, tpr) == pytest.approx(RANKING.roc_auc(), abs=1e-3)
    assert fm.auc(recall, precision) == pytest.approx(RANKING.average_precision(), abs=1e-3)


def test_metrics_by_threshold():
    cuts, recalls = fm.plot.thresholds(RANKING).lines[1].get_data()
    assert recalls[500] == RANKING.at(cuts[500]).recall()


def test_names_stay_text():
    names = ["_hidden", "$\\broken{$"]
    ax = fm.plot.roc(dict.fromkeys(names, RANKING))
    assert len(ax.get_legend().get_texts()) == 2
    for drawn in (
        ax,
        fm.plot.confusion(fm.Confusion().update(names, names)),
        fm.plot.groups(fm.Anova().update([1, 2], names)),
    ):
        drawn.figure.canvas.draw()  # would raise on the broken formula


def test_truth_is_in_rows():
    ax = fm.plot.confusion(fm.Confusion().update(["a"], ["b"]))
    assert [text.get_position() for text in ax.texts if text.get_text() == "1"] == [(1, 0)]


def test_residuals_keep_the_worst():
    _, errors = fm.plot.residuals(D["value"], D["estimate"]).lines[0].get_data()
    assert len(errors) < 6000
    assert np.abs(errors).max() == fm.max_error(D["value"], D["estimate"])


def test_many_classes_share_cells():
    labels = np.arange(30_000)
    image = fm.plot.confusion(fm.Confusion().update(labels, labels)).images[0]
    np.testing.assert_array_equal(image.get_array(), np.eye(500))


def test_calibration_and_lift_show_their_tables():
    data = D | {"$\\broken{$": 1 - D["score"]}
    evaluation = fm.evaluate(data, truth="label", score=["score", "$\\broken{$"])
    for view, table, fields in [
        (fm.plot.calibration, evaluation.calibration, ("mean_score", "positive_rate")),
        (fm.plot.lift, evaluation.lift, ("share", "lift")),
    ]:
        ax = view(evaluation, bins=4)
        ax.figure.canvas.draw()
        expected = [table("score", bins=4)[field] for field in fields]
        np.testing.assert_array_equal(ax.lines[0].get_data(), expected)
        assert len(ax.get_legend().get_texts()) == 2
