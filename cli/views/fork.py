"""Prints what a fork is about to do, and what came of it."""

from ...replay.answering.stubs import unused_stubs_note
from ...replay.rewriting.fork import Fork
from ...reports.terminal.verdict import live_lines
from ...runner.result import RunResult
from ...traffic.text import plural
from .. import terminal
from .recording import print_contract, print_passed_hosts
from .replay import print_findings

_LIVE = {
    "all": "every call goes LIVE, with its side effects and its cost",
    "llm": "model calls go LIVE; tools answer from the cassette, and then from a [[stub]]",
    "none": "the recording answers on, and nothing goes live",
}


def announcement(fork: Fork) -> str:
    step, then = fork.at + 1, _LIVE[fork.live]
    before = ""
    if fork.at == 1:
        before = "step 1 is replayed; "
    elif fork.at > 1:
        before = f"steps 1 to {fork.at} are replayed; "
    if fork.fault and fork.times > 1:
        return f"{before}step {step} gets a {fork.fault} {fork.times} times; after that {then}"
    if fork.fault:
        return f"{before}step {step} gets a {fork.fault}; after that {then}"
    if fork.answers_at:
        return f"{before}step {step} gets its patched reply; after that {then}"
    return f"{before}from step {step} {then}"


def print_fork(result: RunResult) -> None:
    plan, verdict, session = result.spec.plan, result.verdict, result.session
    assert plan.fork and plan.forked_from
    print_passed_hosts(plan.settings.passed)
    none = "no other" if verdict.live else "none"
    went = "was seen to go" if verdict.unwatched and not session.live else "went"
    terminal.say(
        f"{plural(verdict.served, 'call')} replayed, {session.live.total() or none} {went} live"
    )
    for each in live_lines(verdict):
        terminal.detail(each)
    for where, count in session.live.items():
        times = f" ({count} times)" if count > 1 else ""
        terminal.say(f"  live: {where}{times}")
    if count := session.cassette.stubbed_steps:
        terminal.say(f"{plural(count, 'call')} answered by a stub")
    unused = (name for name in map(str, plan.settings.stubs) if name not in session.stubs_used)
    if plan.live == "llm" and (note := unused_stubs_note(unused)):
        terminal.warn(note)
    if verdict.findings:
        print_findings(verdict, plan.forked_from)
    print_contract(result)
    if session.saved:
        count = plural(len(session.cassette.exchanges), "exchange")
        terminal.say(f"recorded {count} to {plan.path}")
    elif not session.why_not_saved:
        step = plan.fork.at + 1
        terminal.warn(f"the agent did not get to step {step}: {plan.path} was not written")
