"""Read the JSON, YAML and literals of code in a text, however much else it holds.

These readers never fail, and know only as much syntax as tells which values belong together. Each
string in a tree is a `Snippet`.
"""

import re
from collections.abc import Iterator, Sequence

from ..wire.jsontree import Json
from ..wire.late_regex import late_regex
from .snippets import STRING, Snippet

_DEEPEST = 40

_OPENING = late_regex(r"""[{\[]\s*+(?:["'\[{]|\w++ ?[:=] )""")
_TOKEN = late_regex(
    rf"""(?:(?P<string>{STRING})|(?P<word>[\w.+-]++))
        (?P<is_name>[ ]*+(?::|=>?))?
      | (?P<opens>[\[{{]) | [\]}}]
    """,
    re.VERBOSE,
)
_YAML_LINE = late_regex(
    r"""(?P<indent> *+)(?P<item>- ++)?(?:(?P<name>"[^"]*+"|[\w./-]++):(?: ++|\Z))?"""
)
_ATTRIBUTE = late_regex(r'\s([\w:-]++)="([^"<>]*+)"')
_TAG = late_regex(rf"<\w++(?:\s*?{_ATTRIBUTE.pattern})++")
_BLOCK = late_regex(r"[|>][+-]?")

type _Container = dict[str, Json] | list[Json]


def in_brackets(text: str) -> Iterator[Json]:
    position = 0
    while opening := _OPENING.search(text, position):
        tree, position = _bracketed(text, opening.start())
        yield tree


def in_tags(text: str) -> Iterator[Json]:
    """Read the attributes of each tag of HTML or XML that has a value."""
    for tag in _TAG.finditer(text) if 'value="' in text else ():
        attributes = _ATTRIBUTE.finditer(text, *tag.span())
        yield {each[1]: Snippet(each[2], each.start(2)) for each in attributes}


def by_indent(lines: Sequence[Snippet]) -> list[Json]:
    """Read YAML. Each map or list that is open stands on a stack, with its indent."""
    documents: list[Json] = []
    stack: list[tuple[int, _Container]] = []
    waiting: tuple[dict[str, Json], str] | None = None
    block_end = 0
    for number, line in enumerate(lines):
        if number < block_end or not line or line.lstrip().startswith("#"):
            continue
        found = _YAML_LINE.match(line)
        assert found
        if not found["item"] and not found["name"]:
            if not found["indent"]:
                stack, waiting = [], None
            continue
        for indent, empty in _levels(found):
            while stack and _closes(stack[-1], indent, empty):
                stack.pop()
                waiting = None
            if stack and stack[-1][0] == indent and type(stack[-1][1]) is type(empty):
                continue
            if waiting:
                waiting[0][waiting[1]] = empty
            elif stack and isinstance(parent := stack[-1][1], list):
                parent.append(empty)
            else:
                documents.append(empty)
            stack, waiting = [*stack[-_DEEPEST:], (indent, empty)], None
        value = line.part(found.end(), len(line))
        if _BLOCK.fullmatch(value):
            value, block_end = _block(lines, number, stack[-1][0])
        holder, name = stack[-1][1], (found["name"] or "").strip('"')
        _put(holder, name, value.unquoted())
        waiting = (holder, name) if isinstance(holder, dict) and not value else None
    return documents


def _bracketed(text: str, start: int) -> tuple[Json, int]:
    """Read from an opening bracket to its closing one, or as far as the text goes."""
    outermost: list[Json] = []
    stack: list[_Container] = [outermost]
    name = ""
    for token in _TOKEN.finditer(text, start):
        if token["is_name"]:
            name = (token["string"] or token["word"]).strip("\"'")
            continue
        if token["opens"]:
            inner: _Container = {} if token[0] == "{" else []
            _put(stack[-1], name, inner)
            stack.append(inner)
        elif token["string"]:
            _put(stack[-1], name, Snippet(token[0][1:-1], token.start() + 1))
        elif token["word"]:
            _put(stack[-1], name, token[0] in ("true", "True") or None)
        else:
            stack.pop()
        name = ""
        if not 1 < len(stack) < _DEEPEST:
            return outermost, token.end()
    return outermost, len(text)


def _put(holder: _Container, name: str, value: Json) -> None:
    if isinstance(holder, list):
        holder.append(value)
    elif name:
        holder[name] = value


def _levels(line: re.Match[str]) -> Iterator[tuple[int, _Container]]:
    """Yield the containers that a line belongs to. In `- name: x` they are a list and a map."""
    if line["item"]:
        yield line.end("indent"), []
    if line["name"]:
        yield line.start("name"), {}


def _closes(level: tuple[int, _Container], indent: int, following: _Container) -> bool:
    if level[0] == indent:  # A list may stand at the indent of its own name.
        return isinstance(level[1], list) and isinstance(following, dict)
    return level[0] > indent


def _block(lines: Sequence[Snippet], number: int, indent: int) -> tuple[Snippet, int]:
    """Return the text of the block that this line opens, and the number of the line after it."""
    end = number + 1
    while end < len(lines) and not lines[end][: indent + 1].strip():
        end += 1
    filled = [line.part(0, len(line)) for line in lines[number + 1 : end] if line]
    if not filled:
        return Snippet("", 0), end
    return Snippet("\n".join(filled), filled[0].start, filled[-1].end), end
