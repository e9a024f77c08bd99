"""Find the code that a shell command runs from outside the starting files, and give its digests.

Installed programs belong to the machine, and what the run has made follows from the run. Neither
counts. A digest holds no path but the last part, so it is the same wherever the code lies.

The modules on PYTHONPATH, on NODE_PATH and in editable installs count too.
"""

import glob
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

from ...traffic.cassette.file_list import OUTSIDE, UNKNOWN, ListedFile
from ...traffic.limits import MIB
from ..seal.seal import INSIDE
from .digests import SOURCE, blob_id, digest_of, is_secret_file
from .disk import entries_in, is_inside, start_of
from .editables import folders_named_in
from .ignoring import is_cache
from .machine import environments_of
from .project import MARKS_OF_A_CACHE
from .starting_files import StartingFiles, as_stored

_MOST_ENTRIES, _MOST_BYTES = 5000, 64 * MIB
_INSTALLED = re.compile(
    r"\A/(?:private/)?(?:usr(?!/src)|s?bin|lib\w*|etc|proc|sys|dev(?!/shm)|nix|snap|System|Library"
    r"|Applications|opt/homebrew|home/linuxbrew)(?:/|\Z)"
    r"|/(?:node_modules|site-packages|dist-packages|shims|\.git)(?:/|\Z)"
)
_ENTRY_POINT = re.compile(rb"(?s)#!.*\nfrom [\w.]+ import (\w+)\n.*sys\.exit\(\1[\w.]*\(\)\)\s*")
"""The script that an installer writes for a Python package."""
_WORD = re.compile(r"""[^\s'"`;&|<>()=:,]+""")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}|(?<![\w/.~-])~(?![\w~-])")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`]*\"""")
_LOAD_NO_MODULES = frozenset(
    {
        *("cat", "head", "tail", "sed", "nl", "cut", "tr", "wc", "sort", "uniq", "diff", "echo"),
        *("ls", "du", "stat", "tree", "grep", "rg", "find", "git", "cd", "pwd", "which", "date"),
    }
)


class _Unknown(Exception):
    """There is too much to read, or it cannot be read, or it is a secret."""


class OutsideCode:
    def __init__(self, files: StartingFiles, environment: Mapping[str, str], began: float) -> None:
        self._files, self._began = files, began
        self._folder = str(files.folder)
        self._environment: dict[str, str] = {**environment, "PWD": self._folder}

    def digests(self, command: str) -> set[str] | None:
        """Return `None` if not all of it can be known."""
        command = _VARIABLE.sub(self._value_of, re.sub(r"\A\S*sh -l?c ", "", command))
        try:
            found = {self._digest(self._with_neighbours(path)) for path in self._named(command)}
            if _may_load_modules(command):
                if self._modules is None:
                    return None
                found.add(self._modules)
        except (_Unknown, OSError, ValueError):
            return None
        return found - {""}

    def of_the_agent(self, command: Sequence[str]) -> list[ListedFile]:
        """List the agent's own scripts and modules. They write the text of each tool's result."""
        words = [
            word if re.fullmatch(r"-\w*c", before) else shlex.quote(word)
            for before, word in pairwise(["", *command])
            if " " not in word or os.path.isfile(word) or re.fullmatch(r"-\w*c", before)
        ]
        found = {"modules": UNKNOWN if self._modules is None else self._modules}
        for path in self._named(" ".join(words)):
            if os.path.isfile(path) and (SOURCE.search(path) or start_of(path, 2) == b"#!"):
                name = os.path.basename(path)
                found[name] = UNKNOWN
                with suppress(_Unknown, OSError):
                    found[name] = self._digest(self._with_neighbours(path))
        return [ListedFile(OUTSIDE + as_stored(name), it) for name, it in found.items() if it]

    def _value_of(self, variable: re.Match[str]) -> str:
        return self._environment.get(variable[1] or variable[2] or "HOME", variable[0])

    def _named(self, command: str) -> Iterator[str]:
        """Yield the real path of each file and folder that a word may stand for."""
        words: list[str] = _WORD.findall(command)
        with suppress(ValueError):
            words += shlex.split(command)
        folders = [self._folder]
        for word in dict.fromkeys(words):
            if not word.strip("/") or len(word) > 1000 or "\0" in word:
                continue
            module = word.replace(".", "/").lstrip("/")
            for folder in list(folders):
                spelled = [word, f"{module}.py", f"{word}.js"]
                if "*" in word and word.startswith(("/", "../")):
                    spelled += islice(glob.iglob(word, root_dir=folder), _MOST_ENTRIES)
                for path in filter(os.path.exists, (os.path.join(folder, e) for e in spelled)):
                    real = os.path.realpath(path)
                    if os.path.isdir(real) and real not in folders:  # It may `cd` there.
                        folders.append(real)
                    if self._counts(real):
                        yield real
            if "/" not in word and (path := shutil.which(word, path=self._environment.get("PATH"))):
                if _is_a_script(path) and self._counts(real := os.path.realpath(path)):
                    yield real

    def _counts(self, path: str) -> bool:
        if self._files.holds(path) or is_cache(os.path.basename(path)):
            return False
        # A project may itself lie among installed things, as /usr/local/app does.
        if _INSTALLED.search(path.replace(f"{self._folder}/", "./", 1)):
            return False
        is_in_bin = os.path.basename(os.path.dirname(path)) == "bin" and os.path.isfile(path)
        if is_in_bin and not is_inside(path, self._folder) and not _is_a_script(path):
            return False
        around = (Path(path), *Path(path).parents)
        return not any(
            os.path.exists(each / mark) for each in around for mark in ("pyvenv.cfg", "conda-meta")
        )

    def _with_neighbours(self, path: str) -> list[str]:
        """List a folder's files, or a file with the scripts beside it that it may load."""
        if os.path.isdir(path):
            return list(self._below(path))
        if not (suffix := SOURCE.search(path)) or self._is_new(path):
            return [path]
        beside = entries_in(os.path.dirname(path))
        return [entry.path for entry in beside if entry.name.endswith(suffix[0])]

    def _below(self, top: str) -> Iterator[str]:
        waiting, count = [top], 0
        while waiting:
            entries = entries_in(folder := waiting.pop())
            if folder != top and any(entry.name in MARKS_OF_A_CACHE for entry in entries):
                continue
            if (count := count + len(entries)) > _MOST_ENTRIES:
                raise _Unknown
            for entry in entries:
                if is_cache(entry.name) or entry.path == self._folder:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    yield entry.path

    def _digest(self, paths: Iterable[str]) -> str:
        """Return an empty one if none of these files counts."""
        parts: list[str] = []
        room = _MOST_BYTES
        for path in paths:
            if not os.path.isfile(path) or self._is_new(path) or self._files.holds(path):
                continue
            size = os.path.getsize(path)
            if (room := room - size) < 0 or is_secret_file(path, size):
                raise _Unknown
            content = self._files.as_in_the_original(path, Path(path).read_bytes())
            parts.append(f"{os.path.basename(path)} {blob_id(content)}")
        return digest_of(*sorted(parts)) if parts else ""

    def _is_new(self, path: str) -> bool:
        return self._began <= os.path.getmtime(path) <= time.time()

    @cached_property
    def _modules(self) -> str | None:
        """Give one digest of all modules that a program may load, or `None` if that is unknown."""
        copy = self._files.copy
        named = (os.path.join(self._folder, each) for each in self._module_folders())
        real = {os.path.realpath(copy.relocation.path(each) if copy else each) for each in named}
        real.discard(os.path.realpath(INSIDE))
        with suppress(_Unknown, OSError):
            found = {path for top in filter(self._counts, real) for path in self._below(top)}
            return self._digest(filter(SOURCE.search, found))
        return None

    def _module_folders(self) -> Iterator[str]:
        for name in ("PYTHONPATH", "NODE_PATH"):
            yield from self._environment.get(name, "").split(os.pathsep)
        for prefix in {*environments_of(self._environment), f"{self._folder}/.venv"}:
            for record in ("*.pth", "*.egg-link", "*/direct_url.json"):
                for file in Path(prefix).glob(f"lib/python*/site-packages/{record}"):
                    yield from folders_named_in(str(file))
        for entry in entries_in(f"{self._folder}/node_modules"):  # `npm link` makes links here.
            packages = entries_in(entry.path) if entry.name[0] == "@" else [entry]
            yield from (package.path for package in packages if package.is_symlink())


def _is_a_script(path: str) -> bool:
    """Tell it from a compiled program, and from the starter of an installed one."""
    start = start_of(path, 2048)
    return b"\0" not in start and not _ENTRY_POINT.fullmatch(start)


def _may_load_modules(command: str) -> bool:
    stages = re.split(r"&&|[;|\n(`]| -exec(?:dir)? ", _QUOTED.sub("''", command))
    programs = {stage.split()[0] for stage in stages if stage.strip()}
    return not programs or not programs <= _LOAD_NO_MODULES
