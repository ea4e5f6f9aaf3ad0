import os
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests import clustered, needs
from tests.registry import make_data
from tests.tables import test_forecasts, test_lists, test_registry, test_resampling, test_slices
from tests.tables.test_evaluate import TASKS, assert_same_report, assert_same_rows

FRAME = pd.DataFrame(make_data(6000)).assign(shop=np.resize(["b", "a", "c"], 6000))
FRAME.loc[::2, "score"] = 0.25
FRAME = FRAME.sort_values(["label", "class"], ignore_index=True)  # so that labels come late
PARTS = [FRAME[a:b] for a, b in [(0, 5), (5, 5), (5, 3000), (3000, 5500), (5500, 6000)]]


@pytest.mark.parametrize("task", [*TASKS, {"truth": "label", "score": "score", "max_bins": 5000}])
def test_evaluate_equals_one_machine(distribute, task):
    ours = fm.distributed.evaluate(distribute(PARTS), by="shop", **task)
    expected = fm.evaluate(FRAME, by="shop", **task)
    assert_same_report(ours, expected)
    if "predicted" in task:
        np.testing.assert_array_equal(ours.state().matrix(), expected.state().matrix())


@pytest.mark.parametrize("kind", [kind for kind in test_registry.NAMES if kind != "predicted"])
def test_every_metric_by_name(distribute, kind):
    frame = test_registry.FRAME
    frame = frame.assign(shop=frame["shop"].mask(frame.index % 9 == 1))
    task = test_registry.task_for(kind, weighted=True) | {"by": ["shop", "day"]}
    task |= {"metrics": test_registry.NAMES[kind], "fill": {"shop": "unknown"}}
    ours = fm.distributed.evaluate(distribute([frame[:9], frame[9:9], frame[9:]]), **task)
    assert_same_report(ours, fm.evaluate(frame, **task))


def test_a_back_test_whose_series_lie_in_several_partitions(distribute):
    history, ahead = (
        own.sample(frac=1, random_state=0) for own in (test_forecasts.HISTORY, test_forecasts.AHEAD)
    )
    scale = fm.distributed.naive_errors(
        distribute([history[:900], history[900:]]), **test_forecasts.OF_HISTORY
    )
    assert scale.series == test_forecasts.SCALE.series
    np.testing.assert_allclose(scale.rmse, test_forecasts.SCALE.rmse, 1e-13)
    task = test_forecasts.TASK | {
        "estimate": "theta",
        "scale": scale,
        "by": "ds:quarter",
        "resample": True,
    }
    both = (
        fm.distributed.evaluate(distribute([ahead[:99], ahead[99:99], ahead[99:]]), **task),
        fm.evaluate(ahead, **task),
    )
    assert_same_rows(*(own.report(ci=0.9).rows for own in both))
    with pytest.raises(ValueError, match="which the series 'item_.*' has already"):
        fm.distributed.naive_errors(distribute([history, history[:1]]), **test_forecasts.OF_HISTORY)


def test_lists_against_the_ranking_metrics_of_spark(spark_session):
    from pyspark.mllib.evaluation import RankingMetrics

    pairs = list(
        zip(*(test_lists.users(repeats=False)[name] for name in ("top", "clicked")), strict=True)
    )
    theirs = RankingMetrics(spark_session.sparkContext.parallelize(pairs))
    expected = {"precision@5": theirs.precisionAt(5), "recall@5": theirs.recallAt(5)}
    expected |= {"ndcg@5": theirs.ndcgAt(5), "map@3": theirs.meanAveragePrecisionAt(3)}
    expected["map"] = theirs.meanAveragePrecision
    frame = spark_session.createDataFrame(pairs, "top array<long>, clicked array<long>")
    ours = fm.distributed.evaluate(
        frame, **test_lists.TASK, empty_queries="zero", metrics=list(expected)
    )
    assert {name: ours.report().rows[0][name] for name in expected} == pytest.approx(expected)


def test_breakdowns_formulas_and_an_alert_rate(distribute):
    frame = test_registry.FRAME.assign(**{"day:week": lambda own: own["day"]})
    frame = frame.assign(y=frame["y"].mask(frame.index % 9 == 1))
    task = {"truth": "y", "score": ["estimate", "value"], "weight": "w", "resample": "user"}
    task |= {"breakdowns": ["value:2,4", ["shop", "date:week"], "day:week"], "threshold": "top:30%"}
    task |= {"missing": {"y": "drop"}}
    task["metrics"] = ["recall", "cost = sum(value * fn + 5 * fp)", "q = quantile(value * tp, 0.9)"]
    ours = fm.distributed.evaluate(distribute([frame[:9], frame[9:9], frame[9:]]), **task)
    found, expected = (own.report(ci=0.9) for own in (ours, fm.evaluate(frame, **task)))
    assert_same_rows(found.rows, expected.rows)
    assert found.dropped_by_column == {"y": 27}


def test_buckets_do_not_depend_on_partitions(distribute):
    data = test_resampling.DATA.sample(frac=1, random_state=0)
    frame = distribute([data[:900], data[900:900], data[900:]])
    for task, names in clustered.TASKS:
        task = task | {"metrics": names, "by": "shop", "resample": "customer"}
        reports = fm.distributed.evaluate(frame, **task), fm.evaluate(data, **task)
        assert_same_rows(*(evaluation.report(ci=0.9).rows for evaluation in reports))
    rows = fm.distributed.evaluate(frame, truth="value", estimate="e_new", resample=True)
    rows.report(ci=0.9).require("rmse_low>0.5", "rmse_high<1.5")


def test_a_column_of_lists_and_a_query_of_two_columns(distribute):
    frame = test_registry.FRAME
    frame = frame.assign(lists=list(frame.filter(like="p_").to_numpy()))
    for task in (
        {"truth": "class", "probabilities": "lists"},
        {"truth": "class", "probabilities": {c: f"p_{3 - c}" for c in range(4)}},
        {"truth": "relevance", "score": ["score", "value"], "query": ["shop", "class"]},
    ):
        with dask.config.set({"dataframe.convert-string": False}):
            ours = fm.distributed.evaluate(distribute([frame[:99], frame[99:]]), **task)
        assert_same_report(ours, fm.evaluate(frame, **task))


def test_spark_ml_vectors(spark_session, tmp_path):
    from pyspark.ml.linalg import Vectors

    rows = [(0, [0.5, 0.25, 0.25]), (2, [0.5, 0, 0.5]), (1, None)]
    frame = spark_session.createDataFrame(
        [(y, p and Vectors.dense(p)) for y, p in rows], ["y", "p"]
    )
    frame.write.parquet(str(tmp_path / "scored"))
    task = {"truth": "y", "probabilities": "p", "missing": "drop", "metrics": "log_loss"}
    for ours in (fm.distributed.evaluate(frame, **task), fm.evaluate(tmp_path / "scored", **task)):
        assert ours.report().rows[0]["log_loss"] == pytest.approx(np.log(2))


@pytest.mark.parametrize("name", ["roc_auc_score", "average_precision_score"])
@pytest.mark.parametrize("weight", [None, "weight"])
def test_exact_areas(distribute, name, weight):
    expected = getattr(fm, name)(FRAME["label"], FRAME["score"], sample_weight=FRAME.get(weight))
    ours = getattr(fm.distributed, name)(
        distribute(PARTS), truth="label", score="score", weight=weight
    )
    assert ours == pytest.approx(expected, rel=1e-13)


def test_text_labels_and_wide_scores(distribute):
    frame = pd.DataFrame({"y": ["no", "yes", "no", "yes", "no"], "p": [*(2**60 + np.arange(4)), 7]})
    parts = distribute([frame[:2], frame[2:4], frame[4:]])
    assert fm.distributed.roc_auc_score(
        parts, truth="y", score="p", pos_label="yes"
    ) == pytest.approx(5 / 6)


def test_one_class_and_no_rows(distribute):
    with pytest.warns(fm.UndefinedMetricWarning, match="one class"):
        assert np.isnan(
            fm.distributed.roc_auc_score(distribute(PARTS[:2]), truth="label", score="score")
        )
    for function in (fm.distributed.roc_auc_score, fm.distributed.evaluate):
        with pytest.raises(ValueError, match="no rows"):
            function(distribute(PARTS[1:2]), truth="label", score="score")


@pytest.mark.parametrize("function", [fm.distributed.roc_auc_score, fm.distributed.evaluate])
def test_a_bad_value_reaches_the_caller(distribute, function):
    with pytest.raises(
        ValueError, match=r"^partition \d+, row \d+: column 'score' has an infinite"
    ):
        function(
            distribute([PARTS[0], PARTS[4].assign(score=np.inf)]), truth="label", score="score"
        )
    with pytest.raises(ValueError, match="label"):
        function(distribute([PARTS[0], PARTS[2].assign(label=2)]), truth="label", score="score")


def die_on_visit(partition, folder, visit, partition_info=None):
    if partition_info["number"] == 4:
        Path(folder, str(seen := len(os.listdir(folder)) + 1)).touch()
        if seen == visit:
            os._exit(1)
    return partition


def test_a_killed_worker_changes_nothing(dask_client, tmp_path_factory):
    def frame(visit):
        folders.append(tmp_path_factory.mktemp("visits"))
        whole = dd.from_pandas(FRAME[["label", "score"]], npartitions=6)
        return whole.map_partitions(die_on_visit, str(folders[-1]), visit, meta=whole._meta)

    folders, expected = [], fm.roc_auc_score(FRAME["label"], FRAME["score"])
    area = fm.distributed.roc_auc_score(frame(2), truth="label", score="score")  # in the shuffle
    dask_client.wait_for_workers(2, timeout=60)
    state = fm.distributed.evaluate(frame(1), truth="label", score="score").state()
    assert area == pytest.approx(expected, rel=1e-13)
    assert (state.n_rows, state.roc_auc()) == (6000, expected)
    assert len(os.listdir(folders[0])) > 2
    assert len(os.listdir(folders[1])) > 1


def test_dots_in_names(distribute):
    frame = distribute([FRAME.rename(columns={"score": "p.1", "label": "y.true"})])
    expected = fm.roc_auc_score(FRAME["label"], FRAME["score"])
    task = {"truth": "y.true", "score": "p.1"}
    assert fm.distributed.evaluate(frame, **task).state().roc_auc() == expected
    assert fm.distributed.roc_auc_score(frame, **task) == pytest.approx(expected, rel=1e-13)


def test_spark_vectors_get_a_hint(spark_session):
    from pyspark.ml.linalg import Vectors

    frame = spark_session.createDataFrame([(1, Vectors.dense(0.2, 0.8))], ["y", "probability"])
    with pytest.raises(ValueError, match=r"vector_to_array\('probability'\)\[1\]"):
        fm.distributed.evaluate(frame, truth="y", score="probability")


def test_spark_errors_of_the_user_are_untouched(spark_session):
    from pyspark.sql import functions

    @functions.udf("double")
    def broken(_):
        raise ValueError("my own fault")

    frame = spark_session.range(3).select(
        (functions.col("id") % 2).alias("y"), broken("id").alias("p")
    )
    with pytest.raises(Exception, match=r"(?s)in broken.*my own fault") as caught:
        fm.distributed.evaluate(frame, truth="y", score="p")
    assert not isinstance(caught.value, ValueError)


AWKWARD = ['TV 55"', 'a",b', '"x', '""', "back\\slash,", "ends\\", 'both\\"', "two\nlines", "Köln"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("csv", {}),
        ("csv", {"escape": '"'}),
        ("csv", {"quoteAll": True, "compression": "bzip2"}),
        ("csv", {"sep": "\t", "compression": "gzip"}),
        ("json", {}),
        ("json", {"compression": "gzip"}),
    ],
)
def test_folders_that_spark_writes(spark_session, tmp_path, kind, options):
    rows = [(i % 2, i * 37 % 100 / 100, AWKWARD[i % 9], f"{i % 3 + 8:02}") for i in range(90)]
    parts = [
        [],
        [(1, None, "no score", "08")],
        [(1, 0.5, "back\\slash,", "09")],
        rows[:50],
        rows[50:],
    ]
    frame = spark_session.sparkContext.parallelize(parts, len(parts)).flatMap(list)
    frame = frame.toDF("y int, p double, s string, m string")
    writer = frame.write.format(kind).options(header=True, **options)
    writer.save(str(tmp_path / "flat"))
    writer.partitionBy("m").save(str(tmp_path / "hive"))
    assert len(list((tmp_path / "flat").glob("part-*"))) == len(parts)
    task = {"truth": "y", "score": "p", "by": ["s", "m"], "missing": "drop"}
    table = pd.DataFrame([row for part in parts for row in part], columns=frame.columns)
    for folder in ("flat", "hive"):
        ours = fm.evaluate(tmp_path / folder, **task)
        assert_same_report(ours, fm.evaluate(table, **task))
        assert ours.report().dropped_rows == 1


def test_a_spark_streaming_sink_is_refused(spark_session, tmp_path):
    FRAME[["label", "score"]].to_parquet(tmp_path / "in", partition_cols=["label"])
    source = spark_session.readStream.schema("score double, label int").parquet(
        str(tmp_path / "in")
    )
    sink = source.writeStream.option("checkpointLocation", str(tmp_path / "state"))
    sink.trigger(availableNow=True).start(str(tmp_path / "out")).awaitTermination()
    with pytest.raises(ValueError, match="is a Spark streaming sink"):
        fm.evaluate(tmp_path / "out", truth="label", score="score")


def test_a_workers_warning_reaches_the_driver(distribute):
    part = pd.DataFrame({"user": 1, "y": [1, 0, 1], "s": [0.9, 0.5, None]})
    task = {"truth": "y", "score": "s", "query": "user", "metrics": "map"}
    with pytest.warns(UserWarning, match="left out relevant items"):
        fm.distributed.evaluate(distribute([part[:1], part[1:]]), **task, missing="drop")
    found = fm.distributed.evaluate(distribute([part[:1], part[1:]]), **task, fill={"s": -np.inf})
    assert found.report().rows[0]["map"] == 0.5


def test_bools_that_dask_has_made_text(dask_client):
    import dask.dataframe as dd

    frame = pd.DataFrame({"y": [True, False, None, True], "p": [True, True, None, False]})
    task = {"truth": "y", "predicted": "p", "missing": "drop"}
    with pytest.warns(UserWarning, match="the dtype 'boolean'"):
        fm.distributed.evaluate(dd.from_pandas(frame, 2), **task)
    typed = fm.distributed.evaluate(dd.from_pandas(frame.astype("boolean"), 2), **task)
    assert typed.report().rows == fm.evaluate(frame, **task).report().rows


def test_spark_with_large_types(spark_session):
    import pyspark

    needs.newer(pyspark, "4.0.0", "refuses its own large types in applyInArrow")
    rows = [(0, 0.1, "a"), (1, 0.3, "a"), (0, 0.5, "b"), (1, 0.7, "b")]
    frame, task = spark_session.createDataFrame(rows, ["y", "p", "s"]), {"truth": "y", "score": "p"}
    spark_session.conf.set(setting := "spark.sql.execution.arrow.useLargeVarTypes", "true")
    try:
        assert fm.distributed.evaluate(frame, **task, by="s").state().roc_auc() == 0.75
        assert fm.distributed.roc_auc_score(frame, **task) == 0.75
    finally:
        spark_session.conf.unset(setting)


@pytest.mark.parametrize("name", ["change in roc_auc", "probabilities"])
def test_slices_are_those_of_one_machine(distribute, name):
    frame, task = test_slices.FRAME, test_slices.TASKS[name] | test_slices.OVER
    if name == "probabilities":
        frame, task = frame.drop(columns=["guess"]), task | {"over": None}
    parts = distribute([frame[:5000], frame[5000:5000], frame[5000:]])
    test_slices.same(fm.distributed.find_slices(parts, **task), fm.find_slices(frame, **task))
    with pytest.raises(ValueError, match="has no column 'nowhere'"):
        fm.distributed.find_slices(parts, **task | {"over": "nowhere"})
