"""Read a service's stream as what it says, however it was cut into pieces.

A service often sends what has come within some milliseconds as one piece. A replay is quicker than
a model, so it gets other pieces of the same text.
"""

import re
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise

from ...traffic.wire import jsontree, walk
from ...traffic.wire.jsontree import Json, JsonPath

_HOLDS_TEXT = re.compile(
    "answer|arguments|chunk|content|data|.*delta|message|output|piece|reasoning|reply|response"
    "|text|token",
    re.IGNORECASE,
)


def joined(events: Sequence[Json]) -> list[Json]:
    """Make one event of each run of events that are the same but for a piece of text."""
    whole: list[Json] = []
    for (path, _), group in groupby(events, _outline):
        run = list(group)
        if path is None:
            whole += run
        else:
            pieces = [str(jsontree.value_at(event, path)) for event in run]
            whole.append(walk.with_value(run[0], path, _text_of(pieces)))
    return whole


def past_interruptions(
    recorded: Sequence[list[Json]], live: Sequence[list[Json]], interruptions: Collection[int]
) -> tuple[Json, Json]:
    """Return both sides of a WebSocket as if the client had waited for each text to end.

    `interruptions` are the rounds that it began while one was still coming. The first other event
    of such a round answers the client, and races with what is left of the reply.
    """
    old, new = _rejoined(recorded, interruptions), _rejoined(live, interruptions)
    for number, (then, now) in enumerate(zip(old, new, strict=False)):
        if number in interruptions and then and then[0] in now:
            now.insert(0, now.pop(now.index(then[0])))
    return [*old], [*new]


def _rejoined(rounds: Sequence[list[Json]], interruptions: Collection[int]) -> list[list[Json]]:
    """Move the rest of a text back to the round in which it began."""
    whole: list[list[Json]] = []
    begun: list[Json] = []
    for number, events in enumerate(rounds):
        outline = _outline(begun[-1]) if begun and number in interruptions else (None, b"")
        if outline[0] is None:
            whole.append(begun := list(events))
        else:
            begun += [event for event in events if _outline(event) == outline]
            whole.append([event for event in events if _outline(event) != outline])
    return [joined(events) for events in whole]


def has_caught_up(recorded: Sequence[Json], live: Sequence[Json]) -> bool:
    """Tell whether the live stream has come as far, by length alone. Both are joined."""
    if len(live) != len(recorded) or not recorded:
        return len(live) >= len(recorded)
    return len(_text_in(live[-1])) >= len(_text_in(recorded[-1]))


def as_far_as(recorded: Sequence[Json], live: Sequence[Json]) -> list[Json]:
    """Cut the live stream off where the recorded one's client left. Both are joined."""
    cut = list(live[: len(recorded)])
    if cut and len(cut) == len(recorded) and (path := _outline(cut[-1])[0]) is not None:
        cut[-1] = walk.with_value(cut[-1], path, _text_in(cut[-1])[: len(_text_in(recorded[-1]))])
    return cut


def _text_of(pieces: list[str]) -> str:
    """Some services send all of the text so far in each piece."""
    grows = all(new.startswith(old) for old, new in pairwise(pieces))
    return pieces[-1] if grows and pieces[0] != pieces[-1] else "".join(pieces)


def _text_in(event: Json) -> str:
    path = _outline(event)[0]
    return "" if path is None else str(jsontree.value_at(event, path))


def _outline(event: Json) -> tuple[JsonPath | None, bytes]:
    """Return where its one piece of text stands, and all the rest of it."""
    paths = [path for path, _ in walk.texts(event) if not path or _holds_text(path[-1])]
    if len(paths) != 1:
        return None, b""
    return paths[0], jsontree.dumps(walk.with_value(event, paths[0], ""))


def _holds_text(key: str | int) -> bool:
    return bool(_HOLDS_TEXT.fullmatch(str(key)))
