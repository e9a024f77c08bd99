"""Remember the secrets that a run uses, so that each is masked wherever it turns up."""

import base64
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import cast
from urllib.parse import quote, quote_plus, unquote

from ..wire import utf8
from ..wire.edits import Edit, occurrences
from . import names, stand_ins
from .shapes import find_keys
from .stand_ins import PLACEHOLDER, Kind
from .values import decoded, is_distinctive, looks_secret

DUMMY_KEY = "wiretape-dummy-key"
"""What replay gives an agent for a key that is not set."""

_MANY_SPELLINGS = 200
_KEY_LENGTH = 8
_LONGEST_INDEXED = 100_000
_MOST_REMEMBERED = 5000
"""How many secrets a service's recorder goes on knowing. Each of its users may bring one."""


class Secrets:
    def __init__(self, environment: Mapping[str, str], *, live: bool = False) -> None:
        """Set `live` for a replay, whose secrets must not be taken for those of its cassette."""
        self._live = live
        self._stand_ins: dict[str, str] = {}
        """The stand-in of each secret."""
        self._values: dict[str, str] = {}
        """The secret of each stand-in."""
        self._counts = Counter[str]()
        """The highest number given so far, by kind of stand-in."""
        self._spellings: dict[str, str] = {}
        """The secret of each spelling: plain, or escaped for JSON or for a URL."""
        self._by_key: dict[str, list[str]] = {}
        """The spellings, by `_key_of` them."""
        self._variables: dict[str, list[str]] = {}
        """The names of the environment variables that hold each secret."""
        self._from_environment: set[str] = set()
        self._seen: set[str] = set()
        for name, value in environment.items():
            self._add_variable(name, value.strip())

    def __len__(self) -> int:
        return len(self._spellings)

    @property
    def variables_seen(self) -> tuple[str, ...]:
        """List the environment variables whose values were in the traffic."""
        return tuple(sorted(n for value in self._seen for n in self._variables.get(value, ())))

    def since(self, known: int) -> list[str]:
        """List the spellings that were learned after there were `known` of them."""
        return list(islice(reversed(self._spellings), len(self) - known))

    def knows(self, value: str) -> bool:
        return value in self._stand_ins or value in self._spellings or value in self._variables

    def learn(self, value: str, kind: Kind = "credential", *, spreads: bool = True) -> str:
        """Return the secret's stand-in. `kind` counts only if it has none yet.

        A value that `spreads` is masked wherever else it occurs.
        """
        value = self._spellings.get(value, value)
        if value not in self._stand_ins:
            if self._live:
                kind = "live"
            elif value in self._from_environment:
                kind = "credential"
            self._counts[kind] = stand_ins.next_number(kind, self._counts[kind], value)
            self.add(value, stand_ins.make(kind, self._counts[kind], value), spreads=spreads)
        self._stand_ins[value] = self._stand_ins.pop(value)  # The last used is the last forgotten.
        return self._stand_ins[value]

    def spelled_by(self, spelling: str) -> tuple[str, str]:
        """Return the secret that has this spelling, and its stand-in."""
        return self._spellings[spelling], self.learn(spelling, "secret")

    def forget_the_oldest(self) -> None:
        """Forget those that were not seen for longest. No number is ever given again."""
        oldest = islice(self._stand_ins, max(len(self._stand_ins) - _MOST_REMEMBERED, 0))
        forgotten = set(oldest) - self._from_environment
        if not forgotten:
            return
        for value in forgotten:
            self._values.pop(self._stand_ins.pop(value), None)
        self._seen -= forgotten
        for spelling in [each for each, value in self._spellings.items() if value in forgotten]:
            del self._spellings[spelling]
            key = _key_of(spelling)
            self._by_key[key].remove(spelling)
            if not self._by_key[key]:
                del self._by_key[key]

    def learn_encoded(self, value: str) -> str:
        """Return a stand-in in base64, for a value that the agent will decode."""
        if value not in self._stand_ins:
            inner = self.learn(decoded(value) or value, "secret")
            self.add(value, base64.b64encode(inner.encode()).decode())
        return self._stand_ins[value]

    def is_from_environment(self, value: str) -> bool:
        return value in self._from_environment

    def adopt(self, value: str, mark: str) -> None:
        """Mask a value that an earlier recording masked, with the same stand-in if it is free."""
        old = stand_ins.MARK.fullmatch(mark)
        assert old
        kind = cast(Kind, old["kind"])
        if value in self._stand_ins:
            return
        if kind == "data":
            self.learn(value, kind if stand_ins.may_have_a_check(value) else "secret")
        elif any(mark in stand_in for stand_in in self._values):
            self.learn(value, kind)
        else:
            self.add(value, stand_ins.make(kind, int(old["number"]), value))

    def value_of(self, stand_in: str) -> str:
        return self._values.get(stand_in, stand_in)

    def reserve(self, text: str) -> None:
        """Keep the numbers of the stand-ins in this text from being given to other secrets."""
        for mark in stand_ins.MARK.finditer(text):
            self._counts[mark["kind"]] = max(self._counts[mark["kind"]], int(mark["number"]))

    def find(self, text: str) -> Iterator[Edit]:
        """Yield an edit for each known secret in the text."""
        present = [spelling for spelling in self._candidates(text) if spelling in text]
        for spelling in present:
            yield from occurrences(text, spelling, self.learn(spelling, "secret"))

    def add(self, value: str, stand_in: str, *, spreads: bool = True) -> None:
        self._stand_ins[value] = stand_in
        self._values[stand_in] = value
        self._seen.add(value)
        if spreads:
            self._add_spellings(value)

    def _candidates(self, text: str) -> Iterable[str]:
        """List the spellings to look for. There are many if each reply sets a new cookie."""
        if len(self._spellings) <= _MANY_SPELLINGS:
            return self._spellings
        words = " ".join({word for word in words_of(text) if len(word) >= _KEY_LENGTH})
        if len(words) > _LONGEST_INDEXED:
            return self._spellings
        keys = {"", *(words[n : n + _KEY_LENGTH] for n in range(len(words)))}
        candidates: list[str] = []
        for key in keys & self._by_key.keys():
            candidates += self._by_key[key]
        return candidates

    def _add_variable(self, name: str, value: str) -> None:
        kind = names.variable(name.rpartition(":")[2])  # A dotenv file's has a label.
        is_file = value.startswith("/") and os.path.exists(value)
        if (kind == "credential" and not is_file) or (kind and looks_secret(value)):
            self._variables.setdefault(value, []).append(name)
            self._from_environment.add(value)
            self._add_spellings(value)
        for shape, match in find_keys(value):
            if shape.name == "URL password":
                password = unquote(match[1])
                self._from_environment.add(password)
                self._add_spellings(password)

    def _add_spellings(self, value: str) -> None:
        """Mask the value everywhere from now on, also where it is escaped."""
        if not is_distinctive(value) or PLACEHOLDER in value or value in PLACEHOLDER:
            return
        if re.fullmatch(r"_*(?:credential|secret|given|data|live)\d*_*", value):
            return  # It is a part of a stand-in, which would be masked again and again.
        raw = utf8.encode(value)
        spellings = {value, quote(raw, safe=""), quote(raw), quote_plus(raw)}
        for form in {value, *_as_quoted(value)}:
            spellings.add(form)
            for ascii_only in (True, False):
                escaped = json.dumps(form, ensure_ascii=ascii_only)[1:-1]
                spellings |= {escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1]}
        for spelling in spellings.difference(self._spellings):
            self._spellings[spelling] = value
            self._by_key.setdefault(_key_of(spelling), []).append(spelling)


def _key_of(spelling: str) -> str:
    """Return the end of its longest word, as many tokens start alike. A short word gives none."""
    word = max(words_of(spelling), key=len, default="")
    return word[-_KEY_LENGTH:] if len(word) >= _KEY_LENGTH else ""


def words_of(text: str) -> list[str]:
    return text.replace('"', " ").split()


def _as_quoted(value: str) -> list[str]:
    """Spell it as it stands between single quotes in a Python traceback, and in a shell's."""
    in_python = value.replace("\\", "\\\\").replace("'", "\\'")
    return [in_python, value.replace("'", "'\\''"), value.replace("'", "'\"'\"'")]
