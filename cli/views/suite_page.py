"""A suite's runs as one page, for `test --html`."""

from ...replay.verdict.findings import Finding
from ...reports.html.comparison import replay_json
from ...reports.html.shelf import Content
from ...reports.html.suite import SuitePage
from ...runner.suites.attempts import Attempt
from ...runner.suites.problems import crash_of, end_of_stderr
from ...runner.suites.testing import status_of
from ...trajectory.build import build_trajectory


def add_to_page(page: SuitePage, attempt: Attempt, problems: list[Finding]) -> None:
    run, result = attempt.run, attempt.result

    def content() -> Content:
        if result is None:
            return Content([])
        mishaps = [each for each in problems if each.is_mishap and each.kind != "contract"]
        mishaps = mishaps or crash_of(result.verdict, result.exit_code, end_of_stderr(result))
        replay = replay_json(result.verdict, result.exit_code, result.contract or (), mishaps)
        return Content(
            [(build_trajectory(result.spec.plan.cassette, run.settings), run.name)], replay
        )

    tolerated = len(result.verdict.tolerated) if result else 0
    page.add(run.name, status_of(problems), problems, tolerated, content)
