"""Every metric by name, by every route, against its definition."""

import math
import pickle
import re
from itertools import permutations, product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

import fastmetrics as fm
from tests.tables import by_class, by_forecast, by_name, by_query

MORE = {
    "score": [
        "precision@7",
        "precision@5%",
        "recall@3",
        "lift@4",
        "ece@15",
        "partial_auc@1",
        "recall_at_fpr@0.25",
        "recall_at_precision@1",
    ],
    "estimate": [f"tweedie_deviance@{power}" for power in (0, -1, 1.2, 1.8, 2.5, 3)],
    "probabilities": ["accuracy@1", "accuracy@2", "ece@3"],
    "logits": ["accuracy@2"],
    "query": ["ndcg@2", "map@2", "mrr@2", "precision@2", "recall@1", "hit_rate@1"],
    "value": ["quantile@0.5", "quantile@0.25", "quantile@0", "quantile@1"],
    "quantiles": ["coverage@0.5", "interval_score@0.5", "pinball@0.25"],
    "ranked": ["ndcg@2", "map@2", "mrr@2", "precision@2", "recall@1", "hit_rate@1"],
    "average_over": ["pass@1", "pass@2"],
}
NAMES = {
    kind: [m["name"] for m in fm.list_metrics() if kind in m["inputs"]] + MORE.get(kind, [])
    for kind in {kind: None for metric in fm.list_metrics() for kind in metric["inputs"]}
}
TASKS = {
    "predicted": {"truth": "y", "predicted": "predicted"},
    "score": {"truth": "y", "score": "score"},
    "estimate": {"truth": "value", "estimate": "estimate"},
    "probabilities": {"truth": "class", "probabilities": "p_*"},
    "logits": {"truth": "class", "logits": "z_*"},
    "query": {"truth": "relevance", "score": "score", "query": "user"},
    "value": {"value": "value"},
    "scale": {"truth": "value", "estimate": "estimate", "scale": "scale"},
    "quantiles": {"truth": "value", "quantiles": "f-*"},
    "ranked": {"truth": "clicked", "ranked": "top"},
    "average_over": {"value": "y", "average_over": "user"},
}
CASES = [(kind, name) for kind in NAMES for name in NAMES[kind]]
FORMULAS = [(k, entry) for entry, (kinds, _) in by_name.FORMULAS.items() for k in kinds.split()]


def make_frame(n=240):
    """Tied scores, and segments of one class, of one row and of no weight."""
    random = np.random.default_rng(0)
    shop = random.choice(
        ["a", "b", "c", "negatives", "weightless"], n, p=[0.5, 0.3, 0.1, 0.05, 0.05]
    )
    shop = np.append(shop[1:], "single")
    y = (random.random(n) < 0.4) & (shop != "negatives")
    score = np.clip(0.3 * y + 0.8 * random.random(n) - 0.05, 0, 1).round(2)
    value = random.gamma(2, 2, n)
    return pd.DataFrame(
        {
            "y": y.astype(int),
            "score": score,
            "predicted": (score >= 0.5).astype(int),
            "value": value,
            "estimate": value * random.lognormal(0, 0.4, n),
            "w": random.choice([0, 0.5, 1, 2.25], n) * (shop != "weightless"),
            "shop": shop,
            "day": random.integers(1, 4, n),
        }
    ).assign(date=lambda frame: pd.Timestamp("2025-12-27") + pd.to_timedelta(frame["day"], "D"))


def with_queries_and_classes(frame):
    """Each user has one segment and one weight. Of the rows of probabilities, some are equal."""
    random, n = np.random.default_rng(1), len(frame)
    user = frame.groupby(["shop", "day", random.integers(0, 4, n)]).ngroup()
    kinds = random.dirichlet([2, 2, 2, 2], 60)
    kinds[:10, 1:3] = kinds[:10, 1:3].mean(axis=1, keepdims=True)  # two classes tie
    p = kinds[random.integers(0, 60, n)]
    columns = {f"p_{c}": p[:, c] for c in range(4)} | {f"z_{c}": np.log(p[:, c]) for c in range(4)}
    columns["class"] = np.where(random.random(n) < 0.5, p.argmax(axis=1), random.integers(0, 4, n))
    return frame.assign(
        user=user,
        relevance=frame["y"] * random.choice([0.5, 1, 3], n),
        user_weight=frame["w"].groupby(user).transform("first"),
        **columns,
    )


def with_forecasts_and_lists(frame):
    """Shop "c" has a scale of 0. Some truths lie on an end, and some lists are empty or repeat."""
    random, n = np.random.default_rng(2), len(frame)
    factors = dict(zip(by_forecast.LEVELS.values(), [0.6, 0.8, 1, 1.25, 1.7], strict=True))
    middle = frame["estimate"].mask(frame.index % 9 == 0, frame["value"] / 0.8)
    scale = random.lognormal(size=n) * (frame.index != (frame["shop"] == "c").idxmax())
    clicked, top = (
        [random.integers(0, 12, k).tolist() for k in random.integers(0, most, n)] for most in (5, 9)
    )
    forecasts = {name: middle * factor for name, factor in factors.items()}
    return frame.assign(scale=scale, clicked=clicked, top=top, **forecasts)


FRAME = with_forecasts_and_lists(with_queries_and_classes(make_frame()))


def task_for(kind, weighted):
    weighted &= kind != "average_over"  # pass@k counts rows
    return TASKS[kind] | {
        "weight": ("user_weight" if kind == "query" else "w") if weighted else None
    }


def definition(kind, name, part, task):
    if units := task.get("average_over"):
        within = task | {"average_over": None}
        each = [definition(kind, name, own, within) for _, own in part.groupby(units)]
        return pd.Series(each, dtype=float).mean()
    if kind == "average_over":
        return by_name.value_of(name, part["y"], part["y"], None)
    truth, weights = part[task.get("truth", kind)], task["weight"] and part[task["weight"]]
    if name in by_name.FORMULAS:
        return by_name.value_of_formula(name, truth, part[kind], weights, part["estimate"])
    if kind in ("scale", "quantiles"):
        return by_forecast.value_of(name, part, weights)
    if kind == "ranked":
        return by_query.value_of_lists(name, part, weights)
    if kind == "query":
        return by_query.value_of(name, part, task["weight"])
    if kind in ("probabilities", "logits"):
        return by_class.value_of(name, truth, part.filter(like="p_"), weights)
    return by_name.value_of(name, truth, part[kind], weights, 0.5 if kind == "score" else None)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("kind", "entry"), CASES + FORMULAS)
def test_every_route_gives_the_definition(kind, entry, weighted, tmp_path):
    task, frame = task_for(kind, weighted) | {"metrics": [entry]}, FRAME
    name = re.split(r"[: ]", entry)[0]
    if kind == "query":
        frame = frame.assign(score=frame["score"].round(1))
    elif task.get("truth") == "class":
        frame = frame[frame["shop"] != "single"]
    parts = [frame, *(part for _, part in frame.groupby("shop"))]
    expected = [definition(kind, entry, part, task) for part in parts]
    by_amount = frame.groupby(
        np.digitize(frame["w"] if kind == "query" else frame["value"], [1, 2])
    )
    by_week = frame.groupby(frame["day"] > 1)  # 2025-12-29 is a Monday
    of_keys = [definition(kind, entry, part, task) for _, part in (*by_amount, *by_week)]

    def check(evaluation, expected=expected, **options):
        columns = evaluation.report(**options).columns
        found = columns[name][pd.isna(columns["label"])] if "label" in columns else columns[name]
        np.testing.assert_allclose(found, expected[: len(found)], 1e-11, 1e-15)
        return len(found)

    fine = fm.evaluate(frame, by=["day", "shop"], **task)
    fm.save(fine, tmp_path / "saved.fm")
    stream = pa.table(frame).to_reader(max_chunksize=37)
    shards = [shard for _, shard in frame.groupby(-frame["user"] // 20)]
    everything = fm.evaluate(frame, by="shop", **task | {"metrics": [*NAMES[kind], entry]})
    assert check(fm.evaluate(frame, **task)) == check(fine, by=[]) == 1
    assert {
        check(fm.evaluate(frame, by="shop", **task)),
        check(fm.evaluate(stream, by="shop", **task)),
        check(sum(fm.evaluate(shard, by="shop", **task) for shard in shards)),
        check(fine, by="shop"),
        check(fm.load(tmp_path / "saved.fm"), by="shop"),
        check(pickle.loads(pickle.dumps(everything)), metrics=[name]),
    } == {len(parts)}
    amount = "w" if kind == "query" else "value"
    keys = ["shop", f"{amount}:1,2", "date:week"]
    finer = [["shop", "date:day"], f"{amount}:1,1.5,2" if kind != "query" else keys[1]]
    fm.save(fm.evaluate(frame, breakdowns=finer, **task, resample="user"), tmp_path / "finer.fm")
    stream = pa.table(frame).to_reader(max_chunksize=37)
    assert {
        check(fm.evaluate(frame, breakdowns=keys, **task), expected + of_keys),
        check(fm.evaluate(stream, breakdowns=keys, **task), expected + of_keys),
        check(sum(fm.evaluate(own, breakdowns=keys, **task) for own in shards), expected + of_keys),
        check(fm.load(tmp_path / "finer.fm"), expected + of_keys, breakdowns=keys),
    } == {len(expected + of_keys)}
    if kind == "score":
        assert check(fm.evaluate(frame, by="shop", **task, threshold=0.5)) == len(parts)
    if kind not in ("predicted", "score", "estimate", "probabilities", "logits"):
        return
    if "estimate" in entry:
        return
    model = frame[kind] if kind in frame else frame.filter(like=task[kind][:2]).to_numpy()
    truth, weights = frame[task["truth"]], frame.get(task["weight"])
    loop = fm.Metrics(entry)
    for rows in np.array_split(np.arange(len(frame)), 3):
        own = weights.to_numpy()[rows] if weighted else None
        loop.update(truth.to_numpy()[rows], **{kind: np.asarray(model)[rows]}, weight=own)
    assert loop.compute() == {name: pytest.approx(expected[0], rel=1e-11)}
    if kind in frame and (kind != "score" or name not in NAMES["predicted"]):
        for route in by_name.OTHER_ROUTES.get(name, []):
            assert route(truth, model, weights) == pytest.approx(expected[0], rel=1e-11)


@pytest.mark.parametrize("kind", NAMES)
def test_every_metric_has_a_mean_over_units(kind, tmp_path):
    """The days cut across the shops, and each has rows in every batch and shard."""
    entries = NAMES[kind] + [entry for own, entry in FORMULAS if own == kind]
    task = task_for(kind, True) | {"average_over": "day", "metrics": entries}
    frame = FRAME[FRAME["shop"].isin(["a", "b", "c"])]
    frame = frame.assign(score=frame["score"].round(1 if kind == "query" else 2))
    stream = pa.table(frame).to_reader(max_chunksize=37)
    shards = [shard for _, shard in frame.groupby(frame["user"] % 3)]
    fm.save(fm.evaluate(frame, by=["shop", "w"][: 1 + (kind != "query")], **task), tmp_path / "a")
    reports = [
        fm.evaluate(stream, by="shop", **task, resample=True).report(ci=0.9),
        sum(fm.evaluate(shard, by="shop", **task) for shard in shards).report(),
        fm.load(tmp_path / "a").report(by="shop"),
    ]
    parts = [frame, *(part for _, part in frame.groupby("shop"))]
    for entry in entries:
        expected = [definition(kind, entry, part, task) for part in parts]
        for columns in (report.columns for report in reports):
            found = columns[re.split(r"[: ]", entry)[0]]
            found = found[pd.isna(columns["label"])] if "label" in columns else found
            np.testing.assert_allclose(found, expected, 1e-11, 1e-15, err_msg=entry)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("labels", [range(4), [-5, 7, 10**12, 3], list("dcba"), range(900)])
def test_several_classes(labels, weight):
    random = np.random.default_rng(1)
    true = random.choice(labels, len(FRAME))
    guess = np.where(random.random(len(FRAME)) < 0.6, true, random.choice(labels, len(FRAME)))
    frame = FRAME.assign(true=true, guess=guess)
    task = {"truth": "true", "predicted": "guess", "weight": weight, "metrics": NAMES["predicted"]}
    evaluation = fm.evaluate(pa.table(frame).to_reader(100), by=["shop", "day"], **task)
    rows = [row for row in evaluation.report(by="shop").rows if row["segment"] == "c"]
    part = frame[frame["shop"] == "c"]
    given, w = (part["true"], part["guess"]), weight and part[weight]
    assert [row["label"] for row in rows] == [None, *sorted({*given[0], *given[1]})]
    ordinal = {"weights": "quadratic", "labels": sorted({*true, *guess})}
    for name, function, options in [
        ("accuracy", metrics.accuracy_score, {}),
        ("mcc", metrics.matthews_corrcoef, {}),
        ("kappa", metrics.cohen_kappa_score, {}),
        ("quadratic_kappa", metrics.cohen_kappa_score, ordinal),
        ("fnr", lambda *rows, **more: 1 - metrics.balanced_accuracy_score(*rows, **more), {}),
        ("balanced_accuracy", metrics.balanced_accuracy_score, {}),
        ("precision", metrics.precision_score, {"average": "macro"}),
        ("jaccard", metrics.jaccard_score, {"average": "macro"}),
        ("fbeta@2", metrics.fbeta_score, {"average": "macro", "beta": 2}),
    ]:
        assert rows[0][name] == pytest.approx(function(*given, sample_weight=w, **options))
    assert rows[0]["n_positive"] == rows[0]["support"]
    for row, name in product(rows[1:], NAMES["predicted"]):
        expected = by_name.value_of(name, *(1 * (side == row["label"]) for side in given), w)
        assert row[name] == pytest.approx(expected, nan_ok=True)


def value(name, y, model, kind="score"):
    data = {"y": y, "model": model}
    return fm.evaluate(data, truth="y", **{kind: "model"}, metrics=name).report().rows[0][name]


def test_a_cut_through_a_tie_is_the_mean_over_its_orders():
    y, scores = [1, 1, 0, 0, 1, 0], [3, 2, 2, 2, 2, 1]
    orders = [[1, *tied, 0] for tied in permutations(y[1:5])]
    for k in range(1, 7):
        assert value(f"precision@{k}", y, scores) == pytest.approx(np.mean([o[:k] for o in orders]))


def test_values_worked_by_hand():
    y, scores = [1, 1, 1, 0, 0, 0, 0, 0, 0, 1], [0.9] + [0.5] * 4 + [0.1] * 5
    forecast = [0, 0, 2, 6], [0, 1, 2, 2], "estimate"
    for found, expected in [
        (value("ece", [1, 0, 1, 0], [0, 0.05, 0.95, 1]), 19 / 40),
        (value("ece", [0, 1, 0, 1, 0], [0.25, 0.3, 0.35, 0.65, 0.7]), 23 / 100),
        (value("tweedie_deviance@1.5", [0, 1, 4], [1, 4, 1], "estimate"), 10 / 3),
        (value("smape", *forecast), 3 / 4),
        (value("wape", *forecast), 5 / 8),
        (value("lift@20%", y, scores), 15 / 8),
        (value("recall@20%", y, scores), 3 / 8),
        (value("log_loss", [1, 0], np.float32([0, 0])), 23 * math.log(2) / 2),
        (value("poisson_deviance", [1e9], [1e9 + 1], "estimate"), 1e-9),
    ]:
        assert found == pytest.approx(expected, rel=1e-7)
    assert math.isnan(value("mape", *forecast))


@pytest.mark.parametrize("by", [None, "s"])
@pytest.mark.parametrize(
    ("kind", "name", "y", "model", "message"),
    [
        *(
            ("score", name, [0, 1], [0.5, 1.5], r"row 1: column 'm' has a probability .* \(1.5\)")
            for name in ("log_loss", "brier", "normalized_entropy", "calibration_ratio", "ece")
        ),
        (
            "estimate",
            "gamma_deviance",
            [0, 1],
            [1, 4],
            "row 0: column 'y' has a value of 0 or less",
        ),
        ("estimate", "poisson_deviance", [0, -1], [1, 4], "row 1: column 'y' has a negative value"),
        ("estimate", "tweedie_deviance@-1", [-1, 1], [1, 0], "row 1: column 'm' has a value of 0"),
        ("estimate", "rmsle", [0, 1], [1, -1], "row 1: column 'm' has a value of -1 or less"),
    ],
)
def test_a_value_outside_the_domain_is_located(kind, name, y, model, message, by):
    with pytest.raises(ValueError, match=message):
        fm.evaluate(
            {"y": y, "m": model, "s": [1, 2]}, truth="y", **{kind: "m"}, by=by, metrics=name
        )


@pytest.mark.parametrize("by", [None, "shop"])
@pytest.mark.parametrize(("kind", "name"), CASES)
def test_no_metric_lets_a_bad_value_through(kind, name, by):
    task = task_for(kind, kind != "query") | {"by": by, "metrics": name}
    task |= {"weight": "w"} if kind == "query" else {}
    named = (
        task.get(own) for own in (*NAMES, "truth", "weight") if own not in ("query", "average_over")
    )
    numbers = [own.replace("f-*", "f-hi-50").replace("*", "2") for own in named if own]
    data = {column: FRAME[column].to_numpy() for column in FRAME}
    for column, bad in product(["w"] if kind == "ranked" else numbers, [np.nan, np.inf]):
        changed = data | {"w": np.zeros(len(FRAME))}
        changed[column] = np.where(FRAME.index == 7, bad, data[column])
        with pytest.raises(ValueError, match=f"row 7: column '{column}' has (a missing|an inf)"):
            fm.evaluate(changed, **task)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("auc", "no metric 'auc'; did you mean 'roc_auc'"),
        ("logloss", "did you mean 'log_loss'"),
        ("F1_score", "did you mean 'f1'"),
        ("rmse", "needs estimate=, not score="),
        ("f1@2", "takes no parameter"),
        ("fbeta", "needs a number above 0 after @, as in 'fbeta@2'"),
        *(
            (f"precision@{cut}", "a number of rows")
            for cut in ("0", "0.5", "101%", "nan", "1_0", "")
        ),
        ("ece@0", "number of bins"),
        ("recall_at_fpr@5%", "from 0 to 1"),
    ],
)
def test_a_bad_name_is_refused_before_any_row_is_read(name, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate("nowhere.csv", truth="y", score="p", metrics=[name])


def test_only_what_is_needed_is_kept_and_the_rest_is_named():
    def evaluate(kind, names, frame=FRAME, **more):
        return fm.evaluate(frame, **TASKS[kind], by="day", metrics=names, **more)

    light = evaluate("score", "log_loss")
    assert len(pickle.dumps(light)) < len(pickle.dumps(evaluate("score", "f1"))) / 2
    for call, message in [
        (lambda: light.report(metrics="roc_auc"), "again with 'roc_auc' among its metrics"),
        (light.state, "kept less than a Ranking"),
        (lambda: light + evaluate("score", None), "differ in metrics"),
        (lambda: light.report(ci=0.95), "no interval for 'log_loss'"),
        (lambda: evaluate("estimate", "rmse").report(metrics="r2"), "again with 'r2'"),
        (lambda: evaluate("score", None, max_bins=4).report(metrics="brier"), "again with 'brier'"),
        (lambda: evaluate("score", None, FRAME.assign(score=2)).report(metrics="ece"), "outside 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    for kind, names in [("score", NAMES["score"]), ("estimate", ["mse", "mae", "max_error"])]:
        frames = (
            e.report(metrics=names).to_pandas()
            for e in (evaluate(kind, None), evaluate(kind, names))
        )
        pd.testing.assert_frame_equal(*frames, rtol=1e-12)
    total = evaluate("predicted", "f1") + evaluate("predicted", "mcc")
    assert list(total.report().columns) == ["model", "n_rows", "f1", "mcc"]


def test_intervals_are_those_of_the_states():
    names = ["specificity", "f1", "mcc", "roc_auc", "average_precision", "gini", "tp"]
    evaluation = fm.evaluate(FRAME, truth="y", score="score", by="day", metrics=names)
    for row in evaluation.report(ci=0.9).rows:
        ranking = evaluation.state(segment=row["segment"])
        for name in names[:5]:
            state = ranking if hasattr(ranking, name) else ranking.at(0.5)
            ends = row[name], row[f"{name}_low"], row[f"{name}_high"]
            assert ends == pytest.approx(state.interval(name, 0.9), rel=1e-12)
        assert (row["gini_low"], "tp_low" in row) == (2 * row["roc_auc_low"] - 1, False)


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("max_bins", [2, 5, 30])
def test_bins_pass_no_gate_that_the_exact_scores_fail(max_bins, weight):
    for by in (None, "day"):
        task = {
            "truth": "y",
            "score": "score",
            "weight": weight,
            "by": by,
            "metrics": NAMES["score"],
        }
        exact = fm.evaluate(FRAME, **task).report().columns
        binned = fm.evaluate(FRAME, max_bins=max_bins, **task).report()
        for name in NAMES["score"]:
            for gate in (
                f"{name}>{exact[name].min() + 1e-9}",
                f"{name}<{exact[name].max() - 1e-9}",
            ):
                with pytest.raises(fm.RequirementError, match=re.escape(gate)):
                    binned.require(gate)
