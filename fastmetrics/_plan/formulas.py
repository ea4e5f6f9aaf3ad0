"""Reads a user's formula, such as ``cost:lower = sum(amount * fn + 5 * fp)``, into a recipe.

Python's parser makes the tree, and only the nodes that are listed here are taken from it. Nothing
is ever compiled or run as Python.
"""

import ast
import keyword
import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NoReturn

from fastmetrics._accumulators import programs
from fastmetrics._accumulators.expressions import COLUMN, ExpressionSum, ValueCurves
from fastmetrics._accumulators.programs import ARITY, OUTCOMES, Steps
from fastmetrics._inputs.errors import caution
from fastmetrics._metrics import ranges, recipes
from fastmetrics._metrics.fields import OTHER_FIELDS, Field
from fastmetrics._metrics.metric import ANY, UNIT
from fastmetrics._metrics.recipes import Direction, Recipe, Recipes, View
from fastmetrics._metrics.registry import find_recipe, is_reserved, refuse_drift
from fastmetrics._plan.kind import Kind
from fastmetrics._plan.kinds import KINDS

MAX_LENGTH = 1000
MAX_STEPS = 10_000  # once earlier formulas, and chains of comparisons, are written out

_HEAD = re.compile(r"\s*([A-Za-z]\w{0,99})\s*(?::\s*(\w+)\s*)?=(?!=)\s*", re.ASCII)
_DIRECTIONS: dict[str | None, Direction] = {None: "none", "lower": "lower", "higher": "higher"}
_FUNCTIONS = "abs", "log", "exp", "sqrt", "minimum", "maximum", "where"
_AGGREGATES = "sum", "mean", "quantile"
_OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_OPERATORS |= {ast.Pow: "**", ast.USub: "negative", ast.Not: "not", ast.And: "and", ast.Or: "or"}
_OPERATORS |= {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_HINTS: dict[type, str] = {
    ast.BitAnd: "write 'and'",
    ast.BitOr: "write 'or'",
    ast.Invert: "write 'not'",
    ast.BitXor: "write ** for a power",
    ast.MatMult: "a metric that takes a parameter cannot be part of a formula",
    ast.IfExp: "write where(condition, a, b)",
    ast.Attribute: 'write col("a.b") for a column whose name has a point',
    ast.Constant: "a formula takes finite numbers, and no text",
}


def is_formula(entry: str) -> bool:
    """Say whether an entry of `metrics` defines a metric, or only names one."""
    return "=" in entry


def name_of(entry: str) -> str:
    """Return the name of the metric that an entry names or defines."""
    return head[1] if (head := _HEAD.match(entry)) else entry


@lru_cache(maxsize=256)
def look_up(entries: tuple[str, ...], kind: Kind, earlier: tuple[str, ...] = ()) -> Recipes:
    """Return the recipe of each entry by its name. It may name a formula of `earlier` too."""
    known = (
        {name: own for name, own in look_up(earlier, kind).items() if own.steps} if earlier else {}
    )
    found: dict[str, Recipe] = {}
    for entry in dict.fromkeys(entries):
        name = name_of(entry)
        if is_formula(entry):
            recipe = known[name] = _Parser(entry, kind, known).recipe()
        else:
            recipe = known.get(name) or find_recipe(name, *kind.inputs)
        if not same_definition(found.setdefault(name, recipe), recipe):
            raise ValueError(f"metrics gives {name!r} two definitions")
    return found


def suitable_kinds(entries: tuple[str, ...], keywords: Sequence[str]) -> dict[str, Recipes]:
    """Look up metrics for arrays, which come with no further columns, for each kind that suits."""
    for name in (
        e for e in entries if not is_formula(e) and e not in map(name_of, _formulas(entries))
    ):
        refuse_drift({name: find_recipe(name, *keywords)})
    found, refusals = {}, []
    for own in keywords:
        try:
            found[own] = look_up(entries, KINDS[own])
        except ValueError as error:
            refusals.append(error)
    if not found and _formulas(entries):
        raise refusals[list(keywords).index("score")]
    for name, recipe in next(iter(found.values()), {}).items():
        inputs = (name for need in recipe.sources() for name in getattr(need, "inputs", ()))
        if columns := [own.removeprefix(COLUMN) for own in inputs if own.startswith(COLUMN)]:
            raise ValueError(
                f"the formula {name!r} needs the column {columns[0]!r}, but here there are only "
                "truth and prediction; use fastmetrics.evaluate"
            )
    return found


def warn_of_named_models(metrics: Recipes, models: Sequence[str]) -> None:
    """Doubt a formula that reads one of several models by its column, and never `prediction`."""
    for name, recipe in metrics.items() if len(models) > 1 else ():
        sources = (need for need in recipe.sources() if need is not View.WEIGHT)
        read = {own for need in sources for own in getattr(need, "inputs", ["prediction"])}
        named = [model for model in models if COLUMN + model in read]
        if named and all(own.startswith(COLUMN) or own == "truth" for own in read):
            caution(
                f"the formula {name!r} is the same for every model, since it names the column "
                f"{named[0]!r}; write prediction for each model's own column"
            )


def _formulas(entries: Sequence[str]) -> list[str]:
    return list(filter(is_formula, entries))


def same_definition(first: Recipe, second: Recipe) -> bool:
    """Compare two recipes of one name."""
    return (first.steps, first.direction) == (second.steps, second.direction)


class _Parser:
    """Reads one formula. Outside the aggregates its variables are metrics, and inside columns."""

    def __init__(self, entry: str, kind: Kind, earlier: Recipes) -> None:
        if not (head := _HEAD.match(entry)):
            raise ValueError(
                "a formula is written 'name = ...', 'name:lower = ...' or 'name:higher = ...', "
                f"with a name of up to 100 letters, digits and _; not {entry!r:.80}"
            )
        self._name, self._start, self._kind, self._earlier = head[1], head.end(), kind, earlier
        self._text = re.sub(r"[\t\n\r]", " ", entry[head.end() :]).rstrip()
        self._operands: dict[str, Recipe] = {}
        if head[2] not in _DIRECTIONS:
            self._refuse(f"after the colon comes lower or higher, not {head[2]!r:.40}")
        self._direction = _DIRECTIONS[head[2]]

    def recipe(self) -> Recipe:
        """Check the name and the formula, and return how to compute it."""
        name, field = self._name, Field.parse(self._name)
        if is_reserved(name, self._kind.inputs) or name in OTHER_FIELDS or keyword.iskeyword(name):
            self._refuse("that name is taken; choose another")
        if field.end or field.operation == "change":
            self._refuse(f"reports use that name for a part of {field.metric!r}; choose another")
        if len(self._text) > MAX_LENGTH:
            self._refuse(f"it has {len(self._text):,} characters, and the limit is {MAX_LENGTH:,}")
        try:
            steps = self._steps(self._tree(), False)
        except (RecursionError, MemoryError):
            self._refuse("it is nested too deeply")
        if not self._operands:
            self._refuse("it has no metric in it, and no sum(), mean() or quantile()")
        return recipes.arithmetic((*steps, "defined"), self._operands, self._direction)

    def _tree(self) -> ast.expr:
        try:
            with warnings.catch_warnings(action="ignore"):  # such as that of a stray backslash
                tree = ast.parse(self._text, mode="eval").body
        except (SyntaxError, ValueError) as error:
            at = min((getattr(error, "offset", None) or len(self._text) + 1) - 1, len(self._text))
            where = f"at {self._text[at:]!r:.40}" if self._text[at:] else "at its end"
            hint = 'write col("any name") for a column whose name is not one plain word'
            hint = _HINTS[ast.MatMult] if "@" in self._text else f"check its brackets, and {hint}"
            self._refuse(f"it cannot be read {where}; {hint}", at)
        if (comment := self._text.find("#", self._place(tree.end_col_offset or 0))) >= 0:
            self._refuse("it cannot hold a comment", comment)
        return tree

    def _steps(self, node: ast.expr, inside: bool) -> Steps:
        """Return a node in postfix order. `inside` says that it lies in an aggregate."""
        steps: Steps = ()
        match node:
            case ast.Constant(value) if type(value) in (int, float) and _is_finite(value):
                return (repr(float(value)),)  # type: ignore[arg-type]
            case ast.Name(name):
                return (self._variable(node, name),) if inside else self._metric(node, name)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._steps(operand, inside)
            case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
                steps = *self._steps(operand, inside), _OPERATORS[type(operator)]
            case ast.BinOp(left, ast.Pow(), ast.Constant(2)):
                steps = *self._steps(left, inside), "square"
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                sides = self._steps(left, inside) + self._steps(right, inside)
                steps = *sides, _OPERATORS[type(operator)]
            case ast.BoolOp(operator, values):
                steps = self._steps(values[0], inside)
                for part in values[1:]:
                    steps += (*self._steps(part, inside), _OPERATORS[type(operator)])
            case ast.Compare(left, operators, others) if all(
                type(o) in _OPERATORS for o in operators
            ):
                after = self._steps(left, inside)
                for comparison, other in zip(operators, others, strict=True):
                    before, after = after, self._steps(other, inside)
                    pair = *before, *after, _OPERATORS[type(comparison)]
                    steps = (*steps, *pair, "and") if steps else pair
            case ast.Call(ast.Name(name), arguments, []):
                steps = self._call(node, name, arguments, inside)
            case _:
                hint = _HINTS.get(type(getattr(node, "op", node)))
                self._refuse_node(node, f"is not allowed{f'; {hint}' if hint else ''}")
        if len(steps) > MAX_STEPS:
            self._refuse(f"written out in full it has more than {MAX_STEPS:,} steps")
        may_be_infinite = not inside and steps[-1] in ("/", "**", "log", "exp")
        return (*steps, "defined") if may_be_infinite else steps

    def _call(self, node: ast.expr, name: str, arguments: list[ast.expr], inside: bool) -> Steps:
        if name not in (*_FUNCTIONS, *_AGGREGATES, "col"):
            known = ", ".join([*_AGGREGATES, *_FUNCTIONS, "col"])
            self._refuse_node(node, f"calls a function that is not one of {known}")
        if len(arguments) != (wanted := ARITY.get(name, 1 + (name == "quantile"))):
            self._refuse_node(node, f"needs {wanted} argument{'s' if wanted > 1 else ''}")
        if name in _FUNCTIONS:
            return (*(step for own in arguments for step in self._steps(own, inside)), name)
        if name == "col":
            match arguments[0]:
                case ast.Constant(str(column)) if inside:
                    return (f"${COLUMN}{column}",)
            self._refuse_node(node, "needs a name in quotes, inside sum(), mean() or quantile()")
        if inside:
            self._refuse_node(node, "lies inside another aggregate")
        return self._aggregate(node, name, self._steps(arguments[0], True), arguments[-1])

    def _aggregate(self, node: ast.expr, name: str, steps: Steps, last: ast.expr) -> Steps:
        title = f"{self._source(node)!r:.80} of the formula {self._name!r}"
        marks = (*OUTCOMES, "truth") if self._kind.has_binary_truth else OUTCOMES
        given = {own: UNIT if own in marks else ANY for own in programs.variables(steps)}
        least, most = ranges.fixed_range(steps, given)
        if name == "quantile":
            share = getattr(last, "value", None)
            if type(share) not in (int, float) or not 0 <= share <= 1:  # type: ignore[operator]
                self._refuse_node(last, "must be a number from 0 to 1")
            recipe = recipes.quantile_of(ValueCurves(steps=steps, title=title), float(share))  # type: ignore[arg-type]
        elif name == "sum":
            recipe = recipes.sum_of(ExpressionSum(steps, title))
            least, most = 0 if least >= 0 else -math.inf, 0 if most <= 0 else math.inf
        else:
            recipe = recipes.mean_of(ExpressionSum(steps, title))
        label = f"{name}{(*steps, recipe.quantile)}"
        self._operands.setdefault(label, replace(recipe, range=(least, most)))
        return (f"${label}",)

    def _variable(self, node: ast.expr, name: str) -> str:
        if name not in ("truth", "prediction", *OUTCOMES):
            return f"${COLUMN}{name}"
        if name not in self._kind.variables:
            hint = f'write col("{name}") for a column of that name'
            self._refuse_node(node, f"has no meaning with {self._kind.name}=; {hint}")
        return f"${name}"

    def _metric(self, node: ast.expr, name: str) -> Steps:
        if earlier := self._earlier.get(name):
            self._operands |= earlier.operands
            return earlier.steps
        try:
            recipe = find_recipe(name, *self._kind.inputs)
        except ValueError as error:
            hint = "a column must lie inside sum(), mean() or quantile()"
            self._refuse_node(node, f"is no earlier formula, and {hint}; {error}")
        if recipe.is_descriptive:
            self._refuse_node(node, "needs an earlier evaluation, which a formula cannot use")
        self._operands[name] = recipe
        return (f"${name}",)

    def _place(self, n_bytes: int) -> int:
        return len(self._text.encode()[:n_bytes].decode(errors="ignore"))

    def _source(self, node: ast.expr) -> str:
        return self._text[self._place(node.col_offset) : self._place(node.end_col_offset or 0)]

    def _refuse_node(self, node: ast.expr, problem: str) -> NoReturn:
        self._refuse(f"{self._source(node)!r:.80} {problem}", self._place(node.col_offset))

    def _refuse(self, problem: str, at: int | None = None) -> NoReturn:
        where = "" if at is None else f", at character {self._start + max(at, 0) + 1}"
        raise ValueError(f"the formula {self._name!r}{where}: {problem}") from None


def _is_finite(number: object) -> bool:
    return isinstance(number, int | float) and abs(number) < 2**1023 * 1.99
