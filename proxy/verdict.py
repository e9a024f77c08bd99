"""Prints a replay's verdict."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..replay.findings import Finding, Kind, Verdict, sides, spell
from ..replay.matching.compare import Difference
from ..replay.redaction.redactor import Redactor
from ..replay.text import clip, plural
from ..replay.wire.jsontree import format_path
from .terminal import detail, say, style, warn

_MOST_FINDINGS = 5
_MOST_DIFFERENCES = 6

_ADVICE: dict[Kind, str] = {
    "missing": "If the agent may leave calls out, pass --allow-unused.",
    "out_of_order": "If the order of calls does not matter, pass --order any.",
}


def headline(finding: Finding) -> str:
    step = f"step {finding.step}" if finding.step else "a new call"
    return f"{step}, {finding.method} {clip(finding.url, 200)}"


def print_verdict(
    verdict: Verdict, cassette: Path, command: Sequence[str], exit_code: int | None
) -> None:
    for note in verdict.notes:
        say(f"note: {note}")
    served = f"{verdict.served} of {plural(verdict.recorded, 'recorded call')} served, none live"
    if verdict.name == "match":
        say(f"trajectory matches {cassette}: {served}", "green")
        if exit_code:
            warn(f"the agent itself exited with {exit_code}")
    elif verdict.name == "unknown":
        say(f"no verdict: {verdict.doubt}", "red")
    else:
        say(f"trajectory mismatch against {cassette}: {served}", "red")
        detail("\n".join([*_findings(verdict.findings), *_advice(verdict, cassette, command)]))


def _findings(findings: Sequence[Finding]) -> Iterator[str]:
    shown = [finding for finding in findings if not finding.follows][:_MOST_FINDINGS]
    for finding in shown:
        repeats = f" (asked {finding.count} times)" if finding.count > 1 else ""
        yield ""
        yield f"  {style(finding.kind, 'red', bold=True)}  {style(headline(finding), bold=True)}"
        if not finding.differences or repeats:
            yield f"    {style(f'It {finding.message}{repeats}.')}"
        for difference in finding.differences[:_MOST_DIFFERENCES]:
            yield from difference_lines(difference)
        if (more := len(finding.differences) - _MOST_DIFFERENCES) > 0:
            yield f"    and {plural(more, 'more difference')}"
    if folded := findings[len(shown) :]:
        kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(f.kind for f in folded).items())
        which = "Following from this" if all(f.follows for f in folded) else "Not shown"
        yield ""
        yield "  " + style(f"{which}: {kinds}. --report FILE lists all.", dim=True)


def difference_lines(difference: Difference) -> Iterator[str]:
    recorded, actual = sides(difference)
    yield f"    {style(format_path(difference.path))}"
    yield f"      recorded  {style(spell(recorded), 'green')}"
    yield f"      actual    {style(spell(actual), 'red')}"


def _advice(verdict: Verdict, cassette: Path, command: Sequence[str]) -> Iterator[str]:
    words = ["record", str(cassette), "--overwrite"]
    safe = Redactor(os.environ).command(command)
    again = ["wiretape", *words, "--", *safe] if command else ["wiretape", "serve", *words]
    yield ""
    if advice := _ADVICE.get(verdict.findings[0].kind):
        yield advice
    yield "If this is a regression, fix the agent. If it is intended, record again:"
    yield f"  {style(clip(shlex.join(again), 300))}"
