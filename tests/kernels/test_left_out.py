"""Tagged entries and their sweeps, against a plain curve of the rows that each bucket leaves."""

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._accumulators.entries import Entries
from fastmetrics._accumulators.left_out import Sweeps
from fastmetrics._accumulators.scored import Scored
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._kernels.layout import N_BUCKETS, Codes

SCORES = {
    "float32": lambda x: (1 / (1 + np.exp(-x))).astype(np.float32),
    "logits": lambda x: x,
    "rounded": lambda x: x.round(1),
    "one value": np.zeros_like,
    "wide integers": lambda x: (x * 2**59).astype(np.int64),
    "unsigned": lambda x: (x * 2**20 + 2**30).astype(np.uint64) + np.uint64(2**63),
    "swapped float32": lambda x: x.astype(">f4"),
    "reversed": np.negative,
    "noise": lambda x: np.sin(1e6 * x),
}
WEIGHTS = {
    "none": lambda random, buckets: None,
    "tenths": lambda random, buckets: np.full(len(buckets), 0.1),
    "some zero": lambda random, buckets: random.random(len(buckets)).round(1).astype(np.float32),
}
MEASURES = [
    ("area", 0),
    ("average_precision", 0),
    ("positives", 0),
    ("ks", 0),
    ("partial_area", 0.13),
    ("recall_at_fpr", 0.0137),
    ("recall_at_fpr", 1),
    ("recall_at_precision", 0.6137),
    ("recall_at_precision", 1),
    ("hits_in_share", 0.21),
    ("hits_in_share", 1),
    ("hits_in_rows", 170),
]


def make_rows(sizes, scores, weights):
    random = np.random.default_rng(0)
    groups = random.permutation(np.arange(len(sizes)).repeat(sizes))
    truth, buckets = random.random(len(groups)) < 0.2, random.integers(0, N_BUCKETS, len(groups))
    values = scores(random.normal(1.5 * truth + groups % 3, 1))
    return Scored((2 * buckets + truth).astype(np.uint8), values, weights(random, buckets)), groups


def entries_of(rows, groups, n_groups, n_batches=3):
    edges = np.linspace(0, len(groups), n_batches + 1).astype(int)
    parts = [slice(*edges[i : i + 2]) for i in range(n_batches)]
    return Entries.of_rows([(rows.select(p), Codes(groups[p], n_groups)) for p in parts], n_groups)


def assert_lanes(rows, groups, n_groups, lanes, measures=MEASURES):
    counted = rows._replace(weights=None if rows.weights is None else rows.weights > 0)
    sweeps, of_rows = (Sweeps(entries_of(own, groups, n_groups)) for own in (rows, counted))
    found = {
        (name, setting, swap): sweeps.measure(
            name, setting, of_rows if name == "hits_in_rows" else sweeps, swap
        )
        for name, setting in measures
        for swap in [False, True][: 1 + name.startswith(("hits", "positives"))]
    }
    for lane in lanes:
        kept = rows.positive >> 1 != lane
        curves, sizes = (
            SortedCurves.of_rows(
                own._replace(positive=own.positive & 1).select(kept), Codes(groups[kept], n_groups)
            )
            for own in (rows, counted)
        )
        for (name, setting, swap), values in found.items():
            extra = [sizes.curve.pos + 1.0 * sizes.curve.neg] if name == "hits_in_rows" else []
            expected = curves.measure(name, setting, *extra, swap=swap)
            np.testing.assert_allclose(values[:, lane], expected, 1e-11, 1e-12, err_msg=name)


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
@pytest.mark.parametrize("scores", SCORES.values(), ids=SCORES)
def test_groups_of_every_length(scores, weights):
    sizes = [0, 1, 2, 63, 0, 700, 4096, 140_000, 9000, 5, 0]
    assert_lanes(*make_rows(sizes, scores, weights), len(sizes), [0, 37, 63, N_BUCKETS])


@pytest.mark.parametrize("scores", SCORES.values(), ids=SCORES)
def test_every_lane_of_one_group(scores):
    assert_lanes(*make_rows([9000], scores, WEIGHTS["some zero"]), 1, range(N_BUCKETS + 1))


def test_a_bucket_that_outweighs_all_others_leaves_no_trace():
    rows, groups = make_rows([9000], SCORES["logits"], lambda _, b: np.where(b == 5, 1e30, 1.0))
    assert_lanes(rows, groups, 1, [5], MEASURES[2:])


@pytest.mark.parametrize("scores", SCORES.values(), ids=SCORES)
def test_entries_are_the_sums_of_the_rows_in_order(scores):
    sizes = [3] * 2000 + [300_000] + [40] * 100
    rows, groups = make_rows(sizes, scores, WEIGHTS["some zero"])
    ranks = np.unique(rows.scores, return_inverse=True)[1]
    keys = (groups * len(ranks) + ranks.max() - ranks) * 2 * N_BUCKETS + rows.positive
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    sums = np.bincount(places, rows.weights)
    firsts = firsts[sums > 0]
    for n_threads, n_batches in [(1, 1), (3, 7)]:
        fm.set_num_threads(n_threads)
        try:
            entries = entries_of(rows, groups, len(sizes), n_batches)
        finally:
            fm.set_num_threads(None)
        found = *entries[:3], entries.groups(np.arange(len(sizes)))
        expected = rows.scores[firsts], rows.positive[firsts], sums[sums > 0], groups[firsts]
        assert all(map(np.array_equal, found, expected))


def test_a_perfect_ranking_has_areas_of_exactly_one():
    rows, groups = make_rows([200_000], SCORES["logits"], lambda r, b: r.random(len(b)))
    sweeps = Sweeps(
        entries_of(rows._replace(scores=rows.scores + 99 * (rows.positive & 1)), groups, 1)
    )
    for name in ("area", "average_precision"):
        assert sweeps.measure(name, 0, sweeps, False)[0, N_BUCKETS] == 1
