"""The three replays of `calibrate`. Each starts from the same files.

The first and the last run as CI will: in a copy of the project, with another home folder.
"""

import os
import tomllib
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ...replay.rewriting.calibration import Calibration, calibrate
from ...session.plan import Plan
from ...settings.file import FILE_NAME, find_settings, own_table
from ...settings.rules import Rule
from ...traffic.errors import LimitError, WiretapeError
from ...traffic.text import plural
from ...traffic.validation import read_toml
from ..files_guard import FilesGuard
from ..process import signals
from ..result import RunResult
from ..running import run
from ..spec import Agent, RunSpec
from ..surroundings import git
from ..surroundings.project import Project
from ..surroundings.scratch import temporary_folder
from ..surroundings.workspace import check_workspace


class Calibrator:
    def __init__(self, spec: RunSpec) -> None:
        """`spec` is that of a plain replay."""
        assert isinstance(spec.agent, Agent) and spec.plan.path
        self._spec, self._agent = spec, spec.agent
        self._may_copy = spec.agent.files.workspace is None and self._can_copy_project()
        self._guard = None if spec.agent.files.are_given else FilesGuard([spec.plan.path])

    def run(self, say: Callable[[str], None]) -> tuple[Calibration, RunResult]:
        """Return what was found, and the strict replay with its rules."""
        say("replaying twice, once in another folder and home, to see what varies by itself")
        found = self._propose()
        say(f"{plural(len(found.rules), 'rule')} to propose; replaying strictly as a check")
        plan = self._spec.plan
        with_rules = replace(plan, settings=plan.settings.with_flags(ignore=found.rules))
        with self._elsewhere() as agent:
            return found, self._replay(with_rules, agent)

    def _propose(self) -> Calibration:
        folders = [Path.cwd()]
        if workspace := self._agent.files.workspace:
            check_workspace(workspace)
            folders.insert(0, workspace.resolve())
        project = Project(folders, self._agent.command)
        lenient = replace(self._spec.plan, lenient=True)
        other_seed = "2" if lenient.cassette.header.hash_seed == "1" else "1"
        with self._elsewhere(PYTHONHASHSEED=other_seed) as agent:
            first = self._replay(lenient, agent)
        second = self._replay(lenient, self._agent)

        def is_in_files(text: str) -> bool:
            return project.holds(text) or second.project.holds(text)

        return calibrate([first.session.variations, second.session.variations], is_in_files)

    @contextmanager
    def _elsewhere(self, **variables: str) -> Generator[Agent]:
        with temporary_folder() as parent:
            home = parent / "another-home"
            home.mkdir()
            with suppress(OSError):  # The agent still needs its settings.
                for entry in Path.home().iterdir():
                    (home / entry.name).symlink_to(entry)
            files = replace(self._agent.files, copies_project=self._may_copy)
            yield replace(self._agent, files=files, variables={"HOME": str(home), **variables})

    def _replay(self, plan: Plan, agent: Agent) -> RunResult:
        result = run(replace(self._spec, plan=plan, agent=agent))
        signals.raise_if_signalled()
        if self._guard:
            self._guard.check(in_a_copy=result.changes or ())
        return result

    def _can_copy_project(self) -> bool:
        root = git.repository_root(Path.cwd()) or Path.cwd()
        try:
            check_workspace(root)
        except LimitError:
            name = os.path.relpath(root)
            self._spec.warn(f"{name} is too large to copy, so the folder is not varied")
            return False
        return True


def as_toml(rules: list[Rule], table: str = "ignore") -> str:
    return "".join(f"\n{rule.as_toml(table)}\n" for rule in rules)


def addition_to_settings(rules: list[Rule]) -> tuple[Path, bytes]:
    """Return the settings file, and what to append to it so that it holds the rules."""
    found = find_settings(Path.cwd())
    path = found[0] if found else Path(FILE_NAME)
    before = path.read_bytes() if found else b""
    table = "" if path.name.lower() == FILE_NAME else f"tool.{own_table(read_toml(path))}."
    added = as_toml(rules, f"{table}ignore").encode()
    added = added.replace(b"\n", b"\r\n") if b"\r\n" in before else added
    try:
        tomllib.loads((before + added).decode("utf-8-sig"))
    except ValueError:
        raise WiretapeError(f"{path} has an inline `ignore` list: add the rules by hand") from None
    return path, added if before else added.lstrip()
