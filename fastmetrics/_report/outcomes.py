"""What a report remembers of its gate, for the outputs that people read."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fastmetrics._report.rounding import counted, percent

N_EXAMPLES = 5


class Outcome(NamedTuple):
    """How one requirement went. Pickles hold it as a tuple, so new fields go at the end."""

    n_failures: int
    examples: list[str]  # sentences on the worst failures, or else on one row that passed
    n_judged: int = 0  # rows of the report; 0 if that is not known, or it is about none

    def summary(self, requirement: str) -> str:
        """Say whether it holds, and on how many rows."""
        if self.n_judged <= 1:
            return f"{requirement} {'fails' if self.n_failures else 'holds'}"
        if self.n_failures:
            return f"{requirement} fails in {self.n_failures:,} of {counted(self.n_judged, 'case')}"
        return f"{requirement} holds in all {counted(self.n_judged, 'case')}"

    def sentences(self, most: int = N_EXAMPLES) -> list[str]:
        """Return the first examples, and say how many failures they leave out."""
        shown = self.examples[:most]
        n_more = self.n_failures - len(shown)
        return [*shown, f"It fails in {counted(n_more, 'more case')}."] if n_more > 0 else shown


class GateRecord(NamedTuple):
    """All that `where` and `check` have done to a report so far."""

    outcomes: Mapping[str, Outcome] = {}  # of each requirement that has been checked
    notes: Sequence[str] = ()  # of the last check that had `false_alarms`
    false_alarms: tuple[float, float] | None = None  # its rate, and the level that it tested
    not_judged: Mapping[str, str] = {}  # a sentence on the rows that each step has left out

    def with_skipped(self, conditions: Sequence[str], n_rows: int, names: str) -> "GateRecord":
        """Note the rows that `where` has left out."""
        rule, count = " and ".join(conditions), counted(n_rows, "case")
        sentence = f"Skipped by the condition {rule}, and so not judged ({count}): {names}."
        return self._replace(not_judged={**self.not_judged, rule: sentence})

    def with_false_alarms(
        self, rate: float, level: float, n_unjudged: int, names: str
    ) -> "GateRecord":
        """Note the level that a check has chosen, and the rows that had no interval."""
        notes = [
            f"Requirements allow false alarms in {percent(rate)} of runs, and were tested "
            f"at the level {level:.6g}",
            f"Rows not judged, for too little data to give an interval: {n_unjudged:,}",
        ]
        not_judged = dict(self.not_judged)
        if n_unjudged:
            count = counted(n_unjudged, "case")
            not_judged["false_alarms"] = f"Not judged, for too little data ({count}): {names}."
        return GateRecord(self.outcomes, notes, (rate, level), not_judged)

    def to_pickle(self) -> dict[str, Any]:
        """Return what the pickle of a report holds. Its keys cannot change."""
        return {
            "outcomes": {text: tuple(own) for text, own in self.outcomes.items()},
            "notes": self.notes,
            "not_judged": self.not_judged,
            "false_alarms": self.false_alarms,
        }

    @classmethod
    def taken_from(cls, state: dict[str, Any]) -> "GateRecord":
        """Undo `to_pickle`, and remove its keys. Older pickles lack some."""
        return cls(
            {text: Outcome(*own) for text, own in state.pop("outcomes", {}).items()},
            state.pop("notes", ()),
            state.pop("false_alarms", None),
            state.pop("not_judged", {}),
        )


def failures_first(outcomes: Mapping[str, Outcome]) -> Sequence[tuple[str, Outcome]]:
    """Return each requirement with its outcome."""
    return sorted(outcomes.items(), key=lambda pair: not pair[1].n_failures)


def has_failed(outcomes: Mapping[str, Outcome]) -> bool:
    """Say whether any requirement fails."""
    return any(own.n_failures for own in outcomes.values())


def headline(outcomes: Mapping[str, Outcome]) -> str:
    """Return the verdict in a few words."""
    if not outcomes:
        return "No requirement was checked"
    n_failed, total = sum(own.n_failures > 0 for own in outcomes.values()), len(outcomes)
    verb = "Failed" if n_failed else "Passed"
    return f"{verb} {n_failed or total} of {counted(total, 'requirement')}"
