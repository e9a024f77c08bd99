"""A review as Markdown, for a pull request. Recorded text in it is always code."""

import re
from collections.abc import Iterator

from ...traffic.text import clip, first_few
from ...trajectory.review.model import Review, SharedChange
from ..markdown.text import block, code, comment
from .outline import Limits, headline, outline, places, unified_diff

_LIMITS = Limits(variants=5, names=50)
_IN_A_BLOCK = Limits(variants=5, names=3)
_LONGEST_SUMMARY = 400
_PLAIN_WORDS = re.compile(r"[A-Za-z ,']*")


def review_markdown(review: Review, title: str) -> str:
    paragraphs = [f"### wiretape diff {code(title)}", f"**{headline(review)}**"]
    for part in outline(review, _LIMITS):
        paragraphs.append(f"#### {part.heading}")
        paragraphs += ["\n\n".join(_change(change)) for change in part.changes]
        if part.facts:
            paragraphs.append(
                "\n".join(f"- {code(f'{name}: {text}')}" for name, text in part.facts)
            )
        if part.rest:
            paragraphs.append(part.rest)
    return comment(paragraphs)


def _change(change: SharedChange) -> Iterator[str]:
    yield _summary(clip(change.summary, _LONGEST_SUMMARY))
    yield block(unified_diff(change, _IN_A_BLOCK), "diff")
    if len(change.steps) > 1:
        names = first_few(map(code, places(change.steps)), _LIMITS.names)
        yield f"<details><summary>Which ones</summary>\n\n{names}\n\n</details>"


def _summary(summary: str) -> str:
    """Keep a sentence as text, with its names as code, if the rest is only plain words."""
    pieces = summary.split("`")
    if not all(map(_PLAIN_WORDS.fullmatch, pieces[::2])) or not all(pieces[1:-1]):
        return code(summary)
    pieces[1::2] = map(code, pieces[1::2])
    return f"**{''.join(pieces)}**"
