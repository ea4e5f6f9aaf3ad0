"""Numbers and verdicts as people read them."""

import math
import pickle
import re

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._plan.formulas import look_up
from fastmetrics._plan.kinds import KINDS
from fastmetrics._report.report import table_of
from fastmetrics._report.requirements import Requirement
from fastmetrics._report.rounding import format_of, number
from fastmetrics._report.segments import Segments, values_of
from fastmetrics._report.table import Table
from fastmetrics._report.titles import captions
from fastmetrics._report.wording import Narrator, of_interval_rules
from tests.registry import make_data


@pytest.mark.parametrize(
    ("values", "are_counts", "expected"),
    [
        ([14981.0, 3.0], True, "14,981 3"),
        ([14981.37, 3.5], True, "14,981 4"),
        ([0.25, 2.0], True, "0.2500 2.0000"),
        ([1.0, 0.0], False, "1.0000 0.0000"),
        ([0.05, -0.00001], False, "0.0500 0.0000"),
        ([23.7577, 1.5], False, "23.76 1.50"),
        ([840306.21, 18605.9], False, "840,306 18,606"),
        ([5000.5, 0.025], False, "5,000.500 0.025"),
        ([2e-5, 3e-9], False, "2.000e-05 3.000e-09"),
        ([2e20, 1.0], False, "2.000e+20 1.000e+00"),
        ([math.nan, math.inf, 0.5], False, "undefined inf 0.5000"),
    ],
)
def test_a_column_has_one_format(values, are_counts, expected):
    style = format_of(values, are_counts)
    assert " ".join(number(value, style) for value in values) == expected


def test_weighted_counts_are_whole():
    data = {"y": [1, 1, 0], "p": [1, 0, 0], "w": [1.0, 1.0, 10.0]}
    report = fm.evaluate(
        data, truth="y", predicted="p", weight="w", metrics=["tp", "recall"]
    ).report()
    for own in (report, pickle.loads(pickle.dumps(report))):
        assert str(own).split()[-2:] == ["1", "0.5000"]


def test_a_wide_report_is_cut_into_blocks_that_lose_nothing():
    data = make_data(2000)
    names = ["roc_auc", "gini", "ks", "average_precision"]
    task = {"truth": "label", "score": ["score", "rough"], "by": "class", "resample": True}
    report = fm.evaluate(data, **task, metrics=names).report(ci=0.95, baseline="rough")
    blocks = [block.splitlines() for block in str(report).split("\n\n")]
    assert max(len(line) for block in blocks for line in block) <= 120
    assert {(len(block), *block[0].split()[:2]) for block in blocks} == {(11, "model", "segment")}
    headings = [name for block in blocks for name in block[0].split()[2:]]
    assert headings == ["n_rows", *(name + end for name in names for end in ("", "_change"))]


def sentence(requirement, value, ends=(), bounds=None, level=None):
    parsed = Requirement.parse(requirement)
    name = re.sub("_(low|high)$", "", parsed.metric)
    row = {"model": "new", "segment": None, name: value}
    row |= dict(zip((f"{name}_low", f"{name}_high"), ends, strict=False))
    recipes = look_up(("caught = sum(tp)",), KINDS["score"])
    narrator = Narrator(Table({}, Segments(), np.empty(0)), "old", "the best segment", recipes)
    return narrator.sentence(row, parsed, bounds, level)


BELOW = "The AUC of new is 0.0090 below that of old (0.0060 to 0.0110 below); "


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("roc_auc_change_high>-0.005", -0.009, (-0.011, -0.006)), BELOW + "0.005 is allowed."),
        (("roc_auc_change_high>0", -0.009, (-0.011, -0.006)), BELOW + "it may not be below."),
        (
            ("roc_auc_change>0.01", -0.009, (-0.011, -0.006)),
            BELOW + "it must be at least 0.01 above.",
        ),
        (
            ("roc_auc_change_low>-0.005", 0.002, (-0.007, 0.003), None, 0.9),
            "The AUC of new is 0.0020 above that of old (0.0070 below to 0.0030 above, as a 90% "
            "interval); 0.005 below is allowed, "
            "but the data does not prove that this limit is kept.",
        ),
        (
            ("roc_auc_change_high>-0.007", -0.009, (-0.011, -0.006)),
            BELOW + "0.007 is allowed, and the data does not prove that this limit is broken.",
        ),
        (
            ("mae_within<0", 0.5),
            "The change in the MAE of new within segments is 0.5000; less than 0 is required.",
        ),
        (
            ("caught_change<=0", 1200.5),
            "The metric 'caught' of new is 1,200 above that of old; it may not be above.",
        ),
        (
            ("recall_ratio_high>0.8", 0.7, (0.65, 0.75)),
            "The recall of new is 0.7000 times that of old (0.6500 to 0.7500); "
            "more than 0.8 is required.",
        ),
        (
            ("f1_gap>=0", math.nan),
            "The F1 of new cannot be compared with that of the best segment, "
            "and that counts as a failure.",
        ),
        (("f1>=0.8", 0.799996), "The F1 of new is 0.799996; at least 0.8 is required."),
        (
            ("ndcg@10_high>0.5", 0.4, (math.nan, math.nan)),
            "The NDCG@10 of new is 0.4000 (with too little data for an interval); "
            "more than 0.5 is required.",
        ),
        (
            ("ks>0.5", 0.55, (), [0.45, 0.6]),
            "The KS of new is 0.5500, but max_bins leaves the judged value anywhere "
            "from 0.4500 to 0.6000; more than 0.5 is required.",
        ),
    ],
)
def test_a_requirement_in_words(given, expected):
    assert sentence(*given) == expected


def test_all_rows_and_then_the_worst_segments_are_put_in_words():
    data = {"x": np.arange(9.0), "day": np.datetime64("2026-03-02") + 7 * np.arange(9)}
    report = fm.evaluate(data, value="x", by="day:week").report()
    report.check("mean<1")
    sentences = report._gate.outcomes["mean<1"].sentences(2)
    assert sentences == [
        "Over all rows, the mean of x is 4.0000; less than 1 is required.",
        "For the week from 2026-04-27, the mean of x is 8.0000; less than 1 is required. "
        "The segment has only 1 row.",
        "It fails in 7 more cases.",
    ]


def test_the_sentences_have_the_intervals_that_were_tested():
    evaluation = fm.evaluate(
        make_data(5000), truth="label", score="score", by="class", resample=True
    )
    report = evaluation.report(metrics="roc_auc", ci=0.5)
    level = report.check("roc_auc_high>0.99", "roc_auc>0.5", false_alarms=0.05).level
    row = evaluation.report(metrics="roc_auc", ci=level).rows[0]
    interval = f"({row['roc_auc_low']:.4f} to {row['roc_auc_high']:.4f})"
    assert [interval in own.examples[0] for own in report._gate.outcomes.values()] == [True, True]


def first_sentence(report, requirement):
    report.check(requirement)
    return report._gate.outcomes[requirement].examples[0]


SHOPS = {"y": [0, 1, 0, 0], "p": [0.1, 0.9, 0.2, 0.3], "shop": list("aabb")}


@pytest.mark.parametrize(
    ("keyword", "metric", "reason"),
    [
        ("score", "roc_auc", "one of the two classes has no rows"),
        ("score", "recall", "there are no actual positives"),
        ("score", "share = tp / (tp + fn)", "it divides by 0, or a part of it is undefined"),
        ("estimate", "r2", "the truth is constant"),
        ("estimate", "pearson", "a column is constant"),
    ],
)
def test_an_undefined_value_gets_its_reason(keyword, metric, reason):
    report = fm.evaluate(SHOPS, truth="y", by="shop", metrics=metric, **{keyword: "p"}).report()
    found = first_sentence(report, f"{metric.split()[0]}>-9")
    assert found.startswith("For shop b")
    assert f"counts as a failure. The likely reason is that {reason}. The segment has" in found


def test_other_reasons_for_no_value():
    task = {"truth": "y", "estimate": "p", "by": "shop", "metrics": "mae"}
    unlabelled = fm.evaluate(SHOPS | {"y": [0, 1, None, None]}, **task, missing="drop")
    assert first_sentence(unlabelled.report(), "mae<9").endswith("All its input rows were dropped.")
    report = fm.evaluate(SHOPS, **task).report(baseline=unlabelled)
    assert first_sentence(report, "mae_change<9").endswith("The other side has no value there.")
    perfect = fm.evaluate(SHOPS | {"p": SHOPS["y"]}, **task)
    report = fm.evaluate(SHOPS, **task).report(baseline=perfect, ratio=True)
    assert first_sentence(report, "mae_ratio<9").endswith("A ratio needs two values above 0.")
    report = fm.evaluate(SHOPS, **task | {"metrics": "r2"}, average_over="shop").report()
    assert first_sentence(report, "r2>-9").endswith("no unit for which every metric is defined.")


def test_a_lower_bias_does_not_read_like_a_gain():
    data = {"y": [5.0, 5.0], "new": [3.0, 3.0], "old": [4.5, 4.5]}
    evaluation = fm.evaluate(data, truth="y", estimate=["new", "old"], metrics="bias")
    assert first_sentence(evaluation.report(baseline="old"), "bias_change>-1") == (
        "The bias of new is 1.5000 below that of old; 1 is allowed. "
        "It is -2.0000 against -0.5000, and 0 is best."
    )


def test_a_plot_names_segments_as_the_table_does():
    data = {"x": [1, 2], "day": ["2026-03-04"] * 2, "amount": [5, 5]}
    report = fm.evaluate(data, value="x", breakdowns=["day:week", "amount:10"]).report()
    assert captions(table_of(report), np.arange(2)) == ["week from 2026-03-02", "amount <10"]


def test_a_change_since_last_week_gives_both_values():
    task = {"truth": "y", "estimate": "e", "by": "shop", "metrics": "mae"}
    then, now = (
        fm.evaluate({"y": [5.0] * 4, "e": own, "shop": list("aabb")}, **task)
        for own in ([4.0] * 4, [1.0, 1, 4, 4])
    )
    assert first_sentence(now.report(baseline=then), "mae_change<1") == (
        "Over all rows, the MAE of e is 1.5000 above that of an earlier evaluation; 1 is allowed. "
        "It is 2.5000 against 1.0000."
    )


@pytest.mark.parametrize(("estimate", "side"), [(3.0, "low"), (7.0, "high")])
def test_a_bias_says_which_way_the_model_errs(estimate, side):
    report = fm.evaluate({"y": [5.0], "e": [estimate]}, truth="y", estimate="e", metrics="bias")
    assert first_sentence(report.report(), "bias==0").endswith(f"are too {side} on average.")


def test_a_tiny_segment_is_called_so():
    data = {"y": [0, 1, 1, 0, 0], "p": [0.1, 0.9, 0.8, 0.2, 0.3], "shop": list("aabcc")}
    task = {"truth": "y", "score": "p", "by": "shop", "metrics": ["roc_auc", "n_positive"]}
    report = fm.evaluate(data, **task).report()
    one, none = (report.where(own) for own in ("n_rows<2", "n_positive<1"))
    assert first_sentence(one, "roc_auc>0.5").endswith("failure. The segment has only 1 row.")
    assert first_sentence(none, "roc_auc>0.5").endswith("failure. It has no positives.")


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (["log_loss_change_high>-0.005"], "log_loss_change_low<0.005"),
        (["roc_auc_change<=0"], "roc_auc_change>0"),
        (["log_loss_change>-0.1", "log_loss_change_low<0.1"], None),
        (["roc_auc_change_high>-0.1", "log_loss_change_low<0.1", "roc_auc<0.999"], None),
    ],
)
def test_a_limit_that_only_a_better_model_can_break(given, meant, recwarn):
    data = make_data(500)
    data = {"y": data["label"], "new": data["score"], "old": data["score"] ** 2}
    task = {"truth": "y", "score": ["new", "old"], "metrics": ["roc_auc", "log_loss"]}
    fm.evaluate(data, **task, resample=True).report(baseline="old", ci=0.95).check(*given)
    hints = [str(own.message).partition("did you mean ")[2] for own in recwarn]
    assert hints == ([f"{meant!r}?"] if meant else [])


def test_each_kind_of_requirement_on_an_interval_gets_its_own_rule():
    harm, proof, plain = map(Requirement.parse, ["f1_high>0.5", "mae_high<2", "f1>0.1"])
    assert of_interval_rules([plain], 0.05) == []
    assert of_interval_rules([harm, plain], None) == [
        "An interval fails only if all of it is beyond the limit."
    ]
    assert of_interval_rules([harm, proof], 0.05) == [
        "For f1_high>0.5, an interval fails only if all of it is beyond the limit, "
        "so a healthy model fails by chance in at most 5% of runs.",
        "For mae_high<2, an interval passes only if all of it is within the limit, "
        "so a bad model passes by chance in at most 5% of runs.",
    ]


@pytest.mark.parametrize("by", [["time:hour"], ["shop", "time:hour"]])
def test_the_hour_from_midnight_is_not_shown_as_a_day(by):
    data = {"x": [1], "shop": ["a"], "time": ["2026-05-01T00:30:00"]}
    report = fm.evaluate(data, value="x", by=by).report()
    assert values_of(report.rows[1]["segment"])[-1] == "2026-05-01"
    for shown in (report, captions(table_of(report), np.arange(1))):
        assert "2026-05-01T00:00:00" in str(shown)


@pytest.mark.parametrize("column", ["hour", "month"])
def test_bins_of_a_column_are_no_window_whatever_its_name(column):
    report = fm.evaluate({"x": [1, 5], column: [3, 9]}, value="x", by=f"{column}:6").report()
    assert first_sentence(report, "mean>2").startswith(f"For {column} <6, the mean")
