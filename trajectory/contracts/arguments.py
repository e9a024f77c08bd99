"""Holds one use of a tool to a rule on its arguments."""

import re
from collections.abc import Iterator

from ...replay.difference import spell
from ...traffic.providers.shapes import as_text
from ...traffic.redaction.secrets import PLACEHOLDER
from ...traffic.user_patterns import other_readings
from ...traffic.wire import jsontree, walk
from ...traffic.wire.jsontree import Json
from .model import ArgumentRule, Status


def breaches(rule: ArgumentRule, arguments: Json) -> Iterator[tuple[Status, str]]:
    """Yield a status and a message for each value that does not meet the rule."""
    place = rule.place
    found = [(path, value) for path, value in walk.nodes(arguments, ("$",)) if place.names(path)]
    if not found:
        yield "fail", f"{rule.path} is missing"
    for path, value in found:
        name = jsontree.format_path(path).removeprefix("$.")
        stated = f"{name} is {spell(value, 60)}"
        if PLACEHOLDER in jsontree.text(value):
            yield "unknown", f"{name} was redacted"
        elif reason := _breach(rule, value):
            yield "fail", f"{stated}, {reason}"
        elif rule.not_matches:
            for pattern, how in other_readings(rule.not_matches):
                if _is_found(pattern, value):
                    yield "unknown", f"{stated}, which the pattern matches {how}"


def _is_found(pattern: re.Pattern[str], value: Json) -> bool:
    """Search the value, and each text in it: in JSON, a line break is the two letters `\\n`."""
    texts = [text for _, text in walk.texts(value)]
    return any(map(pattern.search, [as_text(value), *texts]))


def _breach(rule: ArgumentRule, value: Json) -> str | None:
    text = as_text(value)
    if rule.equals is not None and not _same(value, rule.equals):
        return f"not {spell(rule.equals, 60)}"
    if rule.one_of is not None and not any(_same(value, each) for each in rule.one_of):
        return f"not one of {spell(list(rule.one_of), 60)}"
    if rule.matches is not None and not re.search(rule.matches, text):
        return f"which does not match {rule.matches}"
    if rule.not_matches is not None and _is_found(re.compile(rule.not_matches), value):
        return f"which matches {rule.not_matches}"
    if rule.min is None and rule.max is None:
        return None
    is_nan = value != value
    if isinstance(value, bool) or not isinstance(value, int | float) or is_nan:
        return "not a number"
    if rule.min is not None and value < rule.min:
        return f"below {rule.min:.15g}"
    if rule.max is not None and value > rule.max:
        return f"above {rule.max:.15g}"
    return None


def _same(a: Json, b: Json) -> bool:
    return jsontree.identical(a, b) or jsontree.same_number(a, b)
