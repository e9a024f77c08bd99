"""The values that an unchanged agent makes afresh on each run, and how to recognise them."""

import os
import re
from collections.abc import Iterator
from typing import Literal

from ..wire.jsontree import Json

type Kind = Literal["uuid", "temp_path", "port", "call_id", "clock"]

_NAME = r"[\w.@+-]*[\w]"
_RANDOM_NAME = r"(?:tmp[a-z0-9_]{8}|tmp\.\w{6,12})(?![a-zA-Z0-9])"
_PYTEST = rf"pytest-of-{_NAME}/pytest-\d+(?:/popen-gw\d+)?"
_TEMP_ROOT = r"(?:/private)?(?:/var/folders/[\w+-]+/[\w+-]+/T|(?:/var)?/tmp)"

PATTERN = rf"""
    (?:(?<![0-9a-fA-F])|(?<=\\u[0-9a-f]{{4}})|(?<=%[0-9A-F]{{2}}))(?P<uuid>(?i:
        [0-9a-f]{{8}}-[0-9a-f]{{4}}-[47][0-9a-f]{{3}}-[89ab][0-9a-f]{{3}}-[0-9a-f]{{12}}
    ))(?![0-9a-fA-F])
  | (?:(?<![\w.-])|(?<=\\[nrt]))(?P<temp_path>
        (?:/{_NAME}){{0,12}}/(?:{_RANDOM_NAME}|{_PYTEST}) | {_TEMP_ROOT}/{_NAME}
    )
  | (?P<port>(?:127\.0\.0\.1|localhost|\[::1\]):\d{{2,5}})(?!\d)
"""
"""Verbose syntax. A UUID counts only in the versions that are random, 4 and 7."""

TOKEN = re.compile(PATTERN, re.VERBOSE)
_HINT = re.compile(r"-[47][0-9a-fA-F]{3}-|/(?:tmp|var/folders|pytest-of)|(?:0\.1|host|1\]):\d")
_REACH = 400
_WORDS = re.compile(r"[a-z_]+")
_MADE_BY_A_LIBRARY = re.compile(rf"/(?:{_RANDOM_NAME}|{_PYTEST})$")

CALL_ID_KEYS = frozenset({"id", "tool_call_id", "tool_use_id", "call_id", "toolUseId"})
SIGNED_KEYS = frozenset({"thinking", "reasoningContent", "signature", "thoughtSignature"})
"""What stands under these is signed by the provider, and goes back to it exactly as it came."""


def tokens_in(text: str) -> Iterator[re.Match[str]]:
    """The pattern is slow, so it is tried only around a cheap hint."""
    done = 0
    while hint := _HINT.search(text, done):
        match = TOKEN.search(text, max(done, hint.start() - _REACH), hint.end() + _REACH)
        if match and match.start() <= hint.end():
            yield match
        done = match.end() if match and match.start() <= hint.end() else hint.end()


def call_id(item: dict[str, Json], parent: str | int | None) -> str | None:
    """The ID of the tool call or result that this object is, in any provider's format."""
    for key in ("tool_call_id", "tool_use_id", "call_id", "toolUseId"):
        if isinstance(value := item.get(key), str):
            return value
    holders = (
        "tool_calls",
        "functionCall",
        "functionResponse",
        "function_call",
        "function_response",
    )
    value = item.get("id") if parent in holders or item.get("type") == "tool_use" else None
    return value if isinstance(value, str) else None


def is_fresh_form(kind: str, recorded: str, live: str) -> bool:
    """Whether `live` could be what the code that made `recorded` makes on another run."""
    if kind == "port":
        return recorded.rpartition(":")[0] == live.rpartition(":")[0]
    if kind != "temp_path":
        return True
    old, new = recorded.rpartition("/")[2], live.rpartition("/")[2]
    if all(_MADE_BY_A_LIBRARY.search(path) for path in (recorded, live)):
        return not _WORDS.fullmatch(old + new) or _is_private(live)
    if old == new:
        return True  # The same name in another machine's temporary folder.
    changed = [n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b]
    if len(old) != len(new) or len(changed) < 4 or changed[-1] - changed[0] >= 10:
        return False
    # `mkdtemp` with a prefix. Two words or numbers count only if the path is owner-only too.
    both = old[changed[0] : changed[-1] + 1] + new[changed[0] : changed[-1] + 1]
    is_plain = not re.fullmatch(r"\w+", both) or re.fullmatch(r"[a-z_]+|[\d_]+", both)
    return not is_plain or _is_private(live)


def _is_private(path: str) -> bool:
    try:
        return os.stat(path).st_mode & 0o077 == 0
    except (OSError, ValueError):
        return False
