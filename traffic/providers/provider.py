"""What a provider's module is given, and what it must offer."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from operator import is_
from typing import Any, Literal, Self
from urllib.parse import unquote

from ..cassette.model import Document, Request, Response
from ..wire import forms
from ..wire.jsontree import Json
from .layout import Layout
from .shapes import Object, obj
from .step import Api, Message, Prompt, Reply

type ResultForm = Literal["text", "object", "blocks"]
"""What a tool's result is sent as. A client wraps a value to make an object, and may give each
item of a list a block."""


@dataclass(frozen=True, slots=True)
class ApiRequest:
    """A request, with the two parts that tell its API made ready."""

    http: Request
    path: str
    """The URL up to its query, unescaped. Only its end counts: a gateway adds to the start."""
    body: Object
    """Empty unless a JSON object was posted."""

    @classmethod
    def of(cls, request: Request) -> Self:
        path = unquote(request.url.partition("?")[0]).rstrip("/")
        if request.method == "POST" and isinstance(request.body, Document):
            return cls(request, path, obj(request.body.value))
        return cls(request, path, {})

    def with_upload(self) -> Self:
        """Take the fields of a multipart upload for the body, if it is no JSON."""
        if isinstance(self.http.body, bytes):
            return replace(self, body=forms.multipart(self.http.body) or {})
        return self

    def operation(self, stored_reply: re.Pattern[str]) -> str | None:
        """Tell what it does to an earlier reply, whose path has `/cancel` as its one group."""
        found = stored_reply.search(self.path)
        if found and found[1]:
            return "cancel"
        return "retrieve" if found and self.http.method == "GET" else None


class DecodeCache:
    """Decodes each JSON value once.

    Each turn of a conversation repeats the earlier messages, as the very same Python objects. So
    the cache goes by identity, and a long run is decoded in time that grows with its length.
    """

    def __init__(self) -> None:
        # Each entry holds on to its value, so that no other can come to have the same id().
        self._values: dict[tuple[object, int], tuple[Json, Any]] = {}
        self._lists: dict[tuple[object, int], tuple[list[Json], tuple[Any, ...]]] = {}

    def one[T](self, read: Callable[[Json], T], value: Json) -> T:
        """Return `read(value)`."""
        key = (read, id(value))
        if key not in self._values:
            self._values[key] = (value, read(value))
        return self._values[key][1]

    def each[T](self, read: Callable[[Json], T], values: list[Json]) -> tuple[T, ...]:
        """Read each value. A list that continues an earlier one is read from where that ended."""
        if not values:
            return ()
        key = (read, id(values[0]))
        earlier, decoded = self._lists.get(key, ([], ()))
        continues = len(earlier) <= len(values) and all(map(is_, earlier, values))
        if not continues:
            decoded = ()
        decoded += tuple(self.one(read, value) for value in values[len(decoded) :])
        self._lists[key] = (values, decoded)
        return decoded

    def conversation(
        self, read: Callable[[Json], Message], values: list[Json], system: str = ""
    ) -> tuple[str | None, tuple[Message, ...]]:
        """Return the system prompt and the messages. Leading system messages join the prompt."""
        leading: list[str] = []
        for value in values:
            message = self.one(read, value)
            if message.role != "system":
                break
            leading.append(message.text)
        prompt = "\n".join(filter(None, [system, *leading]))
        return prompt or None, self.each(read, values[len(leading) :])


@dataclass(frozen=True, slots=True)
class Provider:
    """How to read one API. None of the functions may raise, whatever the JSON holds."""

    api: Api
    recognises: Callable[[ApiRequest], bool]
    read_prompt: Callable[[ApiRequest, DecodeCache], Prompt]
    read_reply: Callable[[list[Object]], Reply]
    """Is given the objects of a stream, or the one object of a plain answer."""
    layout: Layout = field(default_factory=Layout)
    """It needs only what the widespread APIs of `decode.py` do not have."""
    is_conversation: bool = True
    units_in_request: Callable[[ApiRequest], dict[str, float]] | None = None
    """For an API that charges by what was sent, and does not repeat that in its reply."""
    write_reply: Callable[[Reply, ApiRequest], Response] | None = None
    """For an API in which a call that was imported from spans can be answered."""
    result_form: ResultForm = "text"
    lacks: tuple[str, ...] = ()
    """The common parameters that it does not take. A framework that is given one leaves it out."""
    model_in_path: tuple[re.Pattern[str], ...] = ()
    """Where its paths may name the model, as the one group of each."""
    endpoint: re.Pattern[str] | None = None
    """The end of the path, which its clients add to a base URL. `None` is the whole path."""
    key_header: str = "authorization"
