"""Tell a secret from a word that the model made up, or that it was given in plain text.

A test fixture that the model writes has a password, and the agent's tests depend on it. A model
knows no secret that it was not told, so a plain word of its own making is kept.
"""

import re

from .stand_ins import Kind
from .values import is_distinctive

_WORDS = re.compile(r"[A-Za-z]?[a-z]+(?:[ _-]?[A-Z]?[a-z]+)*+[_-]?\d{0,4}!?")
_LONGEST_WORDS = 40
_MOST_KEPT = 5000


class Authorship:
    def __init__(self) -> None:
        self.is_in_model_reply = False
        self.masked_in_replies = 0
        """How many secrets a model brought up by itself. On replay the agent gets stand-ins."""
        self._sent: dict[str, None] = {}
        self._kept_words: set[str] = set()

    def note_sent(self, redacted_text: str) -> None:
        self._sent[redacted_text] = None

    def forget_the_past(self) -> None:
        self._sent.clear()
        if len(self._kept_words) > _MOST_KEPT:
            self._kept_words.clear()  # From then on they are masked, which is the safe side.

    def was_sent(self, value: str) -> bool:
        """Tell whether the value is in an earlier text, where it will be masked too."""
        return is_distinctive(value) and any(value in text for text in self._sent)

    def is_kept_word(self, value: str) -> bool:
        return value in self._kept_words

    def stand_in_kind(self, value: str) -> Kind | None:
        """Choose the kind of stand-in for a value that is new. `None` keeps it as it is."""
        if self.is_in_model_reply and len(value) <= _LONGEST_WORDS and _is_words(value):
            self._kept_words.add(value)
            return None
        if self.was_sent(value):
            return "given"
        if self.is_in_model_reply:
            self.masked_in_replies += 1
        return "secret"


def _is_words(value: str) -> bool:
    """Tell `correct-horse` and `Secret123` from `kTbqRwzXmp`."""
    looks_random = re.search(r"[^aeiouyAEIOUY\W\d_]{6}|[A-Z].?[A-Z].?[A-Z]", value)
    return bool(_WORDS.fullmatch(value)) and not looks_random
