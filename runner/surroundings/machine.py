"""Collect the facts about this machine that an agent may put in its requests."""

import grp
import os
import pwd
import shutil
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...traffic.cassette.model import Machine
from ...traffic.wire import utf8
from . import git

MACHINE_VARIABLES = (
    *("HOME", "LOGNAME", "PATH", "PWD", "SHELL", "TMPDIR", "TZ", "USER"),
    *("CONDA_PREFIX", "VIRTUAL_ENV"),
)
"""The variables that the description depends on."""
_COMMITS = 20


def describe_machine(
    folder: Path, program: str | None, environment: dict[str, str], *, with_git: bool
) -> Machine:
    """Describe where an agent runs that starts in `folder` with this environment."""
    root = git.repository_root(folder)
    host = socket.gethostname()
    shell = environment.get("SHELL", "")
    machine = Machine(
        folder=_spellings(folder, _through_links(folder, environment)),
        repository=_spellings(root),
        started_in=_spellings(None if folder == Path.cwd() else Path.cwd()),
        home=_spellings(environment.get("HOME") or os.path.expanduser("~")),
        temp=_spellings(environment.get("TMPDIR") or "/tmp"),
        install=_spellings(program and _installed_in(program, environment)),
        environment=_spellings(*environments_of(environment)),
        user=_distinct(_user_name(), environment.get("USER"), environment.get("LOGNAME")),
        group=_distinct(_group_name()),
        host=_distinct(host, host.partition(".")[0]),
        zone=_distinct(time.localtime().tm_zone, _zone_name(environment)),
        system=(os.uname().sysname.lower(),),
        shell=_distinct(os.path.basename(shell), shell),
    )
    if root is None or not with_git:
        return machine

    def ask(*arguments: str) -> list[str]:
        answer = git.ask(folder, *arguments, environment=environment)
        return utf8.encode(answer).decode().splitlines()

    return replace(
        machine,
        branch=_distinct(*ask("rev-parse", "--abbrev-ref", "HEAD")),
        git_user=_distinct(*ask("config", "user.name")),
        commits=tuple(ask("log", f"-{_COMMITS}", "--no-show-signature", "--format=%H %s")),
    )


def environments_of(environment: Mapping[str, str]) -> list[str]:
    """List the active virtual environments, and the one that is first on the search path."""
    found = [environment.get("VIRTUAL_ENV"), environment.get("CONDA_PREFIX")]
    for folder in filter(os.path.isabs, environment.get("PATH", "").split(os.pathsep)):
        prefix = os.path.dirname(os.path.normpath(folder))
        if any(os.path.exists(f"{prefix}/{mark}") for mark in ("pyvenv.cfg", "conda-meta")):
            return list(_distinct(prefix, *found))
    return list(_distinct(*found))


def _spellings(*paths: Path | str | None) -> tuple[str, ...]:
    """List each path as it is given, and with its links followed."""
    given = [os.path.normpath(path) for path in paths if path and os.path.isabs(path)]
    return _distinct(*given, *map(os.path.realpath, given))


def _through_links(folder: Path, environment: dict[str, str]) -> str | None:
    """Return the name by which a shell knows the folder."""
    with suppress(OSError, KeyError):
        if folder.samefile(environment["PWD"]):
            return environment["PWD"]
    return None


def _installed_in(program: str, environment: dict[str, str]) -> str | None:
    """Find the `node_modules` or the virtual environment that a program comes from."""
    path = shutil.which(program, path=environment.get("PATH"))
    if path is None:
        return None
    prefix, modules, _ = os.path.realpath(path).partition("/node_modules/")
    if modules:
        return f"{prefix}/node_modules"
    for script in (os.path.abspath(path), os.path.realpath(path)):
        if (Path(script).parent.parent / "pyvenv.cfg").exists():
            return str(Path(script).parent.parent)
    return None


def _user_name() -> str | None:
    with suppress(KeyError):
        return pwd.getpwuid(os.geteuid()).pw_name
    return None


def _group_name() -> str | None:
    with suppress(KeyError):
        return grp.getgrgid(os.getegid()).gr_name
    return None


def _zone_name(environment: dict[str, str]) -> str | None:
    source = environment.get("TZ", "").removeprefix(":") or os.path.realpath("/etc/localtime")
    name = source.rpartition("zoneinfo/")[2]
    return None if name.startswith("/") else name


def _distinct(*values: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(value for value in values if value))
