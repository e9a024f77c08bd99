"""What changed across a suite, as lines for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from ...traffic.text import clip, printable
from ...trajectory.diff.excerpts import Excerpt
from ...trajectory.review.model import Review
from ..review.outline import Limits, examples, headline, outline
from .layout import with_fillers
from .style import style

_WIDTH = 80
_COLOUR_OF_VERDICT = {"same": "green", "different": "yellow", "unknown": "yellow"}
_SHORT = Limits(behaviour=10, other_changes=4, variants=3, names=2, one_wording=True)
_LONGEST_VALUE = 200


def review_lines(review: Review, *, whole: bool = False) -> Iterator[str]:
    """Yield the report. Unless it is `whole`, long lists and values are cut short."""
    limits = Limits() if whole else _SHORT
    is_bad = review.changed_in_behaviour or review.failed
    colour = "red" if is_bad else _COLOUR_OF_VERDICT[review.verdict]
    yield style(headline(review), colour, bold=True)
    for part in outline(review, limits):
        yield ""
        yield style(part.heading, bold=True)
        for change in part.changes:
            yield from _wrap_coloured([(change.summary, None)], "  ")
            for example in examples(change, limits):
                yield from _wrap_coloured([(example.where, "cyan")], " " * 4)
                if example.excerpt:
                    yield from excerpt_lines(example.excerpt, " " * 6, whole=whole)
        for label, text in part.facts:
            yield from _wrap_coloured([(f"{label}: ", None), (text, "cyan")], "  ")
        if part.rest:
            yield style(f"  {part.rest}", dim=True)


def excerpt_lines(excerpt: Excerpt, indent: str, *, whole: bool = False) -> Iterator[str]:
    """Yield `old → new`, or a text with its `[-old-]{+new+}` words marked as git marks them."""
    old, new = printable(excerpt.old or ""), printable(excerpt.new or "")
    if not whole:
        old, new = clip(old, _LONGEST_VALUE), clip(new, _LONGEST_VALUE)
    if excerpt.is_text:
        parts = [
            (excerpt.before, None),
            (old and f"[-{old}-]", "red"),
            (new and f"{{+{new}+}}", "green"),
            (excerpt.after, None),
        ]
    elif old and new:
        parts = [(old, "red"), (" → ", None), (new, "green")]
    else:
        parts = [(old, "red"), (new, "green")]
    return _wrap_coloured(parts, indent)


def _wrap_coloured(parts: Sequence[tuple[str, str | None]], indent: str) -> Iterator[str]:
    """Wrap the text, and then give each part its colour, which takes no room."""
    parts = [(with_fillers(printable(part)), colour) for part, colour in parts]
    text = "".join(part for part, _ in parts)
    room = _WIDTH - len(indent)
    line_start = 0
    for line in textwrap.wrap(text, room, drop_whitespace=False, break_on_hyphens=False):
        line_end = line_start + len(line)
        coloured = indent
        part_start = 0
        for part, colour in parts:
            if piece := part[max(line_start - part_start, 0) : max(line_end - part_start, 0)]:
                coloured += style(piece.replace("\0", ""), colour)
            part_start += len(part)
        yield coloured
        line_start = line_end
