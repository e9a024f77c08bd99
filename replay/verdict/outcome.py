"""Read a run's result, and compare it with what was expected.

A buggy agent and its fix may send the very same requests. Only the outcome tells them apart.
"""

from collections.abc import Iterator
from pathlib import Path

from ...traffic.cassette.model import Event
from ...traffic.errors import WiretapeError
from ...traffic.redaction.redactor import Redactor
from ...traffic.redaction.stand_ins import MARK, PLACEHOLDER, STAND_IN
from ...traffic.text import plural
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json, JsonPath
from ..difference import ABSENT, Difference, Side
from ..matching import placeholders
from .findings import Finding

_LONGEST_TEXT = 64 * 1024


def from_stdout(output: bytes) -> Event | None:
    """Take the output as JSON, or else its last line as JSON, or else the output as text."""
    text = output.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()
    if not text:
        return None
    value = jsontree.container(text)
    if value is None:
        value = jsontree.container(text.rpartition("\n")[2])
    if value is None and len(text) > _LONGEST_TEXT:
        # From a line's start, so that no half of a secret is left for redaction to miss.
        text = text[-_LONGEST_TEXT:].partition("\n")[2]
    return Event("outcome", name="stdout", data=text if value is None else value)


def read_expectation(path: Path) -> Json:
    try:
        return expectation(jsontree.loads(path.read_text(encoding="utf-8-sig")), str(path))
    except OSError as error:
        raise WiretapeError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise WiretapeError(f"{path} is not JSON in UTF-8: {error}") from None


def expectation(value: Json, source: str) -> Json:
    """Return the value if a result can be checked against it. `source` names it in an error."""
    if value is None or value == {}:
        raise WiretapeError(f"{source} names no field, so it could never fail")
    if isinstance(value, dict | list) and jsontree.container(jsontree.dumps(value)) is None:
        raise WiretapeError(f"{source} is nested too deeply")
    return value


def outcome_finding(expected: Json, outcome: Event | None, redactor: Redactor) -> Finding | None:
    """Return a finding if the result is not the expected one. Its values are redacted."""
    actual: Side = ABSENT if outcome is None else outcome.data
    if outcome and outcome.name == "stdout" and isinstance(actual, str):
        if not isinstance(expected, str | dict | list):  # `print(42)` is text until 42 is expected.
            actual = _last_line_as_json(actual)
    if not list(_differences(("$",), expected, actual, redactor)):
        return None
    masked = ABSENT if actual is ABSENT else redactor.value(actual)
    found = tuple(_differences(("$",), expected, masked, redactor))
    if not found:  # Redaction hid the difference.
        found = (Difference(("$",), expected, masked),)
    if outcome is None:
        message = "is unknown: the agent reported none and printed nothing"
    else:
        message = f"differs from what was expected in {plural(len(found), 'place')}"
    return Finding("outcome", message, differences=found)


def _differences(
    path: JsonPath, expected: Json, actual: Side, redactor: Redactor
) -> Iterator[Difference]:
    """Compare only the fields that `expected` names. Arrays must have the expected length."""
    if isinstance(expected, dict) and expected and (isinstance(actual, dict) or len(path) == 1):
        fields = actual if isinstance(actual, dict) else {}
        for key, value in expected.items():
            yield from _differences((*path, key), value, fields.get(key, ABSENT), redactor)
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for n, (value, item) in enumerate(zip(expected, actual, strict=True)):
            yield from _differences((*path, n), value, item, redactor)
    elif actual is ABSENT or not _same(expected, actual, redactor):
        yield Difference(path, expected, actual)


def _same(expected: Json, actual: Json, redactor: Redactor) -> bool:
    if isinstance(expected, str) and PLACEHOLDER in expected:
        return _fits(expected, actual, redactor)
    return jsontree.identical(expected, actual) or jsontree.same_number(expected, actual)


def _fits(expected: str, actual: Json, redactor: Redactor) -> bool:
    """Compare with a text that was redacted. One stand-in never passes for another."""
    if isinstance(actual, str):
        wanted = {mark[0] for mark in MARK.finditer(expected)}
        given = {mark[0] for mark in MARK.finditer(actual) if mark["kind"] != "live"}
        if wanted and not given <= wanted:
            return False
        if wanted and wanted == given:
            return STAND_IN.sub(r"\g<mark>", expected) == STAND_IN.sub(r"\g<mark>", actual)
    expected = STAND_IN.sub(PLACEHOLDER, expected)
    if expected == PLACEHOLDER:
        return not isinstance(actual, dict | list)
    if not isinstance(actual, str):
        return False
    masked = STAND_IN.sub(PLACEHOLDER, redactor.text(actual))
    return any(placeholders.fits(expected, text) for text in (actual, masked))


def _last_line_as_json(text: str) -> Json:
    try:
        return jsontree.loads(text.rpartition("\n")[2])
    except ValueError:
        return text
