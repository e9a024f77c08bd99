"""A part of the reason `minted`: the IDs that a tool's result hands out, for later calls to name.

A subagent, a background job, a shell session, a process and a new commit each have one. Later
replies get the live one. A recorded `kill 4121` would otherwise end whichever process has that
number now.
"""

import re
from collections.abc import Iterator, Mapping

from ...traffic.wire.edits import Edit
from .explanation import Explanation, Mismatch

_HANDS_OUT_A_JOB = (
    r"background(?: with ID:|[^\n]{0,60}?\(ID:) ([a-z0-9]{6,12})\b",  # Claude Code.
    r"Process running with session ID (\d+)",  # Codex.
    r"background[^\n]{0,40}?\(PID: (\d+)\)",  # Gemini CLI.
)
STARTS_A_JOB = re.compile("|".join(_HANDS_OUT_A_JOB))
_HANDS_OUT = re.compile(
    "|".join(
        [
            *_HANDS_OUT_A_JOB,
            r"agentId: ([0-9a-f]{7,20})\b",  # Claude Code.
            r"/(claude-\d+)/",  # The folder, named for the user, of the output of both.
            r"/tool-results/([a-z0-9]{6,12})\.txt",  # Where it saves a long output.
            r'(?:<task id="|task_id: )(ses_\w{26})\b',  # opencode.
        ]
    )
)
_WORD = re.compile(r"(?:(?<![\w.])|(?<=\\n))(?:claude-\d+|\w{1,64})(?!\w|\.\d)")
_HASH = re.compile(r"[0-9a-f]{7,64}")
_NAMES_A_NUMBER = re.compile(
    r"(?i)(?:\b(?:kill|wait)\b[-\w ]* -?|-p ?|(?:pids?|process|session(?:[_ ]id)?)\W{0,6}|/proc/)\Z"
)
_REACH = 100


class Handles:
    """The handles of one replay. `pending` holds those that the request being judged hands out."""

    def __init__(self) -> None:
        self.live: dict[str, str] = {}
        """The live value of each recorded one."""

    def explain(
        self, mismatch: Mismatch, pending: Mapping[str, str], *, in_result: bool
    ) -> Iterator[Explanation]:
        if in_result:
            for pair, start in _handed_out(mismatch):
                if self._is_new(pair, pending):
                    yield Explanation("minted", "handle", *pair, start, handle=pair)
        if self.live or pending:
            for old, new in mismatch.twins(_WORD, _REACH):
                if self.are_paired(old[0], new[0], pending):
                    pair = (old[0], new[0])
                    yield Explanation("minted", "handle", *pair, old.start(), handle=pair)

    def are_paired(self, old: str, new: str, pending: Mapping[str, str]) -> bool:
        """Tell whether these are a known pair. A commit's hash may be longer or shorter now."""
        known = {**self.live, **pending}
        if known.get(old) == new:
            return True
        if not (_HASH.fullmatch(old) and _HASH.fullmatch(new)):
            return False
        return any(_is_one_hash(old, a) and _is_one_hash(new, b) for a, b in known.items())

    def live_edits(self, text: str) -> Iterator[Edit]:
        """Find the recorded handles in a reply. A short number counts only where it is named."""
        if not any(recorded in text for recorded in self.live):
            return
        for word in _WORD.finditer(text):
            if word[0] in self.live:
                before = text[max(word.start() - 60, 0) : word.start()]
                if (
                    not word[0].isdigit()
                    or _HASH.fullmatch(word[0])
                    or _NAMES_A_NUMBER.search(before)
                ):
                    yield Edit(word.start(), word.end(), self.live[word[0]])

    def _is_new(self, pair: tuple[str, str], pending: Mapping[str, str]) -> bool:
        """Two jobs that swap their IDs are a change, so each value has one partner."""
        known = {**self.live, **pending}
        return pair[0] not in known and pair[1] not in known.values()


def _handed_out(mismatch: Mismatch) -> Iterator[tuple[tuple[str, str], int]]:
    """Find a pair of handles at the mismatch. The words before it may have been passed already."""
    window = max(mismatch.position - _REACH, 0), mismatch.position + _REACH
    for old in _HANDS_OUT.finditer(mismatch.recorded, *window):
        group = old.lastindex or 0
        new = _HANDS_OUT.match(mismatch.actual, old.start() + mismatch.shift)
        if new and new.lastindex == group and mismatch.may_start_at(old.start(group)):
            if old[group] != new[group] and mismatch.is_covered(old.end(group), new.end(group)):
                yield (old[group], new[group]), old.start(group)


def _is_one_hash(a: str, b: str) -> bool:
    return bool(_HASH.fullmatch(b)) and (a.startswith(b) or b.startswith(a))
