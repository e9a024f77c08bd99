"""Make a workspace look as the recording's did, in all that is no change to the project."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...replay.reasons.starting_point import changed_files
from ...traffic.cassette import file_list
from ...traffic.cassette.file_list import CASSETTE, NO_DIGEST
from ...traffic.cassette.model import Machine
from ...traffic.cassette.workspace_facts import TIMES_APART, value_of
from .checkout import Checkout
from .file_times import set_times
from .project import Project
from .starting_files import StartingFiles, as_stored

if TYPE_CHECKING:
    from .workspace import Copy


class Restorer:
    def __init__(
        self, copy: "Copy", project: Project, own_files: Collection[Path], recorded: Machine | None
    ) -> None:
        """`own_files` are the real paths of the originals that the copy leaves out."""
        self._copy, self._project = copy, project
        self._own_files = [Path(copy.relocation.place(str(each))) for each in own_files]
        self._facts = recorded.workspace if recorded else ()
        listed = file_list.unpacked(recorded.files) if recorded else []
        self._listed = [each for each in listed if not each.path.startswith(file_list.OUTSIDE)]

    @cached_property
    def files(self) -> StartingFiles:
        return StartingFiles(self._copy.folder, self._project, self._own_files, self._copy)

    def restore_history(self) -> str | None:
        """Take back the cassettes and the commits that came later. Return a hint, if one is due."""
        is_known = bool(self._facts and self._listed) and self.files.are_known
        removed = self._remove_new_cassettes() if is_known else []
        if not value_of("head", self._facts):
            return None
        own = [each for each in self._listed if not each.is_ignored]
        has_same_files = is_known and not changed_files(own, self.files.listed())
        hint = self._checkout.restore(self._facts, has_same_files=has_same_files)
        left_out = [os.path.relpath(each, self._copy.folder) for each in self._own_files]
        self._checkout.restore_cassettes(self._facts, removed, left_out)
        return hint

    def restore_author(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return the variables to change."""
        if not value_of("identity", self._facts):
            return {}
        return self._checkout.restore_author(self._facts, environment)

    def facts(self, environment: Mapping[str, str]) -> tuple[str, ...]:
        """Describe the workspace for a recording."""
        return (TIMES_APART, *self._checkout.facts(environment, self.files.cassettes))

    def restore_times(self) -> None:
        """Call this last: whatever writes in a folder changes its time."""
        files = self.files
        if not files.are_known:
            return
        old = {each.path: each for each in self._listed}
        recorded: dict[str, int] = {}
        for name in files.names:
            if (file := old.get(as_stored(name))) and file.time is not None:
                if name[-1] == "/" or file.digest in (NO_DIGEST, CASSETTE, files.digests.get(name)):
                    recorded[name] = file.time
        files.times = set_times(self._copy.folder, files.names, recorded)

    @cached_property
    def _checkout(self) -> Checkout:
        return Checkout(self._copy)

    def _remove_new_cassettes(self) -> list[str]:
        folder, known = self._copy.folder, {each.path for each in self._listed}
        removed = [name for name in self.files.cassettes if as_stored(name) not in known]
        needed = {parent for each in self._own_files for parent in each.parents}
        for name in removed:
            with suppress(OSError):  # A folder goes only if it is empty.
                (folder / name).unlink()
                self.files.cassettes.remove(name)
                for parent in Path(name).parents[:-1]:
                    if f"{parent}/" not in known and folder / parent not in needed:
                        (folder / parent).rmdir()
        return removed
