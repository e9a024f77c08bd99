"""Prints what came of a replay, and what to do next."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from ...replay.verdict.findings import Kind, Verdict
from ...reports.terminal.findings import finding_lines
from ...reports.terminal.style import line, style
from ...reports.terminal.verdict import summary_lines
from ...runner import advice, policy
from ...runner.result import RunResult
from ...runner.spec import Agent, ExternalAgent
from ...traffic.redaction.redactor import Redactor
from ...traffic.text import printable
from ..terminal import detail, warn
from .recording import print_contract

_LONGEST_COMMAND = 200
_ADVICE: dict[Kind, str] = {
    "changed": "If a value varies by itself, `wiretape calibrate` proposes a rule for it.",
    "missing": "If the agent may leave calls out, pass --allow-unused.",
    "out_of_order": "If the order of calls does not matter, pass --order any.",
}


def print_replay(result: RunResult) -> None:
    verdict, path = result.verdict, result.spec.plan.path
    assert path
    print_contract(result)
    detail("\n".join(summary_lines(verdict, path)))
    if result.breaks_contract:
        detail(line("the run does not meet its contract", "red"))
    if verdict.name == "match" and result.exit_code:
        warn(f"the agent itself exited with {result.exit_code}")
    elif verdict.findings:
        first = verdict.findings[0]
        if result.exit_code and not policy.has_wrong_call(verdict):
            # It broke by itself, so no flag and no new recording would help.
            warn(f"the agent itself exited with {result.exit_code}, which may be the cause")
            return
        if policy.has_unseen_steps(verdict, result.spec.plan):
            detail(f"\n{advice.for_unseen_steps(advice.COMMAND_LINE)}")
        # A new recording would not mend a connection, whose finding has its own cure.
        if result.spec.plan.cassette.is_of_a_service and not first.is_about_expectation:
            if verdict.served and (first.differences or not first.is_about_a_reply):
                detail(f"\n{advice.for_a_service(first.is_about_a_reply)}")
        elif not first.is_about_expectation and first.method != "CONNECT":
            detail("\n".join(_advice(verdict, path, result.spec.agent)))


def print_findings(verdict: Verdict, cassette: Path) -> None:
    detail(line(f"trajectory mismatch against {cassette}", "red"))
    detail("\n".join(finding_lines(verdict.findings)))


def _advice(verdict: Verdict, cassette: Path, agent: Agent | ExternalAgent) -> Iterator[str]:
    first = verdict.findings[0]
    yield ""
    if not verdict.served and all(finding.kind == "missing" for finding in verdict.findings):
        unseen = ", or it was not watched" if verdict.unwatched else ""
        yield f"No call reached the proxy: the agent made none{unseen}."
        yield "A framework that keeps answers on disk, as DSPy does, needs that cache turned off."
    elif first.is_about_files:
        yield "If a file differs on every run, add it to .gitignore or --ignore 'files[\"NAME\"]'."
    elif first.is_about_reported_result:
        yield "To hold the result to chosen fields and not to the recording, pass --expect FILE."
    elif first.kind in _ADVICE and not first.hint:
        yield _ADVICE[first.kind]
    yield "If this is a regression, fix the agent. If it is intended, record again:"
    yield f"  {style(shlex.join(_command_to_record(cassette, agent)))}"


def _command_to_record(cassette: Path, agent: Agent | ExternalAgent) -> list[str]:
    words = ["record", str(cassette), "--overwrite"]
    if isinstance(agent, ExternalAgent):
        return ["wiretape", "serve", *words]
    redactor = Redactor(os.environ)
    if agent.files.workspace:
        words += ["--workspace", str(agent.files.workspace)]
    if agent.files.reset:
        words += ["--reset", redactor.command([agent.files.reset])[0]]
    typed = shlex.join(agent.command)
    holds_a_secret = redactor.command(agent.command) != agent.command
    if holds_a_secret or len(typed) > _LONGEST_COMMAND or printable(typed) != typed:
        return ["wiretape", *words, "--", "COMMAND"]
    return ["wiretape", *words, "--", *agent.command]
