"""Finds the metric that a wrong name stands for. No hint is better than another metric's name."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

_SYNONYMS = {
    "accuracy": "acc top_k_accuracy",
    "average_precision": "ap pr_auc prauc auprc aucpr auc_pr aupr",
    "bias": "mean_error",
    "brier": "brier_loss brier_score_loss",
    "ece": "expected_calibration_error calibration_error",
    "f1": "dice f_measure fscore",
    "fnr": "false_negative_rate miss_rate",
    "fpr": "false_positive_rate fall_out",
    "gamma_deviance": "mean_gamma_deviance",
    "hit_rate": "success",
    "interval_score": "winkler winkler_score",
    "jaccard": "iou miou mean_iou jaccard_index",
    "kappa": "cohen_kappa cohens_kappa",
    "log_loss": "cross_entropy binary_logloss multi_logloss mlogloss nll",
    "mae": "mean_absolute_error l1",
    "map": "ap average_precision mean_average_precision",
    "mape": "mean_absolute_percentage_error",
    "mase": "mean_absolute_scaled_error",
    "mcc": "matthews matthews_corrcoef",
    "median_absolute_error": "medae mdae",
    "mrr": "reciprocal_rank recip_rank mean_reciprocal_rank",
    "mse": "mean_squared_error l2",
    "msle": "mean_squared_log_error",
    "normalized_gini": "gini normalised_gini",
    "npv": "negative_predictive_value",
    "partial_auc": "pauc",
    "pearson": "pearsonr pearson_corrcoef correlation",
    "perplexity": "ppl",
    "pinball": "mean_pinball_loss pinball_loss quantile_loss mqloss",
    "poisson_deviance": "mean_poisson_deviance poisson",
    "precision": "ppv positive_predictive_value",
    "quadratic_kappa": "qwk quadratic_weighted_kappa",
    "query_auc": "auc auroc roc_auc gauc",
    "r2": "r_squared",
    "recall": "sensitivity tpr true_positive_rate",
    "rmse": "root_mean_squared_error",
    "rmsle": "root_mean_squared_log_error",
    "roc_auc": "auc auroc auc_roc",
    "spearman": "spearmanr spearman_corrcoef",
    "specificity": "tnr true_negative_rate",
    "tweedie_deviance": "mean_tweedie_deviance tweedie",
    "wape": "wmape",
    "wql": "scaled_crps weighted_quantile_loss",
}
_OF_QUERIES = "map", "query_auc"  # whose synonyms mean another metric wherever that is possible
_DECORATION = re.compile(r"^neg_|(_score)?(_macro|_ovr)?$")  # as scikit-learn's scorers have
_LONG_WORD = 6  # letters. Shorter ones are abbreviations, in which each letter has a meaning


def intended(name: str, stems: Iterable[str]) -> str | None:
    """Return the stem of which a name is a synonym, or a misspelling."""
    given = _DECORATION.sub("", re.sub(r"[ -]", "_", name.partition("@")[0].lower()))
    known = {stem: [stem, *_SYNONYMS.get(stem, "").split()] for stem in stems}
    if given in known:
        return given
    for stem, spellings in sorted(known.items(), key=lambda pair: pair[0] in _OF_QUERIES):
        if given.replace("_", "") in (spelling.replace("_", "") for spelling in spellings):
            return stem
    words = given.split("_")
    for stem in known:
        if len(own := stem.split("_")) == len(words) and all(map(_are_alike, words, own)):
            return stem
    return None


def _are_alike(word: str, other: str) -> bool:
    if max(len(word), len(other)) >= _LONG_WORD:
        return SequenceMatcher(None, word, other).ratio() > 0.82
    swapped = (word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(len(word) - 1))
    return word == other or (len(word) > 3 and other in swapped)
