"""One attempt at a test: the mode that it gets, and what is kept of it."""

import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...session.finishing import RecordingFailed, RunEnd
from ...traffic.cassette.lines import cassette_lines
from ...traffic.cassette.model import Cassette
from ...traffic.errors import WiretapeError
from .. import advice, policy
from ..advice import Flags
from ..policy import AskedMode, EarlierAttempt, TestEnding
from .conclusion import Conclusion, check, warnings_on
from .folder import CassetteFolder, CassetteOptions
from .judging import FIXTURE_MADE_NO_CALL, TestJudge, TestProblem, no_cassette
from .sharing import Settled, SharedCassette
from .summary import CassetteNote
from .trial_options import TrialOptions


@dataclass(frozen=True)
class FixturePart:
    """A pytest fixture that outlives a test has a cassette for its setup, one for its teardown."""

    is_setup: bool
    parts: list[str]


@dataclass(frozen=True)
class TestSpec:
    name: str
    process: int
    cassette: CassetteOptions
    flags: Flags
    run_folder: Path | None = None
    """Where the processes of a run that writes cassettes leave files for each other."""
    is_named: bool = False
    """Whether it chose its path, which others may then use too."""
    expect: Any = None
    earlier: list[EarlierAttempt] = field(default_factory=list[EarlierAttempt])
    fixture: FixturePart | None = None
    is_survey: bool = False
    """Whether it only runs to show an update where to go live."""
    trial: TrialOptions | None = None


class RunningTest:
    def __init__(
        self,
        folder: CassetteFolder,
        spec: TestSpec,
        shared: SharedCassette | None,
        difference: int | None,
    ) -> None:
        """Start its cassette. `difference` is where a survey has left that."""
        self._folder, self.spec = folder, spec
        self.mode: AskedMode = policy.mode_after(spec.earlier, spec.cassette.mode)
        """The run's mode as it holds for this test, and afterwards for a fixture's teardown."""
        if spec.fixture and self.mode == "once":
            self.mode = "replay" if self._has_a_part() else "record"
        settled = shared and shared.settled()
        if settled and spec.fixture:
            self.mode = settled.teardown_mode
        is_taken = settled is not None and (bool(spec.fixture) or settled.test != spec.name)
        self._to_settle = None if is_taken else shared

        asked = "replay" if is_taken or spec.is_survey else self.mode
        if asked in policy.OFFLINE and not folder.path_of(spec.cassette.path).exists():
            asked = "refuse"  # It still runs, because it may make no call, or skip itself.
        keep_going = False if spec.is_survey else spec.cassette.keep_going
        options = replace(spec.cassette, mode=asked, keep_going=keep_going)
        self.in_use = folder.start(options, difference)
        is_an_update = self.in_use.mode == "update" and self.in_use.path.exists()
        self._old_content = self.in_use.path.read_bytes() if is_an_update else b""
        taken_by = settled.test if settled and is_taken and not spec.fixture else None
        self._judge = TestJudge(
            self.in_use, spec.flags, spec.is_named, bool(spec.fixture), taken_by
        )

    def check(self) -> TestProblem | None:
        return self._judge.at_end_of_body(check(self.in_use.session, self.spec.expect))

    async def finish(self, ending: TestEnding) -> tuple[Conclusion, TestProblem | None]:
        counts_as = "failed" if ending == "passed" and self._has_wrong_result() else ending
        is_kept = policy.may_save(counts_as, keeps_failed=self.spec.cassette.keep_failed)
        judged = None if counts_as == "skipped" else counts_as
        end = RunEnd(expected=self.spec.expect, discard=not is_kept, judged=judged)
        with self.in_use.held.pop_all():  # Others must wait until they can see if it is settled.
            found = await self._conclude(end)
            problem = self._judge.at_end(found, is_discarded=not is_kept)
            if problem and ending != "passed" and "skip" in problem.excuses:
                problem = None
            if self.spec.fixture and ending != "skipped" and not self._has_a_part():
                problem = self._lack_of_parts(self.spec.fixture, is_kept=is_kept) or problem
            if found.saved and self.in_use.mode in ("record", "update"):
                self.mode = "record"  # What a live setup has made needs a live teardown.
            has_passed = (
                is_kept and not problem and (self.spec.fixture or self.in_use.path.exists())
            )
            if self._to_settle and (found.saved or has_passed):
                self._to_settle.settle(Settled(self.spec.name, self.mode))
        return found, problem

    def notes(self, found: Conclusion) -> Iterator[CassetteNote]:
        name = os.path.relpath(self.in_use.path, self._folder.root)
        if found.stale_steps:
            yield CassetteNote("stale", name, str(found.stale_steps))
        plan = self.in_use.session.plan
        if plan.settings.results == "verdicts" and plan.cassette.exchanges:
            yield CassetteNote("verdicts only", name)
        if refusal := found.acceptance and found.acceptance.refusal:
            yield CassetteNote("not accepted", name, f"  Not accepted, because {refusal}", refusal)
        if stubbed := found.cassette.stubbed_steps:
            yield CassetteNote("stubbed", name, str(stubbed))
        if not found.saved:
            return
        if plan.mode.records:
            yield CassetteNote(
                "reused", name, f"{found.reused} {found.paid} {found.reused_loosely}"
            )
        yield from self._notes_on_stubs(name, found.stubs_used)
        if found.acceptance:
            for key, text in found.causes.items():
                yield CassetteNote("accepted", name, text, key)
            return
        for warning in warnings_on(found.cassette, plan):
            yield CassetteNote("warnings", name, f"  {warning}", warning)
        if old := self._copy_of(self._old_content):
            yield CassetteNote("updated", name, old=old, new=name)
        else:
            yield CassetteNote("recorded", name)

    def notes_on_failure(self, found: Conclusion | WiretapeError) -> Iterator[CassetteNote]:
        """Keep a failed recording for the summary, which must count it and what it has spent."""
        if not self.in_use.session.plan.mode.records:
            return
        name = os.path.relpath(self.in_use.path, self._folder.root)
        if isinstance(found, Conclusion | RecordingFailed):
            yield from self._notes_on_stubs(name, found.stubs_used)
        if isinstance(found, RecordingFailed) and found.paid_for:
            yield CassetteNote("failed", name, new=self._copy_of(_content_of(found.paid_for)))
        elif isinstance(found, WiretapeError):
            yield CassetteNote("failed", name)
        elif found.cassette.exchanges or self._old_content:
            old, new = self._old_content, _content_of(found.cassette)
            yield CassetteNote("failed", name, old=self._copy_of(old), new=self._copy_of(new))

    def _notes_on_stubs(self, name: str, used: frozenset[str]) -> Iterator[CassetteNote]:
        plan = self.in_use.session.plan
        for stub in map(str, plan.settings.stubs if plan.live == "llm" else ()):
            yield CassetteNote("used stub" if stub in used else "unused stub", name, stub)

    def _copy_of(self, content: bytes) -> str:
        """Return the path of a file that lasts until the summary, or nothing if there is none."""
        folder = self.spec.run_folder
        if not content or folder is None:
            return ""
        folder.mkdir(exist_ok=True)
        copy = folder / f"{uuid.uuid4()}.copy"
        copy.write_bytes(content)
        return str(copy)

    async def _conclude(self, end: RunEnd) -> Conclusion:
        try:
            return await self._folder.finish(end)
        except WiretapeError as error:
            if not policy.is_spoilt_by_replay(str(error)):
                raise
            cure = advice.for_spoilt_replay(self.spec.flags)
            raise WiretapeError(f"{error}\n\n{cure}") from None

    def _has_wrong_result(self) -> bool:
        if self.spec.expect is None:
            return False
        verdict = self.in_use.session.mode.verdict(RunEnd(expected=self.spec.expect))
        return any(each.is_about_expectation for each in verdict.findings)

    def _has_a_part(self) -> bool:
        assert self.spec.fixture
        return any(self._folder.path_of(name).exists() for name in self.spec.fixture.parts)

    def _lack_of_parts(self, part: FixturePart, *, is_kept: bool) -> TestProblem | None:
        """A part that makes no call has no file, but one of the two must have."""
        if self.mode not in policy.OFFLINE:
            return FIXTURE_MADE_NO_CALL if is_kept and not part.is_setup else None
        if part.is_setup:
            return no_cassette(self.in_use.path, self.spec.flags, of_fixture=True)
        return None


def _content_of(cassette: Cassette) -> bytes:
    return b"\n".join([*cassette_lines(cassette), b""])
