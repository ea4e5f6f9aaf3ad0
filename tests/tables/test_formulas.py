"""Users' formulas and plain values. The registry's test has their values by every route."""

import ast
import io
import json
import math
import pickle
import random
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.linear_model import LinearRegression, LogisticRegression

import fastmetrics as fm
from fastmetrics._metrics.ranges import range_of
from fastmetrics._plan.formulas import look_up
from fastmetrics._plan.kinds import KINDS
from tests import nights
from tests.registry import make_data
from tests.tables.test_registry import FRAME

SCORES = {"truth": "y", "score": "score"}
CLASSES = {"y": [0, 0, 1, 1, 2, 2], "call": [0, 1, 1, 1, 2, 0], "amount": [1, 2, 3, 4, 5, 6]}


def value(entry, data=FRAME, **task):
    return [*fm.evaluate(data, **task or SCORES, metrics=entry).report().rows[0].values()][-1]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("x = __import__('os').system('true')", "character 5: .* is not allowed"),
        ("x = open('file')", "character 5: .* calls a function that is not one of"),
        ("x = tp + sum(value.real)", "character 14: 'value.real' is not allowed; write col"),
        ("x = sum([1][0])", "character 9: .* is not allowed"),
        ("x = sum(é + (lambda: 1))", "character 14: 'lambda: 1' is not allowed"),
        ("x = sum(tp & fp)", "write 'and'"),
        ("x = sum(tp ^ 2)", r"write \*\*"),
        ("x = sum(1 if tp else 0)", "write where"),
        ("x = sum(tp in fp)", "is not allowed"),
        ("x = sum(tp % 2)", "is not allowed"),
        ("x = sum(shop == 'a')", "character 17: .* no text"),
        ("x = sum(1e999)", "finite numbers"),
        ("x = sum(True)", "finite numbers"),
        ("x = recall_at_fpr@0.01", "takes a parameter"),
        ("x = sum(x=tp)", "is not allowed"),
        ("x = sum(*tp)", "is not allowed"),
        ("x = sum(tp, fp)", "needs 1 argument"),
        ("x = sum(mean(tp))", r"character 9: 'mean\(tp\)' lies inside another aggregate"),
        ("x = quantile(value, 95)", "character 21: '95' must be a number from 0 to 1"),
        ("x = col('value')", "inside sum"),
        ("x = value * tp", "character 5: 'value' is no earlier formula, and a column must lie"),
        ("x = x + 1", "'x' is no earlier formula"),
        ("x = rmse", "needs estimate="),
        ("x = 2 * psi", "needs an earlier evaluation"),
        ("x = 1 + 2", "has no metric in it"),
        ("x = sum(tp", "cannot be read"),
        ("x = tp # + fp", "character 8: it cannot hold a comment"),
        ("x = tp; fp", "character 7: it cannot be read at '; fp'"),
        ("x = ", "cannot be read"),
        ("x = tp\0", "cannot be read"),
        ("x = " + "tp + " * 200 + "1", "1,001 characters, and the limit is 1,000"),
        ("x = " + "-" * 990 + "tp", "nested too deeply"),
        ("x:less = tp", "lower or higher, not 'less'"),
        ("my cost = tp", "a formula is written"),
        ("x == tp", "a formula is written"),
        ("f1 = tp", "that name is taken"),
        ("n_rows = tp", "that name is taken"),
        ("x_high = tp", "a part of 'x'"),
        (["x = tp", "x = fp"], "two definitions"),
        (["a0 = tp", *(f"a{i + 1} = a{i} + a{i}" for i in range(40))], "more than 10,000 steps"),
    ],
)
def test_anything_else_is_refused_before_a_row_is_read(entry, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate("nowhere.csv", **SCORES, metrics=entry)


@pytest.mark.parametrize(
    ("task", "entry", "message"),
    [
        (
            {"truth": "y", "estimate": "score"},
            "x = sum(tp)",
            "no meaning with estimate=; write col",
        ),
        ({"value": "score"}, "x = sum(truth)", "no meaning with value="),
        ({"truth": "class", "logits": "z_*"}, "x = sum(prediction)", "no meaning with logits="),
        ({"truth": "value", "groups": "shop"}, "x = sum(truth)", "takes no formula"),
        (
            {"truth": "shop", "predicted": "shop"},
            "x = sum(truth)",
            "'shop' has text, but a formula",
        ),
        ({"truth": "class", "predicted": "class"}, "x = sum(fn) + 1", "needs two classes"),
        (SCORES, "x = sum(shop)", "row 0: column 'shop' has '.' in place of a number"),
        (SCORES, "x = sum(amount)", "has no column 'amount'"),
        (SCORES, "x = sum(1e308)", "sums overflow"),
    ],
)
def test_a_formula_that_does_not_suit_the_data(task, entry, message):
    with pytest.raises(ValueError, match=message):
        value(entry, **task)


@pytest.mark.parametrize("aggregate", ["sum({})", "quantile({}, 0.5)"])
@pytest.mark.parametrize(
    ("expression", "bad", "message"),
    [
        (
            "log(values)",
            0,
            r"'.*log\(values\).*' of the formula 'x' has a value that is not finite",
        ),
        ("sqrt(values) > 1", -1, r".* not finite \(nan\)"),
        ("minimum(log(values), 1) ** 0", -1, ".* not finite"),
        ("not (log(values) < 1 or 1)", -1, ".* not finite"),
        ("where(log(values), 1, 1)", -1, ".* not finite"),
        ("values > 1", np.nan, "column 'values' has a missing value"),
        ("values", np.inf, "column 'values' has an infinite value"),
    ],
)
def test_a_row_with_no_finite_value_is_named(aggregate, expression, bad, message):
    data = {"v": np.ones(70_000), "values": np.where(np.arange(70_000) < 69_000, 2, bad)}
    with pytest.raises(ValueError, match=f"the data, row 69000: {message}"):
        value(f"x = {aggregate.format(expression)}", data, value="v")


def test_guards_and_division_by_zero():
    data = {"v": [0, 1, math.e]}
    assert value("x = sum(where(v > 0, log(v), 5))", data, value="v") == 6
    assert value("x = sum(v > 0 and 1 / v < 1)", data, value="v") == 1
    for outer in ("1 / sum(v < 0)", "log(sum(v < 0))", "minimum(1 / sum(v < 0), 1) > 0"):
        assert math.isnan(value(f"x = {outer}", data, value="v"))


def random_expression(generator, depth):
    if not depth or generator.random() < 0.15:
        return generator.choice(["a", "b", "a", "b", "0", "1", "2.5", "-3"])
    forms = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} ** 2)", "({} ** {})", "(-{})"]
    forms += ["({} < {})", "({} >= {})", "({} == {})", "({} != {})", "abs({})", "sqrt({})"]
    forms += ["log({})", "exp({})", "minimum({}, {})", "maximum({}, {})", "where({}, {}, {})"]
    parts = [random_expression(generator, depth - 1) for _ in range(3)]
    return generator.choice(forms).format(*parts)


PYTHON = {"sqrt": math.sqrt, "log": math.log, "exp": math.exp, "minimum": min, "maximum": max}
PYTHON |= {"power": math.pow, "where": lambda condition, a, b: a if condition else b}


def with_real_powers(text):
    """Code in which a fractional power of a negative number raises, and is not complex."""

    class Powers(ast.NodeTransformer):
        def visit_BinOp(self, node):
            node = self.generic_visit(node)
            if not isinstance(node.op, ast.Pow):
                return node
            return ast.Call(ast.Name("power", ast.Load()), [node.left, node.right], [])

    return ast.unparse(Powers().visit(ast.parse(text)))


def test_random_expressions_agree_with_python_and_lie_in_their_ranges():
    generator, n_checked = random.Random(0), 0
    for _ in range(400):
        text = random_expression(generator, 4)
        a, b = (generator.choice([0.0, 1.0, generator.uniform(-3, 3)]) for _ in range(2))
        try:
            expected = float(eval(with_real_powers(text), PYTHON | {"a": a, "b": b}))
        except (ArithmeticError, ValueError, TypeError):
            continue
        found = value(f"x = mean({text})", {"a": [a], "b": [b]}, value="a")
        assert found == pytest.approx(expected, rel=1e-12), text
        (operand,) = look_up((f"x = mean({text})",), KINDS["value"])["x"].needs
        around = {f"column {n}": (x - generator.random(), x + 0.5) for n, x in [("a", a), ("b", b)]}
        least, most = range_of(operand.needs[0].steps, around)
        assert least <= found <= most and operand.range[0] <= found <= operand.range[1], text
        n_checked += 1
    assert n_checked > 200


def test_random_text_gives_a_metric_or_a_refusal():
    words = [
        *"()(),,+-*/<>=.:[]{}'\"\\#@\n\0é\ud800 ",
        "**",
        "sum(",
        "mean(",
        "quantile(",
        "col(",
        "tp",
    ]
    words += ["value", "1", "0.5", "1e999", "1j", "and ", "not ", " if ", "lambda", "f'{", "where("]
    generator, n_taken = random.Random(1), 0
    for _ in range(5000):
        parts = ["sum(", "value", "*", "tp", ")", "/", "recall"]
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(parts))
            parts[at : at + generator.randint(0, 1)] = [generator.choice(words)]
        try:
            n_taken += bool(look_up(("x = " + "".join(parts),), KINDS["score"]))
        except ValueError as error:
            assert re.match("the formula 'x'|a formula is written", str(error))
    assert 100 < n_taken < 2500


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sum(value * fn)", "__import__('os')", "the formula 'x', at character 5"),
        ("sum(value * fn)", "sum(value * fp)", "invalid aggregates"),
        ('"$fn"', '"$fp"', "invalid aggregates"),
        ('"edges": [2.0]', '"edges": [3.0]', "invalid breakdowns"),
        ('"window": "week"', '"window": "decade"', "invalid breakdowns"),
        ('"top:10%"', '"bottom:10%"', "threshold must be"),
    ],
)
def test_a_saved_plan_is_checked_like_a_typed_one(old, new, message):
    task = {
        "metrics": "x = sum(value * fn)",
        "by": ["value:2", "date:week"],
        "threshold": "top:10%",
    }
    fm.save(fm.evaluate(FRAME, truth="y", score="estimate", **task), saved := io.BytesIO())
    with zipfile.ZipFile(saved) as given, zipfile.ZipFile(file := io.BytesIO(), "w") as changed:
        header = json.dumps(json.loads(given.read("header.json")))
        assert old in header
        for name in given.namelist():
            changed.writestr(name, header.replace(old, new) if "json" in name else given.read(name))
    with pytest.raises(ValueError, match=message):
        fm.load(io.BytesIO(file.getvalue()))


def test_formulas_build_on_each_other_and_add_only_if_equal():
    entries = ["missed = sum(value * fn)", "each:lower = missed / fn"]
    first, second = (
        fm.evaluate(FRAME, **SCORES, metrics=[*entries, name]) for name in ("f1", "tp")
    )
    missed = FRAME["value"][(FRAME["y"] == 1) & (FRAME["score"] < 0.5)]
    assert list((first + second).report().columns)[2:] == ["missed", "each", "f1", "tp"]
    row = first.report(metrics=["each", "twice = 2 * each"]).rows[0]
    assert [row["each"], row["twice"]] == pytest.approx([missed.mean(), 2 * missed.mean()])
    with pytest.raises(ValueError, match="differ in metrics"):
        first + fm.evaluate(FRAME, **SCORES, metrics=[entries[0], "each:lower = missed / tp"])
    with pytest.raises(ValueError, match="evaluate again with 'other'"):
        first.report(metrics="other = sum(value)")


def test_several_classes():
    task = {"truth": "y", "predicted": "call", "resample": True}
    entries = ["fdr = fp / (tp + fp)", "f = 2 * precision * recall / (precision + recall)", "f1"]
    entries += ["error = 1 - accuracy", "off = sum(amount * abs(prediction - truth))"]
    columns = fm.evaluate(CLASSES, **task, metrics=entries).report(ci=0.9).columns
    assert columns["fdr"] == pytest.approx([5 / 18, 1 / 2, 1 / 3, 0])
    assert columns["f"] == pytest.approx(columns["f1"])
    assert [columns["error"][0], columns["off"][0]] == pytest.approx([1 / 3, 14])
    loop = fm.Metrics(entries[0]).update(CLASSES["y"], predicted=CLASSES["call"])
    assert loop.compute(None)["fdr"] == pytest.approx(columns["fdr"][1:])


def test_outcomes_of_text_labels_and_of_probabilities():
    data = {"y": ["ok", "fraud", "fraud"], "call": ["fraud", "ok", "fraud"], "amount": [1, 20, 300]}
    data |= {"p_fraud": [0.9, 0.2, 0.6], "p_ok": [0.1, 0.8, 0.4]}
    task = {"truth": "y", "pos_label": "fraud"}
    for model in ({"predicted": "call"}, {"probabilities": "p_*"}, {"score": "p_fraud"}):
        assert value("x = sum(amount * (fn + 5 * fp - tp))", data, **task, **model) == -275


def test_the_interval_of_one_metric_passes_through_a_formula():
    entries = ["roc_auc", "error:lower = 100 * (1 - roc_auc)"]
    for resample in (None, "user"):
        row = (
            fm.evaluate(FRAME, **SCORES, metrics=entries, resample=resample).report(ci=0.9).rows[0]
        )
        assert row["error_low"] == pytest.approx(100 * (1 - row["roc_auc_high"]))
    with pytest.raises(ValueError, match="no interval for 'x' as it stands"):
        fm.evaluate(FRAME, **SCORES, metrics="x = recall - precision").report(ci=0.9)


@pytest.mark.filterwarnings("ignore::fastmetrics.ApproximationWarning")
@pytest.mark.parametrize("max_bins", [2, 8, 50])
@pytest.mark.parametrize(
    "formula",
    [
        "quantile(value, 0.9)",
        "quantile(value, 0.75) - quantile(value, 0.25)",
        "abs(quantile(value, 0.5) - 3) / quantile(prediction - truth, 0.9)",
    ],
)
def test_bins_pass_no_gate_that_the_exact_values_fail(formula, max_bins):
    task = {"truth": "value", "estimate": "estimate", "metrics": f"x = {formula}"}
    exact = value(f"x = {formula}", truth="value", estimate="estimate")
    binned = fm.evaluate(FRAME, **task, max_bins=max_bins).report()
    assert len(binned.check(f"x>{exact + 1e-9}", f"x<{exact - 1e-9}").failures) == 2


@pytest.mark.parametrize("weight", [None, "weight", "one_heavy"])
@pytest.mark.parametrize("digits", [0, 9])
def test_long_quantiles_are_those_of_numpy(weight, digits):
    data = make_data(400_000) | {"key": np.arange(400_000) % 2000}
    data |= {"value": (100 * data["value"]).round(digits), "one_heavy": np.ones(400_000)}
    data["one_heavy"][7] = 300_000
    shares = [0, 0.001, 0.5, 0.95, 1]
    task = {"value": "value", "weight": weight, "metrics": [f"quantile@{q}" for q in shares]}
    method = "inverted_cdf" if weight == "weight" else "averaged_inverted_cdf"
    values = data["value"].repeat(data[weight].astype(int) if weight == "one_heavy" else 1)
    weights = data["weight"] if weight == "weight" else None
    expected = np.quantile(values, shares, method=method, weights=weights)
    for by in (None, "key"):
        row = fm.evaluate(data, **task, by=by).report().rows[0]
        assert [row[name] for name in task["metrics"]] == pytest.approx(expected, rel=1e-14)


def test_plain_values(tmp_path):
    assert value("quantile@0.5", {"v": [4, 6]}, value="v") == 5
    assert value("std", {"v": 1e12 + np.array([1, 3])}, value="v") == 1
    frame = pd.DataFrame({"passed": [True, False, True, True]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    for data in (frame, tmp_path / "a.csv", tmp_path / "a.jsonl"):
        assert fm.evaluate(data, value="passed").report().rows[0]["mean"] == 0.75
    with pytest.raises(ValueError, match="value takes no truth"):
        fm.evaluate(FRAME, truth="y", value="score")
    with pytest.raises(TypeError, match="score needs truth"):
        fm.evaluate(FRAME, score="score")


def test_the_drift_of_values_is_that_of_scores():
    found = []
    for task in (SCORES, {"value": "score"}):
        now, then = (fm.evaluate(own, **task, metrics="psi") for own in (FRAME[:99], FRAME[99:]))
        found.append(now.report(baseline=then).rows[0]["psi"])
    assert found[0] == found[1] > 0


def test_no_result_depends_on_the_threads():
    data, found = make_data(300_000), []
    entries = ["a = sum(value * fn + log(weight + 1))", "b = quantile(value * prediction, 0.9)"]
    task = {
        "truth": "label",
        "score": "score",
        "weight": "weight",
        "metrics": [*entries, "log_loss"],
    }
    try:
        for n_threads in (1, 3):
            fm.set_num_threads(n_threads)
            found.append(fm.evaluate(data, **task, breakdowns=["class", "value:0"]).report().rows)
    finally:
        fm.set_num_threads(None)
    assert found[0] == found[1]


def test_the_adapters_take_a_formula():
    y, p = np.array([1, 1, 0, 0]), np.array([0.9, 0.2, 0.7, 0.1])
    cost, gap = "cost:lower = sum(10 * fn + fp)", "gap:lower = mean(abs(prediction - truth))"
    lightgbm = fm.integrations.lightgbm
    assert pickle.loads(pickle.dumps(lightgbm(cost)))(y, p) == ("cost", 11, False)
    assert lightgbm(cost, logits=True)(y, logit(p))[1] == 11
    assert [lightgbm(gap)(shift + y, shift + p)[1] for shift in (0, 5)] == pytest.approx(
        [0.425] * 2
    )
    assert lightgbm(gap, logits=True)(y, logit(p))[1] == pytest.approx(0.425)
    assert fm.integrations.xgboost("gain:higher = tp - fp / 4")(y, p) == -0.75
    features = p[:, np.newaxis]
    for model, method in [(LogisticRegression(), "predict_proba"), (LinearRegression(), "predict")]:
        found = getattr(model.fit(features, y), method)(features).reshape(4, -1)[:, -1]
        scorer = fm.integrations.sklearn(gap)
        assert scorer(model, features, y) == pytest.approx(-np.abs(found - y).mean())
    for entry, message in [
        ("x = tp", "write 'x:lower = "),
        ("x:lower = sum(amount * fn)", "needs the column 'amount'"),
        ("x:lower = sum(", "cannot be read"),
    ]:
        with pytest.raises(ValueError, match=message):
            lightgbm(entry)


@pytest.mark.slow
def test_intervals_cover_on_clustered_rows():
    found = nights.coverage(500, 1000)
    assert {name: share for name, share in found.items() if not 0.92 <= share <= 0.98} == {
        "amount_change": 1
    }


def test_a_formula_that_names_one_of_the_models_warns():
    data = {"a": [1, 5], "b": [4, 5]}
    with pytest.warns(UserWarning, match="is the same for every model.*write prediction"):
        fm.evaluate(data, value=["a", "b"], metrics="good = mean(a >= 4)")
    report = fm.evaluate(data, value=["a", "b"], metrics="gain = mean(prediction - a)").report()
    assert report.columns["gain"].tolist() == [0, 1.5]
