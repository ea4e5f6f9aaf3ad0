"""Arguments that play no part, or that would be misread."""

import pickle
import warnings

import numpy as np
import pytest

import fastmetrics as fm
from tests.tables.test_registry import FRAME, NAMES, task_for

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DATA = {"y": [0, 1, 1], "p": [0.2, 0.9, 0.4], "z": [-2, 3, 0.2], "c": [0, 1, 2], "q": [1, 1, 1]}


def evaluate(**keywords):
    return fm.evaluate(DATA, **{"truth": "y"} | keywords)


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        (lambda: evaluate(score="p", query="q", pos_label=2), "pos_label=2"),
        (lambda: evaluate(estimate="p", pos_label=0), "pos_label=0"),
        (lambda: evaluate(groups="c", pos_label=0), "pos_label=0"),
        (lambda: evaluate(predicted="c", pos_label=2).report(), "pos_label=2"),
        (lambda: evaluate(score="p", metrics="brier", max_bins=9), "max_bins=9"),
        (lambda: evaluate(predicted="y").report(threshold=0.3), "threshold=0.3"),
        (lambda: evaluate(estimate="p").report(threshold=0.3), "threshold=0.3"),
        (lambda: evaluate(score="p").report(threshold=0.3, metrics="roc_auc"), "threshold=0.3"),
        (lambda: evaluate(score="p").report(ci=0.9, metrics="tp"), "ci=0.9"),
        (lambda: fm.Metrics(threshold=0.3).update([1], predicted=[1]), "threshold=0.3"),
        (lambda: fm.Metrics(max_bins=9).update([1], estimate=[1]), "max_bins=9"),
        (lambda: fm.Metrics(pos_label=0).update([1], estimate=[1]), "pos_label=0"),
        (lambda: fm.Metrics(labels=[0, 1]).update([1], estimate=[1]), r"labels=\[0, 1\]"),
        (lambda: fm.Confusion().update([1], [1]).f1(average="macro", pos_label=0), "pos_label=0"),
        (lambda: fm.Confusion().update([1], [1]).interval("accuracy", pos_label=0), "pos_label=0"),
        (
            lambda: fm.Ranking().update([0, 1], [0, 1]).best_threshold(confidence=0.9),
            "confidence=0.9",
        ),
    ],
)
def test_an_argument_that_plays_no_part(call, argument):
    with pytest.warns(UserWarning, match=f"^{argument} has no effect"):
        call()


@pytest.mark.parametrize("kind", NAMES)
def test_ordinary_input_gets_no_warning(kind):
    frame = FRAME.assign(score=FRAME["score"].clip(0, 1))
    task = task_for(kind, True) | {"by": "day", "metrics": NAMES[kind], "resample": "user"}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        evaluation = fm.evaluate(frame, **task, missing="drop")
        (evaluation + evaluation).report(ci=0.999, baseline=evaluation).where("n_rows>1")
    assert caught == []


def test_scores_that_are_no_probabilities_at_the_default_threshold():
    for call in [
        lambda: evaluate(score="z").report(),
        lambda: evaluate(score="z", by="c", resample=True, metrics="f1").report(),
        lambda: fm.Metrics("f1").update(DATA["y"], score=DATA["z"]),
    ]:
        with pytest.warns(UserWarning, match="outside 0 to 1, but is cut at the default"):
            call()
    assert evaluate(score="z").report(threshold=0.5).rows[0]["recall"] == 0.5
    assert evaluate(score="z").report(metrics=["roc_auc", "n_positive"]).rows[0]["roc_auc"] == 1
    assert fm.Metrics("f1", threshold=0).update(DATA["y"], score=DATA["z"]).compute() == {"f1": 1}


def test_the_order_of_the_metrics_does_not_matter():
    names = ["accuracy", "precision", "recall", "f1", "log_loss", "brier", "ece"]
    evaluation = evaluate(probabilities="p")
    rows = [evaluation.report(ci=0.9, metrics=own).rows for own in (names, names[::-1])]
    assert rows[0] == rows[1]


@pytest.mark.parametrize(
    ("name", "keywords", "hint"),
    [
        ("pr_auc", {"score": "p"}, "average_precision"),
        ("AUROC", {"score": "p"}, "roc_auc"),
        ("auroc", {"score": "p", "query": "q"}, "query_auc"),
        ("average_precision", {"score": "p", "query": "q"}, "map"),
        ("sensitivity", {"predicted": "y"}, "recall"),
        ("precison", {"predicted": "y"}, "precision"),
        ("neg_mean_absolute_error", {"estimate": "p"}, "mae"),
        ("rsme", {"estimate": "p"}, "rmse"),
        *((name, {"score": "p"}, None) for name in ["for", "fdr", "recall_at_fnr@0.1", "f2"]),
        *((name, {"estimate": "p"}, None) for name in ["mase", "rmsse", "mdape", "auc"]),
        ("medae", {"estimate": "p"}, "median_absolute_error"),
        ("miss_rate", {"score": "p"}, "fnr"),
        ("auroc", {"predicted": "y"}, None),
    ],
)
def test_a_hint_names_the_same_metric_or_none(name, keywords, hint):
    with pytest.raises(ValueError, match="lists them all") as caught:
        evaluate(**keywords, metrics=name)
    assert (f"mean {hint!r}" if hint else "did you mean") in str(caught.value) or not hint
    assert ("did you mean" in str(caught.value)) == bool(hint)


def test_a_missing_segment_is_advised_to_be_filled():
    with pytest.raises(ValueError, match="use fill to give 's' a value") as caught:
        fm.evaluate({"y": [1, 1], "s": ["a", None]}, truth="y", estimate="y", by="s")
    assert "drop" not in str(caught.value)


def test_an_ignored_class_that_leaves_two():
    truth, guess = [0, 1, 1, 2, 2, 2, 2], [0, 1, 1, 2, 1, 1, 1]
    for model in ({"predicted": guess}, {"logits": np.eye(3)[guess]}):
        assert fm.Metrics("recall", ignore=0).update(truth, **model).compute() == {"recall": 5 / 8}
    for padding in (-100, 255):
        state = fm.Metrics("recall", ignore=padding).update(
            [padding, 0, 1, 1], predicted=[1, 0, 1, 0]
        )
        assert state.compute() == {"recall": 1 / 2}
    with pytest.warns(UserWarning, match="ignore=2 leaves the classes 0 and 1"):
        fm.Metrics("recall", ignore=2).update(truth, predicted=guess).compute()


def test_labels_in_columns_are_not_taken_for_a_mask_in_silence():
    marks = np.arange(12).reshape(4, 3) % 2
    state = pickle.loads(pickle.dumps(fm.Metrics("f1").update(marks, predicted=marks)))
    for average in ("macro", None):
        with pytest.warns(UserWarning, match="read as a mask"):
            (fm.Metrics("f1") + state).compute(average)
    assert (
        fm.Metrics("f1", labels=[0, 1]).update(marks, predicted=marks).compute("macro")["f1"] == 1
    )


def test_lists_are_no_classes(tmp_path):
    for value in ('["a"]', '{"label": "a"}'):
        (tmp_path / "a").write_text(f'{{"y": "a", "out": "a"}}\n{{"y": "a", "out": {value}}}\n')
        with pytest.raises(ValueError, match="a, row 2: column 'out' has a nested value"):
            fm.evaluate(tmp_path / "a", truth="y", predicted="out")
    (tmp_path / "a").write_text("y,out\na,['a']\n")
    with pytest.warns(UserWarning, match="look like lists"):
        fm.evaluate(tmp_path / "a", truth="y", predicted="out")
    (tmp_path / "a").write_text("y,out\n[UNK],[UNK]\n")
    assert fm.evaluate(tmp_path / "a", truth="y", predicted="out").state().accuracy() == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate(score="p").report().require("rocauc>0"), "did you mean 'roc_auc'"),
        (lambda: evaluate(score="p").report().require(["f1>0"]), "as a string by itself"),
        (lambda: evaluate(score="p").report().worst(2), "the name of a field"),
        (lambda: evaluate(score="p").report(baseline="a.fm"), "--since"),
        (lambda: evaluate(score="p", metrics="f1_change_low"), "ask for 'f1'"),
        (lambda: evaluate(score="p", fill={"p": -np.inf}), "needs query"),
        (
            lambda: fm.evaluate(
                DATA | {"c": [1, None, 1]}, truth="y", score="p", query="q", by="c"
            ),
            "join it on last",
        ),
    ],
)
def test_a_slip_is_answered_with_its_remedy(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
