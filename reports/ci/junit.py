"""Write cases as JUnit XML."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...traffic.text import printable
from .cases import Case, CaseGroup

# An unknown case is an `error`, because CI systems count `skipped` as a pass.
_TAGS = {"pass": "system-out", "fail": "failure", "unknown": "error"}
_NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def junit(groups: Sequence[CaseGroup]) -> str:
    root = Element("testsuites", {"name": "wiretape", **_counts(groups)})
    for group in groups:
        name = _text(f"wiretape {group.command} {group.subject}")
        element = SubElement(root, "testsuite", {"name": name, **_counts([group])})
        element.extend(_case(case, name) for case in group.cases)
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _counts(groups: Sequence[CaseGroup]) -> dict[str, str]:
    return {
        "tests": str(sum(len(group.cases) for group in groups)),
        "failures": str(sum(group.counts["fail"] for group in groups)),
        "errors": str(sum(group.counts["unknown"] for group in groups)),
    }


def _case(case: Case, group: str) -> Element:
    element = Element("testcase", classname=group, name=_text(case.name))
    if case.place:
        element.set("file", _text(str(case.place.file)))
        if case.place.line:
            element.set("line", str(case.place.line))
    body = SubElement(element, _TAGS[case.status])
    body.text = "\n".join(map(_text, (case.message, *case.details)))
    if case.status != "pass":
        body.set("message", _text(case.message))
    return element


def _text(text: str) -> str:
    return printable(text).translate(_NOT_IN_XML)
