"""Finds the answer that one recording holds for a model call, in a run that has gone live."""

from ..replay.rewriting.reuse import Reusable
from ..traffic.cassette.model import Request
from .playback import Playback


class KeptAnswers:
    def __init__(self, playback: Playback) -> None:
        self.playback = playback
        self._reusable = Reusable(playback.replayer.cassette.exchanges)

    def claim(self, request: Request) -> int | None:
        """Use up the exchange whose answer it keeps. One that a retry had to follow is passed."""
        replayer = self.playback.replayer
        while (index := replayer.claim(request)) is not None:
            if index not in self._reusable:
                continue
            # With this run's values in it, the answer would be one that no model gave.
            if not replayer.would_rewrite(index) and not self.is_about_another_time(index):
                return index
        return None

    def is_about_another_time(self, index: int) -> bool:
        return self._reusable.quotes_a_time(index, self.playback.replayer.moved_times)
