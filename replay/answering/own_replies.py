"""The reason `own_server`: a server of the run handed out another value than in the recording.

Such a server answers for itself, so its IDs and tokens are new in each run, and the agent sends
them back. A later call may differ by just those values. The evidence is that one place of one reply
held the recorded value then, and holds the live value now.

- A short value, such as `7`, could be the same by chance. It also has to go by a like name.
- A call to any other server may differ only by a random ID. Else a broken app's answer would pass
  on its way to the model.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...traffic.cassette.model import Headers, Response, header
from ...traffic.wire import compression, forms, jsontree, utf8
from ...traffic.wire.alignment import changed_blocks
from ...traffic.wire.jsontree import Json
from ..difference import Difference, Side
from ..matching.compare import Judge, differences
from ..reasons import id_formats
from ..reasons.explanation import Explanation
from ..reasons.origins import field_name

_TOKEN = re.compile(rf"{id_formats.UUID.pattern}|[A-Za-z0-9]+|[^A-Za-z0-9]")
_NAMES_AN_ID = re.compile(r"(?i)(?:id|number|key|location|ref)$")
_SHORTEST_BY_ITSELF = 8
_LONGEST_TEXT = 1 << 20
_MOST_TOKENS = 20_000
_WORDS_BEFORE = 8


@dataclass(eq=False)
class LiveReply:
    """A reply of the run's own server, as far as it has come."""

    recorded: Response
    status: int = 0
    headers: Headers = ()
    body: bytearray = field(default_factory=bytearray)

    def add(self, data: bytes) -> None:
        self.body += data[: _LONGEST_TEXT - len(self.body)]

    @property
    def plain_body(self) -> bytes:
        return compression.inflate(bytes(self.body), header(self.headers, "content-encoding"))

    @property
    def is_as_recorded(self) -> bool:
        recorded = self.recorded
        return (self.status, self.plain_body) == (recorded.status, recorded.body[:_LONGEST_TEXT])


class OwnReplies:
    def __init__(self) -> None:
        self._under_way: list[LiveReply] = []
        self._names: dict[tuple[str, str], set[str]] = defaultdict(set)
        """For each recorded value and the live one in its place, the names that it went by."""

    def begin(self, recorded: Response) -> LiveReply:
        self._under_way.append(LiveReply(recorded))
        return self._under_way[-1]

    def end(self, reply: LiveReply) -> None:
        if reply in self._under_way:
            self._under_way.remove(reply)
            self._learn_from(reply)

    def may_explain_any(self) -> bool:
        for reply in self._under_way:  # A client may act on a stream before it ends.
            self._learn_from(reply)
        return bool(self._names)

    def explain(
        self, difference: Difference, *, is_to_own_server: bool
    ) -> list[Explanation] | None:
        """Return an explanation for each change in it, or `None` if one has none."""
        old, new = _as_text(difference.expected), _as_text(difference.actual)
        if old is None or new is None:
            return None
        name = field_name(difference.path)
        if is_to_own_server and self._was_handed_out(old, new, name):
            return [Explanation("own_server", "its reply", old, new)]
        explanations: list[Explanation] = []
        for before, after, word in _changes(old, new):
            if not self._was_handed_out(before, after, word, name):
                return None
            if found := id_formats.format_of(before, after, is_labelled=True):
                explanations.append(
                    Explanation("minted", found.name, before, after, binds=(before, after))
                )
            elif is_to_own_server:
                explanations.append(Explanation("own_server", "its reply", before, after))
            else:
                return None
        return explanations or None

    def _was_handed_out(self, old: str, new: str, *used_as: str) -> bool:
        names = self._names.get((old, new))
        if not names:
            return False
        if min(len(old), len(new)) >= _SHORTEST_BY_ITSELF:
            return True
        return any(_are_alike(given, used) for given in names for used in used_as)

    def _learn_from(self, reply: LiveReply) -> None:
        recorded = reply.recorded
        before = _as_tree(recorded.headers, recorded.body[:_LONGEST_TEXT])
        for difference in differences(before, _as_tree(reply.headers, reply.plain_body), Judge()):
            old, new = _as_text(difference.recorded), _as_text(difference.actual)
            if old is None or new is None:
                continue
            name = field_name(difference.path)
            self._names[old, new].add(name)
            for was, now, word in _changes(old, new):
                self._names[was, now].update((word, name))


def _as_tree(headers: Headers, body: bytes) -> Json:
    kept = (pair for pair in headers if pair[0] not in ("date", "content-length"))
    content = jsontree.container(body)
    if content is not None:
        return {**forms.by_name(kept), "$": content}
    text = utf8.decode(body).strip()
    return {**forms.by_name(kept), "id" if text.isalnum() else "$": text}


def _as_text(side: Side) -> str | None:
    if isinstance(side, int | float) and not isinstance(side, bool):
        return jsontree.text(side)
    return side if isinstance(side, str) else None


def _changes(old: str, new: str) -> Iterator[tuple[str, str, str]]:
    """Give each stretch that differs, in both texts, and the word that stands before it."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    if max(len(before), len(after)) > _MOST_TOKENS and len(before) != len(after):
        yield old, new, ""
        return
    blocks = changed_blocks(before, after) if len(before) != len(after) else _in_step(before, after)
    for dropped, added in blocks:
        words = before[max(dropped.start - _WORDS_BEFORE, 0) : dropped.start]
        word = next(filter(str.isalpha, reversed(words)), "")
        was, now = before[dropped.start : dropped.stop], after[added.start : added.stop]
        yield "".join(was), "".join(now), word


def _in_step(before: list[str], after: list[str]) -> list[tuple[range, range]]:
    changed = (at for at, token in enumerate(before) if token != after[at])
    return [(range(at, at + 1), range(at, at + 1)) for at in changed]


def _are_alike(given: str, used: str) -> bool:
    """Tell whether a value that a reply gave under one name may be sent under the other."""
    if _NAMES_AN_ID.search(given) and (used == "path" or _NAMES_AN_ID.search(used)):
        return True
    first, second = (re.sub(r"[^a-z]", "", name.lower()) for name in (given, used))
    return min(len(first), len(second)) > 2 and (first in second or second in first)
