"""What wiretape knows about the live run, apart from its requests.

Matching does no I/O. Whoever starts a run collects these facts and hands them in.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from ...traffic.cassette.model import Machine


def _never(*_: object) -> bool:
    return False


def _no_files(_: str) -> Mapping[str, str]:
    return {}


@dataclass(frozen=True)
class Evidence:
    machine: Machine = field(default_factory=Machine)
    command: tuple[str, ...] = ()
    began: datetime | None = None
    """When the agent was started, in the agent's time zone."""
    is_constant: Callable[[str], bool] = _never
    """Tell whether a value was given to the run, by a file of the project or by a variable.

    It is an ID, an address, a port's number, a temporary path, a date or a zone's name.
    """
    is_elsewhere: Callable[[str], bool] = _never
    """Tell whether an ID was in any other file that the run may have read. This is slower."""
    files_with: Callable[[str], Mapping[str, str]] = _no_files
    """Return the project's files that hold a text and that the run has left alone, by name."""
    is_in_files: Callable[[str], bool] = _never
    """Tell whether a text was in one of the project's files when the run began."""
    has_line: Callable[[str], bool] = _never
    """Tell whether one of those files had this line, less the spaces around it."""
    changed_files: tuple[str, ...] | None = None
    """The files that this run and its recording did not start with alike. `None` is unknown."""
    changed_inputs: tuple[str, ...] = ()
    """Those of them that are variables, or that git ignores."""
    is_given: Callable[[str, str, str], bool] = _never
    """Tell whether an input that differs held a recorded or a live value of this command."""
    are_hits: Callable[[Collection[str]], bool] = _never
    """Tell whether each line is a path that exists, or a path and a line of that file."""
    runs_changed_code: Callable[[str], bool] = _never
    """Tell whether a shell command runs a file from outside the project that has changed."""
    project_doubt: str | None = None
    """Why not all of the project's files could be searched."""
    listens_on: Callable[[int], bool] = _never
    """Tell whether a process of the run listens on this port."""
    is_served: Callable[[int], bool] = _never
    """Tell whether any process of this machine does."""
    routes: dict[str, str] = field(default_factory=dict[str, str])
    """The base URLs that the environment names now."""
    cassette_path: str | None = None
    """Where the cassette is, seen from where wiretape was started."""
