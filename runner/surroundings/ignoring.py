"""Tell which files are no part of a project: caches, and what a `.gitignore` names."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...traffic.wire.late_regex import late_regex
from .project import CACHES

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_CACHE_FILE = late_regex(
    r"(?s).*\.(?:pyc|tsbuildinfo)|\.(?:DS_Store|coverage|eslintcache|aider\.tags\.cache\..*)"
)


@dataclass(frozen=True)
class IgnoreFile:
    prefix: str
    patterns: "GitIgnoreSpec"


def with_rules_in(folder: Path, prefix: str, rules: list[IgnoreFile]) -> list[IgnoreFile]:
    """Add the folder's own `.gitignore`. `prefix` is the way to the folder from the top."""
    with suppress(OSError, ValueError):
        lines = (folder / ".gitignore").read_text("utf-8-sig", "replace").splitlines()
        from pathspec import GitIgnoreSpec  # noqa: PLC0415 (slow to load)

        return [*rules, IgnoreFile(prefix, GitIgnoreSpec.from_lines(lines))]
    return rules


def is_ignored_by(name: str, rules: list[IgnoreFile]) -> bool:
    for each in reversed(rules):  # The nearest file that names it decides.
        verdict = each.patterns.check_file(name.removeprefix(each.prefix)).include
        if verdict is not None:
            return verdict
    return False


def is_cache(name: str) -> bool:
    return name in CACHES or bool(_CACHE_FILE.fullmatch(name))


def is_our_output(status: os.stat_result) -> bool:
    """Tell whether the shell has sent stdout or stderr to this file."""
    with suppress(OSError):
        return any(os.path.samestat(status, os.fstat(stream)) for stream in (1, 2))
    return False
