"""VCR.py: the classic layout, its httpx stub's, pydantic-ai's, LangChain's and Cassetter's."""

import base64
from dataclasses import replace
from typing import Any, cast
from urllib.parse import urlencode

from pydantic import AliasChoices, Field

from ..cassette.editing import without_checksums
from ..cassette.model import Exchange, Header, header
from ..wire import jsontree
from .draft import Draft
from .fields import STATUS_PLACES, AnyHeaders, ForeignModel, Status, Text, VcrFile
from .source import Source
from .yamltree import Tree


class _Message(ForeignModel):
    headers: AnyHeaders = ()
    body: Any = Field(None, validation_alias=AliasChoices("body", "content", "_body"))
    parsed_body: Any = None

    def content(self) -> bytes | None:
        if "parsed_body" in self.model_fields_set:
            return _json(self.parsed_body)
        match self.body:  # Cassetter says what a body is.
            case {"type": "none"} if len(self.body) == 1:
                return b""
            case {"type": "json", "content": value} if len(self.body) == 2:
                return _json(value)
            case {"type": "text", "content": str(text)} if len(self.body) == 2:
                return _bytes(text)
            case {"type": "binary", "content": str(digits)} if len(self.body) == 2:
                return bytes.fromhex(digits)
            case _:
                return _bytes(self.body)


class _Request(_Message):
    method: Text
    uri: Text

    def content(self) -> bytes | None:
        content = super().content()
        if content is None and type(body := self.body) is dict:
            # The aiohttp stub stores what was passed as `json=` or `data=`.
            if "urlencoded" in header(self.headers, "content-type"):
                return urlencode(cast(dict[str, Any], body), doseq=True).encode()
            return _json(body)
        return content


class _Response(_Message):
    status: Status = Field(validation_alias=STATUS_PLACES)


def recognises(tree: Tree) -> bool:
    return isinstance(tree, dict) and ("interactions" in tree or _has_two_lists(tree))


def read(source: Source) -> Draft:
    tree = source.tree
    if isinstance(tree, dict) and _has_two_lists(tree):
        tree = _as_interactions(tree["requests"], tree["responses"])
    draft = Draft(Header(source="vcrpy"))
    for interaction in VcrFile[_Request, _Response].model_validate(tree).interactions:
        asked, answer = interaction.request, interaction.response
        request = draft.request(asked.method, asked.uri, asked.headers, asked.content())
        headers = answer.headers
        if "parsed_body" in answer.model_fields_set:  # Its own bytes were not kept.
            headers = without_checksums(headers)
        response = draft.response(request, answer.status, headers, answer.content())
        draft.add(Exchange("", request, response))
    draft.header = replace(draft.header, recorded_at=draft.server_date())
    return draft


def _has_two_lists(tree: dict[str, Tree]) -> bool:
    """Tell LangChain's layout, which keeps requests and responses apart."""
    return "requests" in tree and "responses" in tree


def _as_interactions(requests: Tree, responses: Tree) -> Tree:
    if not isinstance(requests, list) or not isinstance(responses, list):
        raise ValueError("its requests and responses should be lists")
    if len(requests) != len(responses):
        raise ValueError("it has not as many responses as requests")
    pairs = zip(requests, responses, strict=True)
    return {"interactions": [{"request": asked, "response": answer} for asked, answer in pairs]}


def _bytes(body: Tree) -> bytes | None:
    """Return `None` for a Python object that held no bytes, such as a file or a generator."""
    match body:
        case None:
            return b""
        case bytes():
            return body
        case str():
            return body.encode(errors="surrogatepass")
        case {"string": inner} if len(body) == 1:
            return _bytes(inner)
        case {"base64_string": str(text)}:
            return base64.b64decode(text)
        case {"args": [list(parts)], "state": _}:  # An iterator over chunks.
            return _bytes(parts)
        case {"state": [bytes(data), *_]}:  # A BytesIO.
            return data
        case list() if all(isinstance(part, str | bytes) for part in body):
            return b"".join(_bytes(part) or b"" for part in body)
        case list() | dict():
            return None
        case _:
            return jsontree.dumps(body)


def _json(value: Any) -> bytes | None:
    try:
        return jsontree.dumps(value)
    except TypeError:  # It holds bytes.
        return None
