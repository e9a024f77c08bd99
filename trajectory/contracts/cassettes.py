"""Holds a cassette, or each conversation of a service, to a contract."""

from collections.abc import Iterator

from ...settings.model import Settings
from ...traffic.cassette.model import Cassette
from ..build import build_trajectory
from ..model import Trajectory
from ..service.recording import Recording
from .checking import check
from .model import Contract, RuleResult

_RULES_FOR_EACH_CALL = ("forbid_tools", "arguments", "allowed_models", "allowed_hosts")
"""One call breaks such a rule, whoever it was made for."""


def check_cassette(cassette: Cassette, contract: Contract, settings: Settings) -> list[RuleResult]:
    needs_prices = contract.max_cost is not None
    return check(build_trajectory(cassette, settings, priced=needs_prices), contract)


def check_recording(
    recording: Recording, contract: Contract, conversation: str | None = None
) -> Iterator[tuple[Trajectory, list[RuleResult]]]:
    """Judge each run. Unassigned calls are no run, and are listed only if one breaks a rule."""
    for run in recording.runs(conversation):
        yield run, check(run, contract)
    if conversation is None and (rest := recording.rest()):
        results = [each for each in check(rest, contract) if each.rule in _RULES_FOR_EACH_CALL]
        if broken := [each for each in results if each.status == "fail"]:
            yield rest, broken
