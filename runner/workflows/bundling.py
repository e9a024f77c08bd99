"""`wiretape bundle`: gathers a cassette, its page and the results of a contract."""

from dataclasses import dataclass
from pathlib import Path

from ...reports import bundle
from ...reports.html.page import page
from ...traffic.cassette import integrity
from ...traffic.validation import as_json
from ...traffic.wire import jsontree
from ...trajectory.contracts.checking import Contract, RuleResult, check, passed
from ...trajectory.model import Trajectory


@dataclass(frozen=True)
class Checks:
    passed: bool
    results: list[RuleResult]


@dataclass(frozen=True)
class Bundled:
    archive: bytes
    fault: str | None
    """Why `verify` will report the cassette as changed."""
    checks: Checks | None


def make_bundle(path: Path, trajectory: Trajectory, contract: Contract | None) -> Bundled:
    content = integrity.as_written(integrity.read_bytes(path))
    files = {bundle.CASSETTE: content, bundle.PAGE: page(trajectory, path.name)}
    checks = None
    if contract:
        results = check(trajectory, contract)
        checks = Checks(passed(results), results)
        files[bundle.CHECKS] = jsontree.dumps(as_json(checks)) + b"\n"
    return Bundled(bundle.pack(files), integrity.fault(content), checks)
