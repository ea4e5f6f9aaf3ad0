"""The cases behind ``tests/frozen/records.zip``, which holds what each gave at one release.

It has their data, their files of format 2, and their reports as JSON. Those files are frozen.
The printed text that they also hold is no promise, and is not compared.
Where a result is corrected on purpose, change its record and say why in the commit.
"""

import io
import json
import warnings
import zipfile
from contextlib import redirect_stdout
from functools import cache
from itertools import product
from pathlib import Path

import pandas as pd

import fastmetrics as fm
from fastmetrics._cli import main

ARCHIVE = Path(__file__).parent / "frozen" / "records.zip"
OF_COUNTS = ["accuracy", "f1", "mcc", "fp"]
KINDS = {
    "score": (
        {"truth": "y", "score": ["new", "old"]},
        ["roc_auc", "average_precision", "recall", "tp"],
        ["log_loss", "ece", "precision@20", "ks"],
    ),
    "two classes": ({"truth": "y", "predicted": ["y_new", "y_old"]}, OF_COUNTS, ["kappa"]),
    "classes": (
        {"truth": "c", "predicted": ["c_new", "c_old"]},
        OF_COUNTS,
        ["balanced_accuracy", "fbeta@2"],
    ),
    "probabilities": (
        {"truth": "c", "probabilities": ["p_*", "q_*"]},
        ["recall", "roc_auc", "average_precision"],
        ["log_loss", "accuracy@2", "ece"],
    ),
    "logits": ({"truth": "y", "logits": ["e_new", "e_old"]}, ["f1", "roc_auc"], ["brier"]),
    "estimate": (
        {"truth": "value", "estimate": ["e_new", "e_old"]},
        [],
        ["rmse", "bias", "r2", "max_error", "pinball@0.9"],
    ),
    "query": (
        {"truth": "c", "score": ["new", "old"], "query": "user"},
        [],
        ["ndcg@3", "map", "query_auc"],
    ),
    "groups": ({"truth": "value", "groups": "c"}, [], []),
}


def evaluations():
    """Yield a name and the keywords of `evaluate`. Only resampled rows are weighted."""
    for kind, by, resample, max_bins in product(KINDS, [None, "shop"], [None, "user"], [None, 12]):
        keywords, with_closed_forms, others = KINDS[kind]
        if (max_bins and "roc_auc" not in with_closed_forms) or (resample and kind == "groups"):
            continue
        keywords = keywords | {"by": by, "resample": resample, "max_bins": max_bins}
        keywords |= {"metrics": with_closed_forms + others or None, "weight": resample and "w"}
        yield f"{kind}, by {by}, resample {resample}, max_bins {max_bins}", keywords


def reports(keywords):
    """Yield a name and the keywords of `report`, where the baseline may be "earlier"."""
    kind = next(kind for kind, (own, *_) in KINDS.items() if keywords | own == keywords)
    _, with_closed_forms, others = KINDS[kind]
    yield "plain", {}
    if kind == "groups":
        return
    second = next(value for value in keywords.values() if isinstance(value, list))[1]
    names = with_closed_forms + others * bool(keywords["resample"])
    with_ci = {"ci": 0.9, "metrics": names} if names else {}
    yield "model", {"baseline": second} | (with_ci if keywords["resample"] else {})
    drift = {"metrics": [*names, "psi"]} if kind == "score" else {}
    yield "earlier", {"baseline": "earlier"} | with_ci | drift
    if kind == "estimate" and not keywords["resample"]:
        yield "fit", {"n_predictors": 2}


LOOPS = {  # the arguments of `Metrics`, and the columns of a batch
    "classes": (["f1", "tp", "mcc"], {}, "c", "predicted", "c_new"),
    "ignore": (["recall", "roc_auc"], {"ignore": 0}, "c", "logits", ["p_0", "p_1", "p_2", "p_3"]),
    "labels": (["f1", "fp", "roc_auc"], {"max_bins": 12}, ["y", "y_old"], "score", ["new", "old"]),
    "outputs": (["rmse", "max_error"], {}, ["value", "w"], "estimate", ["e_new", "e_old"]),
}
COMMANDS = [
    "threshold --truth y --score new --score old --by shop --ci 0.9",
    "compare --truth y --score new --score old --by shop",
    "compare --truth c --predicted c_new --predicted c_old --by shop",
    "compare --truth value --estimate e_old --estimate e_new --n-predictors 1 2 --by shop",
    "report --truth y --score new --score old --by shop --resample --ci 0.999 --baseline old "
    "--metric roc_auc --metric n_positive --where n_positive>=5 --worst 1 --require n_rows>100",
]


@cache
def recorded(name):
    with zipfile.ZipFile(ARCHIVE) as archive:
        content = archive.read(name)
    return json.loads(content) if name.endswith(".json") else content


def data(night):
    return pd.read_csv(io.BytesIO(recorded(f"{night}.csv")))


def outputs_of(evaluation, keywords):
    """Return the rows of each report."""
    found = {}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        earlier = fm.evaluate(data("earlier"), **keywords)
        for name, options in reports(keywords):
            more = {"baseline": earlier} if options.get("baseline") == "earlier" else {}
            report = evaluation.report(**options | more)
            found[name] = {"rows": report.rows}
    return found


def loop(name):
    names, options, truth, kind, model = LOOPS[name]
    frame = data("now")
    batch = {kind: frame[model].to_numpy(), "weight": frame["w"].to_numpy()}
    return fm.Metrics(*names, **options).update(frame[truth].to_numpy(), **batch)


def outputs_of_loop(state):
    with warnings.catch_warnings(action="ignore", category=fm.ApproximationWarning):
        return [state.compute(), {k: v.tolist() for k, v in state.compute(None).items()}]


def output_of_command(line, folder):
    (folder / "now.csv").write_bytes(recorded("now.csv"))
    with redirect_stdout(io.StringIO()) as out:
        code = main([*line.split(), str(folder / "now.csv"), "--format", "json"])
    return [code, json.loads(out.getvalue())]
