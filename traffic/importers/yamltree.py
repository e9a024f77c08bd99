"""YAML as plain data.

The tree is built here from the parser's events, so no constructor exists for a tag to reach, and
depth and aliases are counted before they cost anything. A tag is passed over unless it says how to
read a scalar.
"""

import base64
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from ..errors import LimitError
from ..limits import MIB
from ..wire import jsontree
from .bounds import ALIASED_BYTES, check_depth

type Tree = bool | int | float | str | bytes | list[Tree] | dict[str, Tree] | None

_WORDS: dict[str, Tree] = {"": None, "~": None, "null": None, "true": True, "false": False}
# Only the spellings that Python's, Ruby's and Go's writers all agree on. A date stays text.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:e[-+][0-9]+)?)?")
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "python/long")}
_BINARY = {"!binary", "tag:yaml.org,2002:binary", "tag:yaml.org,2002:python/bytes"}
_NODE_BYTES = 16


class Attributes(dict[str, Tree]):
    """A mapping that was tagged as a Python object: what it held, not JSON that was sent."""


@dataclass(slots=True)
class _Measured:
    value: Tree
    size: int
    height: int = 0


@dataclass(slots=True)
class _Container:
    """A mapping or a list whose end has not been reached yet."""

    anchor: str | None
    mapping: type[dict[str, Tree]] | None
    items: list[_Measured] = field(default_factory=list[_Measured])

    def close(self) -> _Measured:
        values = [item.value for item in self.items]
        size = _NODE_BYTES + sum(item.size for item in self.items)
        height = 1 + max((item.height for item in self.items), default=0)
        if self.mapping is None:
            return _Measured(values, size, height)
        pairs = zip(values[::2], values[1::2], strict=True)
        return _Measured(self.mapping((_key(key), value) for key, value in pairs), size, height)


def loads(data: bytes) -> Tree:
    """Parse one YAML document. Raise `ValueError` for anything else."""
    library: Any = yaml
    try:
        return _build(library.parse(data, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    except yaml.MarkedYAMLError as error:  # Its own text would quote the file, secrets and all.
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"it is not valid YAML{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("it is neither text nor a mitmproxy flow file") from None


def _build(events: Any) -> Tree:
    stack = [_Container(None, None)]
    anchors: dict[str, _Measured] = {}
    aliased = 0
    for event in events:
        kind, anchor = type(event).__name__, getattr(event, "anchor", None)
        if kind in ("MappingStartEvent", "SequenceStartEvent"):
            mapping = Attributes if "python/object" in (event.tag or "") else dict[str, Tree]
            stack.append(_Container(anchor, mapping if kind == "MappingStartEvent" else None))
            check_depth(len(stack))
            continue
        if kind == "ScalarEvent":
            node = _Measured(_scalar(event), _NODE_BYTES + len(event.value))
        elif kind in ("MappingEndEvent", "SequenceEndEvent"):
            anchor, node = stack[-1].anchor, stack.pop().close()
        elif kind == "AliasEvent":
            if anchor not in anchors:
                raise ValueError(f"the alias at line {event.start_mark.line + 1} has no value")
            node = anchors[event.anchor]
            check_depth(len(stack) + node.height)
            if (aliased := aliased + node.size) > ALIASED_BYTES:
                raise LimitError(f"its aliases expand past the limit of {ALIASED_BYTES // MIB} MiB")
        else:
            continue
        if anchor:
            anchors[anchor] = node
        stack[-1].items.append(node)
    documents = [node.value for node in stack[0].items if node.value is not None]
    if len(documents) > 1:
        raise ValueError("it holds more than one YAML document")
    return documents[0] if documents else None


def _scalar(event: Any) -> Tree:
    text: str = event.value
    if event.tag in _BINARY:
        try:
            return base64.b64decode("".join(text.split()), validate=True)
        except ValueError:
            line = event.start_mark.line + 1
            raise ValueError(f"the binary value at line {line} is not base64") from None
    if event.tag in _TYPED or (event.tag is None and not event.style):
        if _NUMBER.fullmatch(text):
            return jsontree.loads(text)  # pyright: ignore[reportReturnType]
        return _WORDS.get(text, text)
    return text


def _key(key: Tree) -> str:
    match key:
        case [only]:  # aiohttp's header names are instances of a subclass of `str`.
            return _key(only)
        case {"args": [only]}:
            return _key(only)
        case bytes():
            return key.decode("latin-1")
        case str():
            return key
        case list() | dict():
            raise ValueError("a mapping's key is not text")
        case _:
            return jsontree.text(key)
