"""Finds the `wiretape` program, and says how to install one that fits this plugin."""

import json
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

_INSTALL = "uv tool install --force"


@dataclass(frozen=True)
class Executable:
    command: list[str]
    environment: dict[str, str]
    name: str
    """What a message calls it."""
    before_installing: str = ""
    """What to do so that a newly installed program is found in place of this one."""

    def does_not_fit(self) -> str:
        """Return the message for a program whose version does not fit the plugin's."""
        problem = f"wiretape: the versions of {self.name} and of this pytest plugin differ."
        return f"{problem} {self.before_installing}{_how_to_install()}"


def find_program(named: str, root: Path) -> Executable:
    """Return the program that a setting names, or this environment's, or the one on PATH."""
    if named:
        return _named_program(named, root)
    if _distribution("wiretape"):
        # With -P, a module in the user's folder cannot replace one that the proxy imports.
        command = [sys.executable, "-P", "-m", "wiretape.cli"]
        uninstall = "Uninstall both wiretape packages here, and install only the plugin again. "
        return Executable(command, dict(os.environ), "this environment's wiretape", uninstall)
    if path := shutil.which("wiretape"):
        return Executable([os.path.abspath(path)], _without_python_paths(), path)
    raise pytest.UsageError(
        f"wiretape: the pytest plugin needs the `wiretape` program, and found none on PATH. "
        f"If you have it elsewhere, set WIRETAPE_PROGRAM to its path. {_how_to_install()}"
    )


def _named_program(named: str, root: Path) -> Executable:
    wanted = os.path.expanduser(named)
    if os.sep in wanted:
        wanted = str(root / wanted)
    remove = "Remove the setting WIRETAPE_PROGRAM or wiretape_program, which names it. "
    if path := shutil.which(wanted):
        return Executable([os.path.abspath(path)], _without_python_paths(), path, remove)
    raise pytest.UsageError(f"wiretape: {wanted} is not a program. {remove}{_how_to_install()}")


def _without_python_paths() -> dict[str, str]:
    """Copy the environment for a program that runs on another Python than the tests do."""
    environment = dict(os.environ)
    environment.pop("PYTHONPATH", None)
    environment.pop("PYTHONHOME", None)
    return environment


def _how_to_install() -> str:
    if source := _source_of_plugin():
        return f"Install the program with:\n  {_INSTALL} {shlex.quote(source)}"
    return f"Install the program from the clone that the plugin was built in:\n  {_INSTALL} ."


def _source_of_plugin() -> str | None:
    """Return the git commit or the clone that the plugin came from. The program there fits it.

    Installers keep this in `direct_url.json`. wiretape is on no public index, so a command that
    gave only its name would fetch someone else's package.
    """
    distribution = _distribution("wiretape-sdk")
    if distribution is None:
        return None
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return f"{origin['vcs_info']['vcs']}+{origin['url']}@{origin['vcs_info']['commit_id']}"
    if "dir_info" in origin:
        folder = Path(unquote(urlsplit(str(origin["url"])).path), origin.get("subdirectory", ""))
        if folder.match("sdk/python") and folder.is_dir():
            return str(folder.parent.parent)
    return None


def _distribution(name: str) -> metadata.Distribution | None:
    try:
        return metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None
