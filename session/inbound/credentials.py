"""The credentials that a replay sends to a service, in place of its clients' masked ones."""

import re
from collections.abc import Mapping
from dataclasses import replace
from string import Template
from urllib.parse import quote

from ...traffic.cassette.model import Document, Request, header
from ...traffic.errors import WiretapeError
from ...traffic.redaction.secrets import DUMMY_KEY
from ...traffic.redaction.stand_ins import STAND_IN
from ...traffic.wire import forms, utf8, walk
from ...traffic.wire.jsontree import JsonPath
from ..credentials import PROVIDER_KEYS
from ..plan import Plan

_PARAMETER = re.compile(r"(?:^|(?<=[?&]))(?P<name>[\w.-]+)=[^&]*")


class ClientCredentials:
    def __init__(self, plan: Plan, environment: Mapping[str, str]) -> None:
        self._requests = [each.request for each in plan.cassette.exchanges if each.inbound]
        self._given: dict[str, str] = {}
        for name, value in plan.settings.inbound_headers.items():
            try:
                self._given[name.lower()] = Template(value).substitute(environment)
            except KeyError as error:
                raise WiretapeError(f"inbound_headers: ${error.args[0]} is not set") from None
            except ValueError:
                raise WiretapeError(f"inbound_headers: write $$ for a $ in {name}") from None
        seen = plan.cassette.closing.credentials if plan.cassette.closing else ()
        own = {entry.rpartition(":")[2] for entry in seen}.difference(PROVIDER_KEYS)
        self._key = (len(own) == 1 and environment.get(own.pop())) or DUMMY_KEY
        """What the service has now in the variable that held its own key."""

    def put_in(self, request: Request) -> Request:
        headers = tuple((name, self._value(name, value)) for name, value in request.headers)
        url, body = _PARAMETER.sub(self._parameter, request.url), request.body
        if isinstance(body, Document):
            body = Document(walk.with_texts(body.value, self._field))
        elif forms.FORM.fullmatch(body):
            body = utf8.encode(_PARAMETER.sub(self._parameter, utf8.decode(body)))
        return replace(request, url=url, headers=headers, body=body)

    def _field(self, path: JsonPath, text: str) -> str:
        is_masked = path and STAND_IN.fullmatch(text)
        return self._given.get(str(path[-1]).lower(), text) if is_masked else text

    def _parameter(self, found: re.Match[str]) -> str:
        given = self._given.get(found["name"].lower())
        return found[0] if given is None else f"{found['name']}={quote(given, safe='')}"

    def _value(self, name: str, value: str) -> str:
        if name in self._given:
            return self._given[name]
        if name == "cookie" or not STAND_IN.search(value):
            return value
        if len({header(each.headers, name) for each in self._requests} - {""}) > 1:
            return value  # The service may tell its users apart by it.
        return STAND_IN.sub(lambda found: found[0] if found["claims"] else self._key, value)
