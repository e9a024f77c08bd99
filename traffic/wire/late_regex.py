"""A regular expression that is compiled when it is first used.

Most of those for redaction and for the reasons are never used in a replay that matches, and to
compile them all as their modules load would be a tenth of the start-up.
"""

import re
from typing import Any, cast


def late_regex[Text: (str, bytes)](pattern: Text, flags: int = 0) -> re.Pattern[Text]:
    """Call the result's own methods. The functions of `re` do not take it."""
    return cast(re.Pattern[Text], _LateRegex(pattern, flags))


class _LateRegex:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value
