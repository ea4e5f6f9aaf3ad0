"""Sets the lines of a model against a baseline's: another model, or an earlier evaluation."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._evaluation.class_lines import labels_of
from fastmetrics._evaluation.layout import Section
from fastmetrics._evaluation.measuring import Measured
from fastmetrics._evaluation.tally import Tally
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs.errors import listing, warn
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.labels import label_array, unite
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import drift, jackknife
from fastmetrics._metrics.entry import Recipe


def check_baseline(task: Task, baseline: str | Task, ci: float | None) -> None:
    """Refuse a baseline that no rows could make right."""
    if not task.traits.metrics:
        raise ValueError("the F-test of groups takes no baseline")
    if isinstance(baseline, str):
        if baseline not in task.models or len(task.models) < 2:
            raise ValueError(
                f"baseline must name one of two or more models, but it is {baseline!r} and the "
                f"models are {listing(task.models)}"
                + "; for a saved evaluation, load it or use --since"
                * baseline.endswith(".fm")
            )
        if ci is not None and not task.resample:
            raise ValueError(
                "an interval for the change between two models needs resample: the column whose "
                "rows belong together, such as a customer's, or True if all are independent"
            )
        return
    for keyword in ("family", "pos_label"):
        if (own := getattr(task, keyword)) != (other := getattr(baseline, keyword)):
            what = "pos_label" if keyword == "pos_label" else "kind of prediction"
            raise ValueError(f"the baseline has another {what}: {other!r}, and not {own!r}")
    if not set(task.models) & set(baseline.models):
        raise ValueError(
            f"the baseline has the models {listing(baseline.models)}, and none of "
            f"{listing(task.models)}; models are matched by name"
        )
    if lacking := [name for name in task.by if name not in baseline.by]:
        raise ValueError(
            f"the baseline has no segments by {listing(lacking)}, only by "
            f"{listing(baseline.by) or 'no column'}; report by columns that both have"
        )


def warn_of_unmatched(tally: Tally, earlier: Tally) -> None:
    """Name the segments that only one side has, and the classes that have vanished."""
    if by := tally.task.by:
        theirs = earlier.groups.coarser([earlier.task.by.index(name) for name in by])[0]
        union, (now, then) = Groups.union([tally.groups, theirs])
        for only, what in [
            (np.setdiff1d(now, then), "the baseline lacks, whose changes are undefined"),
            (np.setdiff1d(then, now), "only the baseline has, which are not judged"),
        ]:
            if len(only):
                names = listing(union.names(only[:20]))
                warn(f"there are {len(only):,} segments that {what}: {names}", UserWarning)
    if tally.task.state == CELLS:
        own, others = labels_of(tally.whole()), labels_of(earlier.whole())
        if len(own | others) > 2 and (gone := others - own):
            names = listing(sorted(gone))
            warn(f"only the baseline has these classes, which are not judged: {names}", UserWarning)


def against_model(
    sections: list[Section], baseline: int, recipes: Mapping[str, Recipe], ci: float | None
) -> None:
    """Give the lines of all other models their paired changes."""
    theirs = {section.groups is None: section for section in sections if section.model == baseline}
    for section in sections:
        if section.model != baseline:
            other = theirs[section.groups is None]
            before = _matched(section, other, None)
            counts = [name for name in before.columns if name in recipes and recipes[name].is_count]
            section.measured.baseline = {name: before.columns[name] for name in counts}
            _add_changes(section, before, recipes, ci, paired=True)


def against_earlier(
    tally: Tally,
    sections: list[Section],
    earlier: Tally,
    earlier_sections: list[Section],
    recipes: Mapping[str, Recipe],
    ci: float | None,
) -> None:
    """Give all lines their changes since an evaluation of the same breakdown, and any drift."""
    union, (own, theirs) = Groups.union([tally.groups, earlier.groups])
    places = np.full(union.size, -1)
    places[theirs] = np.arange(len(theirs))
    places = places.take(own)
    found = {(earlier.task.models[s.model], s.groups is None): s for s in earlier_sections}
    for section in sections:
        other = found.get((tally.task.models[section.model], section.groups is None))
        if other is None:
            before = _picked(section.measured, np.full(len(section.of_groups), -1))
        else:
            before = _matched(section, other, places)
        n_rows = np.append(earlier.sizes, np.nan).take(places.take(section.of_groups))
        numbers = {k: v for k, v in before.columns.items() if k not in ("label", drift.NAME)}
        section.measured.baseline = numbers | {"n_rows": n_rows}
        _add_changes(section, before, recipes, ci, paired=False)
        if other is not None and drift.NAME in recipes:
            sides = [(tally, section.model), (earlier, other.model)]
            now, then = (side.whole().models[model][CURVES].bins for side, model in sides)
            index, least, most = drift.stability(now, then, places)
            section.measured.columns[drift.NAME] = index
            section.measured.ranges[drift.NAME] = least, most


def _picked(measured: Measured, lines: Array) -> Measured:
    """Take some lines, where -1 is one that is undefined throughout."""

    def pick(values: Array) -> Array:
        blank = np.full((*values.shape[:-1], 1), np.nan)
        return np.concatenate([values, blank], axis=-1).take(lines, axis=-1)

    return measured.mapped(pick)


def _matched(section: Section, other: Section, places: Array | None) -> Measured:
    """Return the other's line for each of a section's, whose groups have `places` among its own."""
    groups = section.of_groups if places is None else places.take(section.of_groups)
    if section.groups is None or not len(groups):
        return _picked(other.measured, groups)
    labels = [label_array(s.measured.columns["label"].tolist()) for s in (section, other)]
    union = unite(np.unique(labels[0]), np.unique(labels[1]), "a model and its baseline")[0]
    find = partial(np.searchsorted, union)
    wanted, known = (
        groups * len(union) + find(labels[0]),
        other.of_groups * len(union) + find(labels[1]),
    )
    lines = np.searchsorted(known, wanted)
    return _picked(other.measured, np.where(np.append(known, -1)[lines] == wanted, lines, -1))


def _add_changes(
    section: Section, other: Measured, recipes: Mapping[str, Recipe], ci: float | None, paired: bool
) -> None:
    own, changes = section.measured, {}
    for name in [n for n, r in recipes.items() if n in own.columns and r is not drift.RECIPE]:
        field, sides = f"{name}_change", (own.interval(name), other.interval(name))
        gap = sides[0].estimate - sides[1].estimate
        if recipes[name].is_count:  # the same weights may have been added in another order
            gap = np.where(np.abs(gap) < 1e-13 * sides[0].estimate, 0, gap)
        change = changes[name] = Measured({field: gap})
        if name in own.ranges or name in other.ranges:
            now, then = (m.ranges.get(name, (m.columns[name],) * 2) for m in (own, other))
            change.ranges[field] = now[0] - then[1], now[1] - then[0]
        if ci is not None and paired and name in own.spreads:
            spreads = own.spreads[name], other.spreads[name]
            is_mean = section.is_over_classes and not recipes[name].most_bias
            change.set_interval(field, jackknife.paired(*sides, spreads, ci, is_mean))
        elif f"{name}_low" in own.columns:
            change.set_interval(field, jackknife.independent(*sides))
        reach = recipes[name].bounds[1] - recipes[name].bounds[0]
        change.columns = {key: ends.clip(-reach, reach) for key, ends in change.columns.items()}
    columns, own.columns = own.columns, {}
    for key, values in columns.items():  # each change follows its metric and any ends
        own.columns[key] = values
        name = key.removesuffix("_high")
        if name in changes and (name != key or f"{key}_high" not in columns):
            own.extend(changes[name])
