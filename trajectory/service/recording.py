"""A cassette or a service's folder, from which the whole or one conversation is read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache, cached_property
from pathlib import Path

from ...settings.model import Settings
from ...traffic.cassette.folder import moved_in_time, read_recording, segments_in
from ...traffic.cassette.model import Cassette, Closing, Event
from ...traffic.conversation_ids import find_conversation
from ...traffic.errors import WiretapeError
from ..build import CallReader, build_trajectory
from ..model import Call, Trajectory, doubtful_by_conversation, grouped
from ..review.folders import cassette_paths, refuse_empty
from .splitting import may_have_many_users

UNASSIGNED = "unassigned"
"""Stands for a conversation's ID, to read the exchanges that belong to none."""


def recording_paths(paths: Sequence[Path]) -> list[Path]:
    """List the cassettes among files and folders. A service's folder counts as one."""

    @cache
    def segments(folder: Path) -> set[Path]:
        return set(segments_in(folder))

    named = set(paths)
    found = [
        file.parent if file not in named and file in segments(file.parent) else file
        for file in cassette_paths(paths)
    ]
    found += [path for path in paths if path.is_dir() and segments(path)]
    return sorted(set(found)) or refuse_empty(paths)


class Recording:
    """Each conversation is a run of its own, with its steps numbered from 1.

    So its numbers hold while a folder grows, and while other users' segments are deleted.
    """

    def __init__(self, cassette: Cassette, settings: Settings, *, priced: bool = True) -> None:
        self.cassette = cassette
        self._settings, self._priced = settings, priced

    @classmethod
    def read(cls, path: Path, settings: Settings, *, priced: bool = True) -> "Recording":
        return cls(read_recording(path), settings, priced=priced)

    def pick(self, wanted: str | None) -> Trajectory:
        """Return the conversation with the ID that a user gave, or with none the whole."""
        if wanted is None:
            return build_trajectory(self.cassette, self._settings, priced=self._priced)
        if wanted.strip().lower() == UNASSIGNED and wanted not in self._calls:
            return self._conversation(None)
        return self._conversation(find_conversation(wanted, self._names))

    def runs(self, wanted: str | None = None) -> Iterator[Trajectory]:
        """Yield what `pick` gives, but for the whole of a service each of its conversations."""
        if wanted is None and self._has_many_runs:
            yield from map(self._conversation, self._names)
        else:
            yield self.pick(wanted)

    def rest(self) -> Trajectory | None:
        """Return the exchanges that `runs` leaves out, if there are any."""
        return self._conversation(None) if self._has_many_runs and None in self._calls else None

    @cached_property
    def _names(self) -> list[str]:
        return [name for name in self._calls if name]

    @cached_property
    def _has_many_runs(self) -> bool:
        if not may_have_many_users(self.cassette, self._settings):
            return False
        is_folder = any(exchange.replica for exchange in self.cassette.exchanges)
        return len(self._names) >= (1 if is_folder else 2)

    def _conversation(self, name: str | None) -> Trajectory:
        calls, doubtful = self._calls.get(name, []), self._doubtful.get(name, [])
        own = self._part(calls, name)

        def with_doubtful() -> Trajectory:
            return self._part(sorted(calls + doubtful, key=lambda call: call.number), name)

        return replace(
            own,
            totals=replace(own.totals, unassigned=sum(call.billed for call in doubtful)),
            conversation=name or UNASSIGNED,
            doubtful=doubtful,
            with_doubtful=with_doubtful if doubtful else None,
        )

    @cached_property
    def _reader(self) -> CallReader:
        return CallReader(self.cassette, self._settings, split=True)

    @cached_property
    def _calls(self) -> dict[str | None, list[Call]]:
        return grouped(self._reader.calls, is_split=True)

    @cached_property
    def _doubtful(self) -> dict[str | None, list[Call]]:
        return doubtful_by_conversation(self._reader.calls)

    def _events(self, name: str | None) -> tuple[Event, ...]:
        """An event names no conversation, so it is one's own only where there is no other."""
        owner = self._names[0] if len(self._names) == 1 else None
        return self.cassette.events if name == owner else ()

    def _part(self, calls: list[Call], name: str | None) -> Trajectory:
        """Make a run of these calls, which begins with the first of them."""
        began = (calls[0].exchange.start or 0) if calls else 0
        copies = {call: _moved(call, number, -began, name) for number, call in enumerate(calls, 1)}
        for copy in copies.values():
            copy.during = copy.during and copies.get(copy.during)
        whole, recorded_at = self.cassette, self.cassette.header.recorded_at
        ends = [copy.end for copy in copies.values() if copy.end is not None]
        cassette = Cassette(
            replace(whole.header, recorded_at=recorded_at and recorded_at + timedelta(0, began)),
            tuple(copy.exchange for copy in copies.values()),
            tuple(replace(each, at=each.at and each.at - began) for each in self._events(name)),
            whole.closing and Closing(duration=round(max(ends), 6) if ends else None),
        )
        return self._reader.trajectory(cassette, list(copies.values()), priced=self._priced)


def runs_in(
    recordings: Iterable[tuple[Path, Recording]], wanted: str | None
) -> Iterator[tuple[Path, Trajectory]]:
    """Yield all that the recordings hold, or one conversation from each that has it."""
    misses: list[WiretapeError] = []
    is_found = False
    for path, recording in recordings:
        if wanted is None:
            yield from ((path, run) for run in recording.runs())
            if rest := recording.rest():
                yield path, rest
            continue
        try:
            run = recording.pick(wanted)
        except WiretapeError as error:
            misses.append(error)
        else:
            is_found = True
            yield path, run
    if misses and not is_found:
        raise misses[0]


def _moved(call: Call, number: int, seconds: float, name: str | None) -> Call:
    exchange = moved_in_time(call.exchange, seconds)
    step, turn = call.step, call.turn
    if step and step.reply.end is not None:
        step = replace(step, reply=replace(step.reply, end=step.reply.end + seconds))
    if turn and turn.end is not None:
        turn = replace(turn, end=round(turn.end + seconds, 6))
    return replace(call, number=number, exchange=exchange, step=step, turn=turn, conversation=name)
