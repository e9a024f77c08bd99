"""What a contract found, as lines for a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...traffic.text import printable
from ...trajectory.contracts.model import RuleResult
from .style import style

_COLOURS = {"pass": "green", "fail": "red", "unknown": "yellow"}
_INDENT = " " * 11


def contract_lines(cassette: Path | str, results: Sequence[RuleResult]) -> Iterator[str]:
    counts = Counter(result.status for result in results)
    words = {"fail": "failed", "unknown": "unknown", "pass": "passed"}
    tally = ", ".join(f"{counts[key]} {word}" for key, word in words.items() if key in counts)
    yield style(f"{cassette}: {tally}", bold=True)
    for result in results:
        title, message = printable(result.name), printable(result.located_message)
        lines = [f"{title}: {message}"]
        if len(_INDENT + lines[0]) > 80:
            lines = [*textwrap.wrap(title, 69), *textwrap.wrap(message, 69)]
        yield f"  {style(result.status.ljust(7), _COLOURS[result.status])}  {lines[0]}"
        yield from (_INDENT + line for line in lines[1:])
