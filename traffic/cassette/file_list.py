"""How a header lists the files that a run started from, in `Machine.files`.

Each item is a digest, a space and a name. A name that ends in a slash is a folder's whole path, and
the files after it are in that folder. In a workspace, a colon and a time follow the digest.

A digest is 8 hex digits, of the content and the executable bit, or of a link's target. What git
ignores has none, but for a small file of settings or code, which counts where both runs have it.
In a very large project each folder has one digest for its own files, and a file is listed only if
the traffic names it.
`accept` keeps the list, as it changes no tool's result. `update` and `fork` store their own.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

TOP = "./"
NO_DIGEST = "-"
"""It stands for a folder, and for a file of which only the time is kept."""
CASSETTE = "+"
"""It stands for a cassette or a report in a workspace, whose content does not count."""
UNKNOWN = "?"
"""It stands for code that could not be read, and equals no other digest."""
IGNORED = "~"
"""It comes before the digest of a file that git ignores, and that another checkout may lack."""
IN_A_SUM = "="
"""It comes before the digest of a file that its folder's digest covers too."""
OUTSIDE = "(outside)/"
"""The folder under which the agent's own code is listed, if that is not among the files."""
_ITEM = re.compile(r"([^\s:]+)(?::(\d{1,10})\.(\d{1,6}))? (.+)", re.DOTALL)
_MICROSECONDS = 10**6


@dataclass(frozen=True, slots=True)
class ListedFile:
    path: str
    digest: str = NO_DIGEST
    time: int | None = None
    """When it was last changed, in microseconds since 1970."""

    @property
    def has_digest(self) -> bool:
        return self.digest not in (NO_DIGEST, CASSETTE)

    @property
    def is_ignored(self) -> bool:
        return self.digest.startswith(IGNORED)

    @property
    def is_in_a_sum(self) -> bool:
        return self.digest.startswith(IN_A_SUM)


def packed(files: Iterable[ListedFile]) -> tuple[str, ...]:
    return tuple(_items(sorted(files, key=lambda each: _split(each.path))))


def unpacked(items: Sequence[str]) -> list[ListedFile]:
    """Return no file at all if the list is damaged."""
    files: list[ListedFile] = []
    folder = ""
    for item in items:
        if not (found := _ITEM.fullmatch(item)):
            return []
        digest, seconds, rest, name = found.groups()
        time = int(seconds) * _MICROSECONDS + int(rest) if seconds else None
        if name.endswith("/"):
            folder = "" if name == TOP else name
        files.append(ListedFile(name if name.endswith("/") else folder + name, digest, time))
    return files


def renamed(items: Sequence[str], rename: Callable[[str], str]) -> tuple[str, ...]:
    """Keep their order, by which `scan` compares them."""
    return tuple(_items(replace(file, path=rename(file.path)) for file in unpacked(items)))


def _items(files: Iterable[ListedFile]) -> Iterator[str]:
    current = None
    for file in files:
        folder, name = _split(file.path)
        if name and folder != current:
            yield f"{NO_DIGEST} {folder or TOP}"
        current = folder
        time = "" if file.time is None else ":{}.{}".format(*divmod(file.time, _MICROSECONDS))
        yield f"{file.digest}{time} {name or file.path}"


def _split(path: str) -> tuple[str, str]:
    folder, slash, name = path.removeprefix(TOP).rpartition("/")
    return folder + slash, name
