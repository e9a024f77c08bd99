"""Lays out the sums over many cassettes as tables for a terminal."""

from collections.abc import Iterator, Sequence

from ...reports.review.outline import cost, tokens
from ...reports.terminal.layout import fit, room_for, table
from ...reports.terminal.style import style
from ...traffic.text import first_few, plural, printable
from ...trajectory import figures
from ...trajectory.review.stats import Stats, Sums

_MOST_ROWS = 10
_FIGURES = ("errors", "stale", "time", "tokens", "cost")


def stats_lines(stats: Stats, *, whole: bool = False) -> Iterator[str]:
    most = None if whole else _MOST_ROWS
    cassettes = [_row(sums) for sums in stats.cassettes]
    total = _row(stats.total)
    total[0] = f"all {stats.total.cassettes}"
    yield from _table(["cassette", "steps", *_FIGURES], cassettes, most, total)
    if stats.models:
        yield ""
        yield from _table(["model", "calls", *_FIGURES], [_row(s) for s in stats.models], most)
    if stats.tools:
        yield ""
        tools = [_tool_row(sums) for sums in stats.tools]
        yield from _table(["tool", "uses", "errors", "cassettes", "time"], tools, most)
    if notes := list(_notes(stats)):
        yield ""
        yield from (style(note, "yellow") for note in notes)


def _notes(stats: Stats) -> Iterator[str]:
    if unpriced := stats.total.totals.without_cost:
        yield f"The cost of {plural(unpriced, 'model call')} is unknown."
    if stale := [sums.name for sums in stats.cassettes if sums.stale]:
        yield f"Stale steps are in {first_few(stale, 2)}."
        yield "`wiretape update --stale` records them again."
    if stats.cut_off:
        yield f"Cut off, so counted in part: {first_few(stats.cut_off, 2)}."


def _row(sums: Sums) -> list[str]:
    counts = [f"{count:,}" for count in (sums.count, sums.errors, sums.stale)]
    return [sums.name, *counts, _time(sums), tokens(sums.totals), cost(sums.totals)]


def _tool_row(sums: Sums) -> list[str]:
    counts = [f"{count:,}" for count in (sums.count, sums.errors, sums.cassettes)]
    return [sums.name, *counts, _time(sums)]


def _time(sums: Sums) -> str:
    if not sums.untimed:
        return figures.seconds(sums.known_seconds)
    if sums.known_seconds:
        return "≥" + figures.seconds(sums.known_seconds)
    return "unknown"


def _table(
    heads: list[str], rows: Sequence[list[str]], most: int | None, total: list[str] | None = None
) -> list[str]:
    totals = [total] if total and len(rows) > 1 else []
    shown = [heads, *rows[:most], *totals]
    room = max(room_for(shown, 0), 12)
    lines = table([[_end_of(name, room), *cells] for name, *cells in shown], figures=True)
    last = [style(lines.pop(), bold=True)] if totals else []
    if most and len(rows) > most:
        lines.append(style(f"and {len(rows) - most} more; --all prints them", dim=True))
    return lines + last


def _end_of(name: str, room: int) -> str:
    """Keep the end of a long name, because paths differ there."""
    return fit(printable(name)[::-1], room)[::-1]
