"""Holds each piece of a replayed answer until it is due. `replay/matching/order.py` says when."""

import asyncio
import time
from collections import deque
from contextlib import suppress

from ...replay.matching.jsonrpc import Piece
from ...replay.replayer import Replayer

_SPACING = 0.02
"""The longest pause between two concurrent answers, for the agent to see them in order."""


class Gate:
    def __init__(self, replayer: Replayer) -> None:
        self._replayer = replayer
        self._schedule = replayer.schedule
        self._changed = asyncio.Event()
        self._clock = time.monotonic  # The event loop's own.
        self._asked_at: dict[int, float] = {}
        self._last_answer = (0.0, 0.0)
        self._early_until = 0.0
        self._closed = False
        self._holds = True
        self.changed_at = self._clock()

    @property
    def _is_over(self) -> bool:
        """Whether the run has left the recording, or ended. Nothing is held after that."""
        return self._closed or self._replayer.has_left_the_recording

    def close(self) -> None:
        self._closed = True
        self.notify()

    def stop_holding(self) -> None:
        """Hold no answer for a call that will now go live. Streams that are open stay open."""
        self._holds = False
        self.notify()

    def notify(self) -> None:
        self._changed.set()
        self._changed, self.changed_at = asyncio.Event(), self._clock()

    async def next_change(self, seconds: float) -> None:
        """Wait until a call is asked or answered, but no longer than that."""
        await self._change(self._clock() + seconds)

    def asked(self, index: int) -> None:
        self._asked_at[index] = self._clock()
        self.notify()

    def answered(self, index: int, at: float | None) -> None:
        self._replayer.answered(index)
        self._last_answer = (at or 0, self._clock())
        self.notify()

    async def wait(self, index: int, at: float | None) -> None:
        """Wait until the piece of this answer that was recorded at `at` is due."""
        if at is not None:
            await self._paced(index, at)
            await self._in_turn(index, at)

    def spared(self, seconds: float) -> None:
        """Note that a client need not wait as long as it did, and so will come early."""
        self._early_until = max(self._early_until, self._clock()) + seconds

    async def let_others_catch_up(self, index: int) -> None:
        """Hold such a client for the calls that were made while it waited, at most that long."""
        while self._clock() < self._early_until and not self._is_over:
            if not self._schedule.would_overtake(index):
                return
            await self._change(self._early_until)

    async def next_piece(self, index: int, pending: deque[Piece], since: float) -> Piece | None:
        """Take the next piece of a long-lived stream that is due; the last one came at `since`.

        `None` means that none ever will be, as the run has left the recording.
        """
        schedule, first = self._schedule, pending[0]
        await self._paced(index, first.at or 0)
        cause = schedule.cause(first.at or 0) if first.answers is None else first.answers
        # Where calls overlapped, the last request before a chunk may not be what caused it.
        patience = self._replayer.settings.grace
        if first.answers is None:
            patience += (first.at or 0) - since
        deadline = None if schedule.sequential else self._clock() + patience
        while cause is not None and not schedule.was_asked(cause):
            is_late = schedule.was_skipped(cause) if deadline is None else self._clock() >= deadline
            if is_late or self._is_over:
                if first.answers is None and not self._is_over:
                    break
                # A result must not come before its request, nor hold up the ones behind it.
                for piece in pending:
                    if piece.answers is not None and schedule.was_asked(piece.answers):
                        pending.remove(piece)
                        return piece
                if self._is_over:
                    return None
            await self._change(None if is_late else deadline)
        return pending.popleft()

    async def space(self, index: int, at: float | None) -> None:
        """Wait before an answer's last piece, to leave some of the gap that the recording had."""
        if at is None or not self._schedule.holds or index in self._schedule.alone:
            return
        recorded, released = self._last_answer
        if (delay := released + min(at - recorded, _SPACING) - self._clock()) > 0:
            await asyncio.sleep(delay)

    async def until_over(self) -> None:
        while not self._is_over:
            await self._changed.wait()

    async def _in_turn(self, index: int, at: float) -> None:
        grace = self._replayer.settings.grace
        awaited, deadline = None, 0.0
        while self._holds and not self._is_over and (moment := self._schedule.awaited(at)):
            if moment != awaited:  # The grace measures a standstill, not the whole wait.
                awaited, deadline = moment, self._clock() + grace
            if self._clock() >= deadline:
                self._replayer.note(
                    f"step {index + 1} was held {grace:g} s for step {moment.exchange + 1}, "
                    "which came before it in the recording, and then answered"
                )
                self._schedule.waive(at)
                self.notify()
            else:
                await self._change(deadline)

    async def _paced(self, index: int, at: float) -> None:
        start = self._replayer.cassette.exchanges[index].start
        if start is not None and self._replayer.keeps_pace(index):
            await asyncio.sleep(self._asked_at[index] + at - start - self._clock())

    async def _change(self, deadline: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await self._changed.wait()
