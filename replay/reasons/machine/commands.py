"""Tell which tool calls run a command or search the files, and what that says of their output."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ....traffic.providers.step import ToolCall
from ....traffic.wire import walk
from ....traffic.wire.late_regex import late_regex

type Order = Literal["any", "sorted", "fixed"]
"""`sorted` is by name, which still leaves the machine to say how capitals and dots sort."""

_SHELL_WORDS = {"bash", "shell", "sh", "zsh", "terminal", "cmd", "command", "commands"}
_OTHER_WORDS = {"run", "exec", "execute", "local", "container", "in", "tool", "call", "sandbox"}
_ARGUMENTS_WITH_A_COMMAND = {"command", "commands", "cmd", "script"}
_GIVE_A_COMMANDS_OUTPUT = {"write_stdin", "BashOutput", "TaskOutput", "read_background_output"}
_SEARCH_TOOLS = {
    *("Grep", "Glob", "LS"),  # Claude Code.
    *("grep_search", "search_file_content", "list_directory"),  # Gemini CLI.
    *("grep", "glob", "grep_files"),  # opencode, Gemini CLI and Codex.
}
_KEEP_ORDER = {
    *("cat", "head", "tail", "sed", "nl", "awk", "cut", "tr", "wc", "uniq", "tac", "diff", "jq"),
    *("git", "echo", "printf", "seq", "pwd", "cd", "true", "which", "stat"),
}
_DESCRIBE_THE_MACHINE = {
    *("ls", "du", "stat", "tree", "find", "fd", "which", "whoami", "hostname", "uname", "date"),
    *("ps", "pgrep", "pwd", "cd", "sleep", "true"),
}
_SEARCH = {"rg", "grep", "egrep", "find", "fd", "ag"}
_FILTERS = {"head", "tail", "sort", "uniq", "wc", "grep", "egrep", "rg"}
_VERSION_OF_A_TOOL = late_regex(
    r"(?<![\w/.-])(?:python[\d.]*|pip3?|uv|pytest|ruff|mypy|node|npm|pnpm|yarn|git|go|cargo|rustc"
    r"|java|ruby) (?:--version|-[vV]|version)(?![\w-])"
)
_PRINTS_A_PROCESS = late_regex(r"\$[!$]|\b(?:pgrep|pidof|getpid|process\.pid|lsof -t\w*)\b")
_READS_A_STOPWATCH = late_regex(
    r"%\{time_\w+\}|\b(?:perf_counter|monotonic|timeit|time\.time|performance\.now|hrtime)\b"
)
_KEEPS_SOME_LINES = late_regex(r"\s*(?:head|tail|sed -n)\b")
_QUOTED = late_regex(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""")
_LISTS_IN_NO_ORDER = late_regex(r"\s-\w*[tUfSc]")
_SEARCHES_FOLDERS = late_regex(r"\s-\w*[rR]|--recursive")


@dataclass(frozen=True)
class Command:
    text: str = ""
    """Empty if the call does not hold it, as for a search tool."""

    def runs(self, *programs: str) -> bool:
        return any(_program(stage) in programs for each in self._pipelines for stage in each)

    @cached_property
    def prints_a_process(self) -> bool:
        return bool(_PRINTS_A_PROCESS.search(self.text))

    @cached_property
    def reads_a_stopwatch(self) -> bool:
        return bool(_READS_A_STOPWATCH.search(self.text))

    @cached_property
    def is_a_search(self) -> bool:
        """Tell whether all its lines may be hits, with no heading or summary among them."""
        return not self.text or self.runs("rg", "grep", "find", "fd", "ag", "ls", "du", "tar")

    @cached_property
    def only_describes_the_machine(self) -> bool:
        """Tell whether nothing that it prints can come out of a file or a variable."""
        return bool(self.text) and self._starts_only(_DESCRIBE_THE_MACHINE)

    @cached_property
    def only_lists(self) -> bool:
        """Tell whether it runs none of the project's code, and quotes files only as a search."""
        return self._starts_only(_DESCRIBE_THE_MACHINE | _SEARCH)

    @cached_property
    def finds_in_no_order(self) -> bool:
        return not self.text or bool(self._unsorted_searches)

    @cached_property
    def cuts_a_search(self) -> bool:
        """Tell whether it keeps only some of the lines that a search finds in no order."""
        stages = [stage for pipeline in self._unsorted_searches for stage in pipeline[1:]]
        return any(map(_KEEPS_SOME_LINES.match, stages))

    @cached_property
    def only_reads_history(self) -> bool:
        programs = {_program(pipeline[0]) for pipeline in self._pipelines} - {"cd"}
        return programs == {"git"} and not re.search(r"version|count-objects|\bgc\b", self.text)

    @cached_property
    def order(self) -> Order:
        """Tell how far the command itself settles the order of its lines."""
        orders = {_order_of(pipeline) for pipeline in self._pipelines}
        if not orders or "any" in orders:
            return "any"
        return "sorted" if "sorted" in orders else "fixed"

    @cached_property
    def _unsorted_searches(self) -> list[list[str]]:
        searches = (each for each in self._pipelines if _program(each[0]) in _SEARCH)
        return [pipeline for pipeline in searches if _order_of(pipeline) == "any"]

    def _starts_only(self, programs: set[str]) -> bool:
        rest = Command(_VERSION_OF_A_TOOL.sub("true", self.text))
        return not re.search(r"\$[({A-Za-z]|`|-exec", self.text) and all(
            _program(first) in programs and _FILTERS.issuperset(map(_program, others))
            for first, *others in rest._pipelines
        )

    @cached_property
    def _pipelines(self) -> list[list[str]]:
        unwrapped = re.sub(r"\A\S*sh -l?c ", "", self.text)
        parts = re.split(r"&&|\|\||[;\n]", _QUOTED.sub("''", unwrapped))
        return [part.split("|") for part in parts if part.strip()]


def command_of(call: ToolCall) -> Command | None:
    """Return `None` for any other tool. What an agent's own tool works out is its behaviour."""
    name = call.name.rpartition("__")[2]  # An MCP tool has its server's name before its own.
    if name in _SEARCH_TOOLS or name in _GIVE_A_COMMANDS_OUTPUT:
        return Command()
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))
    if not words <= _SHELL_WORDS | _OTHER_WORDS:
        return None
    texts = [
        text
        for path, text in walk.texts(call.arguments)
        if not _ARGUMENTS_WITH_A_COMMAND.isdisjoint(path)
    ]
    return Command(" ".join(texts)) if texts else None


def _program(stage: str) -> str:
    words = [word for word in stage.strip(" (").split() if "=" not in word]
    return words[0].rpartition("/")[2] if words else ""


def _order_of(pipeline: list[str]) -> Order:
    """Go back from the last stage to the one that gave the lines their order."""
    for stage in reversed(pipeline):
        program = _program(stage)
        if program == "sort":
            # Sizes are the machine's, so an order by size is too.
            return "any" if _program(pipeline[0]) == "du" else "sorted"
        if program == "ls":
            return "any" if _LISTS_IN_NO_ORDER.search(stage) else "sorted"
        if program == "du" and re.search(r"\s-\w*s", stage) and "*" not in stage:
            return "fixed"
        if program == "rg" and "--sort" in stage:
            return "fixed"
        is_a_filter = program in ("grep", "egrep") and not _SEARCHES_FOLDERS.search(stage)
        if program not in _KEEP_ORDER and not is_a_filter:
            return "any"
    # The shell sorts what a wildcard stands for.
    return "sorted" if "*" in pipeline[0] else "fixed"
