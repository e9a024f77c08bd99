"""go-vcr, v1 to v4, which write cassette versions 1 and 2. They keep durations, but no starts."""

from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

from ..cassette.model import Exchange, Header, header
from .bodies import FORM
from .draft import Draft
from .fields import AnyHeaders, Content, ForeignModel, Many, Status, Text, VcrFile
from .source import Source
from .yamltree import Tree


class _Request(ForeignModel):
    method: Text
    url: Text
    headers: AnyHeaders = ()
    body: Content = b""
    content_length: int = 0
    form: dict[str, Many[Text]] | None = None

    def posted(self) -> list[tuple[str, str]]:
        """Return the posted fields. Go's parsed form holds those of the query too."""
        query = parse_qsl(self.url.partition("?")[2], keep_blank_values=True)
        fields: list[tuple[str, str]] = []
        for name, values in (self.form or {}).items():
            fields += [(name, value) for value in values if (name, value) not in query]
        return fields


class _Response(ForeignModel):
    code: Status
    headers: AnyHeaders = ()
    body: Content = b""


def recognises(tree: Tree) -> bool:
    match tree:
        case {"interactions": [{"request": {"url": _} as request}, *_]}:
            return "uri" not in request
        case _:
            return False


def read(source: Source) -> Draft:
    draft = Draft(Header(source="go-vcr"))
    for interaction in VcrFile[_Request, _Response].model_validate(source.tree).interactions:
        asked, answer = interaction.request, interaction.response
        headers, body = asked.headers, asked.body
        kind = header(headers, "content-type")
        if (posted := asked.posted()) and (FORM in kind or (body and not kind)):
            body = body or urlencode(posted).encode()
            if not kind:
                headers = (*headers, ("content-type", FORM))
        is_lost = not body and asked.content_length > 0
        request = draft.request(
            asked.method or "GET", asked.url, headers, None if is_lost else body
        )
        response = draft.response(request, answer.code, answer.headers, answer.body)
        draft.add(Exchange("", request, response))
    draft.header = replace(draft.header, recorded_at=draft.server_date())
    return draft
