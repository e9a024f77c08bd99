"""Prepare the folder that an agent runs in, and collect the evidence about its run."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...replay.reasons.evidence import Evidence
from ...replay.reasons.starting_point import StartingPoint
from ...traffic.cassette.file_list import IGNORED, ListedFile
from ...traffic.cassette.model import Machine, journal_path
from ...traffic.cassette.spares import spares_of
from ...traffic.dotenv import Dotenv
from ...traffic.errors import WiretapeError
from ...traffic.routes import configured_routes
from ...traffic.text import first_few
from . import git
from .dotenv_files import read_dotenv
from .listeners import listener_at
from .machine import MACHINE_VARIABLES, describe_machine
from .project import Project, Variables

if TYPE_CHECKING:
    from ...traffic.cassette.files import FileChange
    from .outside_code import OutsideCode
    from .restoring import Restorer
    from .snapshot import Snapshot
    from .workspace import Copy


@dataclass(frozen=True)
class FileOptions:
    """How a run gets the same files to start from."""

    workspace: Path | None = None
    reset: str | None = None
    copies_project: bool = False
    """Whether to run in a copy of the whole project, with no workspace named."""
    keep: "Callable[[Site, ExitStack], None] | None" = None
    """Is handed the site, and what removes its copy, so that the copy can outlast the run."""

    @property
    def are_given(self) -> bool:
        return bool(self.workspace or self.reset)

    @property
    def needs_the_folder_alone(self) -> bool:
        """A reset command with no workspace works on files that other runs would be reading."""
        return bool(self.reset) and not self.workspace


class SharedFacts:
    """What many runs in the working folder need to know of it, read once before the first."""

    def __init__(self) -> None:
        self._projects: dict[tuple[str, ...], Project] = {}
        self._machines: dict[object, Machine] = {}
        self._lock = threading.Lock()

    def project(self, command: Sequence[str]) -> Project:
        here = Path.cwd()
        files = [word for word in command[1:] if os.path.isfile(word)]
        outside = tuple(word for word in files if not Path(word).resolve().is_relative_to(here))
        with self._lock:
            if outside not in self._projects:
                self._projects[outside] = Project([here], command)
            return self._projects[outside]

    def machine(self, program: str | None, environment: dict[str, str], with_git: bool) -> Machine:
        steady = {name: value for name, value in environment.items() if name in MACHINE_VARIABLES}
        key = (program, with_git, *steady.items())
        with self._lock:
            if key not in self._machines:
                found = describe_machine(Path.cwd(), program, environment, with_git=with_git)
                self._machines[key] = found
            return self._machines[key]


@dataclass(frozen=True)
class Site:
    """Where one run takes place."""

    folder: Path
    project: Project
    command: tuple[str, ...] = ()
    """As it has to be spelled in `folder`."""
    cassette_path: str | None = None
    """Seen from where wiretape was started."""
    snapshot: "Snapshot | None" = None
    shared: SharedFacts | None = None
    copy: "Copy | None" = None
    recorded: Machine | None = None
    own_files: tuple[Path, ...] = ()
    """The cassettes, with their journals and spares."""
    restorer: "Restorer | None" = None
    notes: tuple[str, ...] = ()
    """What a replay's verdict should say about this place."""

    def changes(self, recorded: "Collection[FileChange]" = ()) -> "list[FileChange] | None":
        """Return what the run has changed in its files, or `None` if they are not watched."""
        return self.snapshot.changes(recorded) if self.snapshot else None

    def changes_in_originals(self) -> "list[FileChange]":
        """List the sources that changed behind the copy. No recording vouches for such a change."""
        return self.snapshot.changes_in_originals() if self.snapshot else []

    def note_on_the_originals(self) -> str | None:
        """Name what has changed in the originals of a copy, which no run should reach."""
        changed = self.snapshot.changed_originals if self.snapshot else []
        if not changed:
            return None
        return (
            f"the original of the workspace changed during the run: {first_few(changed)}"
            ". Unless another program did that, the agent has a way out of its copy."
        )

    def environment(self, outside: Mapping[str, str]) -> dict[str, str]:
        """Give the variables for a process that starts here."""
        inside = _environment_in(self.folder, self.copy, outside)
        return inside | (self.restorer.restore_author(inside) if self.restorer else {})

    def dotenv(self, environment: dict[str, str]) -> Dotenv:
        return read_dotenv(self.folder, self.command, self.project.dotenv_files, environment)

    def evidence(
        self, environment: dict[str, str], listens_on: Callable[[int], bool], *, with_git: bool
    ) -> Evidence:
        program = self.command[0] if self.command else None
        routes: dict[str, str] = {}
        with suppress(WiretapeError):  # A replay takes its routes from the cassette.
            routes = configured_routes(environment, {})
        if self.shared:
            machine = self.shared.machine(program, environment, with_git)
        else:
            machine = describe_machine(self.folder, program, environment, with_git=with_git)
        if self.copy:
            machine = self._in_the_copy(machine, self.copy)
        variables = Variables(environment)
        return Evidence(
            machine=machine,
            command=self.command,
            is_constant=lambda value: variables.hold(value) or self.project.is_constant(value),
            is_elsewhere=self.project.is_elsewhere,
            files_with=self.project.files_with,
            is_in_files=self.project.holds,
            project_doubt=self.project.doubt,
            listens_on=listens_on,
            is_served=lambda port: listener_at(os.getpid(), "localhost", port) != "nobody",
            routes=routes,
            cassette_path=self.cassette_path,
        )

    def with_starting_point(
        self, evidence: Evidence, environment: dict[str, str], *, may_record: bool = True
    ) -> Evidence:
        """Read the starting files. Call this just before the agent starts."""
        from .digests import digest_of
        from .inputs import variables_of
        from .search_hits import are_hits
        from .starting_files import StartingFiles, as_stored

        if self.restorer:
            files = self.restorer.files
            if may_record:
                machine = replace(evidence.machine, workspace=self.restorer.facts(environment))
                evidence = replace(evidence, machine=machine)
            self.restorer.restore_times()
        else:
            files = StartingFiles(self.folder, self.project, self.own_files, self.copy)
        began = time.time()
        variables = variables_of(environment, files.dotenv)

        @cache
        def outside_code() -> "OutsideCode":
            from .outside_code import OutsideCode  # Few runs get to need it.

            return OutsideCode(files, environment, began)

        @cache
        def listed() -> list[ListedFile]:
            inside = files.listed()
            given = [
                ListedFile(as_stored(name), IGNORED + digest_of(*sorted(values)))
                for name, values in variables.items()
            ]
            return inside and inside + given + outside_code().of_the_agent(self.command)

        evidence = replace(evidence, has_line=files.has_line, are_hits=partial(are_hits, files))
        return StartingPoint(
            **vars(evidence),
            files=listed,
            inputs=cache(lambda: variables | files.ignored.values()),
            code_run_by=lambda command: outside_code().digests(command),
        )

    def _in_the_copy(self, machine: Machine, copy: "Copy") -> Machine:
        """A path in a file names the copy on one machine, and stays as it is on another."""
        folder, started_in = machine.folder, machine.started_in
        if copy.moved:
            original = Path(copy.reach.roots[0], self.folder.relative_to(copy.folder))
            folder += (str(original),)
            if self.recorded and Path.cwd() in (original, original.parent):
                started_in += (copy.relocation.place(str(Path.cwd())).rstrip("/"),)
        if self.recorded:
            folder += tuple(filter(self.project.holds, self.recorded.folder[1:]))
        folder = tuple(dict.fromkeys(folder))
        return replace(machine, folder=folder, started_in=started_in, copies=(str(copy.scratch),))


@contextmanager
def prepared_site(
    options: FileOptions,
    command: Sequence[str],
    cassettes: Sequence[Path],
    *,
    watch: bool = False,
    shared: SharedFacts | None = None,
    recorded: Machine | None = None,
) -> Generator[Site]:
    """Copy the workspace and run the reset command. Either means that the files are watched."""
    here = Path.cwd()
    own_files = [path.resolve() for path in cassettes]
    for path in list(own_files):
        own_files += [journal_path(path), *spares_of(path)]
    with ExitStack() as stack:
        folder, copy = here, None
        if options.workspace or options.copies_project:
            from .workspace import copy_of

            source = options.workspace or git.repository_root(here) or here
            copy = stack.enter_context(copy_of(source, own_files))
            folder = copy.folder
            if not options.workspace:
                folder /= here.relative_to(source)
        if options.reset:
            _reset(options.reset, folder, copy)
        if folder != here or options.reset:
            shared = None  # These are not the files that the other runs start from.
        if shared:
            project = shared.project(command)
        else:
            project = Project(list(dict.fromkeys([folder, here])), command)
        restorer, hint = None, None
        if copy and folder == copy.folder:
            from .restoring import Restorer

            restorer = Restorer(copy, project, own_files, recorded)
            hint = restorer.restore_history()
        snapshot = None
        if watch or options.are_given or options.copies_project:
            from .snapshot import Snapshot

            snapshot = Snapshot(folder, own_files, copy)
        cassette_path = os.path.relpath(own_files[0], here) if own_files else None
        command = _seen_from(folder, command)
        if copy:
            command = tuple(map(copy.relocation.text, command))
        site = Site(
            folder,
            project,
            command,
            cassette_path,
            snapshot,
            shared,
            copy,
            recorded,
            tuple(own_files),
        )
        site = replace(site, restorer=restorer, notes=(hint,) if hint else ())
        if options.keep:
            options.keep(site, stack.pop_all())
        yield site


def _seen_from(folder: Path, command: Sequence[str]) -> tuple[str, ...]:
    """Give the full path of each file that the command names here, and that the copy lacks."""
    words: list[str] = []
    for position, word in enumerate(command):
        may_be_a_file = position > 0 or "/" in word
        if may_be_a_file and os.path.isfile(word) and not os.path.lexists(folder / word):
            word = os.path.abspath(word)
        words.append(word)
    return tuple(words)


def _environment_in(
    folder: Path, copy: "Copy | None", outside: Mapping[str, str]
) -> dict[str, str]:
    if copy is None:
        return dict(outside)
    return copy.relocation.environment(outside) | {"PWD": str(folder)}


def _reset(command: str, folder: Path, copy: "Copy | None") -> None:
    code = subprocess.call(
        copy.relocation.text(command) if copy else command,
        shell=True,
        cwd=folder,
        env=_environment_in(folder, copy, os.environ),
        stdin=subprocess.DEVNULL,
        stdout=2,  # stdout is the agent's.
    )
    if code:
        raise WiretapeError(f"the --reset command exited with {code}, so the agent was not started")
