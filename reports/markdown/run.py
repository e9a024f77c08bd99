"""Write a whole run as Markdown: its totals, a table of its steps, and each step folded away.

Each step is cut to 200 lines of 2,000 characters. GitHub takes up to 1 MiB for a job's step.
"""

from collections.abc import Iterable, Iterator

from ...traffic.text import clip, plural
from ...trajectory import figures
from ...trajectory.model import Call, Totals, Trajectory
from ...trajectory.tree import call_name
from ..steps.lines import ending_lines, heading, step_lines
from .text import block, cell, code

_MOST_LINES = 200
_LONGEST_LINE = 2000
_TABLE_HEAD = (
    "| Step | Agent | Call | Result | Time | Tokens | Cost |",
    "|--:|---|---|---|--:|--:|--:|",
)


def run_markdown(trajectory: Trajectory, title: str) -> str:
    parts = [f"## wiretape run {code(title)}", ", ".join(_totals(trajectory))]
    ending = list(ending_lines(trajectory))
    if ending:
        parts.append(_shortened(ending))
    parts.append("\n".join([*_TABLE_HEAD, *map(_row, trajectory.calls)]))
    parts += map(_details, trajectory.calls)
    return "\n\n".join(parts) + "\n"


def _totals(trajectory: Trajectory) -> Iterator[str]:
    totals = trajectory.totals
    yield plural(len(trajectory.calls), "step")
    yield figures.tool_calls(trajectory)
    yield plural(sum(bool(call.error) for call in trajectory.calls), "error")
    if trajectory.duration is not None:
        yield figures.seconds(trajectory.duration)
    if totals.model_calls or totals.unassigned:
        yield f"tokens: {figures.tokens(totals)}, cost: {code(figures.cost(totals))}"


def _row(call: Call) -> str:
    totals = Totals.of([call])
    cells = [
        str(call.number),
        _short_cell(call.agent),
        _short_cell(call_name(call)),
        _short_cell(("stubbed: " if call.exchange.stubbed else "") + _result(call)),
        figures.seconds(call.duration),
        figures.tokens(totals),
        figures.cost(totals),
    ]
    return f"| {' | '.join(cells)} |"


def _short_cell(text: str | None) -> str:
    if not text:
        return ""
    return cell(clip(text, 60))


def _result(call: Call) -> str:
    """Say in a few words what came of a call."""
    if call.error:
        return f"error: {call.error}"
    if call.turn:
        return call.turn.answered
    reply = call.reply
    if reply and reply.tool_calls:
        return "calls " + ", ".join(each.name for each in reply.tool_calls)
    if reply and reply.text:
        return reply.text
    if call.exchange.response:
        return str(call.exchange.response.status)
    return "no response"


def _details(call: Call) -> str:
    body = _shortened([heading(call), *step_lines(call)])
    return f"<details><summary>Step {call.number}</summary>\n\n{body}\n\n</details>"


def _shortened(lines: Iterable[str]) -> str:
    """Put lines in a block. If they are many, cut the middle: a step's reply is at its end."""
    kept = [clip(line, _LONGEST_LINE) for line in lines]
    more = len(kept) - _MOST_LINES
    if more > 0:
        half = _MOST_LINES // 2
        kept[half:-half] = [f"… {plural(more, 'more line')}"]
    return block(kept)
