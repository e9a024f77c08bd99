"""How a reading command is told which conversation of a recording to read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import click

from ..settings.file import load_settings
from ..settings.model import Settings
from ..trajectory.model import Trajectory
from ..trajectory.service.listing import is_a_list
from ..trajectory.service.recording import Recording
from . import options, terminal


@dataclass(frozen=True)
class Reader:
    conversation: str | None = None
    conversation_from: tuple[str, ...] = ()

    @cached_property
    def settings(self) -> Settings:
        return load_settings().with_flags(conversation_from=self.conversation_from)

    def recording(self, path: Path, *, priced: bool = True) -> Recording:
        return Recording.read(path, self.settings, priced=priced)

    def run(self, path: Path, *, priced: bool = True) -> Trajectory:
        """Read the conversation that was asked for, or else all of the recording."""
        return self.recording(path, priced=priced).pick(self.conversation)


def reader(function: Callable[..., int]) -> Any:
    """Add two options, which reach the command as `reader`."""

    @wraps(function)
    def command(conversation: str | None, conversation_from: tuple[str, ...], **others: Any) -> int:
        return function(reader=Reader(conversation, conversation_from), **others)

    choice = click.option(
        "--conversation",
        metavar="ID",
        help="Read only this conversation of a cassette, or of a service's folder. "
        "Its steps count from 1.",
    )
    return options.together(choice, options.conversation_from)(command)


def title(name: Path | str, run: Trajectory) -> str:
    return f"{name}, conversation {run.conversation}" if run.conversation else str(name)


def warn_of_gaps(run: Trajectory) -> None:
    """Say what a command's own output does not show: other users, or calls that may be missing."""
    if is_a_list(run):
        terminal.warn("this covers all conversations at once. Pick one with --conversation")
    if run.doubtful:
        terminal.warn(
            f"unassigned calls that may belong to this conversation are left out: "
            f"{len(run.doubtful)}. `--conversation unassigned` has them"
        )
