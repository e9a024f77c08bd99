"""Finds and reads the dotenv files that an agent may load."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from ...traffic.dotenv import Dotenv
from ...traffic.limits import MIB
from .disk import entries_in, start_of

_FILE_NAME = re.compile(r"\.env(?:[.-].+)?")
_TEMPLATE = re.compile(r"[.-](?:example|sample|template|tpl|dist|schema|bak|sw[op])\b")
_FLAGS = ("--env-file", "--env-file-if-exists", "--envfile", "dotenv_config_path")
_VARIABLES = ("UV_ENV_FILE", "DOTENV_CONFIG_PATH")


def is_dotenv(path: str) -> bool:
    """Tell whether loaders take a file of this name, such as `.env` or `.env.local`."""
    name = os.path.basename(path)
    return bool(_FILE_NAME.fullmatch(name)) and not _TEMPLATE.search(name)


def read_dotenv(
    folder: Path, command: Sequence[str], in_project: Iterable[str], environment: Mapping[str, str]
) -> Dotenv:
    """Read those that are named, those around the folder and the script, and those below it."""
    words = list(_words(command))
    paths = [folder / name for name in _named(words, environment)]
    # A loader starts from the working folder or from the file that calls it, and goes upwards.
    scripts = [folder / word for word in words if os.path.isfile(folder / word)]
    homes = [folder, Path.cwd()]  # In a workspace, the agent's own code stays where it was.
    starts = [*homes, *(Path(os.path.abspath(script)).parent for script in scripts)]
    for place in dict.fromkeys(each for start in starts for each in (start, *start.parents)):
        paths += sorted(Path(each) for each in entries_in(place) if is_dotenv(each.name))
    paths += [
        path for path in sorted(map(Path, in_project)) if any(map(path.is_relative_to, homes))
    ]
    return Dotenv([_text_of(path) for path in dict.fromkeys(paths)], environment)


def _words(command: Sequence[str]) -> Iterator[str]:
    """Give the command's words, and those of a line that it hands to a shell."""
    for before, word in pairwise(["", *command]):
        parts = [word]
        if re.fullmatch(r"-\w*c", before):
            with suppress(ValueError):
                parts = shlex.split(word)
        for part in parts:
            yield from part.split("=", 1) if part.partition("=")[0] in _FLAGS else [part]


def _named(words: Sequence[str], environment: Mapping[str, str]) -> Iterator[str]:
    for before, word in pairwise(words):
        # Other loaders have other flags, as in `dotenv -f prod.env run`.
        if before in _FLAGS or word.endswith(".env") or is_dotenv(word):
            yield word
    for name in _VARIABLES:
        yield from environment.get(name, "").split()


def _text_of(path: Path) -> str:
    return start_of(path, MIB).decode("utf-8-sig", "replace").replace("\r\n", "\n")
