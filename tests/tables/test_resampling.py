"""Blocks, their replicates, and the intervals that come of them."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import fastmetrics as fm
from fastmetrics._estimates.sections import Question, sections_of
from fastmetrics._evaluation.evaluation import sets_of
from fastmetrics._io.units import buckets_of_units
from tests import clustered
from tests.registry import make_data
from tests.tables.test_evaluate import assert_same_rows
from tests.tables.test_registry import FRAME as SMALL
from tests.tables.test_registry import NAMES, task_for

FRAME = SMALL.assign(score=SMALL["score"].round(1), customer=SMALL["user"] % 45)
DATA = pd.DataFrame(clustered.draw(clustered.Scenario(300, 10, -1), np.random.default_rng(0)))
DATA["shop"] = np.take(["a", "b", "c"], DATA["query"] % 3)
SCORED = {"truth": "y", "score": "p_new", "weight": "w", "resample": "customer"}


def buckets(values):
    return buckets_of_units([values], ["unit"]).tolist()


def line(data, name, **task):
    row = fm.evaluate(data, **task, metrics=name).report(ci=0.95).rows[0]
    return row[f"{name}_low"], row[name], row[f"{name}_high"]


def test_the_hash_is_fixed_and_ignores_types():
    numbers = [0, 1, -1, 7, 2**40]
    assert buckets(np.array(numbers)) == [56, 36, 57, 24, 7]
    texts = [str(number) for number in numbers]
    for column in (np.array(numbers, float), np.array(texts), pa.array(["x", *texts])[1:]):
        assert buckets(column) == buckets(np.array(numbers))
    words = ["anna", "", "ü" * 9, "7.5", "-"]
    for column in (np.array(words), pd.Series(words), pl.Series(words), pd.Categorical(words)):
        assert buckets(column) == [28, 56, 5, 11, 9]
    assert buckets(np.array([2**64 - 1], np.uint64)) == buckets(np.array([str(2**64 - 1)]))
    for keys in (np.arange(64_000) * 64, np.char.add("u", np.arange(64_000).astype(str))):
        assert stats.chisquare(np.bincount(buckets(keys))).pvalue > 1e-3


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", [kind for kind in NAMES if kind != "average_over"])
def test_replicates_are_the_metrics_without_each_bucket(kind, weighted):
    task = task_for(kind, weighted) | {"metrics": NAMES[kind], "by": "day"}
    aggregate = sets_of(fm.evaluate(FRAME, **task, resample="customer")).first
    positive = None if task.get("truth") == "class" else 1
    cuts = dict.fromkeys(aggregate.models, 0.5)
    woodruffs = {
        name for name, recipe in aggregate.plan.metrics.items() if recipe.quantile is not None
    }
    own, checked = np.array(buckets(FRAME["customer"])), set()
    with np.errstate(all="ignore"):
        levels = [
            sections_of(level, Question(aggregate.plan.metrics, cuts, positive))
            for level in (aggregate.rolled_up(()), aggregate)
        ]
    for bucket in [*sorted(set(own))[::4], min(set(range(64)) - set(own))]:
        expected = fm.evaluate(FRAME[own != bucket], **task).report().to_pandas()
        for sections, is_total in zip(levels, (True, False), strict=True):
            for section in sections:
                lines = expected[expected["day"].isna() == is_total]
                if positive is None:
                    lines = lines[lines["label"].isna() == (section.index.labels is None)]
                for name, estimate in section.estimates.items():
                    if not estimate.replicates or name in woodruffs:
                        continue
                    found = estimate.replicates.values[bucket] * (63 / 64 if name == "sum" else 1)
                    np.testing.assert_allclose(found, lines[name], 1e-10, 1e-13, err_msg=name)
                    checked.add(name)
    without = {"tp", "fp", "fn", "tn", "n_positive", "n_negative", "max_error", "spearman"}
    without |= woodruffs
    assert checked == set(NAMES[kind]) - without


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "ks", "precision@900"])
def test_long_curves_are_shared_among_threads(name):
    data = make_data(300_000) | {"unit": np.arange(300_000) // 9}
    data["score"] = data["score"].round(5)
    task, found = {"truth": "label", "score": "score", "weight": "weight", "metrics": name}, []
    try:
        for n_threads in (1, 3):
            fm.set_num_threads(n_threads)
            aggregate = sets_of(fm.evaluate(data, **task, resample="unit")).first
            (section,) = sections_of(aggregate, Question(aggregate.plan.metrics, {"score": 0.5}, 1))
            found.append(section.estimates[name].replicates.values.ravel().tolist())
    finally:
        fm.set_num_threads(None)
    rest = pd.DataFrame(data)[np.array(buckets(data["unit"])) != 63]
    assert found[0] == found[1]
    assert found[0][63] == pytest.approx(
        fm.evaluate(rest, **task).report().rows[0][name], rel=1e-11
    )


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
@pytest.mark.parametrize(
    "task",
    [
        SCORED | {"metrics": ["roc_auc", "f1", "log_loss", "precision@50"]},
        SCORED | {"max_bins": 64},
        {"truth": "value", "estimate": "e_new", "resample": ["customer", "shop"]},
        {"truth": "grade", "predicted": "y", "resample": "customer"},
        {"truth": "y", "logits": "e_new", "resample": "customer", "metrics": ["roc_auc", "ece"]},
    ],
)
def test_order_parts_files_and_types_change_nothing(task, tmp_path):
    expected = fm.evaluate(DATA, by="shop", **task).report(ci=0.9).rows
    shuffled = DATA.sample(frac=1, random_state=0)
    shuffled[:1000].to_csv(tmp_path / "a.csv")
    shuffled[1000:].astype({"customer": str}).to_parquet(tmp_path / "b.parquet")
    parts = [shuffled[:9].astype({"customer": float}), shuffled[9:2000], shuffled[2000:]]
    total = sum(fm.evaluate(part, by=["grade", "shop"], **task) for part in parts)
    folder = fm.evaluate(tmp_path, by="shop", **task)
    fm.save(total, tmp_path / "total.fm")
    for evaluation in (
        folder,
        fm.evaluate(pa.table(shuffled).to_reader(200), by="shop", **task),
        fm.load(tmp_path / "total.fm"),
        pickle.loads(pickle.dumps(total)),
    ):
        assert_same_rows(evaluation.report(ci=0.9, by="shop").rows, expected)
    plain = fm.evaluate(DATA, by="shop", **task | {"resample": None})
    assert_same_rows(folder.report().rows, plain.report().rows)
    assert repr(folder.state(segment="a")) == repr(plain.state(segment="a"))


def test_what_follows_from_a_curve_has_its_interval():
    found = fm.evaluate(DATA, **SCORED).report(ci=0.95, metrics="log_loss").rows[0]
    assert found["log_loss_low"] == pytest.approx(line(DATA, "log_loss", **SCORED)[0])


def test_rows_get_their_buckets_whatever_the_batches():
    task = {"truth": "value", "estimate": "e_new", "resample": True}
    stream = pa.table(DATA).to_reader(13)
    assert line(stream, "mae", **task) == pytest.approx(line(DATA, "mae", **task), rel=1e-12)


def test_many_rows_are_counted_by_bucket():
    data = {"y": np.zeros(300_001), "unit": np.arange(300_001) // 3}
    aggregate = sets_of(fm.evaluate(data, truth="y", estimate="y", resample="unit")).first
    assert aggregate.bucket_weights.ravel().tolist() == np.bincount(buckets(data["unit"])).tolist()


def test_independent_rows_get_about_delongs_width():
    ratios = []
    for seed in range(20):
        data, task = make_data(3000, seed), {"truth": "label", "score": "score"}
        widths = [np.ptp(line(data, "roc_auc", **task, resample=unit)) for unit in (True, None)]
        ratios.append(widths[0] / widths[1])
    assert 0.97 < np.mean(ratios) < 1.1


def test_a_query_is_never_split():
    task = clustered.TASKS[2][0] | {"score": "e_new"}
    assert line(DATA, "ndcg", **task, resample=True) == line(DATA, "ndcg", **task, resample="query")
    cut = line(DATA, "ndcg", **task, resample=True, by="y")
    assert cut == pytest.approx(line(DATA, "ndcg", **task, resample=True))
    with pytest.raises(ValueError, match=r"row \d+: column 'y' has another unit than its query"):
        line(DATA, "ndcg", **task, resample="y")


@pytest.mark.slow
def test_coverage_and_false_alarms():
    for name, rates in clustered.rates(clustered.Scenario(300, 10, -1.5), 200).items():
        assert (0.91 <= rates.coverage <= 0.99, rates.undefined) == (True, 0), name
        assert rates.false_alarms <= 0.08, name


@pytest.mark.parametrize("scenario", [(10, 100, -1.5), (300, 10, -7.3)])
@pytest.mark.slow
def test_little_data_is_not_confidently_wrong(scenario):
    for name, rates in clustered.rates(clustered.Scenario(*scenario), 200).items():
        assert rates.coverage >= 0.88, name
        assert rates.false_alarms <= 0.08, name


def test_where_no_interval_can_be_given():
    first = DATA["customer"] == DATA["customer"][0]
    few = DATA["y"] & (DATA["y"].cumsum() <= 3)
    for name, data in [
        ("roc_auc", DATA.assign(customer=DATA["customer"] % 4)),
        ("roc_auc", DATA.assign(w=DATA["w"] * (1 + 1e17 * first))),
        ("log_loss", DATA.assign(y=few)),
        ("precision", DATA.assign(p_new=few)),
        ("recall_at_fpr@0.001", DATA),
        ("brier", DATA.assign(p_new=0.5)),
    ]:
        assert np.isnan(line(data, name, **SCORED)).tolist() == [True, False, True], name
    estimates = {"truth": "value", "estimate": "e_new", "resample": True}
    assert np.isnan(line(DATA, "max_error", **estimates)).tolist() == [True, False, True]
    assert np.isfinite(line(DATA.assign(y=0), "fpr", **SCORED)).all()


def test_a_perfect_sample_is_not_certain():
    for name in ("roc_auc", "f1", "average_precision"):
        low, estimate, high = line(DATA.assign(p_new=DATA["y"]), name, **SCORED)
        assert 0.9 < low < 1 - 3 / 300 < estimate == high == 1
    perfect = {"y": np.arange(200_000) % 2}
    for name in ("accuracy", "balanced_accuracy"):
        low, _, _ = line(perfect, name, truth="y", predicted="y", resample=True)
        assert 0.9999 < low < 1 - 3 / 200_000


def test_a_rare_class_widens_a_mean():
    y = np.repeat([0, 1, 2], [300, 197, 3])
    data = {"y": y, "p": np.where(np.arange(500) % 15, y % 2, 1 - y % 2)}
    for name in ("recall", "precision", "f1", "balanced_accuracy"):
        _, estimate, high = line(data, name, truth="y", predicted="p", resample=True)
        assert high > estimate + 0.15


def test_a_few_heavy_rows():
    random, held = np.random.default_rng(0), []
    for _ in range(200):
        data = {"y": np.ones(1000), "p": random.random(1000) < 0.93}
        data["w"] = np.where(random.random(1000) < 0.02, 100, 1)
        low, _, high = line(data, "recall", truth="y", predicted="p", weight="w", resample=True)
        held.append(low <= 0.93 <= high)
    assert np.mean(held) >= 0.92


def test_a_mean_over_sparse_classes_is_undefined():
    random, task = np.random.default_rng(0), {"truth": "y", "predicted": "p", "resample": True}
    for n_classes in (5, 1000):
        y = random.integers(0, n_classes, 5000)
        p = np.where(random.random(5000) < 0.8, y, random.integers(0, n_classes, 5000))
        assert math.isnan(line({"y": y, "p": p}, "f1", **task)[0]) == (n_classes == 1000)


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
def test_bins_widen_an_interval():
    for name in ("roc_auc", "average_precision", "f1"):
        exact, binned = (line(DATA, name, **SCORED, max_bins=n) for n in (None, 20))
        assert binned[0] - 1e-15 <= exact[0] < exact[2] <= binned[2] + 1e-15


def test_refusals():
    many = {"y": np.zeros(70_000), "id": np.arange(70_000)}
    plain = fm.evaluate(DATA, **SCORED | {"resample": None})
    gap = DATA.assign(customer=DATA["customer"].mask(DATA.index == 5))
    for call, message in [
        (lambda: plain.report(ci=0.95), "unweighted rows .* evaluate with resample"),
        (lambda: line(DATA, "rmse", truth="value", estimate="e_new"), "evaluate with resample"),
        (lambda: plain + fm.evaluate(DATA, **SCORED), "differ in resample"),
        (lambda: fm.evaluate(gap, **SCORED), "row 5: column 'customer' has a missing"),
        (lambda: fm.evaluate(DATA, truth="value", groups="shop", resample=True), "no resample"),
        (lambda: fm.evaluate(many, truth="y", estimate="y", by="id", resample=True), "65,536"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert fm.evaluate(gap, **SCORED, missing="drop").report(ci=0.9).dropped_rows == 1
