"""Tell a program's output from a saved copy of it, for `tool_noise`.

A log that lay in the project when the run began was not printed anew. If it differs, it was edited.
"""

import re
from collections.abc import Callable, Mapping

from ...traffic.wire import jsontree, utf8
from ...traffic.wire.jsontree import Json
from .explanation import Mismatch

_ADDED_BY_A_READER = re.compile(
    r"\A(?:<\w+>)?(?:[\w./-]+:(?:\d+:)?(?! )|\s*\d+(?:[\t→]|[:|] ?))?|(?:</\w+>)?\s*\Z"
)
"""What `cat -n`, `grep` and a tool's wrapper put around a file's line."""
_SHORTEST_LINE = 12


class SavedOutput:
    def __init__(self, files_with: Callable[[str], Mapping[str, str]]) -> None:
        self._files_with = files_with
        self._known: dict[tuple[str, str], bool] = {}

    def holds(self, mismatch: Mismatch, program: str, request: Json) -> bool:
        """Tell whether what this program seems to have printed in the live text is a file's."""
        key = (program, mismatch.actual)
        if key not in self._known:
            self._known[key] = self._is_from_a_file(mismatch, request)
        return self._known[key]

    def _is_from_a_file(self, mismatch: Mismatch, request: Json) -> bool:
        """A line alone may be in a file by chance. So the file has to be named, or given whole."""
        result, position = mismatch.actual, mismatch.position + mismatch.shift
        line = result[result.rfind("\n", 0, position) + 1 :].partition("\n")[0]
        line = _ADDED_BY_A_READER.sub("", line)
        if len(line) < _SHORTEST_LINE:
            return False
        for name, content in self._files_with(line).items():
            if content.strip() in result or _is_named(name, request):
                return True
        return False


def _is_named(name: str, request: Json) -> bool:
    return utf8.encode(name) in jsontree.dumps(request)
