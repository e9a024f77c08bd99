"""Decides whether what a test did with its cassette fails it, and what its user is advised."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...replay.verdict.findings import Finding
from .. import advice
from ..advice import Flags
from ..policy import has_unseen_steps, is_left_undone, remedy_for
from .conclusion import Conclusion, has_begun, has_drifted
from .folder import InUse

type Excuse = Literal["failure", "skip"]

_NO_CALL_OF_FIXTURE = (
    "no call reached the proxy, so there is nothing to record. If the fixture makes none, it "
    "needs no cassette. If it does, its client ignores the proxy variables and went live."
)


@dataclass(frozen=True)
class TestProblem:
    """Why a test fails."""

    text: str
    advice: str = ""
    causes: dict[str, str] = field(default_factory=dict[str, str])
    """The text of each difference behind it, by a key that other tests may share."""
    remedy: str | None = None
    """`accept`, `update`, `delete`, or `record` if there is no cassette."""
    excuses: tuple[Excuse, ...] = ()
    """The ways for the test to end that make it no news. An expected failure counts as a skip."""


FIXTURE_MADE_NO_CALL = TestProblem(_NO_CALL_OF_FIXTURE)


def no_cassette(path: Path, flags: Flags, *, of_fixture: bool) -> TestProblem:
    cure = advice.for_no_cassette(flags)
    text = f"wiretape: there is no cassette {path}. {cure}"
    cause = text if of_fixture else f"There is no cassette. {cure}"
    return TestProblem(text, causes={cause: cause}, remedy="record")


@dataclass
class TestJudge:
    """Judges one cassette, at the end of its test's body and again after its teardown."""

    in_use: InUse
    flags: Flags
    is_named: bool
    of_fixture: bool
    settled_by: str | None
    """The other test that has passed with this cassette."""
    _told: list[Finding] = field(default_factory=list[Finding])
    _had_begun: bool | None = None

    def at_end_of_body(self, found: Conclusion) -> TestProblem | None:
        self._had_begun = has_begun(self.in_use.session)
        problem = self._problem(found)
        self._told += found.verdict.findings
        return problem

    def at_end(self, found: Conclusion, *, is_discarded: bool) -> TestProblem | None:
        problem = self._problem(found)
        if problem or not is_discarded or not has_drifted(self.in_use.session):
            return problem
        text = (
            f"wiretape: the test left its cassette {self.in_use.path} and did not pass, so nothing "
            "is saved and the cassette does not fit."
        )
        return TestProblem(text, advice.for_failed_test(self.flags), excuses=self._excuses())

    def _problem(self, found: Conclusion) -> TestProblem | None:
        findings = found.verdict.findings
        new = [each for each in findings if not any(_is_same(each, old) for old in self._told)]
        if found.is_good or (findings and not new):
            return None
        if self.in_use.mode == "refuse" and not self.in_use.session.seen.failure:
            if not findings:
                return None  # With no cassette and no call, there was nothing to check.
            if found.remedy and not self.of_fixture:
                return no_cassette(self.in_use.path, self.flags, of_fixture=False)
        is_omission = found.name != "unknown" and all(map(is_left_undone, new))
        excuses = self._excuses() if is_omission else ()
        remedy = remedy_for(found.verdict, found.remedy)
        if remedy and self.settled_by:  # To record again would not help.
            cure = advice.for_shared_cassette(self.settled_by)
            return TestProblem(found.text, cure, excuses=excuses)
        causes = found.causes if findings else {}
        cure = self._advice(remedy)
        if has_unseen_steps(found.verdict, self.in_use.session.plan):
            cure = f"{advice.for_unseen_steps(self.flags)}\n{cure}"
        return TestProblem(found.text, cure, causes, remedy, excuses)

    def _excuses(self) -> tuple[Excuse, ...]:
        """A test that stops early leaves things undone. Once it has begun, it may not skip them."""
        begun = has_begun(self.in_use.session) if self._had_begun is None else self._had_begun
        return ("failure",) if begun else ("failure", "skip")

    def _advice(self, remedy: str | None) -> str:
        if remedy != "delete":
            return advice.for_changes([remedy], self.flags)
        path = self.in_use.path
        return advice.for_no_call(path, is_named=self.is_named, of_fixture=self.of_fixture)


def _is_same(a: Finding, b: Finding) -> bool:
    same_call = (a.kind, a.exchange, a.method, a.url) == (b.kind, b.exchange, b.method, b.url)
    return same_call and a.as_json()["differences"] == b.as_json()["differences"]
