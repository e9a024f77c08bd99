"""Lays out where a value came from and where it went, for a terminal."""

import re
from collections.abc import Iterator, Sequence

from ...replay.difference import spell
from ...reports.terminal.layout import fit, width
from ...reports.terminal.style import style
from ...traffic.text import plural, printable
from ...trajectory.blame.askers import Argument, Asker
from ...trajectory.blame.searching import Snippet
from ...trajectory.blame.sightings import Sighting
from ...trajectory.blame.trail import Blame

_WIDTH = 80
_LONGEST_NAME = 24
_INDENT = " " * 4
_SOURCES = {
    "model": "a model",
    "tool": "a tool",
    "user": "the user",
    "application": "the application's own code",
}


def blame_lines(blame: Blame) -> Iterator[str]:
    quoted = f'"{fit(blame.text, _LONGEST_NAME)}"'
    if blame.origin is None:
        yield style(f"{quoted} appears nowhere in this run.")
        return
    source = "a stub, and no real tool" if blame.origin.stubbed else _SOURCES[blame.origin.source]
    yield style(f"{quoted} came from {source}", bold=True)
    yield from _sighting(blame.origin, "red")
    if blame.asked_by:
        yield ""
        yield style("What asked for it", bold=True)
    for asker in blame.asked_by:
        yield from _asker(asker)
    yield ""
    if not blame.hops:
        yield "It went no further."
        return
    yield style(f"{plural(len(blame.hops), 'hop')} after that", bold=True)
    for hop in blame.hops:
        yield from _sighting(hop, "yellow")


def match_lines(title: str, sightings: Sequence[Sighting]) -> Iterator[str]:
    """Yield what `grep` found in one run."""
    yield style(title, bold=True)
    for sighting in sightings:
        yield from _sighting(sighting, "red")


def _sighting(seen: Sighting, colour: str) -> Iterator[str]:
    mark = " [stubbed]" if seen.stubbed else ""
    yield _heading(seen.step, seen.agent, f"{seen.source}{mark}: {seen.where}")
    yield _INDENT + _highlighted(seen.snippet, colour)


def _asker(asker: Asker) -> Iterator[str]:
    yield _heading(asker.step, asker.agent, f"{asker.source}: call of `{asker.name}`")
    for argument in asker.arguments:
        note = f"  {_who_chose(argument)}"
        room = _WIDTH - len(_INDENT) - len(note)
        value = fit(f"{argument.name} = {spell(argument.value)}", room)
        yield _INDENT + value + style(note, dim=bool(argument.origin), bold=not argument.origin)
    if asker.more_arguments:
        yield _INDENT + style(f"and {plural(asker.more_arguments, 'more argument')}", dim=True)


def _who_chose(argument: Argument) -> str:
    if argument.origin is None:
        return f"chosen here by the {argument.chosen_by}"
    return f"from the {argument.chosen_by}, {_step_name(argument.origin.step)}"


def _heading(step: int | None, agent: str | None, what: str) -> str:
    who = f"  {_step_name(step)}  "
    if agent:
        who += f"{fit(agent, _LONGEST_NAME)}  "
    return style(who, "cyan") + style(fit(what, _WIDTH - width(who)))


def _step_name(step: int | None) -> str:
    return "start" if step is None else f"step {step}"


def _highlighted(snippet: Snippet, colour: str) -> str:
    match = fit(_one_line(snippet.match), _WIDTH - len(_INDENT) - 2)
    before, after = _one_line(snippet.before).lstrip(), _one_line(snippet.after).rstrip()
    room = _WIDTH - len(_INDENT) - width(match)
    # The text before the match is reversed while it is cut, so that it loses its start.
    before = fit(before[::-1], max(room // 2, room - width(after)))[::-1]
    after = fit(after, room - width(before))
    return style(before, dim=True) + style(match, colour, bold=True) + style(after, dim=True)


def _one_line(text: str) -> str:
    return printable(re.sub(r"\s+", " ", text))
