"""The reason `results`: with `--results verdicts`, only how a tool's call ended is compared.

That is its error flag, its exit status and its counts of tests.
"""

import re

from ...traffic.wire.jsontree import JsonPath
from .programs.plain_text import PlainText

KIND = "the text of a tool's result"
_STATUS = (
    r"(?:exit(?:ed)?(?: with)?[ _-]?(?:code|status)?|return[ _]?code|returned non-zero exit status)"
)
_OUTCOME = (
    r"(?:pass(?:ed|ing)?|fail(?:ed|ing|ures?)?|errors?|skip(?:ped)?|pending|x(?:fail|pass)ed)"
)
_ENDING = re.compile(
    "|".join(
        [
            rf"\b{_STATUS}\W{{0,4}}-?\d+",
            r"\b(?:Process running|timed out|Signal: \w+)",
            rf"(?<![\w.])\d+ (?:(?:sub)?tests? |examples?, \d+ )?{_OUTCOME}\b",
            rf"(?:^[#ℹ] (?:tests|{_OUTCOME}) +|\b{_OUTCOME}(?:=|: +))\d+",
            r"^Ran \d+ tests?|\bno tests ran",
            # Go and unittest give a verdict with no count.
            r"^(?-i:OK|PASS|FAIL(?:ED)?|ok(?=\s+\D)|--- FAIL)\b",
            r"\A\W*(?:tool_use_)?error\b",
        ]
    ),
    re.IGNORECASE | re.MULTILINE,
)
_KEY_OF_AN_ENDING = re.compile(
    rf"(?i)(?:is_?)?error|ok|success|status|(?:exit|return)_?(?:code|status)?|code|{_OUTCOME}"
)


def end_alike(recorded: str, actual: str) -> bool:
    return _ending_in(recorded) == _ending_in(actual)


def is_an_ending(path: JsonPath) -> bool:
    """Tell whether a field of a result says how the call ended, as `is_error` does."""
    return bool(_KEY_OF_AN_ENDING.fullmatch(str(path[-1])))


def _ending_in(text: str) -> list[str]:
    return sorted(" ".join(found.split()) for found in _ENDING.findall(PlainText(text).text))
