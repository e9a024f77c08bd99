"""Gives an agent another version of one file. It runs in a copy, so the file is never written."""

import os
import shlex
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ...traffic.errors import WiretapeError
from ..spec import Agent
from ..surroundings import git
from ..surroundings.site import FileOptions
from ..surroundings.workspace import copy_of


def variants_in(folder: Path) -> list[Path]:
    try:
        files = sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))
    except OSError as error:
        raise WiretapeError(f"cannot read the variants in {folder}: {error.strerror}") from None
    if not files:
        raise WiretapeError(f"{folder} holds no variant. Put each in a file of its own.")
    return files


def in_a_copy(agent: Agent) -> Agent:
    """Have it run in a copy of the project, unless it has a workspace."""
    if agent.files.workspace:
        return agent
    command = _relative(agent.command, _project(), Path.cwd())
    return replace(agent, command=command, files=replace(agent.files, copies_project=True))


class VariedFile:
    def __init__(self, file: Path, copies: ExitStack) -> None:
        """`copies` removes the copies of the project that are made for it."""
        if not file.is_file():
            raise WiretapeError(f"--vary: {file} is not a file")
        # With no link left in its path, a write in a copy cannot reach out of that copy.
        self._file, self._copies = file.resolve(), copies
        self._project = _project()
        self._copy_for: dict[Path, Path] = {}

    def agent_with(self, agent: Agent, variant: Path) -> Agent:
        workspace = agent.files.workspace and agent.files.workspace.resolve()
        if workspace and self._file.is_relative_to(workspace):
            return self._in_its_own_copy(agent, variant, workspace, workspace)
        if not self._file.is_relative_to(self._project):
            raise WiretapeError(
                f"--vary: {self._file} is outside the project {self._project}, and sweep changes "
                "only a copy of that. Run it in a folder that holds the file."
            )
        if workspace:
            return self._from_a_copy_of_the_project(agent, variant)
        return self._in_its_own_copy(agent, variant, self._project, Path.cwd())

    def _in_its_own_copy(self, agent: Agent, variant: Path, copied: Path, start: Path) -> Agent:
        """Put the variant in place as the last part of each run's reset."""
        target = os.path.join(".", os.path.relpath(self._file, start))
        reset = shlex.join(["cp", "-f", str(variant), target])
        if agent.files.reset:
            reset = f"{shlex.join(['sh', '-c', agent.files.reset])} && {reset}"
        files = FileOptions(agent.files.workspace, reset, not agent.files.workspace)
        return replace(agent, command=_relative(agent.command, copied, start), files=files)

    def _from_a_copy_of_the_project(self, agent: Agent, variant: Path) -> Agent:
        """Start an agent whose prompt lies beside its code, and not in its workspace."""
        assert agent.files.workspace
        if variant not in self._copy_for:
            copy = self._copies.enter_context(copy_of(self._project)).folder
            target = copy / self._file.relative_to(self._project)
            target.unlink()
            shutil.copy(variant, target)
            self._copy_for[variant] = copy
        command = list(agent.command)
        for position, word in enumerate(command):
            is_in_workspace = not os.path.isabs(word) and (agent.files.workspace / word).exists()
            may_be_a_file = (position > 0 or "/" in word) and not is_in_workspace
            if may_be_a_file and (path := _inside(word, self._project)) and path.is_file():
                command[position] = str(self._copy_for[variant] / path.relative_to(self._project))
        return replace(agent, command=tuple(command))


def _project() -> Path:
    return (git.repository_root(Path.cwd()) or Path.cwd()).resolve()


def _relative(command: tuple[str, ...], copied: Path, start: Path) -> tuple[str, ...]:
    """Make the absolute paths into a copied folder relative, so that they lead into the copy."""
    words = list(command)
    for position, word in enumerate(words):
        if os.path.isabs(word) and (path := _inside(word, copied)):
            words[position] = os.path.join(".", os.path.relpath(path, start))
    return tuple(words)


def _inside(word: str, folder: Path) -> Path | None:
    """Give the path that a word names, if it is in the folder. It may itself be a link."""
    if not os.path.lexists(word):
        return None
    path = Path(os.path.abspath(word))
    path = path.parent.resolve() / path.name
    return path if path.is_relative_to(folder) else None
