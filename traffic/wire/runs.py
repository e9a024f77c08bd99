"""Find the long runs of certain characters in a text, many times faster than a pattern does."""

from collections.abc import Iterator


class Alphabet:
    def __init__(self, characters: str) -> None:
        """They are ASCII, but not `?`, which stands for all that is not."""
        self._marks = bytes(ord("x" if chr(n) in characters else " ") for n in range(256))

    def runs(self, text: str, shortest: int) -> Iterator[tuple[int, int]]:
        """Yield where each run of at least that length starts and ends."""
        if len(text) < shortest:
            return
        marks = text.encode("ascii", "replace").translate(self._marks) + b" "
        end = 0
        while (start := marks.find(b"x" * shortest, end)) >= 0:
            end = marks.find(b" ", start)
            yield start, end
