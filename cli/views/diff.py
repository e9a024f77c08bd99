"""Lays out the difference between two runs for a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...replay.difference import Difference, spell
from ...replay.verdict.findings import sides
from ...reports.terminal.layout import paragraphs
from ...reports.terminal.review import excerpt_lines
from ...reports.terminal.style import style
from ...traffic.cassette import local
from ...traffic.text import clip, plural, printable
from ...traffic.wire.jsontree import format_path
from ...trajectory.diff.excerpts import excerpts_of
from ...trajectory.diff.model import Diff, Divergence, Measure
from ...trajectory.diff.pair import Pair
from ...trajectory.model import Call

_MOST_STEPS = 20
_MOST_DIFFERENCES = 6
_MOST_IN_HEADLINE = 3
_COLOURS = {"added": "green", "removed": "red"}


def diff_lines(diff: Diff, a: Path, b: Path, *, whole: bool = False) -> Iterator[str]:
    for name, path in (("a", a), ("b", b)):
        line = f"{style(name.upper(), bold=True)}  {printable(str(path))}"
        if name in diff.partial:
            line += style("  (partial: the recording was cut off)", "yellow")
        yield line
    yield ""
    yield from _headline(diff)
    for name, count in diff.stale.items():
        if count:
            steps = plural(count, "stale step")
            yield style(
                f"{name.upper()} has {steps}: the model has not seen those requests.", "yellow"
            )
    for name, count in diff.stubbed.items():
        if count:
            steps = plural(count, "stubbed step")
            yield style(f"{name.upper()} has {steps}: no real tool gave those answers.", "yellow")
    changes = diff.changes
    most = None if whole else _MOST_DIFFERENCES
    for pair in changes if whole else changes[:_MOST_STEPS]:
        yield ""
        yield from _step(pair, most)
    if not whole and (more := len(changes) - _MOST_STEPS) > 0:
        yield ""
        yield f"  and {plural(more, 'more step')}; --all prints them"
    if diff.run:
        yield ""
        yield f"  {style('changed', 'yellow', bold=True)}  {style('the run', bold=True)}"
        yield from _differences("", diff.run, most)
    yield ""
    yield style(f"{'A':>22}{'B':>12}", dim=True)
    yield from map(_measure, diff.measures)


def _headline(diff: Diff) -> Iterator[str]:
    if first := diff.first_divergence:
        counts = Counter(pair.kind for pair in diff.pairs)
        yield style(f"First divergence: {_where(first)}", "red", bold=True)
        yield "Steps: " + ", ".join(f"{n} {kind}" for kind, n in sorted(counts.items()))
        yield from _behaviour(diff.first_behaviour_divergence)
    elif diff.run:
        yield style("The steps are the same, but the runs differ.", "red", bold=True)
    elif diff.partial:
        yield style("No verdict: no difference as far as the recordings go.", "yellow", bold=True)
    else:
        yield style(f"No difference in {plural(len(diff.pairs), 'step')}.", "green", bold=True)


def _behaviour(divergence: Divergence | None) -> Iterator[str]:
    yield ""
    if divergence is None:
        yield "Tool calls, their results and the outcome are the same."
        return
    where = _where(divergence.pair) if divergence.pair else "the end of the run"
    yield style(f"First divergence in behaviour: {where}", "red", bold=True)
    for change in divergence.changes[:_MOST_IN_HEADLINE]:
        yield from (f"  {line}" for line in paragraphs(change.summary, 78))
        for excerpt in excerpts_of(change)[:1]:
            yield from excerpt_lines(excerpt, " " * 4)


def _where(pair: Pair) -> str:
    if pair.a and pair.b and pair.a.number == pair.b.number:
        return f"step {pair.a.number}"
    named = [f"{call.number} of {name}" for name, call in (("A", pair.a), ("B", pair.b)) if call]
    return f"step {', '.join(named)}"


def _step(pair: Pair, most: int | None) -> Iterator[str]:
    kind = style(pair.kind.ljust(7), _COLOURS.get(pair.kind, "yellow"), bold=True)
    title = clip(printable(f"{_where(pair)}  {_title(pair.call)}"), 69)
    yield f"  {kind}  {style(title, bold=True)}"
    for name, call in (("A", pair.a), ("B", pair.b)):
        if call and call.exchange.stubbed:
            yield style(f"    [stubbed] in {name}", "yellow")
    if pair.a is None or pair.b is None:
        step = pair.call.step
        for call in (step.tool_calls if step else ())[:most]:
            yield clip(printable(f"    calls {call.name} {spell(call.arguments)}"), 80)
        if pair.call.error:
            yield style(clip(printable(f"    error: {pair.call.error}"), 80), "red")
    yield from _differences("request ", pair.request, most)
    yield from _differences("response ", pair.reply, most)


def _title(call: Call) -> str:
    request, step = call.exchange.request, call.step
    if step and call.kind == "model":
        return "  ".join(filter(None, (call.requested_model or step.api, call.agent)))
    if step:
        names = [each.name for message in step.prompt.messages for each in message.tool_calls]
        return " ".join(["MCP", step.prompt.operation or request.method, *names])
    name = local.tool_name(request)
    return f"{request.method} {request.url}" if name is None else f"tool {name}"


def _differences(label: str, found: Sequence[Difference], most: int | None) -> Iterator[str]:
    for difference in found[:most]:
        yield from (f"    {line}" for line in textwrap.wrap(difference.summary or "", 76))
        path = printable(label + format_path(difference.path).removeprefix("reply."))
        for line in textwrap.wrap(path, 76):
            yield f"    {style(line, dim=bool(difference.summary))}"
        for name, side, colour in zip("AB", sides(difference), ("red", "green"), strict=True):
            for n, line in enumerate(paragraphs(spell(side), 72)):
                yield f"      {' ' if n else name}  {style(line, colour)}"
    if most and (more := len(found) - most) > 0:
        yield f"    and {plural(more, 'more difference')}; --all prints them"


def _measure(measure: Measure) -> str:
    form = {"cost": "${:.6f}", "duration": "{:.2f} s"}.get(measure.name, "{:,}")
    a, b = measure.a, measure.b
    old, new = ("unknown" if n is None else form.format(n) for n in (a, b))
    change = ""
    if a is not None and b is not None and old != new:
        change = ("+" if b > a else "-") + form.format(abs(b - a))
    return f"  {measure.name:<8}{old:>12}{new:>12}{change:>13}".rstrip()
