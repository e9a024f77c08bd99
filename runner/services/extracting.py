"""`wiretape extract`: takes one conversation out of a recording.

With a command, a fresh and offline service gets that conversation's requests. What it asks for is
the conversation, whether or not its calls carry an ID.
"""

import os
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ...replay.inbound.extraction import Extraction, other_ways
from ...replay.inbound.picking import Choice, Picker
from ...replay.reasons.recording import evidence_to_keep
from ...session.plan import Mode, Plan
from ...settings.model import Settings
from ...traffic.cassette.folder import read_recording
from ...traffic.cassette.model import Cassette, Exchange, Request
from ...traffic.cassette.writer import CassetteWriter
from ...traffic.conversation_ids import conversation_ids, find_conversation
from ...traffic.errors import WiretapeError
from ...traffic.redaction.redactor import Redactor
from ...traffic.text import clip, plural
from ..process import signals
from ..result import RunResult
from ..running import run
from ..spec import Agent, RunSpec

_MOST_RUNS = 16


@dataclass(frozen=True)
class Extracted:
    conversation: str
    cassette: Cassette | None
    """`None` if no run of the service went as the conversation did."""
    run: RunResult | None = None
    """The run that got furthest, or else the replay of the new cassette."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Fit:
    in_order: list[Exchange]
    shared: set[str]
    meanings: list[object]
    """What each call's answer says."""


def extract(
    source: Path,
    wanted: str,
    output: Path,
    settings: Settings,
    agent: Agent | None,
    *,
    overwrite: bool,
    warn: Callable[[str], None],
) -> Extracted:
    recording = read_recording(source)
    ids = conversation_ids(recording.exchanges, settings.conversation_from)
    name = find_conversation(wanted, ids)
    extraction = Extraction(recording, ids, name, {n.lower() for n in settings.inbound_headers})
    with CassetteWriter(output, overwrite=overwrite, warn=warn) as writer:
        if agent and extraction.turns:
            search = _Search(extraction, Plan(Mode.REPLAY, settings, source), agent)
            fit = search.only_fit()
            if fit is None:
                return Extracted(name, None, search.furthest)
            cassette, notes = extraction.cassette_of(fit.in_order, fit.shared), _notes_on(fit)
        else:
            cassette, notes = extraction.cassette_of(extraction.carriers), _notes_on_ids(extraction)
        cassette, replayed = _with_only_its_evidence(cassette), None
        if agent:
            cassette = _with_its_command(cassette, agent, output)
            replayed = run(RunSpec(Plan(Mode.REPLAY, settings, output, cassette), agent))
            signals.raise_if_signalled()
        writer.finish(cassette)
    return Extracted(name, cassette, replayed, notes)


class _Search:
    """Runs the service until it is known which calls were this conversation's."""

    def __init__(self, extraction: Extraction, plan: Plan, agent: Agent) -> None:
        self._extraction, self._agent = extraction, agent
        settings = replace(plan.settings, order="any", allow_unused=True, keep_going=False)
        self._plan = replace(plan, settings=settings)
        self._runs = 0
        self._looked_for: set[str] = set()
        self.furthest: RunResult | None = None

    def only_fit(self) -> _Fit | None:
        """Try the ways through the choices: first until one fits, then those that might too."""
        offer, picker = self._extraction.offer()
        ways = deque[tuple[int, ...]]([()])
        while ways and self._runs < _MOST_RUNS:
            forced = ways.popleft()
            if self._fits(offer, picker, forced):
                return self._without_a_rival(offer, picker)
            if picker.unanswered and self._finds_more_like(picker.unanswered[0]):
                return self.only_fit()
            ways.extend(other_ways(picker.choices, len(forced)))
        return None

    def _finds_more_like(self, call: Request) -> bool:
        is_new = call.url not in self._looked_for
        self._looked_for.add(call.url)
        return is_new and self._extraction.offer_more_like(call)

    def _without_a_rival(self, offer: Cassette, picker: Picker) -> _Fit:
        fit, own_words = _fit_of(offer, picker), self._extraction.own_words()

        def may_fit_too(choice: Choice, other: int) -> bool:
            says_the_same = picker.meaning(other) == picker.meaning(choice.picked)
            return not says_the_same and not picker.is_ruled_out(choice, other, own_words)

        ways = deque(other_ways(picker.choices, 0, may_fit_too))
        while ways:
            forced = ways.popleft()
            rival = offer.exchanges[forced[-1]]
            if self._runs >= 2 * _MOST_RUNS:
                raise WiretapeError(_cannot_tell(rival, "too many answers to try"))
            if self._fits(offer, picker, forced):
                if Counter(_fit_of(offer, picker).meanings) != Counter(fit.meanings):
                    raise WiretapeError(_cannot_tell(rival, "two answers that both fit"))
            else:
                ways.extend(other_ways(picker.choices, len(forced)))
        return fit

    def _fits(self, offer: Cassette, picker: Picker, forced: tuple[int, ...]) -> bool:
        self._runs += 1
        picker.begin(forced)
        result = run(RunSpec(replace(self._plan, cassette=offer, picker=picker), self._agent))
        signals.raise_if_signalled()
        if self.furthest is None or result.verdict.served > self.furthest.verdict.served:
            self.furthest = result
        return result.verdict.name == "match"


def _fit_of(offer: Cassette, picker: Picker) -> _Fit:
    calls = [index for index in picker.in_order if not offer.exchanges[index].inbound]
    shared = {offer.exchanges[index].id for index in picker.out_of_place()}
    in_order = [offer.exchanges[index] for index in picker.in_order]
    return _Fit(in_order, shared, [picker.meaning(index) for index in calls])


def _cannot_tell(call: Exchange, why: str) -> str:
    return (
        f"two conversations fit, so nothing was written. Both made the same call, "
        f"{call.request.method} {clip(call.request.url, 200)}, and there are {why}. "
        "Have the service pass X-Correlation-ID on to its calls."
    )


def _notes_on(fit: _Fit) -> tuple[str, ...]:
    if not fit.shared:
        return ()
    return (
        f"it holds {plural(len(fit.shared), 'call')} from another time, such as a shared login",
    )


def _notes_on_ids(extraction: Extraction) -> tuple[str, ...]:
    if not (unlabelled := extraction.unlabelled):
        return ()
    return (
        f"left out: {plural(len(unlabelled), 'call')} that the service made meanwhile with no "
        "conversation's ID. Add `-- COMMAND`, which starts the service, to find those of this one.",
    )


def _with_its_command(cassette: Cassette, agent: Agent, output: Path) -> Cassette:
    header = replace(
        cassette.header,
        command=Redactor(os.environ).command(agent.command),
        cwd=os.path.relpath(Path.cwd(), output.resolve().parent),
        workspace=agent.files.workspace and os.path.relpath(agent.files.workspace),
    )
    return replace(cassette, header=header)


def _with_only_its_evidence(cassette: Cassette) -> Cassette:
    """The header of a whole recording lists values out of every user's calls."""
    machine = cassette.header.machine
    if machine is None:
        return cassette
    machine = evidence_to_keep(machine, cassette.exchanges, (), set(machine.constants).__contains__)
    return replace(cassette, header=replace(cassette.header, machine=machine))
