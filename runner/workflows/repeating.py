"""`record --repeat`: records the same agent many times, into one folder.

The agents' output is not shown. With `--overwrite`, the numbers start from 1 again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path

from ...session.plan import NOTHING_RECORDED
from ...session.recording.outage import outage_in
from ...traffic.errors import WiretapeError
from ..budget import Budget
from ..files_guard import FilesGuard
from ..many import in_parallel
from ..result import RunResult
from ..running import run
from ..spec import Agent, RunSpec
from ..suites.problems import end_of_stderr
from ..surroundings.site import SharedFacts


@dataclass(frozen=True)
class RepeatedRun:
    saved: bool = False
    failed: bool = False
    warning: str | None = None
    stderr: Sequence[str] = ()
    """The agent's last lines, if they may tell why nothing was saved."""


def record_many(
    spec: RunSpec, folder: Path, repeats: int, jobs: int, budget: Budget
) -> Iterator[RepeatedRun]:
    """Yield each recording as it finishes. Unless the plan overwrites, they get unused names."""
    assert isinstance(spec.agent, Agent)
    if folder.is_file() or folder.suffix == ".jsonl":
        raise WiretapeError(f"--repeat records into a folder, and {folder} names a file")
    files = spec.agent.files
    guard = None if files.are_given else FilesGuard([folder])
    if files.needs_the_folder_alone:
        jobs = 1
    names = (folder / f"run-{number:03}.jsonl" for number in count(1))
    paths = list(islice((p for p in names if spec.plan.overwrite or not p.exists()), repeats))
    shared = SharedFacts()

    def record(path: Path) -> RepeatedRun:
        plan = replace(spec.plan, path=path, watch=budget)
        try:
            return _summed_up(run(replace(spec, plan=plan, shared=shared)))
        except WiretapeError as error:
            return RepeatedRun(warning=str(error))

    # The first goes alone: it shows whether the agent runs, and whether it changes files.
    for first in in_parallel(record, paths[:1], 1):
        yield first
        if not first.saved:
            return
    if guard:
        guard.check()
    yield from in_parallel(record, paths[1:], jobs, lambda: bool(budget.stopped))
    if guard:
        guard.check()


def _summed_up(result: RunResult) -> RepeatedRun:
    if result.session.saved:
        outage = outage_in(result.session.cassette, NOTHING_RECORDED)
        warning = outage and f"a run met an outage, and may have failed for that: {outage}"
        return RepeatedRun(saved=True, failed=bool(result.status), warning=warning)
    if result.session.why_not_saved or result.interrupted:
        return RepeatedRun(warning=result.session.why_not_saved)
    warning = (
        f"{result.spec.plan.path} was not written: no request came through the proxy, "
        f"and the agent exited with {result.exit_code}"
    )
    return RepeatedRun(warning=warning, stderr=end_of_stderr(result))
