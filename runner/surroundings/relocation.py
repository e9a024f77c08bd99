"""Turn a path into the original files into the same path in their copy."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from ...traffic.git_variables import without_repository
from ..seal.seal import INSIDE
from .disk import entries_in, is_inside
from .path_filter import START

_REST = r"""[^\s:;,'"`()<>\[\]{}|&?#$\\\0]*(?<!\w\.)"""


def is_of_the_system(path: str) -> bool:
    """Tell whether it names a device, a process or a store that is never written."""
    is_there = any(is_inside(path, each) for each in ("/dev", "/proc", "/sys", "/nix/store"))
    return is_there and not is_inside(path, "/dev/shm")


class Relocation:
    """The copies lie to each other as the originals do, so a relative path needs no change."""

    def __init__(self, originals: Iterable[str], scratch: Path) -> None:
        """`originals` are real paths."""
        self._originals = sorted(originals, key=len, reverse=True)
        self._base = os.path.commonpath([os.path.dirname(each) for each in self._originals])
        self._scratch = str(scratch)
        # These are spelled out, as they may hold a space.
        known = [self._scratch, *self._originals, os.environ.get("PWD", "")]
        starts = [re.escape(each) for each in known if each.startswith("/") and each != "/"]
        self._paths = re.compile(f"{START}(?:{'|'.join([*starts, '/(?!/)'])}){_REST}")
        names = {os.path.basename(each) for each in known[1:] if each}
        self._names = {f"/{each}" for name in names for each in (name, quote(os.fsencode(name)))}

    def holds(self, real: str) -> bool:
        return any(is_inside(real, original) for original in self._originals)

    def place(self, real: str) -> str:
        """Give the place of an original's copy."""
        return f"{self._scratch}/{real.removeprefix(self._base).lstrip('/')}"

    def path(self, spelled: str) -> str:
        """Move an absolute path that leads into an original, by whatever links. Keep any other."""
        if is_inside(spelled, self._scratch) or is_of_the_system(spelled):
            return spelled
        for end in re.finditer(r"(?<=.)(?=/)|\Z", spelled):
            real, rest = os.path.realpath(spelled[: end.start()]), spelled[end.start() :]
            if self.holds(real) and not self._leaves(real, rest):
                return self.place(real) + rest
        return spelled

    def text(self, text: str) -> str:
        """Move each absolute path in a text."""
        return self._paths.sub(lambda found: self._path_or_url(found[0]), text)

    def paths_in(self, text: str) -> dict[str, str]:
        """Find the paths to move in a file of the project's, and give what each becomes."""
        if not any(name in text for name in self._names):
            return {}
        found = {each for each in self._paths.findall(text) if not _may_be_a_route(each)}
        named = (each for each in found if any(name in each for name in self._names))
        return {each: moved for each in named if (moved := self._path_or_url(each)) != each}

    def environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Give the variables of a process that runs in the copy."""
        moved = without_repository(environment)
        for name, value in moved.items():
            if not name.startswith("WIRETAPE_"):
                moved[name] = self.text(value)
        if "PATH" in moved:
            moved["PATH"] = os.pathsep.join(self._with_linked_programs(moved["PATH"]))
        # git must not climb out of the copy, into a repository that holds the temporary folder.
        _put_first(moved, "GIT_CEILING_DIRECTORIES", os.path.dirname(self._scratch))
        # A Python that is installed elsewhere may have the original as an editable install.
        _put_first(moved, "PYTHONPATH", str(INSIDE))
        places = {each: self.place(each) for each in self._originals}
        moved["WIRETAPE_COPIES"] = json.dumps(places)
        return moved

    def _with_linked_programs(self, search_path: str) -> Iterator[str]:
        """Put a folder of our own before each one that links to programs of the original."""
        for number, folder in enumerate(search_path.split(os.pathsep)):
            ours = f"{self._scratch}/.programs/{number}"
            entries = entries_in(folder) if os.path.isabs(folder) else []
            for link in (entry for entry in entries if entry.is_symlink()):
                real = os.path.realpath(link)
                if self.holds(real) and not is_inside(real, self._scratch):
                    os.makedirs(ours, exist_ok=True)
                    with suppress(FileExistsError):
                        os.symlink(self.place(real), f"{ours}/{link.name}")
            if os.path.isdir(ours):
                yield ours
            yield folder

    def _leaves(self, real: str, rest: str) -> bool:
        """Tell whether `..` takes the path out of the original that it has entered."""
        climbs = re.match(r".*/\.\.(?=/|\Z)", rest)
        return bool(climbs) and not self.holds(os.path.normpath(real + climbs[0]))

    def _path_or_url(self, spelled: str) -> str:
        moved = self.path(spelled)
        if moved != spelled or "%" not in spelled or "%00" in spelled:
            return moved
        moved = self.path(plain := unquote(spelled))
        return spelled if moved == plain else quote(moved, errors="surrogateescape")


def _may_be_a_route(path: str) -> bool:
    """Tell `/app/login` from `/app/data/new.csv`, where the project is `/app`."""
    return not os.path.lexists(unquote("/".join(path.split("/")[:3])))


def _put_first(environment: dict[str, str], name: str, folder: str) -> None:
    environment[name] = os.pathsep.join(filter(None, (folder, environment.get(name))))
