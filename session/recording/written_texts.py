"""Tell whether a recording's journal holds a value that has since turned out to be a secret."""

from collections.abc import Iterator, Sequence

from ...traffic.cassette.model import Event, Exchange, Header
from ...traffic.cassette.texts import Texts
from ...traffic.wire import deltas
from ...traffic.wire.base64text import find_encoded


class WrittenTexts:
    """Read what has been written only when asked. Most runs never ask, and so pay nothing."""

    def __init__(self) -> None:
        self._unread: list[Exchange | Event | Header] = []
        self._texts = Texts()
        self._read: list[str] = []

    def add(self, item: Exchange | Event | Header) -> None:
        self._unread.append(item)

    def hold_any(self, values: Sequence[str]) -> bool:
        for item in self._unread:
            self._texts.add_item(item)
            if isinstance(item, Exchange):
                self._texts.found.update(beyond_the_texts(item))
        self._unread.clear()
        new, self._texts.found = self._texts.found, set()
        self._read.append("\n".join(form for text in new for form in _forms(text)))
        return any(value in text for text in self._read for value in values)


def beyond_the_texts(exchange: Exchange) -> Iterator[str]:
    """Yield what `Texts` leaves out: the labels, and the text in binary bodies."""
    yield from filter(None, (exchange.error, exchange.agent, exchange.parent))
    for message in filter(None, (exchange.request, exchange.response)):
        if isinstance(message.body, bytes) and b"\0" in message.body:
            yield deltas.text_of(message.body)


def _forms(text: str) -> Iterator[str]:
    """Yield the text, and what it holds in a stream's deltas and in base64."""
    for whole in (text, *deltas.joined_deltas(text)):
        yield whole
        yield from (encoded.text for encoded in find_encoded(whole))
