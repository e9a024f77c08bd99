"""Ruby's VCR, from version 2, in YAML or JSON, and its ports: Betamax and R's vcr."""

import base64
from contextlib import suppress
from typing import Any

from pydantic import ConfigDict, Field, model_validator

from ..cassette.model import Exchange, Header
from ..wire.compression import Inflater
from .draft import Draft, http_date
from .fields import STATUS_PLACES, AnyHeaders, Content, ForeignModel, Many, Status, Text
from .source import Source
from .yamltree import Tree


class _StoredBody(ForeignModel):
    model_config = ConfigDict(extra="allow")

    encoding: Text | None = None
    string: Content = b""
    base64_string: Text | None = None
    raw_gzip: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _allow_bare_text(cls, value: Any) -> Any:
        if value is None or isinstance(value, str | bytes):
            return {"string": value}
        return value

    def content(self) -> bytes | None:
        """Return `None` if it is described and not kept, as R's `fields` and `on_disk` are."""
        others = self.model_extra or {}
        if self.base64_string:
            return base64.b64decode(self.base64_string)
        if self.raw_gzip:
            packed = base64.b64decode(self.raw_gzip)
            # What R calls gzip has zlib's header.
            return Inflater("gzip" if packed.startswith(b"\x1f\x8b") else "deflate").feed(packed)
        if others.get("file") in (True, "yes"):  # Then `string` is a path.
            return None
        if not self.string and any(
            value not in (None, False, "no", "", [], {}) for value in others.values()
        ):
            return None
        # The file is UTF-8 throughout, and `encoding` is what the text was in on the wire.
        with suppress(LookupError, ValueError):
            return self.string.decode().encode(self.encoding or "utf-8")
        return self.string


class _Request(ForeignModel):
    method: Text
    uri: Text
    headers: AnyHeaders = ()
    body: _StoredBody = _StoredBody()


class _Response(ForeignModel):
    status: Status = Field(validation_alias=STATUS_PLACES)
    headers: AnyHeaders = ()
    body: _StoredBody = _StoredBody()


class _Interaction(ForeignModel):
    request: _Request
    response: _Response
    recorded_at: Text | None = None


class _File(ForeignModel):
    http_interactions: Many[_Interaction]


def recognises(tree: Tree) -> bool:
    return isinstance(tree, dict) and "http_interactions" in tree


def read(source: Source) -> Draft:
    interactions = _File.model_validate(source.tree).http_interactions
    # Whole seconds, taken when each call ended: a date for the run, but no order.
    first = interactions[0].recorded_at if interactions else None
    draft = Draft(Header(http_date(first or ""), source="ruby-vcr"))
    for interaction in interactions:
        asked, answer = interaction.request, interaction.response
        method = asked.method.removeprefix(":")  # A Ruby symbol.
        request = draft.request(method, asked.uri, asked.headers, asked.body.content())
        response = draft.response(request, answer.status, answer.headers, answer.body.content())
        draft.add(Exchange("", request, response))
    return draft
