"""Decide for which tool results the evidence of the reason `machine` holds."""

from collections.abc import Callable, Iterator
from functools import cache

from ....traffic.cassette.model import Machine
from ....traffic.providers.step import ToolCall
from ..evidence import Evidence
from . import cuts, line_order
from .commands import Command, command_of
from .values import MachineValues

DESPITE_OTHER_FILES = "a result that would pass with the recorded files"


class MachineReason:
    def __init__(
        self, recorded: Machine, evidence: Evidence, as_live: Callable[[str], str]
    ) -> None:
        """`as_live` writes this run's folders and IDs into a recorded text."""
        self.knows_the_files = evidence.changed_files is not None
        self.other_files = sorted({*(evidence.changed_files or ())} - {*evidence.changed_inputs})
        """With any, what no file could cause is still answered, but is a finding in the end."""
        self.values = MachineValues(recorded, evidence)
        self._runs_changed_code = evidence.runs_changed_code
        # Each request repeats a result, and the files may have been edited by then.
        self._are_hits = cache(evidence.are_hits)
        self._as_live = as_live

    def command_of(self, call: ToolCall) -> Command | None:
        """Return the call's command, if its output can differ only by the machine."""
        command = command_of(call)
        if command is None or self._runs_changed_code(self._as_live(command.text)):
            return None
        return command

    def rearranged(self, recorded: str, actual: str, command: Command) -> Iterator[tuple[str, str]]:
        """Yield each way in which the machine may have laid out the recorded text, by its name."""
        if command.runs("head", "sed"):
            if (raced := cuts.with_live_broken_pipes(recorded, actual)) != recorded:
                yield "a broken pipe", raced
                recorded = raced
        texts = {"the order of lines": recorded}
        for cut in cuts.with_live_limit(recorded, actual):
            if cut != recorded:
                yield "where the agent cut it", cut
        if cut := cuts.with_live_cut(recorded, actual) or cuts.cut_only_as_live(recorded, actual):
            yield "where the agent cut it", cut
            texts["where the agent cut it"] = cut
        if command.runs("tail") and 'File "' in recorded:
            yield from (("where tail cut it", t) for t in cuts.with_live_tail(recorded, actual))
        if self.other_files and not command.only_lists:
            return
        if found := cuts.with_live_hits(recorded, actual, command, self._as_live, self._are_hits):
            yield "which hits came first", found
            texts["which hits came first"] = found
        for kind, text in texts.items():
            if moved := line_order.in_live_order(text, actual, command, self._as_live):
                yield kind, moved
