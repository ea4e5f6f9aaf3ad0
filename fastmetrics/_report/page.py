"""What the page of a report shows, and in which order. It does not grow with the segments."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.keys import printable
from fastmetrics._inputs.optional import need
from fastmetrics._metrics.fields import PARTS, Field, interval_names
from fastmetrics._report import charts, explanations, markup, page_tables, selection
from fastmetrics._report.building import Scope
from fastmetrics._report.origin import Dated, Origin
from fastmetrics._report.outcomes import Outcome, failures_first, has_failed, headline
from fastmetrics._report.requirements import Requirement
from fastmetrics._report.rounding import counted
from fastmetrics._report.table import ALL_ROWS, NAMES, Table
from fastmetrics._report.titles import capitalised, field_title, key_title
from fastmetrics._report.wording import of_directions
from fastmetrics._version import __version__

_N_WORST = 15
_MOST_FIELDS = 3
_MOST_NAMED_MODELS = 4
_CASE = "A case is one model in one segment, or over all rows."
_WEIGHTED_COUNTS = {"n_positive", "n_negative", "tp", "fp", "fn", "tn", "support"}


class PageOptions(NamedTuple):
    """What a caller may add to a page."""

    title: str | None = None
    worst: tuple[str, int] | None = None  # a metric and a number of segments, which come first
    slices: str = ""  # HTML
    findings: Sequence[tuple[str, str]] = ()  # each model that has a slice, with words on its first


def page_of(
    table: Table,
    outcomes: Mapping[str, Outcome],
    cautions: Sequence[str],
    origin: Origin | None,
    options: PageOptions,
) -> str:
    """Return the file's text. `cautions` stand beside the verdict, and warnings become notes."""
    need("matplotlib", "a page")
    asked, n_worst = ([options.worst[0]], options.worst[1]) if options.worst else ([], _N_WORST)
    gated = (Requirement.parse(text).metric for text, _ in failures_first(outcomes))
    fields = _leading_fields(table, [*asked, *gated])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", "Glyph|Matplotlib|constrained_layout|AutoDateLocator")
        dated = Dated.of(origin.scope) if origin else None
        sections = [
            _all_rows(table, origin),
            markup.section("Over time", _trends(table, origin, dated, fields)),
            explanations.of_decomposition(table, fields),
            explanations.of_gaps(table, fields, origin),
            options.slices,
            *(_segments(table, field, n_worst) for field in fields),
            markup.section("Curves", markup.pictures(origin.curves() if origin else [])),
            _classes(table),
        ]
    title = printable(options.title or _title(table, origin))
    header = f"<h1>{markup.text(title)}</h1>{_facts(table, origin, dated)}"
    metrics = (table.field(name).metric for name in fields if outcomes)
    better = of_directions({name: table.directions.get(name, "none") for name in metrics})
    has_cases = any(own.n_judged > 1 for own in outcomes.values())
    terms = f"{_CASE if has_cases else ''} {better}".strip()
    header += _verdict(outcomes, options.findings, [terms, *cautions] if terms else cautions)
    notes = [*_caveats(table, origin), *dict.fromkeys(str(own.message) for own in caught)]
    ending = markup.section("Notes", *(markup.paragraph(printable(note)) for note in notes))
    ending += f"<footer>{markup.paragraph(f'Made by fastmetrics {__version__}.')}</footer>"
    tab = f"{title}: {headline(outcomes).lower()}" if outcomes else title
    return markup.document(tab, f"<header>{header}</header>\n{''.join(sections)}{ending}")


def _models(table: Table) -> list[str]:
    totals = table.columns["model"][table.group == ALL_ROWS]
    return list(dict.fromkeys((totals if len(totals) else table.columns["model"]).tolist()))


def _title(table: Table, origin: Origin | None) -> str:
    baseline = str(origin.options.baseline) if origin and origin.options.baseline else None
    models = [str(model) for model in _models(table) if model != baseline]
    named = (
        " and ".join(models)
        if 0 < len(models) <= _MOST_NAMED_MODELS
        else counted(len(models), "model")
    )
    return f"Evaluation of {named} against {baseline}" if baseline else f"Evaluation of {named}"


def _facts(table: Table, origin: Origin | None, dated: Dated | None) -> str:
    """Say where the rows came from."""
    totals = table.columns["n_rows"][table.group == ALL_ROWS]
    facts = {
        "Source": origin and origin.source,
        "Period": dated and capitalised(dated.period),
        "Data": counted(int(totals[0]), "row") if len(totals) else "",
    }
    if n_segments := selection.count_segments(table):
        by = ", by ".join(" and ".join(map(key_title, names)) for names in table.segments.by)
        n_all = int(table.segments.offsets[-1])
        segments = f"{counted(n_all, 'segment')} by {by}"
        segments += f", of which {n_segments:,} are in this report" if n_segments < n_all else ""
        facts["Data"] = f"{facts['Data']}, in {segments}" if facts["Data"] else segments
    if origin and (earlier := origin.options.earlier):
        facts["Baseline"] = _baseline(earlier, origin.baseline_source)
    pairs = ((name, markup.text(printable(fact))) for name, fact in facts.items() if fact)
    return f"<dl>{''.join(f'<dt>{name}</dt><dd>{fact}</dd>' for name, fact in pairs)}</dl>"


def _baseline(earlier: GroupingSets, source: str | None) -> str:
    text = f"An earlier evaluation of {counted(earlier.first.n_rows, 'row')}"
    text += f", from {source}" if source else ""
    dated = Dated.of(Scope.of(earlier))
    return f"{text}. Its period is {dated.period}" if dated else text


def _verdict(
    outcomes: Mapping[str, Outcome], findings: Sequence[tuple[str, str]], cautions: Sequence[str]
) -> str:
    items = ""
    for requirement, outcome in failures_first(outcomes):
        mark = (
            '<b class="failed">Fails.</b>' if outcome.n_failures else '<b class="passed">Holds.</b>'
        )
        first, *others = [markup.text(printable(own)) for own in outcome.sentences()] or [""]
        sentences = "".join(f"<p>{own}</p>" for own in [f"{mark} {first}", *others])
        rule = markup.text(printable(outcome.summary(requirement)))
        items += f"<li>{sentences}<small>{rule}</small></li>\n"
    for model, finding in findings:
        start = markup.text(printable(f"A search found a weak slice of {model}."))
        items += f"<li><p><b>{start}</b> {markup.text(finding)}</p></li>\n"
    style = "failed" if has_failed(outcomes) else "passed" if outcomes else "none"
    beside = "".join(markup.paragraph(printable(own)) for own in cautions)
    return (
        f'<div class="verdict {style}"><h2>{headline(outcomes)}</h2><ul>{items}</ul>{beside}</div>'
    )


def _leading_fields(table: Table, named: list[str]) -> list[str]:
    """Choose the fields that were named, or else the first metric that has a direction."""
    stems = dict.fromkeys(Field.parse(name).at(None) for name in named)
    parts = (table.field(name) for name in stems)  # which segments lack, unlike their sum
    stems = dict.fromkeys(
        own._replace(operation="change").name if own.operation in PARTS else own.name
        for own in parts
    )
    gated = [
        name
        for name in stems
        if name in table.columns
        and (selection.has_direction(table, name) or selection.failing(table, name).any())
    ]
    ranked = [name for name in table.directions if selection.has_direction(table, name)]
    if {"accuracy", "precision", "recall", "f1"} <= set(ranked):  # the defaults: lead with AUC
        ranked = ["roc_auc" if _is_defined(table, "roc_auc") else "f1"]
    others = (name for name in table.columns if name not in (*NAMES, "n_rows", "threshold"))
    return gated[:_MOST_FIELDS] or ranked[:1] or [next(others, "n_rows")]


def _all_rows(table: Table, origin: Origin | None) -> str:
    which = np.flatnonzero((table.group == ALL_ROWS) & selection.with_meaning(table, "model"))
    sentences = origin.remarks if origin else []
    is_weighted = origin and origin.scope.sets.first.weights is not None
    if is_weighted and _WEIGHTED_COUNTS & table.columns.keys():
        sentences.append("Counts, such as that of the positives, are sums of weights.")
    if "label" in table.columns:
        sentences.append("Over all classes, a rate such as recall is the macro average.")
    remarks = markup.paragraph(printable(" ".join(sentences))) if sentences else ""
    return markup.section(
        "All rows", page_tables.of_metrics(table, which) if len(which) else "", remarks
    )


def _segments(table: Table, field: str, n: int) -> str:
    if not len(groups := selection.groups_to_show(table, field, min(n, page_tables.MAX_ROWS))):
        return ""
    title, is_ranked = field_title(table.field(field)), selection.has_direction(table, field)
    rules = {
        "Segments that fail come first, and are marked ✗.": selection.failing(table, field)[
            table.group != ALL_ROWS
        ].any(),
        "The order allows for each segment's uncertainty, so that a small one does not lead by "
        "chance.": is_ranked and interval_names(field)[0] in table.columns,
    }
    rule = " ".join(text for text, applies in rules.items() if applies)
    plots = (
        [charts.of_segments(table, field, groups, label=capitalised(title))]
        if _is_defined(table, field)
        else []
    )
    return markup.section(
        f"Worst segments by {title}" if is_ranked else f"Segments by {title}",
        markup.paragraph(rule) if rule else "",
        markup.pictures(plots),
        page_tables.of_segments(table, field, groups),
    )


def _trends(table: Table, origin: Origin | None, dated: Dated | None, fields: list[str]) -> str:
    if not (origin and dated and dated.has_trend):
        return ""
    by_date = origin.table_of(dated.source)
    names = dict.fromkeys([*fields[:1], *(table.field(field).metric for field in fields), *fields])
    shown = [name for name in names if _is_defined(by_date, name)][:_MOST_FIELDS]
    plots = [
        charts.of_trend(by_date, name, dated.dates, charts.limits_of(table, name)) for name in shown
    ]
    scope = markup.paragraph("Each date has all its rows, also those of skipped segments.")
    has_skipped = selection.count_segments(table) < table.segments.offsets[-1]
    return markup.pictures(plots) + (scope if plots and has_skipped else "")


def _is_defined(table: Table, field: str) -> bool:
    """Say whether any segment has a value to draw."""
    values = table.columns.get(field)
    return values is not None and bool(np.isfinite(values[table.group != ALL_ROWS]).any())


def _classes(table: Table) -> str:
    """Show each class in all rows, after any that fail in a segment."""
    is_class, is_total = ~selection.with_meaning(table, "model"), table.group == ALL_ROWS
    fails = np.any([np.zeros_like(is_class), *table.failed.values()], axis=0)
    which = np.concatenate(
        [np.flatnonzero(is_class & own) for own in (fails & ~is_total, is_total)]
    )
    return markup.section("Classes", page_tables.of_classes(table, which)) if len(which) else ""


def _caveats(table: Table, origin: Origin | None) -> list[str]:
    approximate = sorted(table.approximate)
    n_models = len(_models(table))
    caveats = {
        f"max_bins merged scores, so these are approximate: {listing(approximate)}": approximate,
        f"Plots show the first {charts.MOST_MODELS} models": n_models > charts.MOST_MODELS,
        "This report was copied without its evaluation, so it has no curves": not origin,
    }
    return [caveat for caveat, applies in caveats.items() if applies]
