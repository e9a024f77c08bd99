"""What another version of Python or Node writes otherwise in a stack trace.

The project's frames and the error itself stay as they are.
"""

import re
from collections.abc import Iterator

from ....traffic.wire.late_regex import late_regex
from ..explanation import Explanation, Mismatch

_KIND = "stack trace"
_REACH = 4000
_FRAME_BODY = r"(?:\n    .*)*+"
_PYTHONS_OWN = r'(?:[^"\n]*/lib/python[\d.]+/(?!site-packages/|dist-packages/)|<frozen )'
_PYTHONS_FRAME = rf'\n  File "{_PYTHONS_OWN}.*{_FRAME_BODY}'
_NODES_FRAME = r"\n *+(?:at )?(?:.* \()?node:[\w/]+:\d+:\d+\)?$"
# pytest writes a frame short, or long: its source, the error, and then its place.
_PLACE = rf"{_PYTHONS_OWN}\S*:\d+"
_SHORT_FRAME = rf"\n{_PLACE}: in .*(?:\n    .*)*+"
_LONG_FRAME = rf"(?<=\n)(?:\n[ >].*)++(?=(?:\nE.*)++\n\n{_PLACE}: )"
_FRAMES = (_PYTHONS_FRAME, _NODES_FRAME, _SHORT_FRAME, _LONG_FRAME, rf"(?<=\n\n){_PLACE}(?=: \w+$)")
_OWN_FRAMES = late_regex("|".join(f"(?:{frame})++" for frame in _FRAMES), re.MULTILINE)
_SOURCE_OF_A_FRAME = late_regex(rf'(?m)^  File ".*", line \d+(?:, in .*)?({_FRAME_BODY})')
_MARKS = late_regex(r" *[~^]+")


def explain(mismatch: Mismatch) -> Iterator[Explanation]:
    for old, new in mismatch.twins(_OWN_FRAMES, _REACH):
        yield Explanation("machine", _KIND, old[0], new[0], old.start())
    window = max(mismatch.position - _REACH, 0), mismatch.position + _REACH
    for old in _SOURCE_OF_A_FRAME.finditer(mismatch.recorded, *window):
        if mismatch.may_start_at(old.start(1)):
            new = re.compile(_FRAME_BODY).match(mismatch.actual, old.start(1) + mismatch.shift)
            # Each may go on with the line break and the indent of the next frame.
            is_near = new and mismatch.position <= old.end() + len("\n  ")
            if new and is_near and _quote_alike(old[1], new[0]):
                yield Explanation("machine", _KIND, old[1], new[0], old.start(1))


def _quote_alike(old: str, new: str) -> bool:
    """From 3.13 on, Python quotes more of a statement, and underlines other parts of it."""
    quoted = (
        [line for line in text.splitlines() if line and not _MARKS.fullmatch(line)]
        for text in (old, new)
    )
    return all(a == b for a, b in zip(*quoted, strict=False))
