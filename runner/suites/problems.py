"""Why a run of a suite did not pass: the findings of its verdict, or a mishap."""

from ...replay.verdict.findings import Finding, Verdict
from ...traffic.text import clip
from ...traffic.wire import utf8
from .. import policy
from ..result import RunResult
from .attempts import Attempt

_LINES_OF_STDERR = 40
"""Enough for a traceback."""


def problems_of(attempt: Attempt) -> list[Finding]:
    result = attempt.result
    if result is None:
        return [Finding("could not run", attempt.error or "")]
    if result.timed_out:
        message = f"the agent was stopped after {attempt.run.agent.timeout:g} s"
        return [Finding("timeout", message, details=end_of_stderr(result))]
    if has_crashed(result):
        return crash_of(result.verdict, result.exit_code, end_of_stderr(result))
    if result.verdict.findings:
        return list(result.verdict.findings)
    if result.spec.plan.mode.is_offline and result.verdict.doubt:
        return [Finding("could not run", f"no verdict: {result.verdict.doubt}")]
    broken = [rule for rule in result.contract or () if rule.status != "pass"]
    return [Finding("contract", f"{r.name}: {r.status}", details=(r.message,)) for r in broken]


def crash_of(verdict: Verdict, exit_code: int | None, stderr: tuple[str, ...]) -> list[Finding]:
    """Tell that the agent failed, if it did. After a refused call, that only follows."""
    if not exit_code:
        return []
    message = f"the agent exited with {exit_code}"
    follows = policy.has_wrong_call(verdict)
    files = verdict.findings[0].changed_files if verdict.findings and not follows else ()
    return [Finding("crash", message, changed_files=files, details=stderr, follows=follows)]


def has_crashed(result: RunResult) -> bool:
    """Tell whether the agent failed by itself, and not because a call of its was refused."""
    return bool(result.exit_code) and not policy.has_wrong_call(result.verdict)


def end_of_stderr(result: RunResult) -> tuple[str, ...]:
    return last_lines(result.printed.stderr, result)


def last_lines(output: bytes, result: RunResult) -> tuple[str, ...]:
    """Return the end of a program's output, redacted, as it may go into a report."""
    lines = result.session.redact(utf8.decode(output)).strip().splitlines()
    return tuple(clip(line, 200) for line in lines[-_LINES_OF_STDERR:])
