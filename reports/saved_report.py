"""Reads the file that `replay --report` wrote back into a verdict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, TypeAdapter, ValidationError

from ..replay.difference import ABSENT, Difference
from ..replay.matching.reasons import Tolerated
from ..replay.verdict.findings import Finding, Verdict
from ..traffic.cassette.ids import recording_id
from ..traffic.cassette.model import Cassette
from ..traffic.errors import WiretapeError
from ..traffic.wire import jsontree
from ..traffic.wire.fieldpath import FieldPath
from ..traffic.wire.jsontree import JsonPath
from ..trajectory.contracts.model import RuleResult

type _Path = Annotated[JsonPath, BeforeValidator(lambda text: FieldPath(str(text)).path)]


class _SavedDifference(BaseModel):
    path: _Path
    change: Literal["changed", "added", "removed"]
    summary: str | None = None
    call: str | None = None
    recorded: Any
    actual: Any


def _difference(fields: object) -> Difference:
    saved = _SavedDifference.model_validate(fields)
    recorded = ABSENT if saved.change == "added" else saved.recorded
    actual = ABSENT if saved.change == "removed" else saved.actual
    return Difference(saved.path, recorded, actual, saved.summary, call=saved.call)


@dataclass(frozen=True)
class _SavedFinding(Finding):
    differences: tuple[Annotated[Any, BeforeValidator(_difference)], ...] = ()


@dataclass(frozen=True)
class _SavedTolerated(Tolerated):
    path: _Path


@dataclass(frozen=True, kw_only=True)
class SavedReport(Verdict):
    verdict: Literal["match", "mismatch", "unknown"]
    recorded: int = 0
    served: int = 0
    findings: tuple[_SavedFinding, ...]
    tolerated: tuple[_SavedTolerated, ...] = ()
    recording: str | None = None
    exit_code: int | None = None
    stderr: tuple[str, ...] = ()
    contract: tuple[RuleResult, ...] = ()

    @property
    def name(self) -> Literal["match", "mismatch", "unknown"]:
        return self.verdict


def read_report(path: Path, cassette: Cassette) -> SavedReport:
    """Read a replay's report, and refuse one that was made with another cassette."""
    report = _parse(path)
    if report.recording not in (None, recording_id(cassette)):
        raise WiretapeError(
            f"{path} is the report of another cassette, or of an earlier recording of this one"
        )
    places = [(finding.step, finding.exchange) for finding in report.findings]
    places += [(each.step, None) for each in report.tolerated]
    places += [(step, None) for rule in report.contract for step in rule.steps]
    for step, exchange_id in places:
        if step is not None and not _has_step(cassette, step, exchange_id):
            raise WiretapeError(
                f"{path} is the report of another cassette: its step {step} is not in this one"
            )
    return report


def _parse(path: Path) -> SavedReport:
    try:
        fields = jsontree.loads(path.read_text(encoding="utf-8-sig"))
        return TypeAdapter(SavedReport).validate_python(fields)
    except OSError as error:
        raise WiretapeError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = jsontree.format_path(("$", *first["loc"]))
        raise WiretapeError(f"{path} is not a replay report: {where}: {first['msg']}") from None
    except ValueError as error:
        raise WiretapeError(f"{path} is not a replay report: it is not JSON ({error})") from None


def _has_step(cassette: Cassette, step: int, exchange_id: str | None) -> bool:
    exists = 1 <= step <= len(cassette.exchanges)
    return exists and exchange_id in (None, cassette.exchanges[step - 1].id)
