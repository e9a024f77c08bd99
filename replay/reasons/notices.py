"""A part of the reason `client`: the notice that a background job or a subagent has ended.

An agent adds it to whichever request comes next, so it may come some turns earlier or later. Each
live notice still has to be one that the recording has, and each recorded one has to come.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from ...traffic.cassette.model import Document, Exchange, Request
from ...traffic.providers.decode import api_of, layout_of
from ...traffic.providers.layout import Layout
from ...traffic.providers.shapes import at, text
from ...traffic.wire import jsontree, walk
from ...traffic.wire.jsontree import Json
from .handles import STARTS_A_JOB

KIND = "the turn in which a background job's notice came"
CHANGED = "the notice of a background job or a subagent changed"
_TAGS = "task-notification|subagent_notification|command_sessions"
_NOTICE = re.compile(rf"(?s)(<({_TAGS})>.*?</\2>)")
_ABOUT_THE_JOB = r"(?:<([\w-]+)>[^<\n]*</\1>\s*)*"
_STARTS_WITH_ONE = re.compile(
    rf"\s*(?:<system-reminder>\s*)?{_ABOUT_THE_JOB}(?:\[SYSTEM NOTIFICATION|<(?:{_TAGS})>)"
)
_SENT_TO_THE_BACKGROUND = re.compile(r'[^&]&(?:\s|\\*")')
_NEW_IN_A_REQUEST = 6
"""How many items at the end of a conversation are searched for a job's start."""
_HEAD_START = 10
"""The seconds for which the recorded pace is kept after a job that sends no notice has started."""


class Settled(dict[str, Json]):
    """Stands in a live conversation where the recorded one has a notice, and passes for that."""


def pieces_of(item: Json, layout: Layout) -> list[str]:
    """List the notices in a message that is there for them, and the words around them."""
    if layout.role_of(item) not in ("user", "system"):
        return []
    texts = [text(part) or text(part, "text") for part in layout.content_of(item)]
    if not texts or not all(texts) or not _STARTS_WITH_ONE.match(texts[0]):
        return []
    pieces = _NOTICE.split("\n\n".join(texts))
    del pieces[2::3]  # The names of the tags.
    return [piece.strip() for piece in pieces if piece.strip()] if len(pieces) > 1 else []


def is_notice(piece: str) -> bool:
    return bool(_NOTICE.fullmatch(piece))


def with_recorded_notices(
    recorded: list[Json], actual: list[Json], layout: Layout
) -> tuple[list[Json], dict[int, list[str]], bool]:
    """Take the notices out of a live conversation, and mark where the recorded one has its own.

    Also return what was taken out by its place, and whether the places differ.
    """
    live = {n: pieces for n, item in enumerate(actual) if (pieces := pieces_of(item, layout))}
    places = [n for n, item in enumerate(recorded) if pieces_of(item, layout)]
    if not live and not places:
        return actual, {}, False
    aligned = [item for n, item in enumerate(actual) if n not in live]
    for place in places:
        item = recorded[place]
        assert isinstance(item, dict)
        aligned.insert(place, Settled(item))
    return aligned, live, list(live) != places


def as_compared(recorded: Request, actual: Request) -> Request:
    """Give the live request its recording's notices, as the paths of their differences count."""
    if not isinstance(recorded.body, Document) or not isinstance(actual.body, Document):
        return actual
    layout, old, new = layout_of(api_of(recorded)), recorded.body.value, actual.body.value
    for key in layout.history_keys:
        before, now = at(old, key), at(new, key)
        if isinstance(new, dict) and isinstance(before, list) and isinstance(now, list):
            aligned, _, have_moved = with_recorded_notices(before, now, layout)
            if have_moved:
                return replace(actual, body=Document({**new, key: aligned}))
    return actual


class Notices:
    """The notices of one cassette, and which of them have come."""

    def __init__(
        self, exchanges: Sequence[Exchange], views: Sequence[dict[str, Json]], layout: Layout
    ) -> None:
        self._exchanges, self._views, self._layout = exchanges, views, layout
        self.came: set[str] = set()
        self._jobs_run_until = 0.0

    @cached_property
    def recorded(self) -> Counter[str]:
        """Count how often one conversation holds each piece, at the most."""
        most = Counter[str]()
        lengths = [len(self._history(index)) for index in range(len(self._views))]
        for index, (length, next_length) in enumerate(pairwise([*lengths, 0])):
            if next_length <= length or not self._goes_on(index):  # Else the next one has them all.
                most |= Counter(self._in_request(index))
        return most

    def first_request_with(self, notice: str) -> int:
        return next(n for n in range(len(self._views)) if notice in self._in_request(n))

    def came_in(self, index: int) -> None:
        """Note that this request came with all its notices."""
        if self.recorded:
            self.came.update(self._in_request(index))

    def that_never_came(self) -> list[str]:
        return [each for each in self.recorded if is_notice(each) and each not in self.came]

    def is_job_running(self, index: int) -> bool:
        """Tell whether a job ran in the background while the model worked on this request.

        The job needs that time on replay too. Ask about each request as it comes.
        """
        start = self._exchanges[index].start or 0
        newest = jsontree.text(self._history(index)[-_NEW_IN_A_REQUEST:])
        if "ackground" in newest or "session ID" in newest or "&" in newest:
            if job := STARTS_A_JOB.search(newest) or _SENT_TO_THE_BACKGROUND.search(newest):
                until = self._end_of_job(job[job.lastindex] if job.lastindex else None, start)
                self._jobs_run_until = max(self._jobs_run_until, until)
        return start < self._jobs_run_until

    def _end_of_job(self, handle: str | None, start: float) -> float:
        notices = [each for each in self.recorded if handle and f">{handle}<" in each]
        if not notices:
            return start + _HEAD_START
        index = self.first_request_with(notices[0])
        before = [item for item in self._history(index) if not pieces_of(item, self._layout)]
        # An agent that waited for the notice will wait again, unless the job is done too soon.
        has_waited = self._layout.role_of(before[-1]) == "assistant"
        return 0 if has_waited else self._exchanges[index].start or 0

    def _goes_on(self, index: int) -> bool:
        return self._history(index)[:1] == self._history(index + 1)[:1]

    def _in_request(self, index: int) -> list[str]:
        return [piece for item in self._history(index) for piece in pieces_of(item, self._layout)]

    def _history(self, index: int) -> list[Json]:
        for key, value in walk.children(self._views[index].get("$")):
            if key in self._layout.history_keys and isinstance(value, list):
                return value
        return []
