"""What came of one run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..traffic.cassette.files import FileChange
from ..traffic.cassette.ids import recording_id
from ..traffic.wire.jsontree import Json
from .process.output import Printed
from .spec import RunSpec
from .surroundings.project import Project

if TYPE_CHECKING:
    from ..replay.verdict.findings import Verdict
    from ..session.finishing import SessionResult
    from ..trajectory.contracts.model import RuleResult


@dataclass(frozen=True)
class RunResult:
    spec: RunSpec
    session: "SessionResult"
    exit_code: int | None
    """The agent's, as a shell would give it. `None` if wiretape did not start the agent."""
    timed_out: bool
    interrupted: bool
    """Whether wiretape was told to stop while the agent ran."""
    seconds: float
    printed: Printed
    changes: list[FileChange] | None
    """What the run changed in its files, if they were watched."""
    contract: "list[RuleResult] | None"
    """`None` if there is no contract, or if the run left nothing to hold to it."""
    warnings: list[str]
    project: Project

    @property
    def verdict(self) -> "Verdict":
        return self.session.verdict

    @property
    def breaks_contract(self) -> bool:
        if self.contract is None:
            return False
        return not self.contract or any(each.status != "pass" for each in self.contract)

    @property
    def status(self) -> int:
        """Return 1 for findings, 2 for no verdict, and else the agent's own exit code."""
        if self.verdict.findings or self.breaks_contract:
            return 1
        if self.verdict.name == "unknown" and self.spec.plan.mode.is_offline:
            return 2
        return self.exit_code or 0

    def as_json(self) -> dict[str, Json]:
        """Return the report of a replay."""
        report = self.verdict.as_json()
        report["cassette"] = str(self.spec.plan.path)
        report["recording"] = recording_id(self.spec.plan.cassette)
        report["exit_code"] = self.exit_code
        if self.contract is not None:
            report["contract"] = [each.as_json() for each in self.contract]
        return report
