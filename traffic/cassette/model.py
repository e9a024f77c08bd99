"""What a cassette holds. Times are seconds since the recording began; `None` is unknown.

No two moments have the same time, so times give the order. A stored header has `partial` until the
recording is finished.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from ..wire import jsontree
from ..wire.jsontree import Json

FORMAT_VERSION = 2

type Headers = tuple[tuple[str, str], ...]
"""Names are in lower case."""

type Via = Literal["both", "proxy", "base-url"]

type Ending = Literal["complete", "failed", "open"]
"""`failed`: the upstream refused or broke off. `open`: the client or the run ended first."""

type Judged = Literal["passed", "failed", "unknown"]

_START = re.compile(rb'(?!PK\x03\x04)[^{]{0,16}\{[^\n]{0,200}"wiretape": ?\d')
"""A bundle is a zip file, whose first bytes may hold a brace by chance."""


def starts_like_a_cassette(data: bytes) -> bool:
    """Tell a cassette by its first bytes, even if something short stands before them."""
    return bool(_START.match(data))


def journal_path(cassette: Path) -> Path:
    """Return the file that a cassette's lines go to while it is being recorded."""
    return cassette.with_name(cassette.name + ".partial")


def header(headers: Headers, name: str) -> str:
    """Return all values of a header, joined with commas. `name` is in lower case."""
    return ", ".join(value for key, value in headers if key == name)


@dataclass(frozen=True, slots=True)
class Document:
    """A JSON request body. Requests share the parts they have in common: never change one."""

    value: Json


def parse_body(data: bytes) -> Document | bytes:
    """Return a JSON object or array as a `Document`, and any other body as it is."""
    value = jsontree.container(data)
    if value is None:
        return data
    return Document(value)


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: str
    """The real upstream URL, whichever way the request reached the proxy."""
    headers: Headers = ()
    body: Document | bytes = b""
    route: str | None = None
    """The route that a base-URL request came in by."""
    trailers: Headers = ()

    @property
    def content(self) -> bytes:
        """Return the body as bytes."""
        if isinstance(self.body, Document):
            return jsontree.dumps(self.body.value)
        return self.body


@dataclass(frozen=True, slots=True)
class Chunk:
    size: int
    at: float | None = None


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Headers = ()
    body: bytes = b""
    """Decompressed."""
    at: float | None = None
    """When the status and headers arrived."""
    chunks: tuple[Chunk, ...] = ()
    """Empty unless the body was streamed."""
    header_names: tuple[str, ...] = ()
    """As the server spelled and ordered them, if it used capitals. `headers` has lower case."""
    trailers: Headers = ()

    def pieces(self) -> list[tuple[bytes, float | None]]:
        """Return each chunk's bytes and time. They add up to the body, even after a hand edit."""
        chunks = self.chunks or (Chunk(len(self.body), self.at),)
        pieces: list[tuple[bytes, float | None]] = []
        offset = 0
        for chunk in chunks[:-1]:
            pieces.append((self.body[offset : offset + chunk.size], chunk.at))
            offset += chunk.size
        pieces.append((self.body[offset:], chunks[-1].at))
        return [piece for piece in pieces if piece[0]]


@dataclass(frozen=True, slots=True)
class Exchange:
    id: str
    request: Request
    response: Response | None
    start: float | None = None
    end: float | None = None
    ending: Ending = "complete"
    error: str | None = None
    agent: str | None = None
    parent: str | None = None
    stale: bool = False
    """Whether `accept` changed the request, so that the answer was given to an earlier one."""
    stubbed: bool = False
    """Whether a `[[stub]]` gave the answer, and not the tool."""
    from_child: bool = False
    """Whether the answer came from a server that the run itself started."""
    inbound: bool = False
    """Whether a client sent the request to the agent, which is a service and gave the response."""
    conversation: str | None = None
    """Its conversation's ID, if that was known apart from its headers. See `conversation_ids`."""
    replica: str | None = None
    """Which recorder of a folder saw it. Only a segment's header stores this."""


@dataclass(frozen=True, slots=True)
class Event:
    """Something the agent reported that is not a call, such as a span or its state."""

    kind: str
    at: float | None = None
    name: str | None = None
    agent: str | None = None
    data: Json = None


@dataclass(frozen=True, slots=True)
class Parent:
    """The cassette that a fork was made from."""

    cassette: str
    step: int
    sha256: str | None = None


@dataclass(frozen=True, slots=True)
class Machine:
    """Where a run took place. Each field lists the forms of one fact, and is empty if unknown."""

    folder: tuple[str, ...] = ()
    repository: tuple[str, ...] = ()
    started_in: tuple[str, ...] = ()
    """Where wiretape was started, if the agent ran in a workspace."""
    copies: tuple[str, ...] = ()
    """The temporary folder that holds the workspace, and the copies of what it leads to."""
    home: tuple[str, ...] = ()
    temp: tuple[str, ...] = ()
    install: tuple[str, ...] = ()
    """Where the agent's program is installed: its virtual environment or `node_modules`."""
    environment: tuple[str, ...] = ()
    """The virtual environments that were active."""
    user: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    host: tuple[str, ...] = ()
    zone: tuple[str, ...] = ()
    """The names of its time zone, such as `KST` and `Asia/Seoul`."""
    system: tuple[str, ...] = ()
    """The operating system, such as `linux`."""
    shell: tuple[str, ...] = ()
    branch: tuple[str, ...] = ()
    git_user: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    """The latest ones, newest first, each as its hash and its subject."""
    constants: tuple[str, ...] = ()
    """The IDs, ports, dates and zones that were in the project's files or a variable too."""
    files: tuple[str, ...] = ()
    """The files that the run started from, as `file_list.py` packs them."""
    code: tuple[str, ...] = ()
    """The digests of the code that the agent's commands ran from outside those files."""
    workspace: tuple[str, ...] = ()
    """The state of the copy that the run began in, as `workspace_facts.py` describes it."""

    @property
    def has_git_facts(self) -> bool:
        return bool(self.branch or self.git_user or self.commits)


@dataclass(frozen=True, slots=True)
class Header:
    """Each field that is not empty is stored under its name. `schema.py` has to list it."""

    recorded_at: datetime | None = None
    """With the recording machine's UTC offset, which tells what "today" was there."""
    command: tuple[str, ...] = ()
    cwd: str | None = None
    """Where `command` ran, relative to the cassette's folder."""
    via: Via = "both"
    routes: dict[str, str] = field(default_factory=dict[str, str])
    source: str | None = None
    """The format it was imported from."""
    parent: Parent | None = None
    cleaned: bool = False
    """Whether personal data was masked too. A replay then masks it in its report as well."""
    patterns: int = 0
    """How many `redact` patterns masked something in a cleaned copy. They may spell out values."""
    machine: Machine | None = None
    """`None` in format 1 and in an import."""
    hash_seed: str | None = None
    """The agent's PYTHONHASHSEED."""
    key_order: bool = True
    """Whether a request that is stored as changes has its keys in the order that they came in."""
    workspace: str | None = None
    """The folder that the agent ran in a copy of, relative to `cwd`."""
    unset: tuple[str, ...] = ()
    """The base-URL variables that wiretape did not set, so as not to hide a dotenv file's."""
    replica: str | None = None
    """The name of the recorder, if this is a segment of a folder."""


@dataclass(frozen=True, slots=True)
class Closing:
    exit_code: int | None = None
    duration: float | None = None
    credentials: tuple[str, ...] = ()
    """The variables whose values were in the traffic; `.env:NAME` for one from such a file."""
    sha256: str | None = field(default=None, compare=False)
    """The hash that the file states. Nothing has checked it."""
    lookups: dict[str, tuple[str, ...]] = field(default_factory=dict[str, tuple[str, ...]])
    """The addresses of each name that the agent itself looked up. Empty if it had none."""
    local_ports: tuple[int, ...] | None = None
    """The loopback ports of others that the agent itself tried. `None` if it was not sealed."""
    unreachable: tuple[str, ...] = ()
    """The addresses elsewhere that the agent itself tried, and that never took a connection."""
    judged: Judged | None = None
    """What its test, or the judge of an experiment, made of the run."""


@dataclass(frozen=True, slots=True)
class Cassette:
    header: Header
    exchanges: tuple[Exchange, ...]
    """In start order: step N is `exchanges[N - 1]`."""
    events: tuple[Event, ...] = ()
    closing: Closing | None = None
    """`None` if the recording was cut off."""

    @property
    def is_of_a_service(self) -> bool:
        return any(exchange.inbound for exchange in self.exchanges)

    @property
    def stubbed_steps(self) -> int:
        return sum(exchange.stubbed for exchange in self.exchanges)
