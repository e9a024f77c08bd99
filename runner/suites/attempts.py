"""Runs the runs of a suite, so that one which cannot be made fails alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...session.finishing import RecordingFailed
from ...session.plan import Plan
from ...traffic.cassette.versions import version_of
from ...traffic.errors import CassetteError, reason_for
from .. import advice
from ..many import in_parallel
from ..policy import plan_for
from ..result import RunResult
from ..running import run
from ..surroundings.site import SharedFacts
from .suite import SuiteRun


@dataclass(frozen=True)
class Attempt:
    run: SuiteRun
    result: RunResult | None
    error: str | None = None
    """Why there is no result."""
    failure: RecordingFailed | None = None


def attempt_all(
    runs: Sequence[SuiteRun],
    plan_of: Callable[[SuiteRun], Plan],
    jobs: int,
    should_stop: Callable[[], bool] = lambda: False,
) -> Iterator[Attempt]:
    """Yield each run's attempt as it finishes."""
    shared = SharedFacts()

    def attempt(each: SuiteRun) -> Attempt:
        try:
            return Attempt(each, run(each.spec(plan_of(each), shared)))
        except RecordingFailed as failure:
            return Attempt(each, None, str(failure), failure)
        except Exception as error:
            return Attempt(each, None, reason_for(error))

    together = [each for each in runs if not each.agent.files.needs_the_folder_alone]
    alone = [each for each in runs if each.agent.files.needs_the_folder_alone]
    yield from in_parallel(attempt, together, jobs, should_stop)
    yield from in_parallel(attempt, alone, 1, should_stop)


def offline_plan(each: SuiteRun, asked: Literal["replay", "accept"] = "replay") -> Plan:
    if not each.cassette.exists():
        cure = advice.for_no_cassette(advice.COMMAND_LINE)
        raise CassetteError(f"it has no cassette yet. {cure}")
    return plan_for(asked, each.cassette, each.settings)


def survey_plan(each: SuiteRun) -> Plan:
    """Plan a replay on whose result its cassette may be recorded anew."""
    version = version_of(each.cassette)
    settings = replace(each.settings, keep_going=False)
    return replace(offline_plan(each), settings=settings, version=version)
