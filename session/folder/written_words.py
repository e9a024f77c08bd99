"""Tell whether a segment may hold a value that has since turned out to be a secret.

It keeps the distinct words and not the texts, as most of a service's traffic is repeated.
"""

from collections.abc import Iterable

from ...traffic.redaction.secrets import words_of
from ...traffic.wire import deltas, utf8
from ...traffic.wire.base64text import find_encoded

_MOST_REMEMBERED = 10_000


class WrittenWords:
    def __init__(self) -> None:
        self._words = bytearray()
        self._recent: set[str] = set()

    def __len__(self) -> int:
        """Return its size in bytes."""
        return len(self._words)

    def add(self, texts: Iterable[str]) -> None:
        """Add them, and what they hold in a stream's deltas and in base64."""
        whole = " ".join(form for text in texts for form in (text, *deltas.joined_deltas(text)))
        new = set(words_of(whole)) - self._recent
        if len(self._recent) > _MOST_REMEMBERED:
            self._recent.clear()
        self._recent |= new
        words = " ".join(new)
        decoded = [encoded.text for encoded in find_encoded(words)]
        self._words += utf8.encode(" ".join([words, *decoded, ""]))

    def stop(self) -> None:
        """Free what only another text would need."""
        self._recent = set()

    def may_hold(self, value: str) -> bool:
        return all(utf8.encode(word) in self._words for word in words_of(value))
