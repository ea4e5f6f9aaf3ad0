import inspect
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from tests import typed_example

FUNCTIONS = [f for name in fm.__all__ if inspect.isfunction(f := getattr(fm, name))]


@pytest.mark.slow
def test_a_typed_program_passes_mypy():
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", typed_example.__file__]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_its_types_are_true():
    assert set(map(type, typed_example.numbers)) == {float}
    assert set(map(type, typed_example.arrays)) == {np.ndarray}
    for mistake in typed_example.mistakes:
        with pytest.raises((TypeError, ValueError)):
            mistake()


def test_only_load_returns_any():
    forms = [form for f in FUNCTIONS for form in typing.get_overloads(f) or [f]]
    assert [f.__name__ for f in forms if f.__annotations__["return"] is typing.Any] == ["load"]


def test_overloads_take_every_keyword():
    for function in [*FUNCTIONS, fm.Confusion.f1]:
        for form in typing.get_overloads(function):
            *named, rest = inspect.signature(form).parameters.values()
            (shared,) = typing.get_args(rest.annotation)
            keywords = {*(parameter.name for parameter in named), *shared.__annotations__}
            assert keywords == set(inspect.signature(function).parameters), function
