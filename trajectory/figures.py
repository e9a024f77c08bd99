"""Times, counts and costs as people read them. A sum that lacks a part says so with `≥`."""

from ..traffic.text import plural
from .model import Totals, Trajectory


def seconds(duration: float | None) -> str:
    if duration is None:
        return ""
    if duration < 0.9995:
        return f"{duration * 1000:.0f} ms"
    if duration < 100:
        return f"{duration:.1f} s"
    return f"{duration / 60:.1f} min"


def tokens(totals: Totals) -> str:
    if not (totals.model_calls or totals.unassigned):
        return ""
    if totals.without_usage == totals.model_calls:
        return "?"
    text = _short_count(totals.tokens)
    return f"≥{text}" if totals.without_usage or totals.unassigned else text


def dollars(cost: float) -> str:
    if 0 < cost < 0.00001:
        return "<$0.00001"
    if cost < 0.01:
        return f"${cost:.5f}"
    if cost < 1:
        return f"${cost:.4f}"
    return f"${cost:.2f}"


def cost(totals: Totals) -> str:
    if not (totals.model_calls or totals.unassigned):
        return ""
    if totals.without_cost == totals.model_calls:
        return "?"
    text = dollars(totals.cost)
    if totals.without_cost or totals.unassigned:
        return "≥" + text.replace("<$0.00001", "$0")
    return text


def tool_calls(trajectory: Trajectory) -> str:
    counted = plural(len(trajectory.tools), "tool call")
    if trajectory.shows_every_tool_call:
        return counted
    if trajectory.tools:
        return f"at least {counted}"
    return "tool calls unknown"


def _short_count(count: int) -> str:
    if count < 100_000:
        return f"{count:,}"
    if count < 10_000_000:
        return f"{count / 1e3:.0f}k"
    return f"{count / 1e6:.0f}M"
