"""The parts of HAR 1.2 that an import reads, with the custom fields of the tools that write it."""

from typing import Annotated, Any

from pydantic import AwareDatetime, Field

from ..cassette.model import Ending, Via
from .fields import AnyHeaders, ForeignModel, Many, Seconds, Status, Text


class Param(ForeignModel):
    name: Text = ""
    value: Any = None
    """Text by the standard. Browsers also put a list, an object or a file's details here."""


class Body(ForeignModel):
    """A request's `postData`, or a response's `content`."""

    mime_type: Text | None = Field(default=None, alias="mimeType")
    text: Text | None = None
    params: Many[Param] = Field(default=[])
    size: float | None = None
    encoding: Text | None = None
    custom_encoding: Text | None = Field(default=None, alias="_encoding")
    is_hex: bool = Field(default=False, alias="_isBinary")
    file: Text | None = Field(default=None, alias="_file")
    """Where Playwright put the body, relative to the HAR."""


class HarRequest(ForeignModel):
    method: Text
    url: Text
    headers: AnyHeaders = ()
    post_data: Body | None = Field(default=None, alias="postData")
    body_size: float | None = Field(default=None, alias="bodySize")


class HarResponse(ForeignModel):
    status: Status | Annotated[int, Field(le=0)] | None = None
    headers: AnyHeaders = ()
    content: Body | None = None
    error: Text | None = Field(default=None, alias="_error")


class OwnEntry(ForeignModel):
    """What `wiretape export har` adds, because HAR has no place for it."""

    id: Annotated[str, Field(pattern=r"^[!-~]+$")]
    start: Seconds | None = None
    end: Seconds | None = None
    ending: Ending = "complete"
    error: Text | None = None
    agent: Text | None = None
    parent: Text | None = None
    route: Text | None = None
    stale: bool = False
    stubbed: bool = False
    from_child: bool = False
    inbound: bool = False
    conversation: Text | None = None
    request_trailers: AnyHeaders = ()
    response_trailers: AnyHeaders = ()
    at: Seconds | None = None
    chunks: list[tuple[Seconds | None, Annotated[int, Field(ge=0)]]] = Field(default=[])


class OwnLog(ForeignModel):
    recorded_at: AwareDatetime | None = None
    via: Via = "both"
    routes: dict[str, Text] = Field(default={})
    partial: bool = False


class Timings(ForeignModel):
    receive: float | None = None


class Entry(ForeignModel):
    started: Text | None = Field(default=None, alias="startedDateTime")
    time: float | None = None
    timings: Timings | None = None
    request: HarRequest
    response: HarResponse | None = None
    own: OwnEntry | None = Field(default=None, alias="_wiretape")


class Log(ForeignModel):
    entries: Many[Entry]
    polly_name: Text | None = Field(default=None, alias="_recordingName")
    own: OwnLog | None = Field(default=None, alias="_wiretape")


class File(ForeignModel):
    log: Log
