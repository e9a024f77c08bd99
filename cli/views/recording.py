"""Prints what came of a recording."""

from collections.abc import Sequence

from ...runner import advice
from ...runner.result import RunResult
from ...runner.spec import Agent
from ...session.folder.health import Health
from ...session.plan import Plan
from ...traffic.inbound import Inbound
from ...traffic.passing import spelled_address
from ...traffic.text import plural
from .. import terminal

_NO_CALL = "A framework may answer from a cache of its own, as DSPy does: turn that off."
_RAN_IN_A_COPY = (
    "The agent was started in a copy of the workspace. If its own files are not in there, "
    "name them by their full path."
)


def start_lines(plan: Plan, inbound: Sequence[Inbound], host: str | None) -> list[str]:
    """Say where a service's clients go, and what its folder keeps."""
    lines: list[str] = []
    for each in inbound:
        address = spelled_address(each.host or host or "127.0.0.1", each.port)
        lines.append(f"clients of {each.url} call http://{address}")
    if plan.rotation:
        lines.append(f"{plan.path}/ keeps the last {plan.rotation.keep}. --keep changes that.")
    return lines


def print_recording(result: RunResult) -> None:
    from ...reports.terminal.verdict import live_lines  # Not before the agent has started.

    path, count = result.spec.plan.path, len(result.session.cassette.exchanges)
    assert path
    print_passed_hosts(result.spec.plan.settings.passed)
    for each in live_lines(result.verdict):
        terminal.detail(each)
    if result.spec.plan.answer_cache and count:
        session = result.session
        terminal.say(advice.for_reused(session.reused, session.paid, session.reused_loosely))
    if result.session.why_not_saved:
        terminal.warn(result.session.why_not_saved)
    elif count:
        terminal.say(f"recorded {plural(count, 'exchange')} to {path}")
    elif result.session.passed:
        terminal.warn("NOTHING WAS RECORDED: every call went to a host that is passed through.")
    else:
        terminal.warn("NOTHING WAS RECORDED: no request came through the proxy.")
        agent = result.spec.agent
        if result.exit_code and isinstance(agent, Agent) and agent.files.workspace:
            terminal.detail(_RAN_IN_A_COPY)
        terminal.detail(_NO_CALL)
        if path.exists() and not result.session.saved:
            terminal.detail(f"The older {path} is left as it was.")
    print_contract(result)


def print_folder(result: RunResult, health: Health) -> None:
    print_passed_hosts(result.spec.plan.settings.passed)
    message = f"recorded {plural(health.recorded, 'exchange')} to {result.spec.plan.path}/"
    if health.lost:
        message += f", and LOST {plural(health.lost, 'call')}"
    if health.errors:
        message += f", with {plural(health.errors, 'error')}"
    if health.lost or health.errors:
        terminal.say(f"{message}. The last cause: {health.last_error}", "red")
    else:
        terminal.say(message)


def print_contract(result: RunResult) -> None:
    if result.contract is not None and (path := result.spec.plan.path):
        from ...reports.terminal.contract import contract_lines  # Most runs have no contract.

        terminal.detail("\n".join(contract_lines(path, result.contract)))


def print_passed_hosts(passed: tuple[str, ...]) -> None:
    if passed:
        terminal.say(f"passed through, live and not recorded: {', '.join(passed)}")
