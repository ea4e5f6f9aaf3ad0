"""Any metric by name, in the form that LightGBM, XGBoost or scikit-learn asks for.

None of those libraries is imported here.
"""

from collections.abc import Callable
from typing import Any

from fastmetrics.integrations._boosters import LightGBMMetric, XGBoostMetric
from fastmetrics.integrations._sklearn import Scorer

__all__ = ["lightgbm", "sklearn", "xgboost"]


def lightgbm(metric: str, *, logits: bool = False) -> Callable[..., Any]:
    """Make a `feval` for ``lightgbm.train`` and ``cv``, or an `eval_metric` for ``fit``.

    It tells LightGBM which values are better, and takes the data's weights and query groups. Set
    ``metric="None"``, or LightGBM's own metric also stops training, and may share this one's name.

    Parameters
    ----------
    metric : str
        A name from `list_metrics` that has a direction. One that is best near some value, such as
        "bias", becomes its distance from that, as "bias_gap". A formula such as
        ``"cost:lower = 10 * fn + fp"`` works too, if it needs no further column.
    logits : bool
        Whether a classifier hands over raw margins, as it does under a custom objective.

    Returns
    -------
    callable

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.integrations.lightgbm("roc_auc")([0, 1, 0, 1], [0.1, 0.3, 0.5, 0.7])
    ('roc_auc', 0.75, True)
    """
    return LightGBMMetric(metric, logits)


def xgboost(metric: str, *, logits: bool = False) -> Callable[..., Any]:
    """Make a `custom_metric` for ``xgboost.train`` and ``cv``, or an estimator's `eval_metric`.

    XGBoost minimises a custom metric. So where higher is better the value is negated, and its name
    starts with ``neg_``. Leave XGBoost's `maximize` unset. ``XGBRanker`` calls any metric query by
    query, without weights, and takes its own mean; ``xgboost.train`` gives the usual value.

    Parameters
    ----------
    metric, logits
        As for `lightgbm`.

    Returns
    -------
    callable

    Examples
    --------
    >>> import fastmetrics as fm
    >>> metric = fm.integrations.xgboost("roc_auc")
    >>> metric.__name__, metric([0, 1, 0, 1], [0.1, 0.3, 0.5, 0.7])
    ('neg_roc_auc', -0.75)
    """
    return XGBoostMetric(metric, logits)


def sklearn(metric: str, *, pos_label: Any = None) -> Scorer:
    """Make a scorer for the `scoring` of ``cross_val_score``, ``GridSearchCV`` and the like.

    scikit-learn maximises a score, so where lower is better the value is negated. Under metadata
    routing the scorer asks for ``sample_weight``, and a metric of queries for ``query``. Of
    several labels in a row, each metric is the mean over the labels, ``accuracy`` too.

    Parameters
    ----------
    metric : str
        As for `lightgbm`.
    pos_label : int, bool or str, optional
        The positive one of two classes. By default it is 1, or else the later of ``classes_``.

    Returns
    -------
    callable

    Examples
    --------
    >>> import fastmetrics as fm
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
    >>> fm.integrations.sklearn("roc_auc")(LogisticRegression().fit(X, y), X, y)
    0.75
    """
    return Scorer(metric, pos_label)
