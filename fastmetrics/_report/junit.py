"""The verdict as JUnit XML, which CI servers show as tests."""

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fastmetrics._inputs.keys import printable
from fastmetrics._report.outcomes import Outcome
from fastmetrics._report.requirements import describe_failures
from fastmetrics._report.table import Row


def as_junit(
    verdicts: list[Row], outcomes: Mapping[str, Outcome], notes: Sequence[str], title: str | None
) -> bytes:
    """Return a test case for each requirement. `printable` spells out all that XML forbids."""
    name, by_text = printable(title or "fastmetrics"), {v["requirement"]: v for v in verdicts}
    n_failed = sum(not own["passed"] for own in by_text.values())
    totals = {"name": name, "tests": str(len(by_text)), "failures": str(n_failed), "errors": "0"}
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    for text, verdict in by_text.items():
        case = SubElement(suite, "testcase", classname=name, name=printable(text))
        sentences = outcomes[text].sentences()
        if not verdict["passed"]:
            failure = SubElement(
                case, "failure", message=printable(sentences[0]), type="requirement"
            )
            failure.text = _lines([*sentences, *notes, "", *describe_failures([verdict])])
    SubElement(suite, "system-out").text = _lines(notes)
    indent(root)
    content: bytes = tostring(root, "utf-8", xml_declaration=True)
    return content + b"\n"


def _lines(texts: Sequence[str]) -> str:
    return "\n".join(map(printable, texts))
