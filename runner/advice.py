"""What to tell a user whose cassette does not fit, in the flags of whatever runs their tests."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..traffic.text import plural, printable


@dataclass(frozen=True)
class Flags:
    """How the user asks for each thing."""

    record: str
    accept: str
    update: str
    refresh: str
    rewrite: str
    keep_failed: str
    keep_going: str
    noun: str = "test"


COMMAND_LINE = Flags(
    record="`wiretape update`",
    accept="`wiretape accept`",
    update="`wiretape update`",
    refresh="`wiretape update --stale`",
    rewrite="`wiretape update --from-start`",
    keep_failed="`wiretape record --overwrite`",
    keep_going="--keep-going",
    noun="run",
)


def for_changes(remedies: Sequence[str | None], flags: Flags) -> str:
    """Advise on changed calls or results. `remedies` has one entry for each test that differs."""
    update = f"{flags.update} goes live from the first difference."
    acceptable = remedies.count("accept")
    if not acceptable:
        return f"If the change is intended, {update}" if "update" in remedies else ""
    accept = f"{flags.accept} takes the new prompt or result, with no live call."
    if acceptable < len(remedies):
        accept += f" That fits {acceptable} of these {len(remedies)} {flags.noun}s."
    return f"If the change is intended:\n  {accept}\n  {update}"


def for_a_service(is_about_a_reply: bool) -> str:
    """Advise on a replay of inbound requests, which `record` cannot make again."""
    command = COMMAND_LINE.accept if is_about_a_reply else COMMAND_LINE.update
    return (
        "If this is a regression, fix the service. If it is intended, make this cassette a [[run]] "
        f"in wiretape.toml, and run {command}."
    )


def for_unseen_steps(flags: Flags) -> str:
    return f"Later steps may differ too: {flags.keep_going} lists every difference in one run."


def for_verdicts_only(count: int, noun: str) -> str:
    return f"only the verdicts of tool results were compared, in {plural(count, noun)}"


def for_no_cassette(flags: Flags) -> str:
    return f"Record it with {flags.record}."


def for_no_call(cassette: Path, *, is_named: bool, of_fixture: bool) -> str:
    if is_named:  # Other tests may still need the file.
        return "The test made no call. If that is intended, take `path` out of its options."
    cure = (
        f"If that is intended, delete its cassette:\n  rm {printable(shlex.quote(str(cassette)))}"
    )
    if not of_fixture:
        return f"The test made no call. {cure}"
    return (
        f"This part made no call. {cure}\n"
        "A fixture that makes no call at all must also stop asking for a cassette."
    )


def for_shared_cassette(first: str) -> str:
    return (
        f"{first} shares this cassette, and has passed with it in this run, so it is not "
        "written again. Give tests that make different calls a `path` each."
    )


def for_failed_test(flags: Flags) -> str:
    return f"{flags.keep_failed} saves what a failed {flags.noun} recorded."


def for_spoilt_replay(flags: Flags) -> str:
    """Advise on a live call that cannot use the token or the ID that a replayed reply gave."""
    return f"Record this {flags.noun} anew, with {flags.rewrite}."


def for_stale_steps(counts: Sequence[int], flags: Flags) -> str:
    """`counts` has one entry for each cassette that has any."""
    steps, cassettes = plural(sum(counts), "stale step"), plural(len(counts), "cassette")
    return f"{steps} replayed from {cassettes}: {flags.refresh} asks the model again"


def for_reused(reused: int, paid: int, loosely: int) -> str:
    despite = f" ({loosely} despite another time, folder, ID or the like)" if loosely else ""
    return f"{plural(reused, 'model answer')} reused{despite}, {paid} paid for"
