"""How an experiment tells the user what it is doing, while it runs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol


class Progress(Protocol):
    def __call__[T](self, items: Iterable[T], total: int, doing: str) -> Iterator[T]: ...


@dataclass(frozen=True)
class Messages:
    say: Callable[[str], None]
    warn: Callable[[str], None]
    progress: Progress
