"""Says what stands at a path of a request: the system prompt, a message, a tool's result.

Each provider's module fills in a `Layout`, and `decode.layout_of` hands it out. A path starts with
the name of the body, as `("$", "messages", 2)` does. A reply needs no layout: it is read whole.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

from ..wire.jsontree import Json, JsonPath
from .shapes import items

type Purpose = Literal[
    "system prompt",
    "history",  # The list of turns so far.
    "message",  # One that is sent apart from that list.
    "tool result",  # The same.
    "earlier reply",  # The ID of a reply up to which the provider keeps the history.
    "tools",
    "model",
    "sampling",
    "bookkeeping",
    "tool choice",
    "format",
    "token limit",
    "stop words",
    "thinking effort",
    "thinking budget",
]
"""What a key at the top of a request is for."""

type Block = Literal["message", "system prompt", "tool call", "tool result", "hosted tool"]
"""What an object in a conversation is. A `message` holds only words or attachments."""

type Holds = Literal[
    "tool call",
    "tool result",
    "role",
    "type",
    "content",
    "tool name",
    "call ID",
    "arguments",
    "signed",  # The provider has signed it, so it goes back exactly as it came.
    "signature",
]
"""What a key in a conversation holds."""

type Part = Purpose | Block | Literal["parameter"]

WORDS: tuple[Purpose, ...] = ("system prompt", "history", "message", "tool result")
"""What a decoded `Prompt` has as its system prompt and its messages."""

_BLOCK_BY_ROLE: dict[str, Block] = {"tool": "tool result", "system": "system prompt"}


@dataclass(frozen=True)
class Layout:
    top: dict[str, Purpose] = field(default_factory=dict[str, Purpose])
    """`a.b` is a key of the object at `a`. `parameters.py` has the names that many APIs share."""
    keys: dict[str, Holds] = field(default_factory=dict[str, Holds])
    """`a.b` is a key that has this meaning only under `a`."""
    types: dict[str, Block] = field(default_factory=dict[str, Block])
    """By an object's type. `*_call` is every type that ends so."""
    roles: dict[str, str] = field(default_factory=dict[str, str])
    """The API's other words for `system`, `user`, `assistant` and `tool`."""

    def __or__(self, other: "Layout") -> "Layout":
        """Join two layouts. Where they disagree, `other` wins."""
        return Layout(
            self.top | other.top,
            self.keys | other.keys,
            self.types | other.types,
            self.roles | other.roles,
        )

    def part_at(self, request: Json, path: JsonPath) -> Part:
        """Tell what a path leads into. The outermost call or result counts: the rest is data."""
        purpose = self.purpose_at(path)
        if purpose in (None, "history", "message", "tool result"):
            if block := self._block_at(request, path):
                return block
        return "message" if purpose == "history" else purpose or "parameter"

    def purpose_at(self, path: JsonPath) -> Purpose | None:
        return self.top.get(str(path[1])) if len(path) > 1 and path[0] == "$" else None

    def purpose_of(self, name: str, value: Json) -> Purpose | None:
        """Tell what the whole value is for. An object whose keys have purposes has none itself."""
        if isinstance(value, dict) and any(other.startswith(f"{name}.") for other in self.top):
            return None
        return self.top.get(name)

    def is_argument(self, path: JsonPath) -> bool:
        """Tell whether a key on the path is one under which a tool's arguments stand."""
        keys = [key for key in path[1:] if isinstance(key, str)]
        if keys and keys[0] not in self.top:
            keys.insert(0, "")  # At the top, a key such as `input` may mean something else.
        return any(self._held_by(parent, key) == "arguments" for parent, key in pairwise(keys))

    def call_id(self, item: dict[str, Json], parent: str | None) -> str | None:
        """Return the ID of the tool call or result that this object is."""
        if found := self.label(item, "call ID"):
            return found
        own = item.get("id")
        if not isinstance(own, str):
            return None
        is_wrapped = self.keys.get(parent or "") in ("tool call", "tool result")
        return own if is_wrapped or self.block_of(item) == "tool call" else None

    def block_of(self, item: Json) -> Block | None:
        """Tell what an object is by its own type or role."""
        if block := _BLOCK_BY_ROLE.get(self.role_of(item)):
            return block
        kind = self.label(item, "type")
        if kind and kind not in self.types:
            kind = next((each for each in self._wildcards if kind.endswith(each[1:])), "")
        return self.types.get(kind)

    def role_of(self, item: Json) -> str:
        word = self.label(item, "role")
        return self.roles.get(word, word)

    def content_of(self, item: Json) -> list[Json]:
        return [part for key in self.keys_for("content") for part in items(item, key)]

    def label(self, item: Json, holds: Holds) -> str:
        """Return the text that an object has under a key of this kind, or an empty one."""
        if isinstance(item, dict):
            for key in self.keys_for(holds):
                if isinstance(value := item.get(key), str):
                    return value
        return ""

    def keys_for(self, holds: Holds) -> list[str]:
        return self._keys_by_meaning.get(holds, [])

    @cached_property
    def history_keys(self) -> list[str]:
        return [key for key, purpose in self.top.items() if purpose == "history"]

    @cached_property
    def call_id_keys(self) -> frozenset[str]:
        """Return the keys under which the ID of a call may stand."""
        return frozenset(["id", *self.keys_for("call ID")])

    @cached_property
    def signed_keys(self) -> frozenset[str]:
        return frozenset(self.keys_for("signed") + self.keys_for("signature"))

    @cached_property
    def _keys_by_meaning(self) -> dict[Holds, list[str]]:
        found: dict[Holds, list[str]] = {}
        for key, holds in self.keys.items():
            if "." not in key:
                found.setdefault(holds, []).append(key)
        return found

    @cached_property
    def _wildcards(self) -> list[str]:
        return [kind for kind in self.types if kind.startswith("*")]

    def _held_by(self, parent: str, key: str) -> Holds | None:
        return self.keys.get(key) or self.keys.get(f"{parent}.{key}")

    def _block_at(self, node: Json, path: JsonPath) -> Block | None:
        parent = ""
        for key in path:
            if isinstance(node, list) and isinstance(key, int) and key < len(node):
                node = node[key]
            elif isinstance(node, dict) and isinstance(key, str):
                if (holds := self._held_by(parent, key)) in ("tool call", "tool result"):
                    return holds
                node, parent = node.get(key), key
            else:
                return None
            if isinstance(node, dict) and (block := self.block_of(node)) not in (None, "message"):
                return block
        return None
