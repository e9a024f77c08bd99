"""`accept` takes only what is known to leave the recorded answer valid, in each API."""

import pytest

from harness.build import cassette, request, response
from wiretape.replay.difference import Difference
from wiretape.replay.replayer import Replayer
from wiretape.replay.rewriting.accepting import Acceptor
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.model import Machine

ASKED = [{"role": "user", "content": "Jeju?"}]
GOOGLE = "https://generativelanguage.googleapis.com/v1beta"
BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com/model"


def chat(finish="stop", tokens=10, message=None):
    choice = {"message": message or {"content": "Hi"}, "finish_reason": finish}
    reply = {"choices": [choice], "usage": {"completion_tokens": tokens}}
    return "https://api.openai.com/v1/chat/completions", {"model": "m", "messages": ASKED}, reply


def responses(*output):
    said = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
    reply = {"status": "completed", "output": [*output, said]}
    return "https://api.openai.com/v1/responses", {"model": "m", "input": ASKED}, reply


def claude(finish="end_turn", *blocks):
    content = [*blocks, {"type": "text", "text": "Hi"}]
    reply = {"content": content, "stop_reason": finish, "usage": {"output_tokens": 2000}}
    return "https://api.anthropic.com/v1/messages", {"model": "m", "messages": ASKED}, reply


def gemini(finish="STOP", **more):
    candidate = {"content": {"parts": [{"text": "Hi"}]}, "finishReason": finish, **more}
    body = {"contents": [{"parts": [{"text": "Jeju?"}]}]}
    return f"{GOOGLE}/models/m:generateContent", body, {"candidates": [candidate]}


def converse(finish="end_turn"):
    reply = {"output": {"message": {"content": [{"text": "Hi"}]}}, "stopReason": finish}
    return f"{BEDROCK}/m/converse", {"messages": []}, reply


def ollama(finish="stop"):
    reply = {"message": {"content": "Hi"}, "done": True, "done_reason": finish}
    return "http://localhost:11434/api/chat", {"model": "m", "messages": ASKED}, reply


def refusal(call, old, new, *, new_url=None, status=200):
    url, body, reply = call
    recorded = cassette((request(body | old, url), response(reply, status)))
    acceptor = Acceptor(recorded, Machine())
    replayer = Replayer(recorded, Settings(), {}, acceptor=acceptor)
    live = request(body | new, new_url or url)
    index = replayer.claim(live)
    replayer.refuse(live) if index is None else replayer.serve(index)
    acceptance = acceptor.conclude(replayer.verdict(), 0)
    assert acceptance.refusal or acceptance.steps
    return acceptance.refusal


def thinking(budget):
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def config(**settings):
    return {"generationConfig": settings}


def offering(schema=None, **more):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}} | (schema or {})
    return {"tools": [{"function": {"name": "find", "parameters": parameters, **more}}]}


def cited(words):
    source = {"type": "text", "data": words}
    document = {"type": "document", "source": source, "citations": {"enabled": True}}
    return {"messages": [{"role": "user", "content": [document]}]}


def screen(width):
    return {"tools": [{"type": "computer_20250124", "name": "computer", "display_width_px": width}]}


FINDS = chat(message={"tool_calls": [{"function": {"name": "find", "arguments": "{}"}}]})
CLICKS = claude("tool_use", {"type": "tool_use", "name": "computer", "input": {}})
GROUNDED = gemini(groundingMetadata={"webSearchQueries": ["Jeju"]})
RANKS = ("https://api.cohere.com/v2/rerank", {"query": "q"}, {"results": [{"index": 1}]})


@pytest.mark.parametrize(
    ("call", "old", "new", "reason"),
    [
        (responses(), {"conversation": "conv_a"}, {"conversation": "conv_b"}, "conversation"),
        (responses(), {}, {"include": ["reasoning.encrypted_content"]}, "`include`"),
        (responses(), {}, {"store": False}, "`store`"),
        (responses(), {}, {"reasoning": {"summary": "auto"}}, "`reasoning.summary`"),
        (responses(), {"prompt": {"id": "a"}}, {"prompt": {"id": "b"}}, "`prompt.id`"),
        (responses(), {}, {"tool_choice": {"type": "web_search"}}, "`tool_choice`"),
        (responses(), {}, {"input": [{"type": "compaction"}, *ASKED]}, "an earlier"),
        (chat(), {}, {"logprobs": True}, "`logprobs`"),
        (chat(), {}, {"logit_bias": {"1": -100}}, "`logit_bias.1`"),
        (chat(), {}, {"web_search_options": {"search_context_size": "low"}}, "`web_search"),
        (chat(), {}, {"next_years_option": 1}, "`next_years_option`"),
        (chat(), {"stop": ["END"]}, {}, "may have ended at a word"),
        (chat(), {"reasoning_effort": "high"}, {"reasoning_effort": "none"}, "on or off"),
        (chat(tokens=None), {"max_tokens": 90}, {"max_tokens": 50}, "does not tell"),
        (chat("length"), {"max_tokens": 10}, {"max_tokens": 90}, "cut short"),
        (chat("length"), {"max_tokens": 10}, {}, "cut short"),
        (FINDS, offering(), offering(strict=True), "definition has changed"),
        (FINDS, offering(), offering({"minProperties": 1}), "parameters have changed"),
        (claude("max_tokens"), {"max_tokens": 2000}, {"max_tokens": 4000}, "cut short"),
        (claude("stop_sequence"), {"stop_sequences": ["END"]}, {}, "may have ended at a word"),
        (claude(), thinking(4000), {}, "`thinking.type`"),
        (claude(), {}, thinking(4000), "`thinking.type`"),
        (claude(), thinking(4000), thinking(1024), "thought for longer"),
        (claude(), {"container": "a"}, {"container": "b"}, "`container`"),
        (claude(), {"mcp_servers": [{"name": "docs"}]}, {}, "`mcp_servers`"),
        (claude(), cited("Jeju is an island."), cited("Jinan is a city."), "an earlier turn"),
        (CLICKS, screen(1024), screen(800), "built-in"),
        (gemini("MAX_TOKENS"), config(maxOutputTokens=9), config(maxOutputTokens=90), "cut short"),
        (gemini(), {}, config(responseLogprobs=True), "responseLogprobs`"),
        (gemini(), {}, config(thinkingConfig={"thinkingBudget": 0}), "on or off"),
        (gemini(), config(thinkingConfig={"includeThoughts": True}), {}, "includeThoughts`"),
        (gemini(), {"cachedContent": "a"}, {"cachedContent": "b"}, "`cachedContent`"),
        (gemini(), {}, {"safetySettings": [{"threshold": "BLOCK_LOW_AND_ABOVE"}]}, "`safety"),
        (
            GROUNDED,
            {"tools": [{"googleSearch": {}}]},
            {"tools": [{"googleSearch": {"excludeDomains": ["a.example"]}}]},
            "hosted tool",
        ),
        (converse("max_tokens"), {"inferenceConfig": {"maxTokens": 9}}, {}, "cut short"),
        (converse(), {"additionalModelRequestFields": thinking(2000)}, {}, "thinking.type`"),
        (converse(), {}, {"guardrailConfig": {"guardrailIdentifier": "g"}}, "`guardrailConfig"),
        (ollama("length"), {"options": {"num_predict": 9}}, {}, "cut short"),
        (ollama(), {"think": True}, {"think": False}, "`think`"),
        (RANKS, {"documents": ["a", "b"]}, {"documents": ["a"]}, "`documents`"),
    ],
)
def test_change_that_may_not_leave_the_answer_valid_is_refused(call, old, new, reason):
    assert reason in refusal(call, old, new)


@pytest.mark.parametrize(
    ("call", "old", "new"),
    [
        (responses(), {}, {"instructions": "Be kind.", "text": {"verbosity": "low"}}),
        (responses(), {"reasoning": {"effort": "low"}}, {"reasoning": {"effort": "high"}}),
        (chat(), {}, {"seed": 1, "top_p": 0.5, "metadata": {"team": "a"}}),
        (chat(tokens=None), {"max_tokens": 50}, {"max_tokens": 90}),
        (chat("length"), {"max_tokens": 10}, {"max_completion_tokens": 10, "seed": 1}),
        (FINDS, offering(), offering(description="Finds a city.")),
        (claude(), {"stop_sequences": ["END"]}, {}),
        (claude(), thinking(4000), thinking(3000)),
        (gemini(), {}, config(temperature=0.5, topK=3)),
        (converse(), {}, {"system": [{"text": "Be kind."}], "inferenceConfig": {"topP": 0.5}}),
        (ollama(), {}, {"options": {"seed": 1}, "keep_alive": "1h"}),
    ],
)
def test_change_that_only_makes_the_answer_stale_is_taken(call, old, new):
    assert refusal(call, old, new) is None


@pytest.mark.parametrize(("status", "is_taken"), [(400, False), (404, False), (429, True)])
def test_recorded_error_holds_only_if_any_request_might_get_it(status, is_taken):
    call = (*chat()[:2], {"error": {"message": "No."}})
    assert (refusal(call, {}, {"model": "n"}, status=status) is None) == is_taken


def test_only_the_model_may_change_in_the_path():
    assert refusal(gemini(), {}, {}, new_url=f"{GOOGLE}/models/n:generateContent") is None
    other_version = gemini()[0].replace("v1beta", "v1")
    assert "url.path" in refusal(gemini(), {}, {}, new_url=other_version)
    llama = (f"{BEDROCK}/meta.llama3/invoke", {"prompt": "Jeju?"}, {"generation": "Hi"})
    assert refusal(llama, {}, {}, new_url=f"{BEDROCK}/us.meta.llama4/invoke") is None
    assert "another form" in refusal(llama, {}, {}, new_url=f"{BEDROCK}/mistral.large/invoke")


def test_changed_header_is_refused():
    url, body, reply = claude()
    old, difference = request(body, url), Difference(("headers", "anthropic-beta"), "a", "b")
    assert not Acceptor(cassette((old, response(reply))), Machine()).allows(0, old, [difference])


@pytest.mark.parametrize(
    ("call", "around"),
    [
        (chat(), lambda schema: {"response_format": {"json_schema": {"schema": schema}}}),
        (responses(), lambda schema: {"text": {"format": {"schema": schema}}}),
        (claude(), lambda schema: {"output_config": {"format": {"schema": schema}}}),
        (gemini(), lambda schema: {"generationConfig": {"responseJsonSchema": schema}}),
        (ollama(), lambda schema: {"format": schema}),
    ],
)
def test_new_order_of_a_structured_output_is_refused(call, around):
    old, new = ({"properties": {name: {} for name in names}} for names in ("ab", "ba"))
    assert "a new order" in refusal(call, around(old), around(new))
