"""Matches columns to classes, and true labels to those, by name."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from fastmetrics._accumulators.softmax import stray_label
from fastmetrics._inputs.containers import is_missing
from fastmetrics._inputs.errors import listing, row_error
from fastmetrics._inputs.labels import Labels, factorize, label_array, recode
from fastmetrics._io.headers import folded
from fastmetrics._io.integer_labels import NUMERAL, as_integer
from fastmetrics._io.missing_text import MISSING
from fastmetrics._kernels.layout import Array

_TIDYMODELS_CLASS = ".pred_class"  # which may be a number
_NUMBER = re.compile(r"\s*[+-]?([.,]?[0-9]|inf)", re.IGNORECASE)


@lru_cache(maxsize=4)
def _from_zero(n_classes: int) -> Array:
    """Share one array among batches, so that a large vocabulary is not compared each time."""
    classes = np.arange(n_classes)
    classes.flags.writeable = False
    return classes


class Outputs(NamedTuple):
    """A model's matrix with a column for each sorted class, or a vector for the second of two."""

    values: Array
    classes: Array
    names: Sequence[str] = ()  # of the columns, where a table has one for each class

    @classmethod
    def of_columns(cls, columns: Sequence[Array], classes: list[Any], names: list[str]) -> Self:
        """Put columns side by side, in the order of their classes."""
        labels = label_array(classes)
        order = labels.argsort()
        matrix = np.array([columns[i] for i in order]).T
        return cls(matrix, labels.take(order), [names[i] for i in order])

    @classmethod
    def numbered(cls, values: Array) -> "Outputs":
        """Let the classes count from 0."""
        return cls(values, _from_zero(values.shape[1] if values.ndim == 2 else 2))

    def check_positive(self, pos_label: Any, name: str) -> None:
        """Refuse a vector that might be about either class."""
        is_vector = self.values.ndim == 1
        if is_vector and pos_label != 1 and find_classes([pos_label], self.classes) != [1]:
            raise ValueError(
                f"{name} has one number for each row, which is about the greater of the classes "
                f"{listing(self.classes)}, but pos_label is {pos_label!r}; give a value for each "
                "class, or pass the probability of pos_label as score="
            )

    def true_columns(self, truth: Labels) -> Array:
        """Return the index of each row's class. A number that is its own is yet to be checked."""
        classes = self.classes
        counts_from_0 = classes.dtype.kind in "ib" and classes[0] == 0
        if truth.names is None and counts_from_0 and classes[-1] == len(classes) - 1:
            return truth.codes
        labels, codes = factorize(truth, "y_true")
        places = np.array(find_classes(labels.tolist(), classes))
        if places.min() < 0 and (strays := places.take(codes) < 0).any():
            label = listing(labels.take(codes[strays][:1]))
            raise row_error("y_true", stray_label(label, listing(classes), self.values), strays)
        return recode(codes, places.clip(0))


def _spelling(label: Any) -> Any:
    integer = as_integer(str(label))
    return folded(label) if integer is None else integer


def find_classes(labels: Sequence[Any], classes: Array) -> list[int]:
    """Return the index of each label's class, or -1. 1 is "1" and Cat is cat, if nothing else."""
    exact = {label: index for index, label in enumerate(classes.tolist())}
    if all(label in exact for label in labels):
        return [exact[label] for label in labels]
    counts = Counter(map(_spelling, exact))
    loose = {_spelling(label): i for label, i in exact.items() if counts[_spelling(label)] == 1}
    return [exact.get(label, loose.get(_spelling(label), -1)) for label in labels]


def classes_named(names: Sequence[str]) -> list[Any]:
    """Return the classes that some texts stand for: integers if all are, and else the texts."""
    numbers = [as_integer(name) if NUMERAL.fullmatch(name) else None for name in names]
    return list(names if None in numbers or len(set(numbers)) < len(numbers) else numbers)


def fits(pattern: str, name: Any, flags: int = re.IGNORECASE) -> re.Match[str] | None:
    """Match a column's name, with what the * stands for as the first group."""
    expression = "(.+)".join(map(re.escape, pattern.split("*", 1)))
    return re.fullmatch(expression, str(name).strip(), flags)


def fitting_names(pattern: str, names: Sequence[Any]) -> dict[str, re.Match[str]]:
    """Match the names that fit a pattern in its own case, or if there are none in any case."""

    def matches(flags: int) -> dict[str, re.Match[str]]:
        return {str(name): match for name in names if (match := fits(pattern, name, flags))}

    return matches(re.NOFLAG) or matches(re.IGNORECASE)


def are_words(values: Iterable[Any]) -> bool:
    """Say whether the first values of a column are text that cannot be numbers."""
    given = [own for own in values if not is_missing(own) and str(own).strip() not in MISSING]
    return bool(given) and all(isinstance(own, str) and not _NUMBER.match(own) for own in given)


def match_pattern(
    pattern: str, present: Sequence[Any], where: str, is_text: Callable[[Any], bool]
) -> dict[str, Any]:
    """Return the columns that fit a pattern, each with the class that its * stands for.

    Tools put the predicted class beside the probabilities, so a column of text is left out.
    """
    fitting = [name for name in present if fits(pattern, name)]
    numeric = [name for name in fitting if name != _TIDYMODELS_CLASS and not is_text(name)]
    names = numeric if len(numeric) > 1 else fitting
    found = {name: match[1].strip() for name, match in fitting_names(pattern, names).items()}
    if len(set(found.values())) < max(2, len(found)):
        raise ValueError(
            f"{pattern!r} must fit one column for each of two or more classes, but in {where} it "
            f"fits {listing(found) or 'none'} among {listing(present, 50)}"
        )
    return dict(zip(found, classes_named(list(found.values())), strict=True))
