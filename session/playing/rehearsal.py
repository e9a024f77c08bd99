"""Tries a failed replay's calls again in memory, to learn which advice would work."""

from dataclasses import replace
from typing import Literal

from ...replay.replayer import Replayer
from ...replay.rewriting.accepting import Acceptor
from ...replay.verdict.findings import Verdict
from ...traffic.cassette.model import Cassette, Request
from ...traffic.routes import Routes
from ..plan import Mode, Plan, RunContext, header_for_replay
from .playback import Answer, replayer_for

type Remedy = Literal["accept", "update", "delete"]

_MOST_REFUSED = 100
"""An agent that loops on an error must not fill the memory."""


class Rehearsal:
    def __init__(self, plan: Plan, context: RunContext, replayer: Replayer) -> None:
        self._plan, self._context, self._replayer = plan, context, replayer
        self.calls: list[Request] = []
        self._refused: set[tuple[str, str, int]] = set()

    def keep(self, request: Request, answer: Answer) -> None:
        if answer.counts:
            self.calls.append(request)
            return
        key = (request.method, request.url, hash(request.content))
        # A client repeats a call only because it was refused. One that left got no response.
        if answer.response and key not in self._refused and len(self._refused) < _MOST_REFUSED:
            self._refused.add(key)
            self.calls.append(request)

    def remedy(self, verdict: Verdict) -> Remedy | None:
        """Return the cheapest way to make the cassette fit the run, if its calls differ."""
        kinds = {finding.kind for finding in verdict.findings} - {"outcome"}
        if not kinds:
            return None
        if kinds == {"missing"} and not verdict.served and not self._awaits_calls(verdict):
            return "delete"
        if self._plan.mode is Mode.REPLAY and self._accept_would_take(verdict):
            return "accept"
        return "update"

    def calls_answered_by(self, cassette: Cassette) -> int:
        """Count the calls, from the first, that another cassette would have answered."""
        header = header_for_replay(cassette, self._context.header.routes)
        old, new = Routes(self._context.header.routes), Routes(header.routes)
        calls = [_rerouted(call, old, new) for call in self.calls]
        return self._rehearse(calls, cassette, None)

    def _awaits_calls(self, verdict: Verdict) -> bool:
        """Tell whether the verdict leaves out calls that a teardown has yet to make."""
        told = [finding for finding in verdict.findings if finding.kind == "missing"]
        in_all = self._replayer.verdict().findings
        return len(told) < sum(each.kind == "missing" for each in in_all)

    def _accept_would_take(self, verdict: Verdict) -> bool:
        """Judge the calls that were made. What the agent would do after them cannot be known."""
        if not any(finding.kind == "changed" for finding in verdict.findings):
            return False
        for finding in verdict.findings:
            is_left_undone = finding.follows and finding.kind in ("missing", "outcome")
            if finding.kind != "changed" and not is_left_undone:
                return False
        cassette = self._plan.cassette
        acceptor = Acceptor(cassette, self._context.evidence.machine)
        answered = self._rehearse(self.calls, cassette, acceptor)
        return bool(self._refused or self._replayer.has_kept_going) and answered == len(self.calls)

    def _rehearse(self, calls: list[Request], cassette: Cassette, acceptor: Acceptor | None) -> int:
        """Count the calls that are answered before the first that is not."""
        settings = replace(self._plan.settings, keep_going=False)
        plan = replace(self._plan, cassette=cassette, settings=settings)
        replayer = replayer_for(plan, self._context, acceptor)
        for count, call in enumerate(calls):
            index = replayer.claim(call)
            if index is None or replayer.skips_a_call(index):
                return count
            replayer.serve(index)
            replayer.answered(index)
        return len(calls)


def _rerouted(call: Request, old: Routes, new: Routes) -> Request:
    """Return the call with the address that it would have had under other routes."""
    for prefix in old.prefixes:
        before, after = old.resolve(prefix), new.resolve(prefix)
        if before and after and call.route == before[1] and call.url.startswith(before[0]):
            return replace(call, url=after[0] + call.url.removeprefix(before[0]))
    return call
