"""Every public metric with a way to call it, so that invariants and benchmarks miss none."""

from typing import NamedTuple

import numpy as np


class Metric(NamedTuple):
    name: str
    columns: tuple[str, ...]
    options: tuple = ()
    weighted: bool = True

    def arguments(self, data):
        return [data[column] for column in self.columns]

    def call(self, module, arguments, **more):
        return getattr(module, self.name)(*arguments, **dict(self.options), **more)


def _family(names, columns, weighted=True, **options):
    columns = tuple(columns.split())
    return [Metric(name, columns, tuple(options.items()), weighted) for name in names.split()]


METRICS = [
    *_family(
        "confusion_matrix accuracy_score multilabel_confusion_matrix balanced_accuracy_score "
        "matthews_corrcoef cohen_kappa_score zero_one_loss hamming_loss "
        "precision_recall_fscore_support",
        "class guess",
    ),
    *_family("precision_score recall_score f1_score jaccard_score", "class guess", average="macro"),
    *_family("fbeta_score", "class guess", average="weighted", beta=2),
    *_family("classification_report", "class guess", output_dict=True),
    *_family("class_likelihood_ratios", "label call"),
    *_family(
        "roc_curve roc_auc_score precision_recall_curve average_precision_score det_curve "
        "confusion_matrix_at_thresholds log_loss brier_score_loss d2_log_loss_score "
        "d2_brier_score hinge_loss",
        "label score",
    ),
    *_family("top_k_accuracy_score", "class probabilities"),
    *_family("dcg_score ndcg_score", "gains probabilities"),
    *_family(
        "coverage_error label_ranking_loss label_ranking_average_precision_score",
        "tags probabilities",
    ),
    *_family("auc", "grid score", weighted=False),
    *_family(
        "mean_squared_error root_mean_squared_error r2_score explained_variance_score "
        "mean_absolute_error mean_absolute_percentage_error median_absolute_error "
        "mean_squared_log_error root_mean_squared_log_error mean_pinball_loss "
        "mean_poisson_deviance mean_gamma_deviance d2_pinball_score d2_absolute_error_score",
        "value estimate",
    ),
    *_family("mean_tweedie_deviance d2_tweedie_score", "value estimate", power=1.5),
    *_family("max_error f_oneway", "value estimate", weighted=False),
    *_family("adjusted_r2_score regression_f_test", "value estimate", False, n_predictors=2),
    *_family("nested_f_test", "value rough estimate", weighted=False, n_predictors=(1, 2)),
    *_family("anova_f_test", "value class", weighted=False),
    *_family("f_classif", "probabilities class", weighted=False),
    *_family("f_regression", "probabilities value", weighted=False),
    *_family("delong_test", "label score rough", weighted=False),
    *_family("mcnemar_test", "class guess label", weighted=False),
]
LABEL_COLUMNS = {"label", "call", "class", "guess"}


def make_data(n, seed=0, n_classes=4):
    """The standard workload of the benchmarks, and a few more columns."""
    random = np.random.default_rng(seed)
    label = (random.random(n) < 0.3).astype(np.int64)
    score = 1 / (1 + np.exp(1 - 1.2 * label - random.normal(size=n)))
    classes = random.integers(0, n_classes, n)
    wrong = (classes + random.integers(1, n_classes, n)) % n_classes
    value = random.normal(10, 1, n)
    return {
        "label": label,
        "score": score,
        "call": (score > 0.5).astype(np.int64),
        "class": classes,
        "guess": np.where(random.random(n) < 0.8, classes, wrong),
        "value": value,
        "estimate": value + random.normal(0, 0.3, n),
        "rough": value + random.normal(0, 0.8, n),
        "weight": random.random(n),
    }


def make_all_data(n, seed=0, n_classes=4):
    random = np.random.default_rng(seed + 1)
    probabilities = random.dirichlet(np.ones(n_classes), n)
    gains = random.binomial(4, probabilities)
    return make_data(n, seed, n_classes) | {
        "probabilities": probabilities,
        "gains": gains,
        "tags": np.minimum(gains, 1),
        "grid": np.arange(n) / n,
    }


def flatten(result):
    """All numbers of a result, in one vector."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return np.concatenate([flatten(part) for part in result if part is not None])
    return np.ravel(result).astype(np.float64)


def assert_close(ours, theirs, rtol=1e-11, atol=1e-14):
    np.testing.assert_allclose(flatten(ours), flatten(theirs), rtol=rtol, atol=atol)


def awkward_scores(n, seed=0):
    """Scores that defeat one way or another of splitting them."""
    random = np.random.default_rng(seed)
    plain = make_data(n, seed)["score"]
    return {
        "sorted": np.sort(plain),
        "reversed": np.sort(plain)[::-1].copy(),
        "crowded within 1e-9": 0.5 + 1e-9 * plain,
        "one huge outlier": np.where(np.arange(n) == n // 2, 1e300, plain),
        "half of them zero": np.where(random.random(n) < 0.5, 0, plain),
        "600 decades wide": 10.0 ** random.uniform(-300, 300, n),
        "periodic": np.where(np.arange(n) % 64 == 0, plain, 0.9 + 1e-12 * plain),
        "crowded at both ends": 1 / (1 + np.exp(random.normal(0, 12, n))),
        "logits": random.normal(0, 3, n),
    }
