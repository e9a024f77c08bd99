"""Choose the evidence that a cassette keeps.

Of the machine it keeps only what its own traffic already shows. It keeps the digests of the
starting files only if a model was sent the result of a tool that may have read them. For an agent
that looks up orders, they would only fill the cassette, and give away the files' names.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from ...traffic.bookkeeping import is_bookkeeping
from ...traffic.cassette import file_list, files
from ...traffic.cassette.file_list import NO_DIGEST, ListedFile
from ...traffic.cassette.model import Event, Exchange, Machine
from ...traffic.cassette.texts import Texts
from ...traffic.cassette.workspace_facts import TIMES_APART, value_of
from ...traffic.providers.decode import Decoder
from ...traffic.providers.step import ToolCall
from ...traffic.wire import jsontree
from ...traffic.wire.late_regex import late_regex
from . import id_formats, place, quotes, timestamps
from .machine.commands import command_of
from .machine.given import digest_of_value, is_a_number, traceable_values
from .starting_point import StartingPoint

_USES_THE_UPSTREAM = re.compile(r"\bgit (?:pull|push|rebase|merge)\b|@\{u")
_MOST_DATES_IN_A_TEXT = 1000
_FILE_NAME = late_regex(r"\w+(?:[.-]\w+)*")


def with_starting_point(
    machine: Machine, start: StartingPoint, exchanges: Sequence[Exchange]
) -> Machine:
    """Add the digests of the starting files, and of the other code that the commands ran."""
    decoder = Decoder(exchanges)
    steps = [step for step in map(decoder.step, exchanges) if step and step.api != "mcp"]
    messages = {id(each): each for step in steps for each in step.prompt.messages}.values()
    results = {result.text for message in messages for result in message.tool_results}
    calls = [call for each in (*steps, *messages) for call in each.tool_calls]
    commands = {command.text for command in map(command_of, calls) if command}
    if not results or not (commands or _works_on(start.files(), calls, results)):
        return replace(machine, workspace=tuple({TIMES_APART}.intersection(machine.workspace)))
    code = {digest for command in commands for digest in start.code_run_by(command) or ()}
    shown = "\n".join([*results, *commands, ".git node_modules .venv"])
    code |= _given_values(start, shown)
    called = "\n".join(commands)
    kept = [f for f in start.files() if not f.is_ignored or start.is_read(f.path, called)]
    named = [file.path for file in kept if file.digest != NO_DIGEST]
    folders = {f"{folder}/" for path in named for folder in PurePosixPath(path).parents}
    listed = [file for file in kept if file.path in folders or _may_be_named(file, shown)]
    return replace(machine, files=file_list.packed(listed), code=tuple(sorted(code)))


def _works_on(listed: Sequence[ListedFile], calls: Iterable[ToolCall], results: set[str]) -> bool:
    """Tell whether the run has a workspace, or a tool's call or result names one of the files."""
    if any(file.time is not None for file in listed):
        return True
    texts = {*results, *(jsontree.text(call.arguments) for call in calls)}
    words = {word for text in texts for word in _FILE_NAME.findall(text)}
    names = (file.path.rpartition("/")[2] for file in listed if file.has_digest)
    return any(words.issuperset(_FILE_NAME.findall(name) or [name]) for name in names)


def _given_values(start: StartingPoint, shown: str) -> set[str]:
    """Give the digests of the values that the tools showed, and that an input held."""
    found: set[str] = set()
    # A single digit is in too many results by chance.
    values = {each for each in traceable_values(shown, with_numbers=True) if len(each) > 1}
    for name, held in start.inputs().items():
        for value in values.intersection(held):
            if not is_a_number(value) or start.is_read(name, shown):
                found.add(digest_of_value(value))
    return found


def _may_be_named(file: ListedFile, shown: str) -> bool:
    """What needs no digest is listed for its time, which matters only if a tool showed it."""
    needs_a_digest = file.digest != NO_DIGEST and not file.is_in_a_sum
    if needs_a_digest or file.path == file_list.TOP:
        return True
    return file.path.rstrip("/").rpartition("/")[2] in shown


def evidence_to_keep(
    machine: Machine,
    exchanges: Iterable[Exchange],
    events: Iterable[Event],
    is_constant: Callable[[str], bool],
) -> Machine:
    """Return the machine's facts that the traffic mentions, and the constants that it sent."""
    sent, received = Texts(), Texts()
    for item in (*exchanges, *events):
        add_evidence(item, sent, received)
    return evidence_in(machine, sent.found, received.found, is_constant)


def add_evidence(item: Exchange | Event, sent: Texts, received: Texts) -> None:
    """Add its texts to those that the agent sent, or to those that it got."""
    if isinstance(item, Exchange):
        sent.add(item.request.url)
        sent.add_body(item.request.body)
        sent.add([value for name, value in item.request.headers if not is_bookkeeping(name)])
        if item.response:
            (sent if item.inbound else received).add_body(item.response.body)
    elif item.kind == files.KIND or (item.kind == "outcome" and item.name != "stdout"):
        sent.add(item.data)
    else:
        received.add(item.data)


def evidence_in(
    machine: Machine,
    sent: Collection[str],
    received: Collection[str],
    is_constant: Callable[[str], bool],
) -> Machine:
    values = id_formats.values_in("\n".join(sent), machine.temp)
    values |= {value.rpartition(":")[2] for value in values if id_formats.PORT.fullmatch(value)}
    values |= {name for name in machine.zone if "/" in name}
    for text in sent:
        values |= timestamps.days_in(text, _MOST_DATES_IN_A_TEXT)
    machine = quotes.without_unquoted(machine, list(sent))
    machine = place.without_unused(machine, [*sent, *received])
    if machine.workspace:
        whole = "\n".join([*sent, *received])
        machine = replace(machine, workspace=_shown_of(machine.workspace, whole))
    return replace(machine, constants=tuple(sorted(filter(is_constant, values))))


def _shown_of(facts: Sequence[str], traffic: str) -> tuple[str, ...]:
    """Keep the state of git only if the run used git, and of its names those that it showed."""

    def shows(word: str) -> bool:
        alone = rf"(?<![A-Za-z0-9]){re.escape(word)}(?![A-Za-z0-9])"
        return bool(word) and word in traffic and bool(re.search(alone, traffic))

    def is_kept(fact: str) -> bool:
        kind, _, value = fact.partition(" ")
        if kind in ("ref", "upstream"):
            name = value.partition(" ")[0]
            is_used = name == value_of("upstream", facts) and _USES_THE_UPSTREAM.search(traffic)
            return bool(is_used) or shows(name.split("/", 2)[-1])
        return shows(value) if kind in ("branch", "name", "email") else True

    if not (shows("git") or shows("Git") or value_of("head", facts)[:7] in traffic):
        return tuple(fact for fact in facts if fact == TIMES_APART)
    return tuple(filter(is_kept, facts))
