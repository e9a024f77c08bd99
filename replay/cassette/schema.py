"""The shape of each line of a cassette file. docs/cassette.md describes them for readers.

Keys that this version does not know are passed over, so a key can be added without a new format.
"""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import AwareDatetime, Field, TypeAdapter

from .model import Ending, Via

type _Time = Annotated[float, Field(ge=0, le=1e10)] | None
type _Count = Annotated[int, Field(ge=0)]
type StoredHeaders = dict[str, str | list[str]]


class StoredChange(TypedDict):
    path: list[str | int]
    set: NotRequired[Any]
    remove: NotRequired[bool]
    at: NotRequired[_Count]
    drop: NotRequired[_Count]
    insert: NotRequired[Any]


class StoredBody(TypedDict, total=False):
    json: Any
    text: str
    base64: str
    base: str
    changes: list[StoredChange]


class StoredRequest(StoredBody):
    method: str
    url: str
    route: NotRequired[str | None]
    headers: NotRequired[StoredHeaders]


class StoredResponse(StoredBody):
    status: Annotated[int, Field(ge=100, le=999)]
    at: NotRequired[_Time]
    headers: NotRequired[StoredHeaders]
    chunks: NotRequired[list[tuple[_Time, _Count]]]


class StoredParent(TypedDict):
    cassette: str
    step: int
    sha256: NotRequired[str | None]


class HeaderLine(TypedDict):
    type: Literal["header"]
    partial: NotRequired[bool]
    recorded_at: NotRequired[AwareDatetime | None]
    command: NotRequired[list[str]]
    via: NotRequired[Via]
    routes: NotRequired[dict[str, str]]
    source: NotRequired[str | None]
    cwd: NotRequired[str | None]
    parent: NotRequired[StoredParent | None]


class ExchangeLine(TypedDict):
    type: Literal["exchange"]
    id: Annotated[str, Field(pattern=r"^[!-~]+$")]
    start: NotRequired[_Time]
    end: NotRequired[_Time]
    ending: NotRequired[Ending]
    error: NotRequired[str | None]
    agent: NotRequired[str | None]
    parent: NotRequired[str | None]
    request: StoredRequest
    response: NotRequired[StoredResponse | None]


class EventLine(TypedDict):
    type: Literal["event"]
    kind: str
    at: NotRequired[_Time]
    name: NotRequired[str | None]
    agent: NotRequired[str | None]
    data: NotRequired[Any]


class ClosingLine(TypedDict):
    type: Literal["end"]
    exit_code: NotRequired[int | None]
    duration: NotRequired[_Time]
    credentials: NotRequired[list[str]]
    sha256: NotRequired[str]


type Line = HeaderLine | ExchangeLine | EventLine | ClosingLine

LINE: TypeAdapter[Line] = TypeAdapter(Annotated[Line, Field(discriminator="type")])
