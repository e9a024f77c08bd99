"""Cut a live request down to what a call that was imported from spans holds.

Both are in the form of `providers/spans.py`. What is left is compared like any other request, and
`not_held` names the rest for the verdict.
"""

import re
from collections.abc import Iterator

from ...traffic.cassette import from_spans, local
from ...traffic.cassette.model import Document, Request, header
from ...traffic.providers import spans
from ...traffic.providers.shapes import Object, as_text, at, items, obj, text
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json, JsonPath
from ..difference import ABSENT, Side
from .view import View

_SNAPSHOT = r"[-@](?:\d{4}-?\d\d-?\d\d|\d{3,4})"
_WRAPPERS = ("result", "return_value", "output", "error", "content")
_COMPARED_IF_BOTH_HAVE = ("id", "tool_call_id", "name")


def as_held(view: View, path: JsonPath, recorded: Side, actual: Side) -> Side:
    """Return the live value less what the recorded one cannot judge. `view` is the recorded one."""
    marks = text(view, "headers", from_spans.MARKS).split(", ")
    if marks == [""] or recorded is ABSENT or actual is ABSENT:
        return actual
    if not isinstance(recorded, dict) or not isinstance(actual, dict):
        return actual
    is_tool = view["method"] == local.METHOD
    match path:
        case () if is_tool:
            return actual | {"headers": view["headers"]}
        case () if text(actual, "url", "origin").startswith(from_spans.SCHEME):
            return actual | {"headers": view["headers"], "url": view["url"]}
        case ("$",):
            return _only_held(recorded, actual) if is_tool else _body(recorded, actual, marks)
        case _ if is_tool:
            pass
        case ("$", "messages", int(position)):
            lines = text(view, "headers", from_spans.SYSTEM_LINES) if position == 0 else ""
            return _message(recorded, actual, marks, lines)
        case ("$", "messages", int(), "tool_calls", int()):
            return _with_names_as_held(recorded, actual)
        case ("$", "tools", int()) | ("$", "messages", int(), "content", int()):
            if from_spans.WHOLE not in marks:
                return _only_held(recorded, actual)
        case _:
            pass
    return actual


def not_held(recorded: Request, live: Request) -> Iterator[str]:
    """Name what the live request has, and was not compared."""
    if not isinstance(recorded.body, Document) or not isinstance(live.body, Document):
        return
    old, new = obj(recorded.body.value), obj(live.body.value)
    marks = header(recorded.headers, from_spans.MARKS).split(", ")
    if (tool := local.tool_name(live)) is not None:
        yield from (f"argument `{key}` of tool `{tool}`" for key in new if key not in old)
        return
    if from_spans.WHOLE in marks:
        return
    yield from (f"`{key}`, which this API does not take" for key in _not_sendable(old, new))
    for key, value in new.items():
        if key not in old and value != [] and key != spans.NOT_IN_THE_API:
            yield "the tools on offer" if key == "tools" else f"`{key}`"
    for before, now in zip(items(old, "tools"), items(new, "tools"), strict=False):
        if obj(now).keys() - obj(before).keys():
            yield f"the parameters of tool `{text(now, 'name')}`"
    if from_spans.ANSWERING_MODEL in marks and "model" in old:
        yield "which name or snapshot of the model was asked for"
    if from_spans.RESULT_VALUES in marks:
        yield "how the JSON of a tool's result is spelled"
    if header(recorded.headers, from_spans.SYSTEM_LINES):
        yield "how the pieces of the system prompt are joined"
    if any(at(message, "is_error") for message in items(new, "messages")):
        yield "whether a tool's result is flagged as an error"
    parts = (part for message in items(old, "messages") for part in items(message, "content"))
    if any(obj(part).keys() == {"type"} for part in parts):
        yield "the content of an attachment"


def _only_held(recorded: Object, actual: Object) -> Object:
    return {key: value for key, value in actual.items() if key in recorded}


def _not_sendable(recorded: Object, actual: Object) -> Object:
    """Find the settings of a framework that it cannot pass on to the live request's API."""
    lacking = items(actual, spans.NOT_IN_THE_API)
    return {key: value for key, value in recorded.items() if key in lacking and key not in actual}


def _body(recorded: Object, actual: Object, marks: list[str]) -> Object:
    if spans.NOT_IN_THE_API not in actual:
        return actual  # It is another cassette's, and `diff` shows all that differs.
    if from_spans.WHOLE in marks:
        actual = {key: value for key, value in actual.items() if key != spans.NOT_IN_THE_API}
    else:
        actual = _only_held(recorded, actual) | _not_sendable(recorded, actual)
    if from_spans.ANSWERING_MODEL in marks and "model" in recorded:
        asked = re.escape(text(actual, "model").removesuffix("-latest"))
        if re.fullmatch(f"(?:models/)?{asked}(?:{_SNAPSHOT})?", text(recorded, "model")):
            return actual | {"model": recorded["model"]}
    return actual


def _message(recorded: Object, actual: Object, marks: list[str], system_lines: str) -> Object:
    form = text(actual, spans.RESULT_FORM)
    not_compared = [spans.RESULT_FORM, "reasoning_content"]
    if from_spans.WHOLE not in marks:
        not_compared.append("is_error")
    actual = {key: value for key, value in actual.items() if key not in not_compared}
    actual |= {key: recorded[key] for key in not_compared if key in recorded}
    old, new = recorded.get("content"), actual.get("content")
    if isinstance(old, str) and isinstance(new, str) and recorded["role"] == actual["role"]:
        if actual["role"] == "system" and system_lines:
            actual["content"] = _joined_as_held(old, new, system_lines)
        elif form == "object" or (form and from_spans.RESULT_VALUES in marks):
            # An API with no flag for an error gets it as an object.
            is_wrapped = form == "text" and recorded.get("is_error")
            actual["content"] = _result_as_held(old, new, "object" if is_wrapped else form)
    return _with_names_as_held(recorded, actual)


def _with_names_as_held(recorded: Object, actual: Object) -> Object:
    """Only some APIs give a tool call an ID. Its place and its result are compared all the same."""
    lacking = [key for key in _COMPARED_IF_BOTH_HAVE if (key in recorded) != (key in actual)]
    kept = {key: value for key, value in actual.items() if key not in lacking}
    return kept | {key: recorded[key] for key in lacking if key in recorded}


def _result_as_held(recorded: str, actual: str, form: str) -> str:
    """Undo what a client does to a tool's value to send it in this `ResultForm`."""
    old: Json = jsontree.container(recorded)
    new: Json = jsontree.container(actual)
    if form == "blocks" and isinstance(old, list) and not isinstance(new, list):
        if actual == "\n".join(map(as_text, old)):
            return recorded
        new = [jsontree.container(line) or line for line in actual.split("\n")]
    if new is None:
        return actual
    keys = list(obj(new))
    if form == "object" and len(keys) == 1 and keys[0] in _WRAPPERS and list(obj(old)) != keys:
        new = at(new, keys[0])
    if old is not None and jsontree.identical_in_order(old, new):
        return recorded
    return "" if new is None else as_text(new)


def _joined_as_held(recorded: str, actual: str, system_lines: str) -> str:
    """Join the live system prompt's pieces as the recorded ones are.

    A client may put a blank line between two, and the instructions before the others or after.
    """
    others, _, instructions = system_lines.partition(";")
    first, second = ([int(n) for n in re.findall(r"\d{1,9}", s)] for s in (others, instructions))
    ways = [actual]
    if pieces := _cut(actual, first + second):
        ways.append("\n".join(pieces))
    if pieces := _cut(actual, second + first):
        ways.append("\n".join(pieces[len(second) :] + pieces[: len(second)]))

    def lines_in_place(way: str) -> int:
        pairs = zip(recorded.split("\n"), way.split("\n"), strict=False)
        return sum(old == new for old, new in pairs)

    return recorded if recorded in ways else max(reversed(ways), key=lines_in_place)


def _cut(prompt: str, sizes: list[int]) -> list[str]:
    """Cut it into pieces of these many lines. Return none if it has other lines than those."""
    lines = prompt.split("\n")
    spare = len(lines) - sum(sizes)
    pieces: list[str] = []
    for size in sizes:
        if pieces and spare > 0 and lines[:1] == [""]:
            lines, spare = lines[1:], spare - 1
        pieces.append("\n".join(lines[:size]))
        lines = lines[size:]
    return [] if spare else pieces
