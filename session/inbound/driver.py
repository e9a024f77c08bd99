"""Sends a cassette's inbound requests to the service, each when it is due.

A request is due when all that had happened before it in the recording has happened again: the
replies that had ended, as much of the open ones as had come, and the service's own calls.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from ...replay.inbound.replies import Reply, recorded_reply
from ...replay.inbound.streams import has_caught_up
from ...traffic.cassette.model import Exchange
from ...traffic.inbound import port_of
from ...traffic.text import first_few
from ..call import AgentCall
from ..channels.channel import Channels
from ..session import ActiveSession
from .clients import Client, SocketClient
from .credentials import ClientCredentials
from .timers import LONGEST_TIMER, Timer, running_timers

_STANDSTILL = 30
"""Seconds of silence after which a reply that has begun or not is given up."""
_STANDSTILL_IF_LIVE = 600
_QUIET = 0.2
"""Seconds of silence after which the service is taken to have done all that a request set off."""
_POLL = 0.05
_FIRST_CALL = 5
"""Seconds that a service may take to make its first call for a request."""


class Driver:
    def __init__(self, active: ActiveSession, ports: Mapping[int, int]) -> None:
        """`ports` has the live port for each recorded one."""
        self._session = session = active.session
        self._channels, self._ports = Channels(active), ports
        assert session.mode.playback
        self._gate, self._replayer = session.mode.playback.gate, session.replayer
        self._checks, self._exchanges = self._replayer.inbound, self._replayer.cassette.exchanges
        self._open: dict[int, tuple[Client, asyncio.Task[None]]] = {}
        self._credentials = ClientCredentials(session.plan, session.context.environment)
        self._last_reply = 0.0
        self._own_loops = {each.place for each in running_timers(session.context.environment)}

    async def run(self) -> None:
        try:
            for index in self._checks.to_send:
                await self._catch_up_to(self._exchanges[index].start or 0)
                self._send(index)
                await self._wait_for_its_call(index)
            await self._catch_up_to(float("inf"))
            await self._wait(lambda: False, max(self._session.plan.settings.grace / 4, _QUIET))
            await self._let_timers_run_out(LONGEST_TIMER)
            self._note_what_was_not_seen()
        finally:
            for client, task in self._open.values():
                client.end("open")
                task.cancel()

    def _send(self, index: int) -> None:
        request = self._checks.request(index)
        self._replayer.sent(index)
        self._gate.notify()
        if index in self._checks.socket_of:
            client = self._open.get(self._checks.socket_of[index], (None,))[0]
            if isinstance(client, SocketClient):
                client.send(request)
            return
        recorded = self._exchanges[index]
        call = AgentCall(self._session, self._credentials.put_in(request), is_inbound=True)
        call.conversation = recorded.conversation
        call.begin()
        port = self._ports[port_of(recorded.request.url)]
        if request.url.startswith("ws"):
            client = SocketClient(self._channels.open(call), port, self._gate.notify)
        else:
            client = Client(call, port, self._gate.notify)
        self._open[index] = client, asyncio.create_task(client.run())

    async def _wait_for_its_call(self, index: int) -> None:
        """Send nothing else until then, if another user has said just the same."""
        twins, client = self._replayer.twins, self._open.get(index, (None,))[0]
        if twins.is_waiting and client:
            await self._wait(lambda: not twins.is_waiting or bool(client.ending), _FIRST_CALL)

    async def _catch_up_to(self, at: float) -> None:
        had_open = bool(self._open)
        for index in sorted(self._open, key=lambda each: self._exchanges[each].end or 0):
            exchange = self._exchanges[index]
            if (exchange.end or 0) <= at:
                await self._finish(index)
            else:
                await self._read_as_far_as(index, at)
        await self._wait_for_calls_before(at)
        if had_open and self._session.plan.settings.allow_unused:
            await self._wait(lambda: False, _QUIET)  # No schedule says which calls are to come.
        if at < float("inf"):
            await self._keep_pace_with_timers(at)

    async def _keep_pace_with_timers(self, at: float) -> None:
        """Take as long as the recording did, so that a timer's call falls where it fell."""
        ends = (self._exchanges[each].end or 0 for each in self._checks.to_send)
        pause = at - max((end for end in ends if end <= at), default=at)
        resume = self._last_reply + min(pause, LONGEST_TIMER)
        await self._let_timers_run_out(resume - time.time())
        while self._has_a_timer and time.time() < resume:
            await asyncio.sleep(_POLL)
        self._checks.is_beside_a_timer = self._has_a_timer

    @property
    def _has_a_timer(self) -> bool:
        return any(0 < each.due - time.time() <= LONGEST_TIMER for each in self._timers())

    async def _let_timers_run_out(self, seconds: float) -> None:
        """Wait for those that are due by then. A loop that makes no call is waited for once."""
        deadline, idle = time.time() + seconds, set[str]()
        while due := {t for t in self._timers() if t.due <= deadline and t.place not in idle}:
            if self._replayer.has_left_the_recording and not self._session.plan.may_go_live:
                return
            served, last = self._replayer.served, max(each.due for each in due)
            while due & self._timers() and time.time() < last + _QUIET:
                await asyncio.sleep(_POLL)
            await self._wait(lambda: False, _QUIET)
            idle = idle | {t.place for t in due} if served == self._replayer.served else set[str]()

    def _timers(self) -> set[Timer]:
        """Leave out the loops that ran before any request came."""
        running = running_timers(self._session.context.environment)
        return {each for each in running if each.place not in self._own_loops}

    def _note_what_was_not_seen(self) -> None:
        note = "the service was stopped once it was quiet, so no later call was seen"
        if long := sorted({t.place for t in self._timers() if t.due > time.time() + _QUIET}):
            note += f". A timer was still running: {first_few(long)}"
        self._replayer.note(note)

    async def _finish(self, index: int) -> None:
        exchange, (client, task) = self._exchanges[index], self._open[index]
        if exchange.ending == "open":
            await self._read_as_far_as(index, float("inf"))
            await self._wait_for_calls_before(exchange.end or 0)
            if isinstance(client, SocketClient):
                await self._wait(lambda: client.ending is not None, _QUIET)
        else:
            await self._wait(lambda: client.ending is not None, self._standstill(index))
        if exchange.ending == "open":
            client.end("open")
        client.end("failed", "the service went silent")
        task.cancel()
        del self._open[index]
        self._last_reply = time.time()
        self._checks.compare(index, client.reply)

    async def _read_as_far_as(self, index: int, at: float) -> None:
        """Wait for what a client had read of an open reply by then, as it may have acted on it."""
        exchange, client = self._exchanges[index], self._open[index][0]
        is_acted_on = exchange.request.method == "GET" or exchange.ending == "open"
        if not is_acted_on or (read := _as_far_as(exchange, at)) is None:
            return
        wanted = read.events()

        def has_as_many() -> bool:
            reply = client.reply
            return bool(client.ending or (reply.response and len(reply.events()) >= len(wanted)))

        def has_all() -> bool:
            return bool(client.ending) or has_caught_up(wanted, client.reply.events())

        await self._wait(has_as_many, self._standstill(index))
        await self._wait(has_all, self._session.plan.settings.grace)  # Its text may be shorter now.
        self._checks.learn(index, client.reply)

    async def _wait_for_calls_before(self, at: float) -> None:
        schedule, settings = self._replayer.schedule, self._session.plan.settings
        while not settings.allow_unused and (late := schedule.next_call_before(at)) is not None:
            patience = settings.grace + min(schedule.silence_before(late), LONGEST_TIMER)
            await self._wait(partial(self._is_past, late, at), patience)
            if schedule.next_call_before(at) == late:
                schedule.stop_waiting_for(late)

    def _is_past(self, call: int, at: float) -> bool:
        return self._is_off or self._replayer.schedule.next_call_before(at) != call

    @property
    def _is_off(self) -> bool:
        """Whether the run has left the recording, so that nothing is sure to come."""
        return self._replayer.has_left_the_recording or bool(self._session.live)

    def _standstill(self, index: int) -> float:
        if self._session.plan.may_go_live:
            return _STANDSTILL_IF_LIVE if self._exchanges[index].ending != "open" else _STANDSTILL
        if self._replayer.keeps_pace(index):
            return _STANDSTILL + self._checks.recorded(index).seconds
        return _STANDSTILL

    async def _wait(self, is_done: Callable[[], bool], silence: float) -> None:
        """Wait until it is done, or until nothing at all has happened for that many seconds."""
        began = time.monotonic()
        while not is_done():
            left = max(began, self._gate.changed_at) + silence - time.monotonic()
            if left <= 0:
                return
            await self._gate.next_change(left)


def _as_far_as(exchange: Exchange, at: float) -> Reply | None:
    """Return the recorded reply as it stood at that time."""
    response = exchange.response
    if response is None or (response.at or 0) >= at:
        return None
    body = b"".join(data for data, time in response.pieces() if (time or 0) < at)
    return recorded_reply(replace(exchange, response=replace(response, body=body, chunks=())))
