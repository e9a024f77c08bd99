"""Replies that wiretape writes, read back by its own decoders and by the real SDKs."""

from dataclasses import replace

import pytest

from harness import build
from wiretape.traffic.cassette.model import Exchange, header
from wiretape.traffic.providers.decode import Decoder, provider_of
from wiretape.traffic.providers.provider import ApiRequest
from wiretape.traffic.providers.step import Message, Reply, ToolCall, Usage

CALLS = (ToolCall("c1", "look", {"city": "Jeju"}), ToolCall("c2", "look", {"city": "서울"}))
MESSAGE = Message("assistant", "Two\nlines.", "Hm.", tool_calls=CALLS)
REPLY = Reply("r1", "m", MESSAGE, Usage(20, 9, cached=4), finish="stop")
HI = [{"role": "user", "content": "hi"}]


def written(reply, request):
    asked = ApiRequest.of(request)
    return provider_of(asked).write_reply(reply, asked)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", ["chat/completions", "responses", "messages", "models/m:{}"])
def test_a_written_reply_decodes_to_itself(path, stream):
    path = path.format("streamGenerateContent?alt=sse" if stream else "generateContent")
    body = {"model": "m", "messages": HI, "stream": stream}
    body["stream_options"] = {"include_usage": True}
    request = build.request(body, f"https://models.example/v1/{path}")
    for reply in (REPLY, replace(REPLY, finish="length")):
        response = written(reply, request)
        back = Decoder().step(Exchange("x", request, response)).reply
        assert (back.id, back.model, back.message, back.finish) == (
            "r1",
            "m",
            MESSAGE,
            reply.finish,
        )
        assert (back.usage.input, back.usage.output, back.usage.cached) == (20, 9, 4)
        assert ("event-stream" in header(response.headers, "content-type")) == stream


def test_the_sdks_put_a_written_stream_together(upstream):
    import anthropic
    import openai

    def answer(handler):
        response = written(REPLY, build.request(handler.seen.body, upstream.url + handler.path))
        handler.reply(response.body, content_type=header(response.headers, "content-type"))

    upstream.fallback = answer
    arguments = [call.arguments for call in CALLS]
    with openai.OpenAI(api_key="made-up", base_url=upstream.url) as client:
        with client.chat.completions.stream(model="m", messages=HI) as stream:
            message = stream.get_final_completion().choices[0].message
        assert (message.content, [c.id for c in message.tool_calls]) == (MESSAGE.text, ["c1", "c2"])
        with client.responses.stream(model="m", input="hi") as stream:
            deltas = [e.delta for e in stream if e.type == "response.output_text.delta"]
            assert deltas == [stream.get_final_response().output_text] == [MESSAGE.text]
    with anthropic.Anthropic(api_key="made-up", base_url=upstream.url) as client:
        with client.messages.stream(model="m", messages=HI, max_tokens=9) as stream:
            thinking, text, *calls = stream.get_final_message().content
        assert (thinking.thinking, text.text) == (MESSAGE.reasoning, MESSAGE.text)
        assert [call.input for call in calls] == arguments
