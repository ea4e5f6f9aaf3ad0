"""No stream may be quadratic: ``python -m bench.growth [--write]``.

Each job runs at one size and at ten times that. Its parts are made before the clock starts.
"""

import argparse
import pickle
from functools import partial

import numpy as np

import fastmetrics as fm
from bench import measure
from tests.registry import make_data

ROWS, TARGET = 1000, 15  # in each part


def parts(n):
    """Cut the standard workload up. Each part brings ten new classes, and ten new segments."""
    data, rows = make_data(n * ROWS), np.arange(n * ROWS)
    data |= {
        "wide": (data["score"] * 2**62).astype(np.int64),
        "key": rows // 100,
        "other": rows // 100 ^ data["call"],
        "name": (rows // 100).astype(str).astype(object),
    }
    return [
        {name: c[at : at + ROWS] for name, c in data.items()} for at in range(0, len(rows), ROWS)
    ]


def of_state(make, truth, model, result, keyword=None):
    def fed(batches):
        state = make()
        for batch in batches:
            given = [] if keyword else [batch[model]]
            state.update(batch[truth], *given, **({keyword: batch[model]} if keyword else {}))
        return state

    return fed, result


def of_evaluation(**task):
    def fed(batches):
        import pyarrow as pa

        names = [value for value in task.values() if isinstance(value, str)]
        tables = [pa.record_batch({name: batch[name] for name in names}) for batch in batches]
        return fm.evaluate(pa.RecordBatchReader.from_batches(tables[0].schema, tables), **task)

    return fed, lambda evaluation: evaluation.report().columns


RANKED, AREA = {"truth": "label", "score": "score"}, fm.Ranking.roc_auc
STREAMS = {
    "`Confusion`, ever more classes": of_state(fm.Confusion, "key", "other", fm.Confusion.accuracy),
    "`Ranking`": of_state(fm.Ranking, "label", "score", AREA),
    "`Ranking` of integers beyond 2⁵³": of_state(fm.Ranking, "label", "wide", AREA),
    "`Ranking(max_bins=65536)`": of_state(partial(fm.Ranking, 1, 65536), "label", "score", AREA),
    "`Residuals`": of_state(fm.Residuals, "value", "estimate", fm.Residuals.r2),
    "`Anova`, ever more groups": of_state(fm.Anova, "value", "key", fm.Anova.f_test),
    "`Metrics` of scores": of_state(fm.Metrics, "label", "score", fm.Metrics.compute, "score"),
    "`Metrics`, ever more classes": of_state(
        fm.Metrics, "key", "other", fm.Metrics.compute, "predicted"
    ),
    "`evaluate` of scores": of_evaluation(**RANKED),
    "the same, of integers beyond 2⁵³": of_evaluation(truth="label", score="wide"),
    "the same, ever more segments": of_evaluation(**RANKED, by="key"),
    "the same, with `max_bins`": of_evaluation(**RANKED, by="key", max_bins=16),
    "`evaluate` of labels, ever more text segments": of_evaluation(
        truth="label", predicted="call", by="name"
    ),
    "`evaluate`, ever more classes": of_evaluation(truth="key", predicted="other"),
    "`evaluate` of values, ever more segments": of_evaluation(
        truth="value", estimate="estimate", by="key"
    ),
}


def calls(fed, result, batches):
    shards = [pickle.loads(pickle.dumps(fed([batch]))) for batch in batches]
    return lambda: result(fed(batches)), lambda: result(sum(shards))


def _memory_of_segments(n_rows):
    data = make_data(n_rows, n_classes=100)
    return measure.extra_bytes(partial(fm.evaluate, data, **RANKED, by="class", max_bins=1024))


def bounded_segments(n_parts):
    """Memory must follow the bins, and not the rows."""
    sizes = [n_parts * rows for rows in (10**4, 10**5, 3 * 10**5)]
    extras = [f"{measure.alone(_memory_of_segments, n) / 1e6:.0f} MB for {n:,} rows" for n in sizes]
    return f"Extra memory with `max_bins=1024` and 100 segments: {'; '.join(extras)}."


def main(n, only, write):
    few, many, rows = parts(n), parts(10 * n), []
    for name, stream in STREAMS.items():
        if only in name:
            rows.append([name])
            for small, large in zip(calls(*stream, few), calls(*stream, many), strict=True):
                best = measure.best_of({"small": small, "large": large}, 5, 3)
                ratio = best["large"] / best["small"]
                verdict = f"{ratio:.1f} x" + " **missed**" * (ratio > TARGET)
                rows[-1].append(f"{measure.duration(best['large'])}, {verdict}")
    headings = ["Job", f"{10 * n:,} batches, against {n:,}", "`sum` of as many shards"]
    measure.publish("growth", f"{measure.table(headings, rows)}\n\n{bounded_segments(n)}", write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, default=300)
    parser.add_argument("--only", default="", help="time the jobs whose names hold this")
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    main(*vars(parser.parse_args()).values())
