"""The reason `client`: a known client's bookkeeping.

That is a field that the model never reads, or the client's own boilerplate in an unstable order.
A client is known by the shape of what it sends, so a gateway in between makes no difference.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ...traffic.providers.shapes import text
from ...traffic.wire.jsontree import Json, JsonPath, container, value_at
from ..difference import Side

type _Respell = Callable[[Json, JsonPath, Side, Side], Side]
"""Takes the recorded request, a path and both values. Returns the live one, respelled."""

_GEMINI_SKILL = re.compile(r"(?s)<skill>\s*<name>([^<]*)</name>.*?</skill>")
_GEMINI_SKILL_NAME = re.compile(r"'([\w-]+)'(?=[,)])")
_CODEX_PER_RUN = re.compile(r"workspaces|.*[_-]id|.*_at_unix_ms")
_CODEX_ITEM_ID = re.compile(r"([a-z]+_)[0-9a-f]{8}-[0-9a-f]{4}-5[0-9a-f]{3}-[0-9a-f-]{17}")


@dataclass(frozen=True)
class ClientQuirk:
    """One row of the table: a harmless thing that a client sends differently on each run."""

    name: str
    respell: _Respell
    example: tuple[Json, Json]
    near_miss: tuple[Json, Json]
    is_protocol_id: bool = False
    """Whether it applies even with `--exact`."""


def _any_value_like(field: JsonPath, pattern: str) -> _Respell:
    """Let one field have any value that matches the pattern."""

    def respell(_: Json, path: JsonPath, recorded: Side, actual: Side) -> Side:
        if path != field or not isinstance(recorded, str) or not isinstance(actual, str):
            return actual
        if re.fullmatch(pattern, recorded) and re.fullmatch(pattern, actual):
            return recorded
        return actual

    return respell


def _codex_metadata(_: Json, path: JsonPath, recorded: Side, actual: Side) -> Side:
    if path[1] == "client_metadata" and _CODEX_PER_RUN.fullmatch(str(path[-1])):
        return recorded
    return actual


def _codex_item_id(_: Json, path: JsonPath, recorded: Side, actual: Side) -> Side:
    """Let an item's own ID differ. Codex hashes it from the session's, and no model reads it."""
    if len(path) != 4 or (path[1], path[3]) != ("input", "id"):
        return actual
    old, new = (_CODEX_ITEM_ID.fullmatch(str(side)) for side in (recorded, actual))
    return recorded if old and new and old[1] == new[1] else actual


def _codex_nickname(request: Json, path: JsonPath, recorded: Side, actual: Side) -> Side:
    """Let the name differ that Codex draws from a list for a new subagent."""
    if path[3:] != ("output", "nickname") or not re.fullmatch(r"[A-Z][\w ]{1,30}", str(actual)):
        return actual
    result = container(str(value_at(request, path[:4])))
    return recorded if result and list(result) == ["agent_id", "nickname"] else actual


def _gemini_skills(request: Json, path: JsonPath, recorded: Side, actual: Side) -> Side:
    """Put the skills in their recorded order. They are listed in three places."""
    if isinstance(recorded, str) and isinstance(actual, str):
        if path[1] == "systemInstruction" and "<available_skills>" in recorded:
            return _reordered(_GEMINI_SKILL, recorded, actual)
        if path[-1] == "description" and _is_in_skill_tool(request, path):
            return _reordered(_GEMINI_SKILL_NAME, recorded, actual)
    if isinstance(recorded, list) and isinstance(actual, list) and path[-1] == "enum":
        same_names = sorted(map(str, recorded)) == sorted(map(str, actual))
        if same_names and _is_in_skill_tool(request, path):
            return recorded
    return actual


def _is_in_skill_tool(request: Json, path: JsonPath) -> bool:
    if len(path) < 6 or (path[1], path[3]) != ("tools", "functionDeclarations"):
        return False
    return text(value_at(request, path[:5]), "name") == "activate_skill"


def _reordered(item: re.Pattern[str], recorded: str, actual: str) -> str:
    """Sort the live text's items, each named by the pattern's group, as the recorded ones are."""
    order = [match[1] for match in item.finditer(recorded)]
    live = [(match[1], match[0]) for match in item.finditer(actual)]
    names = [name for name, _ in live]
    if names == order or sorted(names) != sorted(order):
        return actual
    # A subagent's prompt has the list twice. The items of one name keep their order.
    by_name = {name: iter([whole for each, whole in live if each == name]) for name in names}
    in_order = iter([next(by_name[name]) for name in order])
    return item.sub(lambda _: next(in_order), actual)


def _claude_user(**ids: str) -> Json:
    fields = ",".join(f'"{name}":"{value}"' for name, value in ids.items())
    return {"metadata": {"user_id": f"{{{fields}}}"}}


def _item(field: str, digit: str) -> Json:
    return {"input": [{field: f"msg_{digit * 8}-bbfd-5b2d-9b5d-{digit * 12}"}]}


def _spawned(name: str, key: str = "agent_id") -> Json:
    return {"input": [{"output": f'{{"{key}":"7","nickname":"{name}"}}'}]}


def _skills(*names: str) -> Json:
    listed = "".join(f"<skill><name>{name}</name></skill>" for name in names)
    return {"systemInstruction": {"parts": [{"text": f"<available_skills>{listed}" * 2}]}}


QUIRKS = (
    ClientQuirk(
        "openai-agents' cache key",
        _any_value_like(("$", "prompt_cache_key"), r"agents-sdk:\w+:[0-9a-f]+"),
        example=(
            {"prompt_cache_key": "agents-sdk:run:1f"},
            {"prompt_cache_key": "agents-sdk:run:e"},
        ),
        near_miss=({"prompt_cache_key": "tenant:1f"}, {"prompt_cache_key": "tenant:e"}),
        is_protocol_id=True,
    ),
    ClientQuirk(
        "Claude Code's device ID",
        _any_value_like(("$", "metadata", "user_id", "device_id"), "[0-9a-f]{64}"),
        example=(_claude_user(device_id="a1" * 32), _claude_user(device_id="b2" * 32)),
        near_miss=(_claude_user(tenant="a1" * 32), _claude_user(tenant="b2" * 32)),
    ),
    ClientQuirk(
        "Claude Code's account ID",  # It is empty where a key is used in place of a login.
        _any_value_like(("$", "metadata", "user_id", "account_uuid"), "(?:[0-9a-f-]{36})?"),
        example=(_claude_user(account_uuid="a" * 36), _claude_user(account_uuid="")),
        near_miss=(_claude_user(account_uuid="dana"), _claude_user(account_uuid="")),
    ),
    ClientQuirk(
        "Codex's client metadata",
        _codex_metadata,
        example=(
            {"client_metadata": {"workspaces": {"/a": {"latest_git_commit_hash": "6364d8e"}}}},
            {"client_metadata": {"workspaces": {"/b": {"latest_git_commit_hash": "5fb27af"}}}},
        ),
        near_miss=(
            {"client_metadata": {"sandbox_mode": "read-only"}},
            {"client_metadata": {"sandbox_mode": "danger-full-access"}},
        ),
    ),
    ClientQuirk(
        "Codex's item IDs",
        _codex_item_id,
        example=(_item("id", "a"), _item("id", "b")),
        near_miss=(_item("content", "a"), _item("content", "b")),
    ),
    ClientQuirk(
        "the nickname of a Codex subagent",
        _codex_nickname,
        example=(_spawned("Arendt"), _spawned("Newton")),
        near_miss=(_spawned("Dana", "user_id"), _spawned("Kim", "user_id")),
    ),
    ClientQuirk(
        "the order of Gemini CLI's skills",
        _gemini_skills,
        example=(_skills("lint", "ship"), _skills("ship", "lint")),
        near_miss=(_skills("lint", "ship"), _skills("ship", "wipe")),
    ),
)


def respelled(
    request: Json, path: JsonPath, recorded: Side, actual: Side, *, exact: bool
) -> tuple[str, Side] | None:
    """Return the row that applies, by name, and the live value as it would have been recorded."""
    if len(path) < 2 or path[0] != "$":
        return None
    for quirk in QUIRKS:
        if quirk.is_protocol_id or not exact:
            value = quirk.respell(request, path, recorded, actual)
            if value is not actual:
                return quirk.name, value
    return None
