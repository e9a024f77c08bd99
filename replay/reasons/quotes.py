"""A part of the reason `place`: what coding agents tell the model about their machine.

The branch, the shell or the latest commits may differ only under the label that a known client
gives them, and only if each side says what was true on its own machine.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ...traffic.cassette.model import Machine
from .explanation import Explanation, Mismatch

_LONGEST_QUOTE = 4000


@dataclass(frozen=True)
class Quote:
    """One row of the table: how a client writes one fact about the machine in its prompt."""

    fact: str
    """The name of a field of `Machine`."""
    hint: str
    """A literal in every match, which is far cheaper to look for."""
    pattern: str
    """Its group is the value."""
    is_true: Callable[[str, tuple[str, ...]], bool]
    """Tell whether the quoted value agrees with that fact of a machine."""

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.MULTILINE)


def _is_one_of(value: str, facts: tuple[str, ...]) -> bool:
    return value in facts


def _names_the_system(value: str, system: tuple[str, ...]) -> bool:
    name = re.split(r"[ -]", value.lower())[0]
    return name.replace("macos", "darwin") in system


def _is_the_shell(value: str, shell: tuple[str, ...]) -> bool:
    return value in (shell or ("", "unknown", "None", "sh", "bash"))


def _is_the_git_user(line: str, names: tuple[str, ...]) -> bool:
    return line.removeprefix("Git user: ").rstrip("\n") in (names or ("",))


def _are_the_latest_commits(listed: str, commits: tuple[str, ...]) -> bool:
    lines = listed.splitlines()
    if len(lines) > len(commits):
        return False
    for line, commit in zip(lines, commits, strict=False):
        short_hash, _, subject = line.partition(" ")
        if not commit.startswith(short_hash) or subject.strip() != commit.partition(" ")[2].strip():
            return False
    return True


_COMMIT = r"[0-9a-f]{7,40} .*"
_LOG = rf"{_COMMIT}(?:\n{_COMMIT})*"
QUOTES = (
    # Claude Code.
    Quote("commits", "ecent commits", rf"[Rr]ecent commits:?\n({_LOG})", _are_the_latest_commits),
    Quote("branch", "Current branch: ", r"^Current branch: (\S+)$", _is_one_of),
    Quote(
        "git_user", "\nStatus:\n", r"(?<=\n\n)((?:Git user: .+\n\n)?)Status:\n", _is_the_git_user
    ),
    Quote("system", "OS Version: ", r"OS Version: (.+)$", _names_the_system),
    # Claude Code and aider.
    Quote("system", "Platform: ", r"Platform: (\S+)$", _names_the_system),
    Quote("shell", "Shell: ", r"Shell: (?:SHELL=)?(\S*)$", _is_the_shell),
    # Codex.
    Quote("shell", "<shell>", r"<shell>([^<]*)</shell>", _is_the_shell),
    # Gemini CLI.
    Quote("system", "operating system is: ", r"operating system is: (\w+)$", _names_the_system),
    # opencode.
    Quote("system", ", Shell: ", r"OS: (\w+), Shell: ", _names_the_system),
    # mini-swe-agent.
    Quote("system", "<system_information>", r"<system_information>\n(.+)$", _names_the_system),
)


def explain(mismatch: Mismatch, recorded: Machine, live: Machine) -> Iterator[Explanation]:
    """Explain the mismatch if it is in a quoted fact that is true on each side."""
    start = max(mismatch.position - _LONGEST_QUOTE, 0)
    end = mismatch.position + _LONGEST_QUOTE
    for quote in QUOTES:
        if mismatch.recorded.find(quote.hint, start, end) < 0:
            continue
        for old in quote.compiled.finditer(mismatch.recorded, start, end):
            if not mismatch.may_start_at(old.start(1)):
                continue
            new = quote.compiled.match(mismatch.actual, old.start() + mismatch.shift)
            if not new or new.start(1) != old.start(1) + mismatch.shift:
                continue
            was_true = quote.is_true(old[1], getattr(recorded, quote.fact))
            is_true = quote.is_true(new[1], getattr(live, quote.fact))
            if was_true and is_true and mismatch.is_covered(old.end(1), new.end(1)):
                yield Explanation("place", quote.fact, old[1], new[1], old.start(1))


def without_unquoted(machine: Machine, texts: list[str]) -> Machine:
    """Drop the facts that the traffic does not quote, so a cassette tells nothing new."""
    kept: dict[str, tuple[str, ...]] = {quote.fact: () for quote in QUOTES}
    for quote in QUOTES:
        facts = getattr(machine, quote.fact)
        for text in texts:
            if quote.hint not in text:
                continue
            for value in quote.compiled.findall(text):
                if not quote.is_true(value, facts):
                    continue
                shown = facts[: len(value.splitlines())] if quote.fact == "commits" else facts
                kept[quote.fact] = max(kept[quote.fact], shown, key=len)
    return replace(machine, **kept)
