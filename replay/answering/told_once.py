"""Know a difference again when a later request of its conversation carries it."""

from collections import Counter
from collections.abc import Hashable, Sequence

from ...traffic.cassette.model import Request
from ...traffic.providers.decode import api_of
from ...traffic.wire.jsontree import value_at
from ..difference import Difference
from ..matching.view import view_of
from ..reasons import conversation, notices
from ..verdict.causes import key_of

_DEPTHS_OF_A_RESULT = (5, 3)
"""As in `$.messages[4].content[1]` and `$.messages[4]`."""


class ToldDifferences:
    """A difference is known by what changed, and in which result. Its place may shift."""

    def __init__(self) -> None:
        self._most = Counter[Hashable]()
        """How often one request had each, at the most."""
        self._keys: dict[Hashable, str] = {}

    def new(
        self, recorded: Request, live: Request, found: Sequence[Difference]
    ) -> list[Difference]:
        return self._sift(recorded, live, found)[0]

    def tell(
        self, recorded: Request, live: Request, found: Sequence[Difference]
    ) -> list[Difference]:
        """Return those that are new, and count them as told."""
        new, counts = self._sift(recorded, live, found)
        self._most |= counts
        return new

    def _sift(
        self, recorded: Request, live: Request, found: Sequence[Difference]
    ) -> tuple[list[Difference], Counter[Hashable]]:
        view, api = view_of(notices.as_compared(recorded, live)), api_of(recorded)
        endpoint = recorded.method, recorded.url.partition("?")[0]
        new, counts = list[Difference](), Counter[Hashable]()
        for each in found:
            items = (value_at(view, each.path[:depth]) for depth in _DEPTHS_OF_A_RESULT)
            call = next(filter(None, (conversation.result_key(item, api) for item in items)), None)
            key = endpoint, call, self._key_of(each)
            counts[key] += 1
            if counts[key] > self._most[key]:
                new.append(each)
        return new, counts

    def _key_of(self, difference: Difference) -> str:
        if not isinstance(difference.recorded, str) or not isinstance(difference.actual, str):
            return key_of(difference)
        texts = difference.path, hash(difference.expected), hash(difference.actual)
        if texts not in self._keys:  # To find the words that changed is slow.
            self._keys[texts] = key_of(difference)
        return self._keys[texts]
