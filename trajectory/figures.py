"""Times, counts and costs as people read them. A sum that lacks a part says so with `≥`."""

from .model import Totals


def seconds(duration: float | None) -> str:
    if duration is None:
        return ""
    if duration < 0.9995:
        return f"{duration * 1000:.0f} ms"
    return f"{duration:.1f} s" if duration < 100 else f"{duration / 60:.1f} min"


def tokens(totals: Totals) -> str:
    if not totals.model_calls:
        return ""
    if totals.without_usage == totals.model_calls:
        return "?"
    count = totals.tokens
    text = (
        f"{count:,}"
        if count < 1e5
        else f"{count / 1e3:.0f}k"
        if count < 1e7
        else f"{count / 1e6:.0f}M"
    )
    return "≥" * bool(totals.without_usage) + text


def dollars(cost: float) -> str:
    if 0 < cost < 0.00001:
        return "<$0.00001"
    return f"${cost:.5f}" if cost < 0.01 else f"${cost:.4f}" if cost < 1 else f"${cost:.2f}"


def cost(totals: Totals) -> str:
    if not totals.model_calls:
        return ""
    if totals.without_cost == totals.model_calls:
        return "?"
    text = dollars(totals.cost)
    return "≥" + text.replace("<$0.00001", "$0") if totals.without_cost else text
