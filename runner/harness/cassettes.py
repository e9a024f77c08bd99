"""The control API's routes under `cassettes/`, for a harness in any language.

`check` leaves out the calls that were recorded after the point it is asked at. `fit` counts from
the first call, and gives 0 for a cassette that cannot be read.
"""

from dataclasses import dataclass
from typing import Any

from ...replay.verdict.outcome import expectation
from ...reports.terminal.style import unstyled
from ...session.finishing import RunEnd
from ...session.plan import Mode, Plan, read_for_replay
from ...traffic.errors import WiretapeError
from ...traffic.validation import FORBID_EXTRA, validated
from ...traffic.wire.jsontree import Json
from .conclusion import Conclusion, check, has_begun, has_drifted, warnings_on
from .folder import CassetteFolder, CassetteOptions


@dataclass(frozen=True)
class _Check:
    __pydantic_config__ = FORBID_EXTRA
    expect: Any = None


@dataclass(frozen=True)
class _Finish(_Check):
    discard: bool = False


@dataclass(frozen=True)
class _Fit:
    __pydantic_config__ = FORBID_EXTRA
    paths: list[str]


class CassetteRoutes:
    def __init__(self, folder: CassetteFolder) -> None:
        self._folder = folder
        self.endpoints = {
            "POST cassettes/start": self._start,
            "POST cassettes/check": self._check,
            "POST cassettes/fit": self._fit,
            "POST cassettes/finish": self._finish,
            "GET verdict": self._verdict,
        }

    async def _start(self, body: dict[str, Json]) -> Json:
        in_use = self._folder.start(validated(CassetteOptions, body, "cassettes/start"))
        return {
            "mode": in_use.mode,
            "cassette": str(in_use.path),
            "environment": {**self._folder.dummy_keys(in_use.session.plan)},
            "trust": {**self._folder.trust_variables(in_use.session.plan)},
        }

    async def _verdict(self, _: object) -> Json:
        session = self._folder.active.session
        if not self._folder.in_use or not session.mode.replays:
            raise WiretapeError("no cassette is being replayed")
        return session.mode.verdict(RunEnd()).as_json()

    async def _check(self, body: dict[str, Json]) -> Json:
        expected = checked_expectation(validated(_Check, body, "cassettes/check").expect)
        session = self._folder.current.session
        return {**_report(check(session, expected), session.plan), "begun": has_begun(session)}

    async def _fit(self, body: dict[str, Json]) -> Json:
        names = validated(_Fit, body, "cassettes/fit").paths
        return {"answered": [self._calls_answered_by(name) for name in names]}

    def _calls_answered_by(self, name: str) -> int:
        rehearsal = self._folder.current.session.mode.rehearsal
        if not rehearsal or not rehearsal.calls:
            return 0
        try:
            return rehearsal.calls_answered_by(read_for_replay(self._folder.path_of(name)))
        except WiretapeError:
            return 0

    async def _finish(self, body: dict[str, Json]) -> Json:
        asked = validated(_Finish, body, "cassettes/finish")
        ending = RunEnd(expected=checked_expectation(asked.expect), discard=asked.discard)
        in_use = self._folder.current
        session, plan = in_use.session, in_use.session.plan
        found = await self._folder.finish(ending)
        report = _report(found, plan)
        report |= {"mode": in_use.mode, "cassette": str(in_use.path)}
        report |= {"saved": found.saved, "stale": found.stale_steps}
        if plan.mode.records:
            report["recorded"] = len(found.cassette.exchanges)
            report["live"] = found.live_calls
            report["drifted"] = has_drifted(session)
            report["warnings"] = [*warnings_on(found.cassette, plan)]
        if plan.mode is Mode.UPDATE and found.saved and found.is_good:
            report["text"] = _review_of(found, plan)
        if found.acceptance and found.saved:
            report["accepted"] = len(found.acceptance.steps)
        if found.contract is not None:
            report["contract"] = [each.as_json() for each in found.contract]
        return report


def checked_expectation(value: Json) -> Json:
    return None if value is None else expectation(value, "`expect`")


def _report(found: Conclusion, plan: Plan) -> dict[str, Json]:
    report = found.verdict.as_json()
    if plan.mode.records:
        report = {"findings": report["findings"]}
    causes: list[Json] = [{"key": key, "text": text} for key, text in found.causes.items()]
    report |= {"verdict": found.name, "text": found.text, "causes": causes, "remedy": found.remedy}
    return report


def _review_of(found: Conclusion, plan: Plan) -> str:
    from ...reports.terminal.review import review_lines
    from ...trajectory.review.reviewing import review

    changes = review([(str(plan.path), plan.cassette, found.cassette)], plan.settings)
    return "\n".join(unstyled(review_lines(changes)))
