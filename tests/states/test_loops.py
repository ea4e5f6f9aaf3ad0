"""`Metrics`: arrays of any shape, batch by batch."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

import fastmetrics as fm

RANDOM = np.random.default_rng(0)
Y, Z = RANDOM.integers(0, 4, 600), RANDOM.normal(size=(600, 4))
P, TAGS = softmax(Z, axis=1), RANDOM.integers(0, 2, (600, 4))


def test_batches_sums_pickles_and_files_agree(tmp_path):
    def filled(rows, names):
        state = fm.Metrics(*names, ignore=-100)
        for start in range(0, len(rows), 3):
            own = rows[start : start + 3]
            state.update(np.append(Y[own], -100), logits=np.vstack([Z[own], [np.nan] * 4]))
        return state

    expected = {
        "log_loss": metrics.log_loss(Y, P),
        "accuracy@2": metrics.top_k_accuracy_score(Y, P),
    }
    for more in ({}, {"roc_auc": metrics.roc_auc_score(Y, P, multi_class="ovr")}):
        first, second = (filled(rows, expected | more) for rows in np.split(np.arange(600), [450]))
        fm.save(first, tmp_path / "a.fm")
        empty = pickle.loads(pickle.dumps(fm.Metrics(*expected | more, ignore=-100)))
        for total in (first + second, empty + fm.load(tmp_path / "a.fm") + copy.deepcopy(second)):
            assert (total.compute(), total.n_rows) == (pytest.approx(expected | more), 600)
        assert first.n_rows == 450


def test_values_by_class_follow_labels():
    labels = np.array(["d", "a", "c", "b"])
    state = fm.Metrics("f1", "roc_auc", labels=labels).update(labels[Y], probabilities=P)
    found = state.compute(average=None)
    assert state.labels.tolist() == labels.tolist()
    np.testing.assert_allclose(found["f1"], metrics.f1_score(Y, P.argmax(1), average=None))
    np.testing.assert_allclose(
        found["roc_auc"], metrics.roc_auc_score(np.eye(4)[Y], P, average=None)
    )


def test_two_classes():
    y, names = np.where(TAGS[:, 0], "spam", "ham"), ("f1", "roc_auc")
    state = fm.Metrics(*names, pos_label="spam", threshold=0.3).update(y, score=P[:, 0])
    expected = metrics.f1_score(TAGS[:, 0], P[:, 0] >= 0.3), metrics.roc_auc_score(y, P[:, 0])
    assert state.compute() == pytest.approx(dict(zip(names, expected, strict=True)))
    state = fm.Metrics("f1").update(TAGS[:, 0], logits=Z[:, :1])
    for average, theirs in [("auto", "binary"), ("macro", "macro"), (None, None)]:
        expected = metrics.f1_score(TAGS[:, 0], Z[:, 0] > 0, average=theirs)
        assert state.compute(average)["f1"] == pytest.approx(expected)


@pytest.mark.parametrize("average", ["macro", None])
def test_a_column_for_each_label_or_output(average):
    w, outputs = RANDOM.random(600), "uniform_average" if average else "raw_values"
    found = fm.Metrics("f1", "average_precision", threshold=0.3).update(TAGS, score=P, weight=w)
    found = found.compute(average) | fm.Metrics("rmse", "r2").update(Z, estimate=P).compute(average)
    for name, expected in {
        "f1": metrics.f1_score(TAGS, P >= 0.3, average=average, sample_weight=w),
        "average_precision": metrics.average_precision_score(
            TAGS, P, average=average, sample_weight=w
        ),
        "rmse": metrics.root_mean_squared_error(Z, P, multioutput=outputs),
        "r2": metrics.r2_score(Z, P, multioutput=outputs),
    }.items():
        np.testing.assert_allclose(found[name], expected)


def test_an_ignored_cell_leaves_the_rest_of_its_row():
    truth, estimate = [[1, np.nan], [2, 5]], [[2, 0], [2, 8]]
    state = fm.Metrics("mae", ignore=np.nan).update(truth, estimate=estimate)
    assert state.compute(None)["mae"].tolist() == [0.5, 3]


def test_masks():
    mask = np.where(RANDOM.random(600) < 0.1, 255, Y).astype(np.uint8).reshape(5, 10, 12)
    kept, z = mask.ravel() != 255, Z.reshape(5, 10, 12, 4)
    expected = metrics.jaccard_score(Y[kept], Z.argmax(1)[kept], average=None)
    for truth, model in [
        (mask, {"predicted": z.argmax(-1)}),
        (mask, {"logits": z}),
        (mask, {"logits": np.moveaxis(z, -1, 1)}),
        (mask[:, np.newaxis], {"logits": np.moveaxis(z, -1, 1)}),
    ]:
        state = fm.Metrics("jaccard", ignore=255).update(truth, **model)
        np.testing.assert_allclose(state.compute(None)["jaccard"], expected)
    with pytest.raises(ValueError, match="either its second axis or its last"):
        fm.Metrics().update(Y[:8].reshape(2, 4), logits=Z[:8].reshape(2, 4, 4))


@pytest.mark.parametrize(
    ("first", "truth", "batch", "message"),
    [
        ({"logits": Z}, [0, 4], {"logits": Z[:2]}, r"truth has a label \(4\) .* at row 1"),
        ({"logits": Z}, [-1, 0, 1], {"logits": Z[:3] * [[1], [1], [np.nan]]}, "logits .* row 2"),
        ({"logits": Z}, [0, 1], {"logits": Z[:2, :3]}, "same classes throughout"),
        ({"logits": Z}, [0, 1], {"probabilities": P[:2]}, "earlier batches gave logits="),
        ({"logits": Z}, [0, 1], {"logits": Z[:2], "weight": [1, -1]}, "weight has a negative"),
        ({"logits": Z}, [0, 1], {"logits": Z[:3]}, "differ in length"),
        ({"logits": Z}, [0, 1], {}, "exactly one"),
        ({"probabilities": P}, [0, 1], {"probabilities": Z[:2]}, "probability"),
        ({"predicted": Y}, ["a"], {"predicted": ["a"]}, "earlier batches"),
        ({"predicted": Y}, [[0, 1]], {"predicted": [[0, 0.5]]}, "row 0, column 1"),
        ({"estimate": Y}, Z, {"estimate": Z}, "4 columns, but earlier batches had 1"),
        ({"estimate": Y}, [1e308], {"estimate": [-1e308]}, "overflow"),
    ],
)
def test_a_refused_batch_changes_nothing(first, truth, batch, message):
    state, untouched = (fm.Metrics(ignore=-1).update(Y, **first) for _ in range(2))
    with pytest.raises(ValueError, match=message):
        state.update(truth, **batch)
    assert (state.n_rows, state.compute()) == (600, untouched.compute())


@pytest.mark.parametrize("kind", ["score", "probabilities", "logits"])
def test_a_buffer_may_be_reused(kind):
    for name in ("roc_auc", "log_loss"):
        truth, values = (TAGS[:, 0], P[:, 0]) if kind == "score" else (Y, P)
        buffers = truth.copy(), values.copy()
        state = fm.Metrics(name).update(buffers[0], **{kind: buffers[1]})
        buffers[0][:] = buffers[1][:] = 0
        assert state.compute() == fm.Metrics(name).update(truth, **{kind: values}).compute()


def test_what_cannot_be_asked():
    for call, message in [
        (lambda: fm.Metrics("ndcg"), "query="),
        (lambda: fm.Metrics("acuracy"), "did you mean 'accuracy'"),
        (lambda: fm.Metrics("rmse").update(Y, logits=Z), "needs estimate="),
        (lambda: fm.Metrics("iou"), "did you mean 'jaccard'"),
        (lambda: fm.Metrics("f1").update([1], score=[1]).compute("macro"), "pos_label alone"),
        (lambda: fm.Metrics(ignore="255").update(Y, predicted=Y), "truth holds numbers"),
        (lambda: fm.Metrics(pos_label=0).update([1], logits=[1]), "pos_label is 0"),
        (lambda: fm.Metrics("f1").compute(), "no rows"),
        (lambda: fm.Metrics("f1") + fm.Metrics("mcc"), "differ in names"),
        (lambda: fm.Metrics("roc_auc").update(Y, score=P), "probabilities="),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_max_bins_bounds_the_memory():
    state, random = fm.Metrics("roc_auc", max_bins=256), np.random.default_rng(1)
    tracemalloc.start()
    try:
        for _ in range(100):
            y = random.integers(0, 4, 3000)
            state.update(y, logits=random.normal(size=(3000, 4)) + np.eye(4)[y])
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 2e6  # the scores take 10 MB
    assert 0.75 < state.compute()["roc_auc"] < 0.85


def test_an_ignored_class_stays_out_of_the_mean():
    for options, model in [
        ({}, {"predicted": [0, 1, 2, 0]}),
        ({"labels": [1, 2]}, {"predicted": [0, 1, 2, 0]}),
        ({}, {"logits": np.eye(3)[[0, 1, 2, 0]]}),
    ]:
        state = fm.Metrics("jaccard", "accuracy", ignore=0, **options).update([0, 1, 2, 2], **model)
        assert state.compute() == {"jaccard": 0.75, "accuracy": 2 / 3}
    state = fm.Metrics("mae", ignore=np.nan).update([[1, np.nan]], estimate=[[3, 0]])
    assert state.compute() == {"mae": 2}


@pytest.mark.filterwarnings("error")
def test_counts_of_scores_are_exact_and_small():
    y, scores = np.arange(10_000) % 2, np.linspace(0, 1, 10_000)
    for state in (fm.Metrics("f1", "roc_auc", max_bins=16), fm.Metrics("f1")):
        assert state.update(y, score=scores).compute()["f1"] == 0.5
        assert len(pickle.dumps(state)) < 4000
    assert fm.Metrics("tp", threshold=0.7).update([1], score=np.float32([0.7])).compute()["tp"] == 0


def test_a_squeezed_last_batch():
    assert fm.Metrics("mse").update([1], estimate=np.array(3.0)).compute() == {"mse": 4}


def test_a_mask_of_keras_has_a_last_axis_of_one():
    random = np.random.default_rng(0)
    mask, logits = random.integers(0, 3, (4, 5, 6)), random.normal(size=(4, 5, 6, 3))
    found = fm.Metrics("accuracy").update(mask[..., None], logits=logits).compute()
    assert found == {"accuracy": pytest.approx((logits.argmax(axis=-1) == mask).mean())}
