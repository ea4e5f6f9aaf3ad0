import numpy as np
import pytest
from matplotlib import pyplot

import fastmetrics as fm
from fastmetrics._drawing import segments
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


def rare_evaluation():
    random = np.random.default_rng(0)
    p = 1 / (1 + np.exp(7.4 - 1.6 * random.normal(size=300_000)))
    return fm.evaluate({"y": random.random(len(p)) < p, "p": p}, truth="y", score="p")


@pytest.mark.parametrize("layout", ["constrained", None])
def test_legends_are_clear_of_the_curves_and_in_the_figure(layout):
    evaluation = fm.evaluate(D, truth="label", score="score", by="call")
    models = {f"a long name for model {i}": RANKING for i in range(4)}
    for view, arguments in [
        (fm.plot.roc, [models]),
        (fm.plot.precision_recall, [models]),
        (fm.plot.thresholds, [RANKING]),
        (fm.plot.calibration, [evaluation]),
        (fm.plot.lift, [evaluation]),
        (fm.plot.segments, [evaluation.report(), "roc_auc"]),
    ]:
        ax = view(*arguments, pyplot.subplots(layout=layout)[1])
        ax.figure.canvas.draw()
        legend = ax.get_legend().get_window_extent()
        assert 0 <= legend.y0 < legend.y1 <= ax.xaxis.label.get_window_extent().y0


def test_the_threshold_is_marked():
    state = RANKING.at(0.25)
    dot = fm.plot.roc({"a": RANKING, "b": RANKING}, threshold={"b": 0.25}).collections[0]
    np.testing.assert_allclose(dot.get_offsets(), [[1 - state.specificity(), state.recall()]])
    dot = fm.plot.precision_recall(RANKING, threshold=0.25).collections[0]
    np.testing.assert_allclose(dot.get_offsets(), [[state.recall(), state.precision()]])
    line = fm.plot.thresholds(RANKING, threshold=2 / 3).lines[-1]
    assert (line.get_xdata()[0], line.get_label()) == (2 / 3, "threshold ≈ 0.6667")


def test_rare_positives_fill_the_axes():
    evaluation = rare_evaluation()
    state = evaluation.state()
    for ax in (
        *(view(state) for view in (fm.plot.roc, fm.plot.precision_recall, fm.plot.thresholds)),
        *(view(evaluation) for view in (fm.plot.calibration, fm.plot.lift)),
    ):
        points = (ax.transData + ax.transAxes.inverted()).transform(ax.lines[0].get_xydata())
        assert (((points > 0.15) & (points < 0.85)).all(axis=1)).sum() >= 8, ax.get_title()


def test_segments_show_the_worst_with_their_intervals():
    report = fm.evaluate(D, truth="label", score="score", by="class").report(ci=0.9)
    ax, rows = fm.plot.segments(report, "roc_auc", n=3), report.worst("roc_auc", 3).rows
    assert [label.get_text() for label in ax.get_yticklabels()] == [str(r["segment"]) for r in rows]
    assert {y: x for x, y in ax.lines[0].get_xydata()} == dict(
        enumerate(r["roc_auc"] for r in rows)
    )
    ends = {y: (low, high) for (low, y), (high, _) in ax.collections[0].get_segments()}
    assert ends == dict(enumerate((row["roc_auc_low"], row["roc_auc_high"]) for row in rows))
    assert ax.lines[1].get_xdata()[0] == report.rows[0]["roc_auc"]
    assert fm.plot.segments(report, "n_rows", n=2).get_title().startswith("The first 2")
    with pytest.raises(ValueError, match="'auc' names no metric"):
        fm.plot.segments(report, "auc")
    with pytest.raises(ValueError, match="has no segments"):
        fm.plot.segments(rare_evaluation().report(), "roc_auc")


def test_calibration_by_segment():
    data = {"y": [0, 1, 1, 0], "p": [0.1, 0.9, 0.1, 0.9], "g": list("aabb"), "day": [1, 2, 1, 2]}
    evaluation = fm.evaluate(data, truth="y", score="p", by=["g", "day"])
    first, second, _ = fm.plot.calibration(evaluation, by="g").lines
    assert (first.get_label(), list(first.get_ydata())) == (" a", [0, 1])
    assert (second.get_label(), list(second.get_ydata())) == (" b", [1, 0])
    with pytest.raises(ValueError, match="give by or segment"):
        fm.plot.calibration(evaluation, by="g", segment=["a", 1])


def test_the_trend_of_one_day_is_captioned_with_that_day():
    hours = np.datetime64("2026-05-01T00") + np.arange(24)
    series = segments.Series(np.arange(24), *np.ones((3, 24)), 1.0, "C0")
    ax = segments.trend("Mean", "hour", hours, {"x": series}, [])
    ax.figure.draw_without_rendering()
    assert ax.xaxis.get_offset_text().get_text() == "2026-May-01"
    pyplot.close(ax.figure)
