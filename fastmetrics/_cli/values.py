"""Reads the values of options."""

import argparse
import re
from typing import Any

from fastmetrics._inputs.keys import BOOLS


class Once(argparse.Action):
    """Stores a value, and refuses a second one that differs."""

    def __call__(self, _: Any, options: Any, value: Any, name: str | None = None) -> None:
        earlier = vars(options).setdefault("given", {}).setdefault(self.dest, value)
        if earlier != value and (earlier == earlier or value == value):
            problem = f"it takes one value, but was given {earlier!r} and then {value!r}"
            raise argparse.ArgumentError(self, problem)
        setattr(options, self.dest, value)


def label(text: str) -> Any:
    """Read a class as a bool or an integer, if it looks like one."""
    try:
        return BOOLS[text.lower()] if text.isalpha() else int(text)
    except (KeyError, ValueError):
        return text


class Threshold(Once):
    """Stores one number or alert rate, or else gathers a number for each model."""

    def __call__(self, parser: Any, options: Any, text: Any, name: str | None = None) -> None:
        model, equals, numeral = text.rpartition("=")
        try:  # an integer stays one if a float would round it
            value = (int if re.fullmatch(r"-?\d{16,20}", numeral) else float)(numeral)
        except ValueError:
            if equals or not text.startswith("top:"):
                raise argparse.ArgumentError(
                    self, f"{numeral!r} is not a number, nor a rate such as top:1%"
                ) from None
            value = text
        earlier = options.threshold
        if equals and isinstance(earlier, dict) and model not in earlier:
            earlier[model] = value
        elif not (equals and isinstance(earlier, dict) and earlier[model] == value):
            super().__call__(parser, options, {model: value} if equals else value, name)


class Reference(Once):
    """Stores one word, or else gathers a value for each key. A value such as >=200 may hold =."""

    def __call__(self, parser: Any, options: Any, text: Any, name: str | None = None) -> None:
        key, equals, value = text.partition("=")
        earlier = options.reference
        if not (equals and isinstance(earlier, dict) and earlier.setdefault(key, value) == value):
            super().__call__(parser, options, {key: value} if equals else text, name)


def breakdown(text: str) -> list[str]:
    """Split keys that a plus sign crosses."""
    return re.split(r"(?<![0-9][eE])\+|\+(?![0-9])", text)  # but not in 1e+6
