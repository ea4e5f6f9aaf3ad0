"""Scores real out-of-fold predictions, then times ten million rows. Run it with ``make demo``."""

import csv
import shlex
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
from sklearn import datasets, metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmetrics as fm

sys.path.append(str(Path(__file__).parents[1]))  # for the two imports below
from bench import baselines
from examples import payments

OUT = Path("build", "demo")
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def show(title, **values):
    print(f"\n== {title}")
    for name, value in values.items():
        print(f"{name:>20}  {value:.4f}" if isinstance(value, float) else f"{name:>20}  {value}")


def f_text(test):
    return f"F{test.df} = {test.statistic:.1f}, p = {test.pvalue:.2g}"


def write_csv(name, header, columns):
    (OUT / name).parent.mkdir(parents=True, exist_ok=True)
    with open(OUT / name, "w", newline="") as file:
        csv.writer(file).writerows([header, *zip(*columns, strict=True)])


def breast_cancer():
    X, benign = datasets.load_breast_cancer(return_X_y=True)
    y = 1 - benign
    p, bayes = (
        cross_val_predict(model, X, y, method="predict_proba")[:, 1]
        for model in (LOGISTIC, GaussianNB())
    )
    called = p >= 0.5
    fpr, tpr, _ = fm.roc_curve(y, p)
    show(
        "Breast cancer: is the tumour malignant?",
        accuracy=fm.accuracy_score(y, called),
        precision=fm.precision_score(y, called),
        recall=fm.recall_score(y, called),
        f1=fm.f1_score(y, called),
        roc_auc=fm.roc_auc_score(y, p),
        area_under_curve=fm.auc(fpr, tpr),
        confusion_matrix=fm.confusion_matrix(y, called).tolist(),
        radius_by_class=f_text(fm.f_oneway(X[y == 0, 0], X[y == 1, 0])),
    )
    print("\n== Breast cancer: for which tumours is the log loss worse?")
    table = dict(zip(datasets.load_breast_cancer().feature_names.tolist(), X.T, strict=True))
    print(fm.find_slices(table | {"y": y, "p": p}, truth="y", score="p", metric="log_loss"))
    size = np.array(["small", "medium", "large"])[np.digitize(X[:, 0], [12.5, 15])]
    for name in set(size):
        columns = [column[size == name].tolist() for column in (y, p, bayes)]
        write_csv(f"scored/size={name}/part.csv", ["malignant", "logistic", "bayes"], columns)


def digits():
    X, y = datasets.load_digits(return_X_y=True)
    p = cross_val_predict(LOGISTIC, X, y, method="predict_proba")
    guess = p.argmax(axis=1)
    f1 = {
        f"f1_{average}": fm.f1_score(y, guess, average=average)
        for average in ("macro", "micro", "weighted")
    }
    show("Digits: which of ten?", **f1, ink_by_digit=f_text(fm.anova_f_test(X.sum(axis=1), y)))
    print(fm.Confusion().update(y, guess))
    header = ["digit", *(f"p_{digit}" for digit in range(10))]
    write_csv("digits.csv", header, [y.tolist(), *p.T.tolist()])


def diabetes():
    X, y = datasets.load_diabetes(return_X_y=True)
    forecast = cross_val_predict(LinearRegression(), X, y)
    show(
        "Diabetes: how far does it progress in a year?",
        mse=fm.mean_squared_error(y, forecast),
        rmse=fm.root_mean_squared_error(y, forecast),
        r2=fm.r2_score(y, forecast),
    )
    table = {"y": y, "forecast": forecast, "sex": 1 + (X[:, 1] > 0), "older": X[:, 0] > 0}
    names = ["rmse", "bias", "wape", "pinball@0.9"]
    by_both = fm.evaluate(table, truth="y", estimate="forecast", by=["sex", "older"], metrics=names)
    print(by_both.report())
    print("\n== Diabetes: for whom are the forecasts worse?")
    features = datasets.load_diabetes(scaled=False)
    table = dict(zip(features.feature_names, features.data.T, strict=True))
    print(fm.find_slices(table | {"y": y, "forecast": forecast}, truth="y", estimate="forecast"))
    small, full = (LinearRegression().fit(X[:, :k], y).predict(X[:, :k]) for k in (4, 10))
    show(
        "Diabetes, fitted to all rows, as F-tests require",
        adjusted_r2=fm.adjusted_r2_score(y, full, n_predictors=10),
        against_the_mean=f_text(fm.regression_f_test(y, full, n_predictors=10)),
        adding_blood_tests=f_text(fm.nested_f_test(y, small, full, n_predictors=(4, 10))),
    )


def command_line():
    data = f"{OUT.as_posix()}/scored --truth malignant --score logistic"
    for line in (
        f"report {data} --score bayes --plot {OUT.as_posix()}/report.png",
        f"report {data} --score bayes --by size --metric average_precision --metric log_loss "
        f"--metric recall_at_fpr@0.05 --metric n_positive --html {OUT.as_posix()}/report.html",
        f"report {data} --score bayes --metric log_loss --resample --ci 0.95 --baseline bayes",
        f"threshold {data} --maximize precision --min-recall 0.98",
        f"compare {data} --score bayes",
        f"report {OUT.as_posix()}/digits.csv --truth digit --probabilities 'p_*' --metric f1 "
        "--metric roc_auc --metric accuracy@2 --metric log_loss --metric ece",
    ):
        print(f"\n$ fastmetrics {line}", flush=True)
        subprocess.run([sys.executable, "-m", "fastmetrics", *shlex.split(line)], check=True)


def speed(n=10_000_000):
    random = np.random.default_rng(0)
    y, noise = (random.random(n) < 0.3).astype(np.int64), random.normal(size=n)
    logit = noise + 1.2 * y - 1
    p = 1 / (1 + np.exp(-logit))
    print(f"\n== {n:,} rows\n{'':14}{'fastmetrics':>13}{'NumPy':>13}{'scikit-learn':>13}")
    for name, baseline, arrays in [
        ("f1_score", baselines.f1, (y, (p > 0.5).astype(np.int64))),
        ("roc_auc_score", baselines.roc_auc, (y, p)),
        ("r2_score", baselines.r2, (logit, noise)),
    ]:
        contenders = [(getattr(fm, name), 3), (baseline, 3), (getattr(metrics, name), 1)]
        times = [
            min(timeit.repeat(lambda f=f, a=arrays: f(*a), number=1, repeat=k))
            for f, k in contenders
        ]
        print(f"{name:14}" + "".join(f"{1000 * t:>10.0f} ms" for t in times), flush=True)


if __name__ == "__main__":
    for part in (breast_cancer, digits, diabetes, command_line, speed, payments.write):
        part()
