"""The control endpoints by which an agent tells what a proxy cannot see."""

import secrets
from dataclasses import dataclass, field
from typing import Annotated, Any

from annotated_types import Ge, Le, MinLen

from ...replay.answering import made_up
from ...session.call import AgentCall
from ...session.session import ActiveSession
from ...traffic.cassette import from_spans, local
from ...traffic.cassette.model import Document, Event, Request, Response, header
from ...traffic.errors import WiretapeError
from ...traffic.providers.shapes import obj, string
from ...traffic.validation import FORBID_EXTRA, validated
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json
from .api import Endpoint

type _Name = Annotated[str, MinLen(1)]


@dataclass(frozen=True)
class _Span:
    __pydantic_config__ = FORBID_EXTRA
    name: _Name
    duration: Annotated[float, Ge(0), Le(1e9)] = 0
    attributes: dict[str, Any] = field(default_factory=dict[str, Any])
    agent: str | None = None


@dataclass(frozen=True)
class _State:
    __pydantic_config__ = FORBID_EXTRA
    name: _Name
    value: Any
    agent: str | None = None


@dataclass(frozen=True)
class _Outcome:
    __pydantic_config__ = FORBID_EXTRA
    value: Any


@dataclass(frozen=True)
class _ToolCall:
    __pydantic_config__ = FORBID_EXTRA
    name: _Name
    arguments: dict[str, Any] = field(default_factory=dict[str, Any])
    agent: str | None = None
    conversation: str | None = None


@dataclass(frozen=True)
class _ToolResult:
    __pydantic_config__ = FORBID_EXTRA
    call: str
    result: Any = None
    exception: dict[str, Any] | None = None


class Reporting:
    def __init__(self, active: ActiveSession) -> None:
        self._active = active
        self._running: dict[str, AgentCall] = {}
        self.endpoints: dict[str, Endpoint] = {
            "POST span": self._span,
            "POST state": self._state,
            "POST outcome": self._outcome,
            "POST tools/call": self._call,
            "POST tools/result": self._result,
        }

    async def _span(self, body: dict[str, Json]) -> Json:
        span = validated(_Span, body, "span")
        data: Json = {"duration": span.duration, "attributes": span.attributes}
        self._active.session.add_event(Event("span", name=span.name, agent=span.agent, data=data))
        return {}

    async def _state(self, body: dict[str, Json]) -> Json:
        state = validated(_State, body, "state")
        self._active.session.add_event(Event("state", None, state.name, state.agent, state.value))
        return {}

    async def _outcome(self, body: dict[str, Json]) -> Json:
        value = validated(_Outcome, body, "outcome").value
        self._active.session.add_event(Event("outcome", name="reported", data=value))
        return {}

    async def _call(self, body: dict[str, Json]) -> Json | Response:
        tool = validated(_ToolCall, body, "tools/call")
        request = Request(local.METHOD, local.tool_url(tool.name), body=Document(tool.arguments))
        call = AgentCall(self._active.session, request, tool.agent)
        call.conversation = (tool.conversation or "").strip() or None
        call.begin()
        answer = await call.ask()
        if answer is None:
            ticket = secrets.token_hex(8)
            self._running[ticket] = call
            return {"run": True, "call": ticket}
        if not answer.counts and answer.response:
            return answer.response
        response = answer.response
        if response is None or answer.chunks:
            message = "the tool did not finish"
            response = made_up.json_response({"type": "TimeoutError", "message": message}, 500)
        call.end_with(response)
        return _replayed(response)

    async def _result(self, body: dict[str, Json]) -> Json:
        result = validated(_ToolResult, body, "tools/result")
        if result.call not in self._running:
            raise WiretapeError("tools/result: `call` is not that of a tool that is running")
        value, status = (result.exception, 500) if result.exception else (result.result, 200)
        self._running.pop(result.call).end_with(made_up.json_response(value, status))
        return {}


def _replayed(response: Response) -> Json:
    try:
        value = jsontree.loads(response.body)
    except ValueError:
        raise WiretapeError("the cassette holds a result for this tool that is not JSON") from None
    if header(response.headers, from_spans.MARKS) == from_spans.TEXT_OR_VALUE:
        return {"run": False, "result": value, "text": response.body.decode()}
    if response.status < 400:
        return {"run": False, "result": value}
    described: Json = {
        "type": "Error",
        "message": string(obj(value), "message") or "",
        **obj(value),
    }
    return {"run": False, "exception": described}
