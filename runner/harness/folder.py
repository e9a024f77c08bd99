"""The cassettes that one port of `serve control` has in use. All lie under one folder."""

import asyncio
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ...certs.trust import Trust
from ...replay.reasons.starting_point import held_against
from ...replay.verdict.findings import Verdict
from ...session.credentials import dummy_credentials
from ...session.dotenv_routes import with_unset_for_live
from ...session.finishing import RunEnd
from ...session.modes.outside import OutsideMode
from ...session.plan import FolderOptions, Mode, Plan, RunContext, header_for_replay, open_writer
from ...session.session import ActiveSession, Session
from ...settings.rules import parse_rules
from ...traffic.errors import WiretapeError
from ...traffic.validation import FORBID_EXTRA
from ..policy import AskedLive, AskedMode, plan_for
from .conclusion import Conclusion, conclude


@dataclass(frozen=True)
class CassetteOptions:
    __pydantic_config__ = FORBID_EXTRA
    path: str
    mode: AskedMode = "replay"
    allow_unused: bool | None = None
    order: Literal["recorded", "any"] | None = None
    exact: bool | None = None
    results: Literal["text", "verdicts"] | None = None
    keep_going: bool | None = None
    ignore: list[str] = field(default_factory=list[str])
    nested: bool = False
    replace: bool = False
    contract: str | None = None
    keep_failed: bool = False
    live: AskedLive = "all"


@dataclass(frozen=True, eq=False)
class InUse:
    path: Path
    mode: str
    """As the control API names it."""
    session: Session
    held: ExitStack = field(default_factory=ExitStack)
    """What is let go when the cassette ends, however it does."""


@dataclass(frozen=True)
class FolderResult:
    failed: int
    """How many cassettes did not match, or were never finished."""
    outside: Verdict | None
    """The findings for calls that were made with no cassette in use."""


class CassetteFolder:
    def __init__(self, options: FolderOptions, context: RunContext, offline_trust: Trust) -> None:
        self._options, self._context, self._offline_trust = options, context, offline_trust
        self.root = options.root
        plan = Plan(Mode.PASS if options.passes_outside else Mode.REPLAY, options.settings)
        self._outside = Session(plan, context, outside_log=options.outside_log)
        self.active = ActiveSession(self._outside)
        self.in_use: list[InUse] = []
        """The last one answers. Those before it wait for it to be finished."""
        self._failed = 0

    @property
    def current(self) -> InUse:
        if not self.in_use:
            raise WiretapeError("no cassette is in use")
        return self.in_use[-1]

    def start(
        self,
        options: CassetteOptions,
        difference: int | None = None,
        adapt: Callable[[Plan], Plan] | None = None,
    ) -> InUse:
        """`adapt` gets the plan that the options ask for, and returns the one to use."""
        if options.replace:
            self._drop_all()
        if self.in_use and not options.nested:
            raise WiretapeError(f"cassette {self.current.path} is in use: finish it first")
        path = self.path_of(options.path)
        plan = self._plan(options, path, difference)
        plan = adapt(plan) if adapt else plan
        if plan.mode.records and not plan.swap and not self._context.may_go_live:
            self._check_no_base_url_is_hidden()
        writer = open_writer(plan, self._context.warn)
        self.active.session = session = Session(plan, self._context_for(plan), writer)
        mode = "refuse" if options.mode == "refuse" else plan.mode.value
        self.in_use.append(InUse(path, mode, session))
        return self.current

    def dummy_keys(self, plan: Plan) -> dict[str, str]:
        if not plan.mode.is_offline and plan.mode not in (Mode.UPDATE, Mode.FORK):
            return {}
        context = self._context
        return dummy_credentials(
            plan.cassette, context.environment, context.dotenv, may_go_live=context.may_go_live
        )

    def trust_variables(self, plan: Plan) -> dict[str, str]:
        return dict(self._offline_trust.variables) if plan.mode.is_offline else {}

    async def finish(self, ending: RunEnd) -> Conclusion:
        for _ in range(30):  # What has already reached the socket belongs to this cassette.
            await asyncio.sleep(0)
        session = self._take_current().session
        try:
            conclusion = conclude(session.plan, session.mode.finish(ending), discard=ending.discard)
        except WiretapeError:
            self._failed += not ending.discard
            raise
        self._failed += not conclusion.is_good and not ending.discard
        return conclusion

    def close(self) -> FolderResult:
        """Sum up, so that a harness which ignores a verdict still fails."""
        if self.in_use:
            path = self.current.path
            self._drop_all()
            raise WiretapeError(f"cassette {path} was started and never finished")
        if self._outside.seen.failure:
            raise WiretapeError(self._outside.seen.failure)
        if self._outside.mode.playback and self._outside.replayer.has_left_the_recording:
            return FolderResult(self._failed, self._outside.mode.verdict(RunEnd()))
        return FolderResult(self._failed, None)

    def path_of(self, name: str) -> Path:
        try:
            path = (self.root / name).resolve()
        except (ValueError, OSError, RuntimeError):
            raise WiretapeError(f"{name!r} is not a path") from None
        if self.root not in path.parents:
            raise WiretapeError(f"{name} is outside {self.root}, the root for cassettes")
        if path.suffix != ".jsonl":
            raise WiretapeError(f"{name} is no cassette: its name must end in .jsonl")
        return path

    def _take_current(self) -> InUse:
        """End the cassette in use, and go back to what answered before it."""
        in_use = self.current
        self.in_use.pop()
        self.active.session = self.current.session if self.in_use else self._outside
        in_use.session.end()
        in_use.held.close()
        if isinstance(self._outside.mode, OutsideMode):
            self._outside.mode.log_what_left(in_use.session.seen)
        return in_use

    def _drop_all(self) -> None:
        """Give up the cassettes of a test that died. A journal keeps what they had recorded."""
        while self.in_use:
            self._failed += 1
            if writer := self._take_current().session.writer:
                writer.close()

    def _plan(self, options: CassetteOptions, path: Path, difference: int | None) -> Plan:
        try:
            rules = parse_rules(options.ignore)
        except ValueError as error:
            raise WiretapeError(f"ignore: {error}") from None
        settings = self._options.settings.with_flags(
            allow_unused=options.allow_unused,
            order=options.order,
            exact=options.exact,
            results=options.results,
            keep_going=options.keep_going,
            ignore=rules,
        )
        contract = None
        if options.contract:
            from ...trajectory.contracts.checking import load_contract  # Slow, and seldom needed.

            contract = load_contract(self.root / options.contract)
        keeps = options.keep_failed
        return plan_for(
            options.mode,
            path,
            settings,
            contract,
            keeps_failed=keeps,
            difference=difference,
            live=options.live,
        )

    def _check_no_base_url_is_hidden(self) -> None:
        context, named = self._context, self._options.settings.routes
        if with_unset_for_live(context.header, context.dotenv, context.environment, named).unset:
            raise WiretapeError(
                "a dotenv file sets a base URL, which the variables of --dummy-keys hide. "
                "To record, start wiretape without that flag."
            )

    def _context_for(self, plan: Plan) -> RunContext:
        assert plan.path
        context = self._context
        cassette_path = os.path.relpath(plan.forked_from or plan.path)
        evidence = replace(context.evidence, began=None, cassette_path=cassette_path)
        evidence = held_against(plan.cassette.header, evidence)
        if plan.mode.is_offline and plan.cassette.exchanges:
            header = header_for_replay(plan.cassette, context.header.routes)
            return replace(context, evidence=evidence, header=header)
        return replace(context, evidence=evidence)
