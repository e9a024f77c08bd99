"""A replay's verdict, as lines for a terminal."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...replay.verdict.findings import LiveUse, Verdict
from ...traffic.text import plural
from .findings import finding_lines
from .style import line

ONLY_VERDICTS = "only the verdicts of tool results were compared"
_MOST_LIVE_PLACES = 5
_LIVE_WAYS = {
    "passed": ("passed through, live and not checked", "call"),
    "own server": ("answered by the run's own server", "call"),
    "local": ("not HTTP, so live on this machine and not checked", "connection"),
}


def summary_lines(
    verdict: Verdict, cassette: Path, *, has_report_flag: bool = True
) -> Iterator[str]:
    for note in verdict.notes:
        yield line(f"note: {note}")
    for rule in verdict.unused_rules if verdict.served == verdict.recorded else ():
        yield line(f"this rule matched nothing: {rule}", "yellow")
    if verdict.tolerated:
        yield tolerated_line(Counter(each.reason for each in verdict.tolerated))
    if verdict.name == "match":
        yield from _masked_lines(verdict)
    yield from live_lines(verdict)
    if verdict.name == "match":
        yield line(f"trajectory matches {cassette}: {what_was_served(verdict)}", "green")
    elif verdict.name == "unknown":
        yield line(f"no verdict: {verdict.doubt}", "red")
    else:
        headline = f"trajectory mismatch against {cassette}"
        if verdict.findings[0].kind == "outcome":
            headline = f"wrong outcome for {cassette}"
        if verdict.recorded:
            headline += f": {what_was_served(verdict)}"
        yield line(headline, "red")
        yield from finding_lines(
            verdict.findings, has_report_flag=has_report_flag, kept_going=verdict.kept_going
        )


def what_was_served(verdict: Verdict) -> str:
    served = f"{verdict.served} of {plural(verdict.recorded, 'recorded call')} served"
    if verdict.live:
        served += f", {verdict.live.total()} live as listed"
    if verdict.unwatched:
        served += "; not every connection was watched"
    elif not verdict.live:
        served += ", none live"
    if verdict.from_spans:
        served += "; only what the spans held was compared"
    return f"{served}; {ONLY_VERDICTS}" if verdict.results == "verdicts" else served


def tolerated_line(by_reason: Counter[str]) -> str:
    reasons = ", ".join(f"{count} {reason}" for reason, count in by_reason.most_common())
    return line(f"tolerated {plural(by_reason.total(), 'difference')}: {reasons}")


def _masked_lines(verdict: Verdict) -> Iterator[str]:
    """Tell where a change could hide. A key in a URL is expected to differ."""
    paths = [each.path for each in verdict.redacted if not each.path.startswith("query")]
    if paths:
        more = len(set(paths)) - 1
        where = paths[0] + (f" and {plural(more, 'more place')}" if more else "")
        yield line(f"note: a masked secret could not be compared, at {where}")


def live_lines(verdict: Verdict) -> Iterator[str]:
    yield from map(line, live_notes(verdict.live))
    for what in verdict.unwatched:
        yield line(f"not watched: {what}", "yellow")


def all_notes(verdict: Verdict) -> tuple[str, ...]:
    """List what a reader must know beside the findings, for a report that is no terminal."""
    unwatched = [f"not watched: {what}" for what in verdict.unwatched]
    return (*verdict.notes, *live_notes(verdict.live), *unwatched)


def live_notes(uses: Counter[LiveUse]) -> Iterator[str]:
    for way, (words, unit) in _LIVE_WAYS.items():
        places = [use for use in uses if use.way == way]
        most = len(places) if way == "passed" else _MOST_LIVE_PLACES
        for use in places[:most]:
            by_whom = f" by {use.process}" if use.process else ""
            yield f"{words}: {use.where} ({plural(uses[use], unit)}{by_whom})"
        if more := sum(uses[use] for use in places[most:]):
            yield f"{words}: {plural(more, f'more {unit}')}"
