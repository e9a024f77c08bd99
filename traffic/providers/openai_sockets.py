"""OpenAI's two APIs over a WebSocket: Responses, and Realtime.

A cassette keeps all of the server's messages in the exchange that opened the socket, and each of
the client's in an exchange of its own. This module cuts the server's into responses, and gives each
response to the message that asked for it. That exchange then is the model call.
"""

from dataclasses import dataclass, field, replace
from urllib.parse import parse_qs

from ..cassette import channel
from ..cassette.model import Document, Exchange, Response
from ..wire import jsontree
from . import openai_chat, openai_responses
from .finish import with_finish
from .provider import ApiRequest, DecodeCache
from .shapes import Object, at, count, error_in, items, latest, obj, string, text
from .step import Attachment, ExtraUsage, Message, Prompt, Reply, Step, Usage

_LAST_EVENTS = ("response.completed", "response.failed", "response.incomplete", "response.done")
_TRANSCRIBED = "conversation.item.input_audio_transcription.completed"


@dataclass(eq=False)
class _Sent:
    """One message of the client's."""

    exchange: Exchange
    event: Object

    @property
    def asks_for_a_response(self) -> bool:
        return self.event.get("type") == "response.create"


@dataclass(eq=False)
class _Answer:
    """The server's events for one response, or for one error outside of any."""

    began: float | None
    lane: str
    """The `stream_id`, with which a client has several responses under way."""
    events: list[Object] = field(default_factory=list[Object])
    heard: list[str] = field(default_factory=list[str])
    """The IDs of the items that the user spoke since the response before."""
    ended: float | None = None


class ModelSockets:
    def __init__(self, exchanges: list[Exchange], cache: DecodeCache) -> None:
        self.members: set[str] = set()
        """The IDs of the exchanges that opened such a socket, or were sent on one."""
        self.steps: dict[str, Step] = {}
        """By the ID of the exchange."""
        self.not_understood: set[str] = set()
        """The IDs of the openings on which a model did more than the steps show."""
        for socket in _find_sockets(exchanges):
            self.members.add(socket.opening.id)
            self.members.update(sent.exchange.id for sent in socket.sent)
            self.steps |= socket.read_steps(cache)
            if not socket.is_understood:
                self.not_understood.add(socket.opening.id)


def _find_sockets(exchanges: list[Exchange]) -> list["_Socket"]:
    sockets: list[_Socket] = []
    by_address: dict[str, _Socket] = {}
    for exchange in exchanges:
        request, response = exchange.request, exchange.response
        if request.method == "SEND" and request.url in by_address:
            event = obj(request.body.value) if isinstance(request.body, Document) else {}
            by_address[request.url].sent.append(_Sent(exchange, event))
        elif response and response.status == 101:
            path = ApiRequest.of(request).path
            if not path.endswith(("/responses", "/realtime")):
                continue
            sockets.append(_Socket(exchange, response, is_realtime=path.endswith("/realtime")))
            number = channel.number_of(response)
            for kind in ("text", "binary"):
                sent = channel.sent(request, number, channel.Message(b"", kind))
                by_address[sent.url] = sockets[-1]
    return [socket for socket in sockets if socket.speaks_openai()]


class _Socket:
    def __init__(self, opening: Exchange, response: Response, *, is_realtime: bool) -> None:
        self.opening = opening
        self.sent: list[_Sent] = []
        self.is_understood = True
        self._is_realtime = is_realtime
        self._received: list[Object] = []
        self._times: list[float | None] = []
        for data, time in channel.events(response):
            self._received.append(obj(jsontree.container(channel.Message.of(data).data)))
            self._times.append(time if response.chunks else None)
        self._transcribed = [each for each in self._received if each.get("type") == _TRANSCRIBED]

    @property
    def _events(self) -> list[Object]:
        return [*self._received, *(sent.event for sent in self.sent)]

    def speaks_openai(self) -> bool:
        return any(text(e, "type").startswith(("response.", "session.")) for e in self._events)

    def read_steps(self, cache: DecodeCache) -> dict[str, Step]:
        answers = self._pair_with_senders(self._cut_into_answers())
        if self._is_realtime:
            return self._realtime_steps(answers, cache)
        steps: dict[str, Step] = {}
        for sent, answer in answers.items():
            request = replace(ApiRequest.of(sent.exchange.request), body=sent.event)
            prompt = openai_responses.read_prompt(request, cache)
            steps[sent.exchange.id] = Step("openai-responses", prompt, _read_reply(answer))
        return steps

    def _cut_into_answers(self) -> list[_Answer]:
        answers: list[_Answer] = []
        by_id: dict[str, _Answer] = {}
        under_way: dict[str, _Answer] = {}
        heard: list[str] = []
        for event, time in zip(self._received, self._times, strict=True):
            kind, lane = text(event, "type"), text(event, "stream_id")
            if kind == "input_audio_buffer.committed":
                heard.append(text(event, "item_id"))
            if kind != "error" and not kind.startswith("response."):
                continue
            response_id = string(event, "response", "id") or string(event, "response_id")
            answer = by_id.get(response_id) if response_id else under_way.get(lane)
            if kind == "error" and (self._is_realtime or answer is None):
                # In Realtime an error is about a client's message, and the response goes on.
                answers.append(_Answer(time, lane, [event]))
                continue
            if answer is None:
                answer = under_way[lane] = _Answer(time, lane, heard=heard)
                answers.append(answer)
                heard = []
            if response_id:
                by_id[response_id] = answer
            answer.events.append(event)
            answer.ended = time
            if kind in _LAST_EVENTS or kind == "error":
                under_way.pop(lane, None)
        return answers

    def _pair_with_senders(self, answers: list[_Answer]) -> dict[_Sent, _Answer]:
        paired: dict[_Sent, _Answer] = {}
        waiting = [sent for sent in self.sent if sent.asks_for_a_response]
        for answer in answers:
            sender = self._sender_of(answer, waiting, paired)
            if sender is None:
                self.is_understood = False
                continue
            paired[sender] = answer
            if sender in waiting:
                waiting.remove(sender)
        for sent in waiting:
            paired[sent] = _Answer(None, "")
        return paired

    def _sender_of(
        self, answer: _Answer, waiting: list[_Sent], paired: dict[_Sent, _Answer]
    ) -> _Sent | None:
        if blamed := string(answer.events[0], "error", "event_id"):
            for sent in self.sent:
                if sent.event.get("event_id") == blamed and sent not in paired:
                    return sent
        for sent in waiting:
            if text(sent.event, "stream_id") == answer.lane and _came_before(sent, answer):
                return sent
        # Nobody asked: the server heard that the user had stopped speaking.
        for sent in reversed(self.sent):
            if sent not in paired and not sent.asks_for_a_response and _came_before(sent, answer):
                return sent
        return None

    def _realtime_steps(self, answers: dict[_Sent, _Answer], cache: DecodeCache) -> dict[str, Step]:
        """Keep what the server remembers between responses, so that each gets a prompt."""
        model = self._model()
        transcripts = {text(e, "item_id"): text(e, "transcript") for e in self._transcribed}
        session: Object = {}
        new_messages: list[Message] = []
        last_response: str | None = None
        steps: dict[str, Step] = {}
        for sent in self.sent:
            if sent.event.get("type") == "session.update":
                session |= obj(sent.event, "session")
            elif sent.event.get("type") == "conversation.item.create":
                new_messages.append(openai_responses.read_item(sent.event.get("item")))
            if sent not in answers:
                continue
            for item in answers[sent].heard:
                words = transcripts.get(item, "")
                new_messages.append(Message("user", words, attachments=(Attachment("audio"),)))
            settings, reply = session | obj(sent.event, "response"), _read_reply(answers[sent])
            system = string(settings, "instructions")
            tools = cache.each(openai_chat.read_tool, items(settings, "tools"))
            prompt = Prompt(model, system, tuple(new_messages), tools, last_response)
            if isinstance(settings.get("input"), list):  # It takes the place of the conversation.
                own = cache.each(openai_responses.read_item, items(settings, "input"))
                prompt = Prompt(model, system, own, tools)
            elif reply.id and settings.get("conversation") != "none":
                last_response, new_messages = reply.id, []
            steps[sent.exchange.id] = Step("openai-realtime", prompt, reply)
        answered = [key for key, step in steps.items() if step.reply.usage]
        if self._transcribed and answered:
            steps[answered[-1]] = self._with_transcription(steps[answered[-1]])
        elif self._transcribed:
            self.is_understood = False
        return steps

    def _model(self) -> str | None:
        query = parse_qs(self.opening.request.url.partition("?")[2])
        named = query.get("model") or query.get("deployment")
        return named[0] if named else string(latest(self._received, "session", "model"))

    def _with_transcription(self, step: Step) -> Step:
        """Add the tokens of the second model, which wrote down what the user said."""
        settings = latest(self._events, "session", "audio", "input", "transcription")
        settings = settings or latest(self._events, "session", "input_audio_transcription")
        extra: list[ExtraUsage] = []
        for event in self._transcribed:
            raw = at(event, "usage")
            if usage := Usage(count(raw, "input_tokens"), count(raw, "output_tokens")).or_none():
                extra.append(ExtraUsage(string(settings, "model"), usage))
        # It is charged by the second or by audio tokens, at a price of its own.
        billing = replace(step.reply.billing, has_unknown_fee=True)
        return replace(step, reply=replace(step.reply, extra_usage=tuple(extra), billing=billing))


def _came_before(sent: _Sent, answer: _Answer) -> bool:
    start = sent.exchange.start
    return start is None or answer.began is None or start <= answer.began


def _read_reply(answer: _Answer) -> Reply:
    events = answer.events
    reply = openai_responses.read_reply(events)
    details = latest(events, "response", "status_details")
    error = error_in(details) or reply.error or (error_in(events[-1]) if events else None)
    reply = replace(
        reply,
        error=error,
        finish_reason=string(details, "reason") or reply.finish_reason,
        refused=bool(error) and reply.id is None,
        end=answer.ended,
    )
    return with_finish(reply, events, b"")
