"""JSONPath patterns, matched against one path at a time.

Matching asks "is this difference covered?", also inside JSON held in a string, so a pattern is
never run over a document. That leaves out filters and slices.
"""

import json
import re
from dataclasses import dataclass

from .jsontree import JsonPath

_STEP = re.compile(
    r"""(?P<deep>\.\.)?(?:
        (?(deep)|\.)(?P<name>[\w$@-]+|\*)
      | \[\s*(?:(?P<index>\d+|\*)|'(?P<single>[^']*)'|(?P<double>"(?:[^"\\]|\\.)*"))\s*\]
    )""",
    re.VERBOSE,
)
_ROOT = re.compile(r"\$|[a-z]+")


@dataclass(frozen=True, slots=True)
class _Step:
    key: str | int | None
    """`None` matches any key."""
    deep: bool = False
    """Whether it may skip any number of levels first, as `..name` does."""


class FieldPath:
    def __init__(self, text: str) -> None:
        """Raise `ValueError` for a pattern outside the supported syntax."""
        root = _ROOT.match(text)
        position = root.end() if root else 0
        self.root = root[0] if root else ""
        self._steps = [_Step(self.root)]
        while root and (step := _STEP.match(text, position)):
            self._steps.append(_Step(_key(step), bool(step["deep"])))
            position = step.end()
        if not root or position < len(text):
            raise ValueError(
                f"{text!r} is not a path from character {position + 1} on; "
                'use $.name, $["name"], [0], [*], .* and ..name'
            )

    @property
    def path(self) -> JsonPath:
        """The one place that it names, if it has no wildcard. This undoes `format_path`."""
        return tuple("*" if step.key is None else step.key for step in self._steps)

    def covers(self, path: JsonPath) -> bool:
        """Tell whether the pattern matches this path, or a beginning of it."""
        return bool(self._ends(path))

    def names(self, path: JsonPath) -> bool:
        """Tell whether the pattern matches this whole path."""
        return len(path) in self._ends(path)

    def _ends(self, path: JsonPath) -> set[int]:
        """Return the length of each beginning of the path that the pattern matches."""
        ends = {0}
        for step in self._steps:
            if step.deep and ends:
                ends = set(range(min(ends), len(path)))
            ends = {end + 1 for end in ends if end < len(path) and step.key in (None, path[end])}
        return ends


def _key(step: re.Match[str]) -> str | int | None:
    if "*" in (step["name"], step["index"]):
        return None
    if step["index"]:
        return int(step["index"])
    if step["double"]:
        return json.loads(step["double"])
    return step["name"] or step["single"]
