"""Fast model evaluation metrics that are never silently wrong."""

import sys as _sys

from fastmetrics import distributed, integrations, plot
from fastmetrics._config import show_config
from fastmetrics._evaluation.evaluate import evaluate
from fastmetrics._evaluation.evaluation import Evaluation
from fastmetrics._evaluation.history import naive_errors
from fastmetrics._evaluation.metrics import Metrics
from fastmetrics._functions.classification import (
    accuracy_score,
    balanced_accuracy_score,
    class_likelihood_ratios,
    cohen_kappa_score,
    confusion_matrix,
    hamming_loss,
    matthews_corrcoef,
    multilabel_confusion_matrix,
    zero_one_loss,
)
from fastmetrics._functions.comparison import delong_test, mcnemar_test
from fastmetrics._functions.curves import (
    auc,
    confusion_matrix_at_thresholds,
    det_curve,
    metric_at_thresholds,
    precision_recall_curve,
    roc_curve,
)
from fastmetrics._functions.deviances import (
    d2_absolute_error_score,
    d2_pinball_score,
    d2_tweedie_score,
    mean_gamma_deviance,
    mean_poisson_deviance,
    mean_tweedie_deviance,
)
from fastmetrics._functions.explained import adjusted_r2_score, explained_variance_score, r2_score
from fastmetrics._functions.features import f_classif, f_regression
from fastmetrics._functions.ftests import anova_f_test, f_oneway, nested_f_test, regression_f_test
from fastmetrics._functions.per_class import (
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from fastmetrics._functions.probability import (
    brier_score_loss,
    d2_brier_score,
    d2_log_loss_score,
    hinge_loss,
    log_loss,
    top_k_accuracy_score,
)
from fastmetrics._functions.ranked_rows import (
    coverage_error,
    dcg_score,
    label_ranking_average_precision_score,
    label_ranking_loss,
    ndcg_score,
)
from fastmetrics._functions.ranking import average_precision_score, roc_auc_score
from fastmetrics._functions.regression import (
    max_error,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_pinball_loss,
    mean_squared_error,
    mean_squared_log_error,
    median_absolute_error,
    root_mean_squared_error,
    root_mean_squared_log_error,
)
from fastmetrics._functions.report import classification_report
from fastmetrics._inputs.errors import ApproximationWarning, RowError, UndefinedMetricWarning
from fastmetrics._kernels.threads import get_num_threads, set_num_threads
from fastmetrics._metrics.registry import list_metrics
from fastmetrics._report.report import Report
from fastmetrics._report.requirements import RequirementError
from fastmetrics._results import Counts, FTest, Interval, PairedTest
from fastmetrics._slices.find import find_slices
from fastmetrics._slices.results import Slice, Slices
from fastmetrics._states.anova import Anova
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.naive_errors import NaiveErrors
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.residuals import Residuals
from fastmetrics._states.storage import load, save
from fastmetrics._version import __version__

# Pickles name the module in which a class was. These have gone, and all that they had is here.
_TABLES = "", ".evaluate", ".evaluation", ".report", ".requirements"
for _gone in ("_states.results", *(f"_tables{module}" for module in _TABLES)):
    _sys.modules[f"{__name__}.{_gone}"] = _sys.modules[__name__]

__all__ = [
    "Anova",
    "ApproximationWarning",
    "Confusion",
    "Counts",
    "Evaluation",
    "FTest",
    "Interval",
    "Metrics",
    "NaiveErrors",
    "PairedTest",
    "Ranking",
    "Report",
    "RequirementError",
    "Residuals",
    "RowError",
    "Slice",
    "Slices",
    "UndefinedMetricWarning",
    "__version__",
    "accuracy_score",
    "adjusted_r2_score",
    "anova_f_test",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "coverage_error",
    "d2_absolute_error_score",
    "d2_brier_score",
    "d2_log_loss_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "dcg_score",
    "delong_test",
    "det_curve",
    "distributed",
    "evaluate",
    "explained_variance_score",
    "f1_score",
    "f_classif",
    "f_oneway",
    "f_regression",
    "fbeta_score",
    "find_slices",
    "get_num_threads",
    "hamming_loss",
    "hinge_loss",
    "integrations",
    "jaccard_score",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "list_metrics",
    "load",
    "log_loss",
    "matthews_corrcoef",
    "max_error",
    "mcnemar_test",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_gamma_deviance",
    "mean_pinball_loss",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "metric_at_thresholds",
    "multilabel_confusion_matrix",
    "naive_errors",
    "ndcg_score",
    "nested_f_test",
    "plot",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "r2_score",
    "recall_score",
    "regression_f_test",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
    "save",
    "set_num_threads",
    "show_config",
    "top_k_accuracy_score",
    "zero_one_loss",
]
