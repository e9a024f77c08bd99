"""Prints a replay's verdict."""

import os
import shlex
import textwrap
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
    "changed": "If a value varies by itself, `wiretape calibrate` proposes a rule for it.",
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
    for rule in verdict.unused_rules if verdict.served == verdict.recorded else ():
        warn(f"this rule matched nothing: {rule}")
    if verdict.bindings:
        counts = Counter(binding.kind.replace("_", " ") for binding in verdict.bindings)
        say(f"re-bound {', '.join(plural(n, f'{kind} value') for kind, n in counts.items())}")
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
        if finding.hint:
            yield textwrap.fill(finding.hint, 80, initial_indent="    ", subsequent_indent="    ")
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
    if difference.summary:
        yield f"    {style(difference.summary)}"
    yield f"    {style(format_path(difference.path), dim=bool(difference.summary))}"
    yield f"      recorded  {style(spell(recorded), 'green')}"
    yield f"      actual    {style(spell(actual), 'red')}"


def _advice(verdict: Verdict, cassette: Path, command: Sequence[str]) -> Iterator[str]:
    words = ["record", str(cassette), "--overwrite"]
    if Redactor(os.environ).command(command) != command or len(shlex.join(command)) > 200:
        command = ["COMMAND"]
    again = ["wiretape", *words, "--", *command] if command else ["wiretape", "serve", *words]
    yield ""
    if (advice := _ADVICE.get(verdict.findings[0].kind)) and not verdict.findings[0].hint:
        yield advice
    yield "If this is a regression, fix the agent. If it is intended, record again:"
    yield f"  {style(shlex.join(again))}"
