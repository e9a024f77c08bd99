"""Loads a contract, and holds a run to it. docs/how-to/contracts.md lists the keys."""

from dataclasses import replace
from pathlib import Path

from ...traffic.errors import WiretapeError
from ...traffic.text import plural
from ...traffic.validation import read_toml, validated
from ..model import Trajectory
from .model import Contract, RuleResult
from .rules import RULES

__all__ = ["Contract", "RuleResult", "check", "load_contract", "passed"]


def load_contract(path: Path) -> Contract:
    contract = validated(Contract, read_toml(path), path)
    if contract == Contract():
        raise WiretapeError(f"{path} holds no rule; the keys are {', '.join(RULES)}")
    return contract


def check(trajectory: Trajectory, contract: Contract) -> list[RuleResult]:
    """Judge the run by each rule that the contract sets.

    Where unassigned calls may belong to it, a result stands only if it is the same with them.
    """
    results = _results(trajectory, contract)
    if trajectory.with_doubtful is None:
        return results
    others = {each.name: each for each in _results(trajectory.with_doubtful(), contract)}
    calls = plural(len(trajectory.doubtful), "unassigned call")
    return [_if_the_same(result, others.get(result.name), calls) for result in results]


def _if_the_same(own: RuleResult, other: RuleResult | None, calls: str) -> RuleResult:
    if own.status == "unknown":
        return own
    if other and other.status == own.status:
        if own.status == "fail" or own.message == other.message:
            return own
        return replace(own, message=f"{own.message}; with {calls}, {other.message}")
    message = f"it depends on {calls} that may belong to this conversation"
    return replace(own, status="unknown", message=message, steps=())


def _results(trajectory: Trajectory, contract: Contract) -> list[RuleResult]:
    unset = Contract()
    results: list[RuleResult] = []
    for key, rule in RULES.items():
        value = getattr(contract, key)
        if value != getattr(unset, key):
            results += [replace(result, rule=key) for result in rule(trajectory, value)]
    return results


def passed(results: list[RuleResult]) -> bool:
    return bool(results) and all(result.status == "pass" for result in results)
