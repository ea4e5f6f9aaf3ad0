"""What a report remembers of its gate, for the outputs that people read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fastmetrics._report.rounding import counted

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
