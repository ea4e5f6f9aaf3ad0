import os
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests.registry import make_data
from tests.tables.test_evaluate import TASKS, assert_same_report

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
