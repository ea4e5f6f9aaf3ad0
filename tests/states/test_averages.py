"""`Metrics`: micro and weighted averages, several labels in a row, and `reset`."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import fastmetrics as fm

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RANDOM = np.random.default_rng(0)
LOGITS, WEIGHT = RANDOM.normal(0, 2, (300, 4)), RANDOM.random(300)
CLASSES = (LOGITS + RANDOM.gumbel(size=(300, 4)) + [2, 1, 0, -1]).argmax(axis=1)
TAGS = (LOGITS + RANDOM.logistic(size=(300, 4)) > [-1, 0, 1, 3]).astype(int)
RATES = {
    "f1": metrics.f1_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "jaccard": metrics.jaccard_score,
}
AREAS = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}


def in_batches(state, truth, weight=None, **model):
    ((keyword, values),) = model.items()
    for rows in np.array_split(np.arange(len(truth)), 3):
        state.update(
            truth[rows], **{keyword: values[rows]}, weight=None if weight is None else weight[rows]
        )
    return pickle.loads(pickle.dumps(state))


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("average", ["micro", "weighted", "macro"])
def test_classes_against_sklearn(average, weight):
    state = in_batches(
        fm.Metrics(*RATES, *AREAS, "accuracy", "log_loss", "tp"), CLASSES, weight, logits=LOGITS
    )
    options, guess = {"average": average, "sample_weight": weight}, LOGITS.argmax(axis=1)
    expected = {name: rate(CLASSES, guess, **options) for name, rate in RATES.items()}
    expected |= {
        n: area(np.eye(4)[CLASSES], softmax(LOGITS, 1), **options) for n, area in AREAS.items()
    }
    assert state.compute(average) == pytest.approx(state.compute() | expected)


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("average", ["micro", "weighted", "macro"])
@pytest.mark.parametrize("keyword", ["predicted", "score", "probabilities", "logits"])
def test_labels_against_sklearn(keyword, average, weight):
    model = {"predicted": LOGITS >= 0, "logits": LOGITS}.get(keyword, expit(LOGITS))
    options = {"average": average, "sample_weight": weight}
    expected = {name: rate(TAGS, LOGITS >= 0, **options) for name, rate in RATES.items()}
    if keyword != "predicted":
        expected |= {name: area(TAGS, LOGITS, **options) for name, area in AREAS.items()}
        support = np.average(TAGS, 0, weight) if average == "weighted" else None
        for name, loss in [("log_loss", metrics.log_loss), ("brier", metrics.brier_score_loss)]:
            each = map(partial(loss, sample_weight=weight), TAGS.T, expit(LOGITS).T)
            expected[name] = np.average(list(each), weights=support)
    state = in_batches(fm.Metrics(*expected, multilabel=True), TAGS, weight, **{keyword: model})
    assert state.compute(average) == pytest.approx(expected)


def test_logits_of_the_truths_shape_are_multilabel_and_keep_their_order_far_out():
    state = fm.Metrics("roc_auc", "log_loss").update(
        [[0, 1], [1, 0]], logits=[[40, -800], [50, -900]]
    )
    found = state.compute(None)
    assert (found["roc_auc"].tolist(), found["log_loss"].tolist()) == ([1, 1], [20, 400])
    cut = fm.Metrics("recall", threshold=0.9).update(TAGS, logits=LOGITS).compute()
    assert cut["recall"] == pytest.approx(
        metrics.recall_score(TAGS, expit(LOGITS) >= 0.9, average="macro")
    )
    with pytest.warns(UserWarning, match="each row has exactly one label"):
        fm.Metrics("f1").update(np.eye(4)[CLASSES], logits=LOGITS)


@pytest.mark.parametrize("average", ["micro", "weighted"])
def test_an_ignored_class_stays_out(average):
    guess, kept = LOGITS.argmax(axis=1), CLASSES != 0
    expected = metrics.precision_score(
        CLASSES[kept], guess[kept], labels=[1, 2, 3], average=average
    )
    state = fm.Metrics("precision", ignore=0).update(CLASSES, predicted=guess)
    assert state.compute(average) == {"precision": pytest.approx(expected)}


def test_outputs_of_a_regression():
    truth, estimate = [[0, 0], [0, np.nan]], [[3, 9], [4, 0]]
    state = fm.Metrics("rmse", "max_error", ignore=np.nan).update(truth, estimate=estimate)
    assert state.compute("micro") == pytest.approx({"rmse": (106 / 3) ** 0.5, "max_error": 9})
    assert state.compute("weighted") == pytest.approx(
        {"rmse": (2 * 12.5**0.5 + 9) / 3, "max_error": 9}
    )


def test_reset_keeps_the_settings_and_spares_a_copy():
    state = fm.Metrics("recall", pos_label="a").update(["a", "b"], predicted=["b", "b"])
    copy = state + fm.Metrics("recall", pos_label="a")
    assert (state.reset() is state, state.n_rows, copy.n_rows) == (True, 0, 2)
    assert state.update(["a", "b"], score=[0.9, 0.1]).compute() == {"recall": 1}


def multilabel(*names, **options):
    return fm.Metrics(*names, multilabel=True, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: multilabel().update([[0, 1]], predicted=[[0, 2]]),
            "predicted has .* at row 0, column 1",
        ),
        (
            lambda: multilabel("log_loss").update([[0, 1]], logits=[[0, np.nan]]),
            "logits has a missing",
        ),
        (lambda: multilabel().update([[0, 1]], logits=[[np.inf, 0]]), "logits has an infinite"),
        (lambda: multilabel("roc_auc").update([[0, 1]], predicted=[[0, 1]]), "needs score="),
        (
            lambda: multilabel("perplexity").update([[0, 1]], logits=[[0, 1]]),
            "not multilabel logits=",
        ),
        (lambda: multilabel().update([0, 1], score=[0, 1]), "needs a column for each label"),
        (lambda: multilabel().update([[0, 1]], estimate=[[0, 1]]), "needs predicted, score"),
        (lambda: multilabel(threshold=2).update([[0, 1]], logits=[[0, 1]]), "is a probability"),
        (lambda: multilabel() + fm.Metrics(), "differ in multilabel"),
        (
            lambda: fm.Metrics().update(TAGS, logits=LOGITS).update(CLASSES, logits=LOGITS),
            "gave multilabel",
        ),
        (lambda: fm.Metrics("f1").update([0, 1], score=[0, 1]).compute("micro"), "pos_label alone"),
        (
            lambda: multilabel("brier").update(TAGS, logits=LOGITS).compute("weighted"),
            "'n_positive' among",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
