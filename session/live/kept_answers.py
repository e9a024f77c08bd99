"""Finds the answer that one recording holds for a model call, in a run that has gone live.

It is served, and stored, as a replay serves it: with this run's folders and IDs. The new cassette's
requests and header have those too, and a later replay could not move any others.
"""

from ...replay.matching.jsonrpc import Piece
from ...replay.rewriting.reuse import Reusable
from ...traffic.cassette.model import Request
from ...traffic.wire import utf8
from ..playing.playback import Playback


class KeptAnswers:
    def __init__(self, playback: Playback) -> None:
        self.playback = playback
        self._reusable = Reusable(playback.replayer.cassette.exchanges)

    def claim(self, request: Request) -> int | None:
        """Use up the exchange whose answer it keeps. One that a retry had to follow is passed."""
        replayer = self.playback.replayer
        while (index := replayer.claim(request)) is not None:
            if index in self._reusable and not self.is_about_another_time(index):
                return index
        return None

    def is_loose(self, index: int) -> bool:
        """Tell whether its request or its answer is not quite the recorded one."""
        replayer = self.playback.replayer
        return replayer.has_tolerated(index) or replayer.would_rewrite(index)

    def is_about_another_time(self, index: int) -> bool:
        replayer = self.playback.replayer

        def as_served(text: str) -> str:
            return utf8.decode(replayer.piece(Piece(utf8.encode(text), None), index))

        return self._reusable.is_about_another_time(index, replayer.moved_times, as_served)
