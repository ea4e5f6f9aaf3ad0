"""Tells saved evaluations from data among the paths, and opens them."""

import zipfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._aggregation.merging import merge
from fastmetrics._aggregation.states import sets_of_state
from fastmetrics._evaluation.evaluation import Evaluation, sets_of
from fastmetrics._evaluation.metrics import Metrics, ignored_class, sets_of_metrics
from fastmetrics._inputs.errors import caution
from fastmetrics._locations.credentials import is_url, shown
from fastmetrics._locations.remote import RemotePath
from fastmetrics._locations.urls import as_location, locate, matches_of
from fastmetrics._states.naive_errors import NaiveErrors
from fastmetrics._states.storage import load_from


def is_saved(path: str) -> bool:
    """Say whether a path is a saved evaluation or state, and not data."""
    if shown(path).endswith(".fm"):
        return True
    is_archive = not is_url(path) and Path(path).is_file() and zipfile.is_zipfile(path)
    return is_archive and zipfile.Path(path, "header.json").exists()


def saved_files(paths: list[str]) -> list[str | RemotePath]:
    """Expand the globs among the paths of saved evaluations."""
    files: list[str | RemotePath] = []
    for path in map(locate, paths):
        matches = [] if as_location(path).exists() else matches_of(path)
        files += [m if isinstance(m, RemotePath) else str(m) for m in matches] or [path]
    return files


def load_all(paths: list[str]) -> list[GroupingSets]:
    """Open each as the aggregates of an evaluation."""
    files = saved_files(paths)
    if len({as_location(file).resolve() for file in files}) < len(files):
        caution("a saved evaluation is named twice, so its rows count twice")
    return [_sets(load_from(file)) for file in files]


def earlier_sets(options: Namespace) -> GroupingSets | None:
    """Add up the saved evaluations of ``--since``."""
    return merge(load_all(options.since)) if options.since else None


def _sets(saved: Any) -> GroupingSets:
    if isinstance(saved, NaiveErrors):
        raise ValueError("saved naive errors are no evaluation; give them as --history")
    if isinstance(saved, Metrics):
        if (ignored := ignored_class(saved)) is not None:
            caution(
                f"this Metrics ignores the class {ignored!r}, which a report treats like any "
                "other, so its means over the classes may differ from those of compute()"
            )
        if (sets := sets_of_metrics(saved)).first.by:
            caution(
                "this Metrics has several labels or outputs, which the (all) row pools as "
                "compute(average='micro') does; the other rows have one each"
            )
        return sets
    return sets_of(saved) if isinstance(saved, Evaluation) else sets_of_state(saved)
