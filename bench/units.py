"""Forecasts, rank correlations and lists of ids: ``python -m bench.units [--write]``.

Our time runs from a Polars frame to the columns of a report. Each answer is checked against a peer.
"""

import argparse
from functools import partial
from importlib.util import find_spec

import numpy as np
import polars as pl
import pyarrow  # noqa: F401  (with it, fastmetrics hashes text from Polars itself)
from scipy import stats
from utilsforecast import losses

import fastmetrics as fm
from bench import measure
from bench.segments import verdict

HISTORY, HORIZON, SEASON = 100, 28, 7
MODELS = [f"model_{i}" for i in range(4)]
PEER_QUERIES = 100_000


def row(job, ours, sort, target, peer, other):
    best = measure.best_of({"ours": ours, "sort": sort}, 9, 5)
    limit = target and target * (1.5 if measure.has_avx512() else 1)
    ratio = verdict(best["ours"] / best["sort"], limit, "sort")
    return [job, measure.duration(best["ours"]), *ratio, f"{peer} {other}"]


def timed(call):
    return measure.duration(measure.best_of({"peer": call}, 2, 5)["peer"])


def back_test(n_series):
    random, length = np.random.default_rng(0), HISTORY + HORIZON
    level = random.lognormal(3, 1, n_series).repeat(length)
    frame = pl.DataFrame(
        {
            "unique_id": np.arange(n_series).repeat(length),
            "ds": np.tile(
                np.datetime64("2026-01-01", "us") + np.arange(length).astype("m8[D]"), n_series
            ),
            "y": random.poisson(level).astype(float) + random.random(len(level)),
        }
    )
    is_ahead = np.tile(np.arange(length) >= HISTORY, n_series)
    forecasts = {m: level[is_ahead] * random.lognormal(0, 0.1, is_ahead.sum()) for m in MODELS}
    return frame.filter(~is_ahead).rechunk(), frame.filter(is_ahead).with_columns(
        **forecasts
    ).rechunk()


def scaled_errors(history, ahead):
    scale = fm.naive_errors(history, truth="y", time="ds", by="unique_id", season=SEASON)
    task = {"truth": "y", "estimate": MODELS, "average_over": "unique_id"}
    columns = fm.evaluate(ahead, **task, scale=scale).report().columns
    return [columns["mase"], columns["rmsse"]]


def by_utilsforecast(history, ahead):
    each = (loss(ahead, MODELS, SEASON, history) for loss in (losses.mase, losses.rmsse))
    return [own[MODELS].mean().row(0) for own in each]


def forecasts(n_series, sort):
    frames = back_test(n_series)
    expected = by_utilsforecast(*frames)
    as_text = pl.format("store_7_item_{}", "unique_id").alias("unique_id")
    cases = {
        f"MASE and RMSSE of 4 models over {n_series:,} series, with their scales": frames,
        "the same with text ids": [own.with_columns(as_text) for own in frames],
        "the same with integer ids, and the rows shuffled": [
            own.sample(fraction=1, shuffle=True, seed=0) for own in frames
        ],
    }
    for place, (job, (history, ahead)) in enumerate(cases.items()):
        np.testing.assert_allclose(scaled_errors(history, ahead), expected, 1e-9)

        def peer(history=history, ahead=ahead, must_sort=place == 2):
            return by_utilsforecast(
                history.sort("unique_id", "ds") if must_sort else history, ahead
            )

        ours, target = partial(scaled_errors, history, ahead), None if place else 1.25
        yield row(job, ours, sort, target, "utilsforecast", timed(peer))


def value(data, metric, **keywords):
    return fm.evaluate(data, metrics=metric, **keywords).report().columns[metric][0]


def correlations(n_rows, sort):
    random = np.random.default_rng(0)
    y = random.normal(size=n_rows)
    frame = pl.DataFrame({"y": y, "p": y + random.normal(size=n_rows)})
    for name, target, function in [
        ("spearman", 4, stats.spearmanr),
        ("pearson", None, stats.pearsonr),
    ]:
        ours = partial(value, frame, name, truth="y", estimate="p")
        peer = partial(function, y, frame["p"].to_numpy())
        np.testing.assert_allclose(ours(), peer().statistic, 1e-9)
        yield row(f"`{name}` of {n_rows:,} rows", ours, sort, target, "SciPy", timed(peer))


def id_lists(n_queries):
    """Draw distinct ids for each query. About a third of the relevant ones are in its ranking."""
    random = np.random.default_rng(0)
    pool = random.integers(1, 30_000, (n_queries, 30)).cumsum(axis=1)
    pool = random.permuted(pool, axis=1)
    relevant = random.permuted(pool, axis=1)[:, :5]
    columns = {"clicked": relevant.copy(), "top": pool[:, :10].copy()}
    return pl.DataFrame(columns).cast(pl.List(pl.Int64))


def by_trec_eval(frame):
    """Return a call that takes dicts which are built already, as pytrec_eval needs them."""
    import pytrec_eval

    judged = {
        str(q): dict.fromkeys(map(str, own), 1) for q, own in enumerate(frame["clicked"].to_list())
    }
    run = {
        str(q): {str(item): -float(place) for place, item in enumerate(own)}
        for q, own in enumerate(frame["top"].to_list())
    }

    def call():
        found = pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut_10"}).evaluate(run)
        return np.mean([own["ndcg_cut_10"] for own in found.values()])

    return call


def lists(n_queries, sort):
    frame, task = id_lists(n_queries), {"truth": "clicked", "ranked": "top"}
    other, few = "has no wheel here", frame[:PEER_QUERIES]
    if find_spec("pytrec_eval"):
        peer = by_trec_eval(few)
        np.testing.assert_allclose(value(few, "ndcg@10", **task), peer(), 1e-9)
        other = f"{timed(peer)} for {len(few):,} lists"
    job = f"`ndcg@10` of {n_queries:,} lists of 10 integer ids, against lists of 5"
    yield row(job, partial(value, frame, "ndcg@10", **task), sort, 1, "`pytrec_eval`", other)
    texts = frame.cast(pl.List(pl.String))
    assert value(texts, "ndcg@10", **task) == value(frame, "ndcg@10", **task)
    job = "the same with text ids, of which there are about 600,000"
    yield row(job, partial(value, texts, "ndcg@10", **task), sort, None, "", "")


def memory_of_units(n_units):
    data = {"unit": np.arange(n_units), "y": np.zeros(n_units), "p": np.arange(n_units) % 7.0}
    task = {"truth": "y", "estimate": "p", "average_over": "unit", "metrics": "mae"}

    def call():
        return fm.evaluate(data, **task, resample=True).report(ci=0.95)

    return measure.extra_bytes(call) / n_units, measure.seconds(call)


def speeds(n_rows):
    sort = measure.sort(np.random.default_rng(0).random(n_rows))
    rows = [
        *forecasts(n_rows // HISTORY, sort),
        *correlations(n_rows, sort),
        *lists(n_rows // 10, sort),
    ]
    size, seconds = measure.alone(memory_of_units, 2 * n_rows)
    return (
        f"{measure.table(['Job', 'Time', 'Ratio', 'Target', 'Also'], rows)}\n\n"
        f"Here sort, of {n_rows:,} numbers, takes {timed(sort)}. The mean `mae` of "
        f"{2 * n_rows:,} units with its interval takes {measure.duration(seconds)}, and "
        f"{size:.0f} bytes for each unit at its peak."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    options = parser.parse_args()
    versions = measure.machine("polars", "scipy", "utilsforecast", "pytrec_eval-terrier")
    measure.publish("units", f"{speeds(options.rows)}\n\n{versions}", options.write)
