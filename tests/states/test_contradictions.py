"""Files whose checksums hold, but whose contents no rows could have given."""

import io
import json
import re
import zipfile

import numpy as np
import pytest

import fastmetrics as fm
from tests.tables.test_registry import FRAME, NAMES, task_for

ONLY_SUMS = "query", "ranked", "scale", "quantiles"  # which hold no weight to check the file's by


def members_of(state):
    fm.save(state, file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load_with(members, name, change):
    if name == "header.json":
        content = json.dumps(change(json.loads(members[name]))).encode()
    else:
        np.save(out := io.BytesIO(), change(np.load(io.BytesIO(members[name]))))
        content = out.getvalue()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for member, own in (members | {name: content}).items():
            archive.writestr(member, own)
    return fm.load(io.BytesIO(file.getvalue()))


def moved(values):
    """Keep the total, but give a row of the second group to the first."""
    values[:2] += [1, -1]
    return values


@pytest.mark.parametrize("resample", [None, "user"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", NAMES)
def test_every_weight_and_every_sum_is_checked(kind, weighted, resample):
    task = task_for(kind, weighted) | {"metrics": NAMES[kind], "by": "day", "resample": resample}
    members, n_refused = members_of(fm.evaluate(FRAME, **task)), 0
    assert load_with(members, "0.sizes.npy", np.copy).n_rows == len(FRAME)
    for name in members:
        field = name.removesuffix(".npy").rpartition(".")[2]
        if field == "pos" and "values_of" in name:
            change = lambda a: 1 + a  # noqa: E731
        elif field in ("weights", "weight", "blocks", "pos", "neg") and "row_curves" not in name:
            change = lambda a: 2 * a  # noqa: E731
        elif field == "sums" and not re.search("sum_of_error|expression|width", name):
            change = lambda a: -1 - a  # noqa: E731
        elif field == "within":
            change = lambda a: a * np.resize([1e6, 1], a.shape[1])  # noqa: E731
        elif name == "0.sizes.npy" and not weighted and (kind not in ONLY_SUMS or resample):
            change = moved
        elif "by_unit.by." in name:
            change = lambda a: a + 1  # noqa: E731
        else:
            continue
        if kind in ONLY_SUMS and field in ("weights", "blocks") and not resample:
            change = np.zeros_like
        with pytest.raises(ValueError, match="damaged"):
            load_with(members, name, change)
            pytest.fail(f"{name} was taken")
        n_refused += 1
    assert n_refused > (kind != "scale")


@pytest.mark.parametrize(
    ("name", "factor"),
    [
        ("0.0.errors.absolute.npy", 100),
        ("0.0.errors.largest.npy", 0.01),
        ("0.0.errors.squared.sum.npy", 0),
    ],
)
def test_errors_that_contradict_each_other(name, factor):
    members = members_of(fm.evaluate({"y": [1, 2], "e": [2, 5]}, truth="y", estimate="e"))
    with pytest.raises(ValueError, match="damaged"):
        load_with(members, name, lambda values: factor * values)


def test_the_rows_of_metrics():
    members = members_of(fm.Metrics("f1").update([0, 1, 1], predicted=[0, 1, 0]))
    for n_rows in (2, 4):
        with pytest.raises(ValueError, match="damaged"):
            load_with(members, "header.json", lambda header, n=n_rows: header | {"n_rows": n})


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1, 1e150])
@pytest.mark.parametrize("weight", [1e-290, 1e-90, 1, 1e90])
@pytest.mark.parametrize("offset", [0, 1e15])
def test_extreme_but_honest_files_open(scale, weight, offset):
    random = np.random.default_rng(0)
    y, e = (offset + random.normal(size=(2, 300))) * scale / (1 + offset)
    data = {"y": y, "e": e, "w": weight * (random.random(300) < 0.8), "s": np.arange(300) % 200}
    for names in (None, ["mse", "huber@1", "pinball@0.1", "smape"]):
        task = {"truth": "y", "estimate": "e", "weight": "w", "by": "s", "metrics": names}
        if names and weight * scale * scale > 1e290:
            continue
        members = members_of(fm.evaluate(data, **task, resample=True))
        assert load_with(members, "0.sizes.npy", np.copy).n_rows == 300
