"""What a review tells, in every format. Recorded text in it is not yet escaped."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...traffic.text import clip, first_few, plural
from ...trajectory import figures
from ...trajectory.diff.excerpts import Excerpt
from ...trajectory.model import Totals
from ...trajectory.review.model import Review, SharedChange

_LONGEST_VALUE = 400


@dataclass(frozen=True)
class Limits:
    """How many of each thing a format has room for. `None` is all of them."""

    behaviour: int | None = None
    other_changes: int | None = None
    variants: int | None = None
    names: int | None = None
    one_wording: bool = False
    """Whether one example stands for all the replies that were reworded."""


@dataclass(frozen=True)
class Part:
    heading: str
    changes: Sequence[SharedChange] = ()
    facts: Sequence[tuple[str, str]] = ()
    """Each is a label and its text."""
    rest: str = ""
    """Says how many were left out."""


@dataclass(frozen=True)
class Example:
    """What stands under a change: some of its cassettes, or its values, or both."""

    where: str = ""
    steps: Mapping[str, int | None] = field(default_factory=dict[str, int | None])
    excerpt: Excerpt | None = None


def headline(review: Review) -> str:
    compared = plural(len(review.changed) + len(review.unchanged), "cassette")
    if review.verdict == "same":
        return f"No difference in {compared}."
    if review.verdict == "unknown":
        return f"No verdict: no difference in {compared}, as far as the recordings go."

    parts: list[str] = []
    if review.failed:
        parts.append(f"{plural(len(review.failed), 'run')} failed")
    if review.changed:
        none = "none of those" if review.failed else "none"
        in_behaviour = len(review.changed_in_behaviour) or none
        if review.failed:  # A failed run counts, though its file may be as it was.
            compared = plural(len(review.changed) + len(review.unchanged), "run")
        parts.append(f"{len(review.changed)} of {compared} changed, {in_behaviour} in behaviour")
    elif review.unchanged:
        parts.append(f"{'no' if parts else 'No'} difference in {compared}")
    others = {"added": review.added, "removed": review.removed, "renamed": review.renamed}
    for word, names in others.items():
        if names and parts:
            parts.append(f"{len(names)} {word}")
        elif names:
            parts.append(f"{plural(len(names), 'cassette')} {word}")
    return "; ".join(parts) + "."


def outline(review: Review, limits: Limits) -> list[Part]:
    parts = [
        _changes("Behaviour", review.section("behaviour"), limits.behaviour),
        _cassettes(review, limits.names),
        _cost(review, limits.variants),
        _changes("What the model is told", review.section("instructions"), limits.other_changes),
        _changes("Wording", review.section("wording"), limits.other_changes),
    ]
    return [part for part in parts if part.changes or part.facts]


def examples(change: SharedChange, limits: Limits) -> Iterator[Example]:
    is_alike = change.is_alike_everywhere
    if change.kind == "wording" and limits.one_wording and not is_alike:
        first = change.variants[0]
        where = f"in {len(change.steps)} cassettes, such as {places(first.steps)[0]}"
        yield Example(where, first.steps, first.excerpt)
        return
    shown = change.variants[: limits.variants]
    more = len(change.variants) - len(shown)
    if is_alike or more:
        yield Example(who(change.steps, limits.names), change.steps)
    for variant in shown:
        if not is_alike:
            yield Example(who(variant.steps, limits.names), variant.steps, variant.excerpt)
        elif variant.excerpt:
            yield Example(excerpt=variant.excerpt)
    if more:
        yield Example(f"and {more} more")


def unified_diff(change: SharedChange, limits: Limits) -> Iterator[str]:
    """Yield a `-` line and a `+` line for each example, under a `#` line that says where."""
    for example in examples(change, limits):
        if example.where:
            yield f"# {example.where}"
        if excerpt := example.excerpt:
            for sign, value in (("-", excerpt.old), ("+", excerpt.new)):
                if value is not None:
                    yield f"{sign} {excerpt.before}{clip(value, _LONGEST_VALUE)}{excerpt.after}"


def places(steps: Mapping[str, int | None]) -> list[str]:
    return [name if step is None else f"{name}, step {step}" for name, step in steps.items()]


def who(steps: Mapping[str, int | None], most: int | None) -> str:
    """Say which cassettes have a change."""
    if len(steps) == 1:
        return f"in {places(steps)[0]}"
    return f"in {len(steps)} cassettes: {first_few(steps, most)}"


def tokens(totals: Totals) -> str:
    return figures.tokens(totals).replace("?", "unknown") or "0"


def cost(totals: Totals) -> str:
    return figures.cost(totals).replace("?", "unknown") or "$0"


def _changes(heading: str, changes: list[SharedChange], most: int | None) -> Part:
    if most is None or len(changes) <= most:
        return Part(heading, changes)
    more = plural(len(changes) - most, "more change")
    return Part(heading, changes[:most], rest=f"and {more}; `wiretape diff --all` prints every one")


def _cassettes(review: Review, most: int | None) -> Part:
    lists = {
        "failed": list(review.failed),
        "added": review.added,
        "removed": review.removed,
        "renamed": [f"{old} → {new}" for old, new in review.renamed.items()],
        "cut off": review.cut_off,
        "stale": [f"{name} ({plural(count, 'step')})" for name, count in review.stale.items()],
        "stubbed": [f"{name} ({plural(n, 'step')})" for name, n in review.stubbed.items()],
    }
    facts = [(label, first_few(names, most)) for label, names in lists.items() if names]
    return Part("Cassettes", facts=facts)


def _cost(review: Review, most: int | None) -> Part:
    facts = list(_totals(review.before, review.after)) if review.has_cost_changes else []
    if review.failed:
        facts.append(("failed runs", _used_by(list(review.failed.values()))))
    shown = review.cost_changes[:most]
    for change in shown:
        before, after = change.before, change.after
        text = f"{tokens(before)} → {tokens(after)} tokens"
        if before.cost and not before.without_cost and not after.without_cost:
            text = f"{cost(before)} → {cost(after)}"
        facts.append((change.name, f"{text} ({change.growth or 0:+.0%})"))
    more = len(review.cost_changes) - len(shown)
    return Part("Cost", facts=facts, rest=f"and {more} more" if more else "")


def _used_by(runs: list[Totals | None]) -> str:
    known = [each for each in runs if each is not None]
    totals = sum(known, Totals())
    calls = plural(totals.model_calls, "model call")
    parts = [f"{calls}, {tokens(totals)} tokens, {cost(totals)}"] if known else []
    if unknown := len(runs) - len(known):
        parts.append(f"unknown for {plural(unknown, 'run')}, which no figure here counts")
    return "; ".join(parts)


def _totals(before: Totals, after: Totals) -> Iterator[tuple[str, str]]:
    growth = _growth(before.model_calls, after.model_calls)
    yield "model calls", f"{before.model_calls:,} → {after.model_calls:,}{growth}"
    lacks_usage = before.without_usage or after.without_usage
    growth = "" if lacks_usage else _growth(before.tokens, after.tokens)
    yield "tokens", f"{tokens(before)} → {tokens(after)}{growth}"
    lacks_cost = before.without_cost or after.without_cost
    growth = "" if lacks_cost else _growth(before.cost, after.cost)
    yield "cost", f"{cost(before)} → {cost(after)}{growth}"


def _growth(before: float, after: float) -> str:
    if not before or before == after:
        return ""
    return f" ({after / before - 1:+.1%})"
