"""Decide for which tool results the evidence of the reason `machine` holds."""

from collections.abc import Callable

from ....traffic.cassette.model import Machine
from ....traffic.providers.step import ToolCall
from ..evidence import Evidence
from .commands import Command, command_of
from .values import MachineValues


class MachineReason:
    def __init__(
        self, recorded: Machine, evidence: Evidence, as_live: Callable[[str], str]
    ) -> None:
        """`as_live` writes this run's folders and IDs into a recorded text."""
        self.has_same_files = evidence.changed_files == ()
        self.values = MachineValues(recorded, evidence.machine, evidence.has_line)
        self._runs_changed_code = evidence.runs_changed_code
        self._as_live = as_live

    def command_of(self, call: ToolCall) -> Command | None:
        """Return the call's command, if its output can differ only by the machine."""
        command = command_of(call)
        if command is None or self._runs_changed_code(self._as_live(command.text)):
            return None
        return command
