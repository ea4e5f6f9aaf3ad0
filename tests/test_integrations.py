"""With the real libraries."""

import pickle

import lightgbm
import numpy as np
import pytest
import sklearn
import xgboost
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import fastmetrics as fm
from fastmetrics import integrations

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1600, 6))
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] / 2 + RANDOM.normal(size=1600)
WEIGHT, QUERY = RANDOM.integers(1, 5, 1600) / 2, np.arange(1600) // 20
TRUTHS = {"binary": 1 * (SIGNAL > 0.5), "classes": np.digitize(SIGNAL, [-1, 1]), "value": SIGNAL}
FIT, HELD = slice(800), slice(800, None)
OBJECTIVES = {
    "binary": ({"objective": "binary"}, {"objective": "binary:logistic"}),
    "classes": (
        {"objective": "multiclass", "num_class": 3},
        {"objective": "multi:softprob", "num_class": 3},
    ),
    "value": ({"objective": "l2"}, {"objective": "reg:squarederror"}),
}
LIGHT = {"metric": "None", "verbose": -1, "n_jobs": 1}


def weighted(function, **options):
    return lambda y, p, w: function(y, p, sample_weight=w, **options)


CASES = [  # the task, the metric, its sign if higher is to be better, and an oracle
    ("binary", "roc_auc", 1, weighted(metrics.roc_auc_score)),
    ("binary", "log_loss", -1, weighted(metrics.log_loss)),
    ("binary", "accuracy", 1, lambda y, p, w: np.average(y == (p >= 0.5), weights=w)),
    ("classes", "roc_auc", 1, weighted(metrics.roc_auc_score, multi_class="ovr")),
    ("classes", "log_loss", -1, weighted(metrics.log_loss)),
    ("value", "r2", 1, weighted(metrics.r2_score)),
    ("value", "mape", -1, weighted(metrics.mean_absolute_percentage_error)),
    ("value", "bias", -1, lambda y, p, w: abs(np.average(p - y, weights=w))),
]


def with_lightgbm(task, name, native):
    """Return the best round, the history with higher as better, and the model's predictions."""
    y, metric, log = TRUTHS[task], integrations.lightgbm(name), {}
    callbacks = [lightgbm.early_stopping(8, verbose=False), lightgbm.record_evaluation(log)]
    if native:
        fit, held = (lightgbm.Dataset(X[r], y[r], weight=WEIGHT[r]) for r in (FIT, HELD))
        settings = LIGHT | OBJECTIVES[task][0]
        booster = lightgbm.train(settings, fit, 200, [held], feval=metric, callbacks=callbacks)
    else:
        model = (lightgbm.LGBMRegressor if task == "value" else lightgbm.LGBMClassifier)(**LIGHT)
        held = {"eval_set": [(X[HELD], y[HELD])], "eval_sample_weight": [WEIGHT[HELD]]}
        booster = model.fit(
            X[FIT], y[FIT], eval_metric=metric, callbacks=callbacks, **held
        ).booster_
    (history,) = log["valid_0"].values()
    sign = 1 if metric(y[HELD], booster.predict(X[HELD]))[2] else -1
    return booster.best_iteration - 1, sign * np.array(history), booster.predict(X[HELD])


def with_xgboost(task, name, native):
    y, metric, log = TRUTHS[task], integrations.xgboost(name), {}
    fit, held = (xgboost.DMatrix(X[r], y[r], weight=WEIGHT[r]) for r in (FIT, HELD))
    if native:
        options = {"evals": [(held, "validation_0")], "evals_result": log, "verbose_eval": False}
        settings = OBJECTIVES[task][1] | {"eta": 0.1, "nthread": 1}
        booster = xgboost.train(
            settings, fit, 200, custom_metric=metric, early_stopping_rounds=8, **options
        )
    else:
        kind = xgboost.XGBRegressor if task == "value" else xgboost.XGBClassifier
        model = kind(eval_metric=metric, early_stopping_rounds=8, learning_rate=0.1, n_jobs=1)
        options = {"eval_set": [(X[HELD], y[HELD])], "sample_weight_eval_set": [WEIGHT[HELD]]}
        model = pickle.loads(pickle.dumps(sklearn.clone(model)))
        booster = model.fit(X[FIT], y[FIT], verbose=False, **options).get_booster()
        log = model.evals_result()
    best, history = booster.best_iteration, log["validation_0"][metric.__name__]
    return best, -np.array(history), booster.predict(held, iteration_range=(0, best + 1))


@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("train", [with_lightgbm, with_xgboost])
@pytest.mark.parametrize(("task", "name", "sign", "oracle"), CASES)
@pytest.mark.slow
def test_early_stopping_keeps_the_best_round(task, name, sign, oracle, train, native):
    best, history, predictions = train(task, name, native)
    expected = sign * oracle(TRUTHS[task][HELD], predictions, WEIGHT[HELD])
    assert (best, history[best]) == (history.argmax(), pytest.approx(expected, 1e-5, 1e-6))
    assert best > 3 or name in ("mape", "bias")


def test_raw_margins_of_a_custom_objective():
    def logistic(margins, data):
        return expit(margins) - data.get_label(), expit(margins) * expit(-margins)

    def trained(name, logits):
        light, extreme, data = {}, {}, (X[FIT], y)
        held, record = lightgbm.Dataset(*data), [lightgbm.record_evaluation(light)]
        metric = integrations.lightgbm(name, logits=logits)
        settings = LIGHT | {"objective": logistic}
        first = lightgbm.train(settings, held, 5, [held], feval=metric, callbacks=record)
        matrix, metric = xgboost.DMatrix(*data), integrations.xgboost(name, logits=logits)
        options = {"evals": [(matrix, "a")], "evals_result": extreme, "verbose_eval": False}
        second = xgboost.train({}, matrix, 5, obj=logistic, custom_metric=metric, **options)
        yield light["training"][name][-1], first.predict(X[FIT])
        yield abs(extreme["a"][metric.__name__][-1]), second.predict(matrix, output_margin=True)

    y = TRUTHS["binary"][FIT]
    for name in ("log_loss", "brier", "f1", "recall_at_fpr@0.1", "normalized_entropy", "ece"):
        for value, margins in trained(name, True):
            expected = fm.Metrics(name).update(y, score=expit(margins)).compute()[name]
            assert value == pytest.approx(expected, abs=2e-6)
    for name in ("log_loss", "f1"):
        with pytest.raises(ValueError, match=r"outside 0 to 1.* at row \d+; .*logits=True"):
            list(trained(name, False))


def test_shapes_of_predictions():
    def value(name, *arrays, logits=False):
        return integrations.lightgbm(name, logits=logits)(*arrays)[1]

    y, z, several = TRUTHS["classes"], X[:, :3], X[:, 3:] > 0
    assert value("log_loss", [1, 0, 1], np.log([3, 3, 1.5]), logits=True) == pytest.approx(
        np.log(80 / 9) / 3
    )
    assert value("roc_auc", [0, 1], [50.0, 60.0], logits=True) == 1
    assert value("log_loss", y, z, logits=True) == pytest.approx(metrics.log_loss(y, softmax(z, 1)))
    assert value("ks", [0, 1], [[0.75, 0.25], [0.25, 0.75]]) == 1
    assert value("accuracy", y, 1.0 * z.argmax(1)) == np.mean(y == z.argmax(1))
    assert value("roc_auc", several.ravel(), z) == pytest.approx(metrics.roc_auc_score(several, z))
    assert value("mse", X[:, 3:].ravel(), z) == pytest.approx(np.mean((X[:, 3:] - z) ** 2))
    with pytest.warns(fm.UndefinedMetricWarning, match="counts as 0"):
        assert value("precision", [0, 1], [0.1, 0.2]) == 0


@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize("name", ["ndcg@5", "precision@5"])
def test_query_groups(name):
    def expected(scores, weight=None):
        data = {"y": y, "s": scores, "q": QUERY, "w": np.ones(len(y)) if weight is None else weight}
        task = {"truth": "y", "score": "s", "query": "q", "weight": "w", "metrics": name}
        return pytest.approx(fm.evaluate(data, **task).report().rows[0][name], abs=1e-6)

    y, sizes, by_query = TRUTHS["classes"], np.bincount(QUERY), WEIGHT[:80]
    light, extreme, weight = (
        integrations.lightgbm(name),
        integrations.xgboost(name),
        by_query[QUERY],
    )
    data = lightgbm.Dataset(X, y, weight=weight, group=sizes)
    booster = lightgbm.train(LIGHT | {"objective": "lambdarank"}, data, 3, [data], feval=light)
    assert booster.best_score["training"][name] == expected(booster.predict(X), weight)
    ranker = lightgbm.LGBMRanker(n_estimators=3, **LIGHT)
    ranker.fit(X, y, group=sizes, eval_set=[(X, y)], eval_group=[sizes], eval_metric=light)
    assert [s[name] for s in ranker.best_score_.values()] == [expected(ranker.predict(X))]
    matrix = xgboost.DMatrix(X, y, qid=QUERY, weight=by_query)
    booster = xgboost.train({"objective": "rank:ndcg"}, matrix, 3)
    found = booster.eval_set([(matrix, "a")], feval=extreme).rpartition(":")[2]
    assert -float(found) == expected(booster.predict(matrix), weight)
    ranker = xgboost.XGBRanker(n_estimators=3, eval_metric=extreme)
    ranker.fit(X, y, qid=QUERY, eval_set=[(X, y)], eval_qid=[QUERY], verbose=False)
    assert -ranker.evals_result()["validation_0"][f"neg_{name}"][-1] == expected(ranker.predict(X))


WORDS = np.array(["no", "yes", "maybe"])


@pytest.mark.parametrize(
    ("model", "y", "ours", "theirs"),
    [
        (LogisticRegression(), TRUTHS["binary"], "f1", "f1"),
        (LogisticRegression(), TRUTHS["binary"] + 1, "recall", "recall"),
        (LinearSVC(), TRUTHS["binary"] + 1, "average_precision", "average_precision"),
        (LinearSVC(), WORDS[TRUTHS["binary"]], "roc_auc", "roc_auc"),
        (LogisticRegression(), WORDS[TRUTHS["binary"]], "log_loss", "neg_log_loss"),
        (LogisticRegression(), WORDS[TRUTHS["classes"]], "f1", "f1_macro"),
        (LogisticRegression(), WORDS[TRUTHS["classes"]], "roc_auc", "roc_auc_ovr"),
        (LogisticRegression(), TRUTHS["classes"], "accuracy@2", "top_k_accuracy"),
        (
            OneVsRestClassifier(LogisticRegression()),
            X[:, :2] + X[:, 2:4] ** 3 > 0,
            "f1",
            "f1_macro",
        ),
        (OneVsRestClassifier(LinearSVC()), X[:, :2] + X[:, 2:4] ** 3 > 0, "roc_auc", "roc_auc"),
        (LinearSVC(), TRUTHS["classes"], "average_precision", "average_precision"),
        (Ridge(), SIGNAL, "rmse", "neg_root_mean_squared_error"),
        (Ridge(), X[:, :2] ** 3, "r2", "r2"),
    ],
)
def test_scorers_equal_those_of_scikit_learn(model, y, ours, theirs):
    scorers = pickle.loads(pickle.dumps(integrations.sklearn(ours))), theirs
    scores = (cross_val_score(model, X, y, scoring=s, cv=2, error_score="raise") for s in scorers)
    np.testing.assert_allclose(*scores, rtol=1e-12)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_with_weights(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        model, theirs = LogisticRegression(), metrics.get_scorer("roc_auc")
        if routing:
            model.set_fit_request(sample_weight=True), theirs.set_score_request(sample_weight=True)
        scoring = {"ours": integrations.sklearn("roc_auc"), "theirs": theirs}
        search = GridSearchCV(model, {"C": [1e-3, 1]}, scoring=scoring, refit="ours", cv=2)
        results = search.fit(X, TRUTHS["binary"], sample_weight=WEIGHT).cv_results_
    np.testing.assert_allclose(results["mean_test_ours"], results["mean_test_theirs"], rtol=1e-12)


def test_a_scorer_of_queries():
    y, scorer, folds = TRUTHS["classes"], integrations.sklearn("ndcg@5"), GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer.set_score_request(query="groups")
        scores = cross_val_score(Ridge(), X, y, scoring=scorer, cv=folds, params={"groups": QUERY})
    fit, held = next(folds.split(X, y, QUERY))
    found = (model := Ridge().fit(X[fit], y[fit])).predict(X[held]).reshape(-1, 20)
    assert scores[0] == pytest.approx(metrics.ndcg_score(y[held].reshape(-1, 20), found, k=5))
    with pytest.raises(ValueError, match="needs the query of each row"):
        scorer(model, X, y)


def test_the_positive_class_of_a_scorer():
    model = LogisticRegression().fit(X, y := WORDS[TRUTHS["binary"]])
    found = integrations.sklearn("average_precision", pos_label="no")(model, X, y)
    assert found == pytest.approx(
        metrics.average_precision_score(y == "no", -model.decision_function(X))
    )
    with pytest.raises(ValueError, match="pos_label is 'No', but classes_ has 'no', 'yes'"):
        integrations.sklearn("f1", pos_label="No")(model, X, y)


@pytest.mark.parametrize(
    "make", [integrations.lightgbm, integrations.xgboost, integrations.sklearn]
)
def test_every_name_with_a_direction_is_taken(make):
    for metric in fm.list_metrics():
        if metric["direction"] == "none":
            with pytest.raises(ValueError, match="cannot be a goal|needs (value|quantiles)="):
                make(metric["name"])
        elif (
            metric["inputs"][0] in ("scale", "quantiles", "average_over")
            and "pinball@" not in metric["name"]
        ):
            with pytest.raises(ValueError, match="needs"):
                make(metric["name"])
        else:
            assert repr(make(metric["name"])) == f"{make.__name__}({metric['name']!r})"
    with pytest.raises(ValueError, match="did you mean 'roc_auc'"):
        make("roc_auc_score")


def test_metrics_that_do_not_suit_the_predictions():
    y = TRUTHS["classes"]
    with pytest.raises(ValueError, match="judges estimates"):
        integrations.xgboost("mae")(y, softmax(X[:, :3], 1))
    with pytest.raises(ValueError, match="multi:softprob"):
        integrations.xgboost("log_loss")(y, 1.0 * y)
    with pytest.raises(ValueError, match="did you mean 'f1'"):
        integrations.sklearn("f1_macro")


@pytest.mark.parametrize("own", ["None", "ndcg"])
def test_a_namesake_in_lightgbm_gives_a_warning(own, recwarn):
    data = lightgbm.Dataset(X, TRUTHS["classes"], group=np.bincount(QUERY))
    settings = LIGHT | {"objective": "lambdarank", "metric": own}
    lightgbm.cv(settings, data, 2, nfold=2, feval=integrations.lightgbm("ndcg@5"))
    assert any("set metric='None'" in str(w.message) for w in recwarn) == (own == "ndcg")


def test_hard_labels_of_softmax_are_pointed_out():
    matrix, metric = xgboost.DMatrix(X, TRUTHS["binary"]), integrations.xgboost("roc_auc")
    options = {"evals": [(matrix, "a")], "custom_metric": metric, "verbose_eval": False}
    with pytest.warns(UserWarning, match="hard labels.*multi:softprob"):
        xgboost.train({"objective": "multi:softmax", "num_class": 2}, matrix, 2, **options)


def test_a_label_that_training_never_saw():
    fitted, held = np.column_stack([X[:, 0] > 0, X[:, 0] > 99]), X[:, :2] > [0, 1]
    model, brier = DecisionTreeClassifier().fit(X, 1 * fitted), integrations.sklearn("brier")
    assert -brier(model, X, 1 * held) == pytest.approx(held[:, 1].mean() / 2)
    model = DecisionTreeClassifier().fit(X, 1 * fitted[:, 1])
    assert -brier(model, X, 1 * held[:, 1]) == pytest.approx(held[:, 1].mean())


@pytest.mark.parametrize("classes", [[1, 2], [-1, 1], ["no", "yes"]])
def test_outputs_have_classes_of_their_own(classes):
    model = DecisionTreeClassifier().fit(X, y := np.take(classes, X[:, :2] > [0, 1]))
    names = "accuracy", "f1", "roc_auc", "brier"
    assert [integrations.sklearn(name)(model, X, y) for name in names] == [1, 1, 1, 0]
    model.fit(X, y := np.digitize(X[:, :2], [-1, 1]))
    with pytest.raises(ValueError, match="output 0 has the classes 0, 1, 2"):
        integrations.sklearn("accuracy")(model, X, y)


def test_margins_of_pairs_of_classes_are_refused():
    inner, y = SVC(decision_function_shape="ovo"), TRUTHS["classes"][:200]
    for model in (inner, GridSearchCV(make_pipeline(inner), {"svc__C": [1]}, cv=2)):
        with pytest.raises(ValueError, match="scores pairs of classes"):
            integrations.sklearn("roc_auc")(model.fit(X[:200], y), X[:200], y)
        assert integrations.sklearn("accuracy")(model, X[:200], y) == model.score(X[:200], y)


def test_only_a_ranker_counts_an_empty_query_as_perfect():
    options = {"n_estimators": 1, "eval_metric": integrations.xgboost("ndcg")}
    held = {"eval_set": [(X[:40], np.zeros(40))], "verbose": False}
    ranker = xgboost.XGBRanker(**options).fit(
        X, X[:, 0] > 0, qid=QUERY, eval_qid=[QUERY[:40]], **held
    )
    assert ranker.evals_result()["validation_0"]["neg_ndcg"] == [-1]
    with pytest.warns(fm.UndefinedMetricWarning, match="counts as 0"):
        regressor = xgboost.XGBRegressor(**options).fit(X, X[:, 0] > 0, **held)
    assert regressor.evals_result()["validation_0"]["neg_ndcg"] == [0]
    alone = {"eval_set": [(X[:2], [1, 1])], "eval_qid": [[0, 1]], "verbose": False}
    ranker.fit(X, X[:, 0] > 0, qid=QUERY, **alone)  # XGBoost's own +1, of which the docs tell
    assert ranker.evals_result()["validation_0"]["neg_ndcg"] == [1]


def test_one_vs_all_probabilities_of_lightgbm():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 3)), random.integers(0, 3, 300)
    settings = {"objective": "multiclassova", "num_class": 3, "verbose": -1}
    p = lightgbm.train(settings, lightgbm.Dataset(X, y), 20).predict(X)

    def measured(name):
        return fm.integrations.lightgbm(name)(y, p)[1]

    assert measured("accuracy") == pytest.approx((p.argmax(axis=1) == y).mean())
    assert measured("roc_auc") == pytest.approx(
        np.mean([fm.roc_auc_score(y == k, p[:, k]) for k in range(3)])
    )
    with pytest.warns(UserWarning, match="divides each row by its sum"):
        assert measured("log_loss") == pytest.approx(fm.log_loss(y, p / p.sum(axis=1)[:, None]))


@pytest.mark.parametrize("name", ["accuracy", "f1", "roc_auc", "average_precision"])
def test_a_scorer_on_a_detector_of_outliers(name):
    X = np.random.default_rng(0).normal(size=(200, 2))
    model, y = IsolationForest(n_estimators=10, random_state=0).fit(X), np.where(X[:, 0] > 1, -1, 1)
    assert fm.integrations.sklearn(name)(model, X, y) == pytest.approx(
        get_scorer(name)(model, X, y)
    )
