"""Work that is easy to pass over: hosted tools, fees, unknown APIs, and tools called from text."""

import json
from dataclasses import replace

import pytest

from harness.build import cassette, request, response
from harness.provider_samples import sse
from harness.tool_loop import later, saved, wiretape
from harness.trace import says, turn, user
from wiretape.cli.views.tree import tree_lines
from wiretape.settings.model import Price, Settings
from wiretape.trajectory.blame.trail import blame
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.contracts.checking import Contract, check
from wiretape.trajectory.state import snapshot
from wiretape.trajectory.tree import build_tree

OPENAI = "https://api.openai.com/v1/"
ORDINARY = turn("Be brief.", [user("Hi")], says("Hello"))
TOKENS = {"input_tokens": 1000, "output_tokens": 1000}
DONE = {"type": "message", "content": [{"type": "output_text", "text": "Done"}]}


def read(*calls, **settings):
    # The price list has its tiers from October 2026 on.
    return build_trajectory(later(cassette(*calls), days=240), Settings(**settings))


def statuses(run, **rules):
    return [result.status for result in check(run, Contract(**rules))]


def shown(run):
    return " ".join(" ".join(tree_lines(run, build_tree(run), "run")).split())


def responses(*output, asked=None, model="gpt-4o", **fields):
    body = {"model": model, "input": "Hi"} | (asked or {})
    answer = {"id": "r", "model": model, "output": [*output, DONE], "usage": TOKENS} | fields
    return request(body, OPENAI + "responses"), response(answer)


def claude(*content, model="claude-opus-4-6", **usage):
    answer = {"id": "r", "content": [*content, {"text": "Done"}], "usage": TOKENS | usage}
    body = {"model": model, "messages": [user("Hi")]}
    return request(body, "https://api.anthropic.com/v1/messages"), response(answer)


def gemini(model="gemini-3-flash-preview", usage=None, **candidate):
    url = f"https://generativelanguage.googleapis.com/v1beta/models/{model}:generateContent"
    answer = {
        "modelVersion": model,
        "candidates": [{"content": {"parts": [{"text": "Done"}]}} | candidate],
        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 1000} | (usage or {}),
    }
    return request({"contents": []}, url), response(answer)


def chat(model="gpt-4o", url=OPENAI, finish="stop", message=None, **usage):
    choice = {"message": says("Done") | (message or {}), "finish_reason": finish}
    usage = {"prompt_tokens": 1000, "completion_tokens": 1000} | usage
    answer = {"model": model, "choices": [choice], "usage": usage}
    return request({"model": model, "messages": []}, url + "chat/completions"), response(answer)


def converse(*content, **fields):
    url = "https://bedrock-runtime.us-east-1.amazonaws.com/model/amazon.nova-pro-v1:0/converse"
    message = {"content": [*content, {"text": "Done"}]}
    answer = {"output": {"message": message}, "usage": {"inputTokens": 1000, "outputTokens": 1000}}
    return request({"messages": []}, url), response(answer | fields)


SEARCH = {"type": "web_search_call", "id": "s", "action": {"type": "search", "query": "Jeju"}}
OPEN_PAGE = SEARCH | {"action": {"type": "open_page"}}
MCP_CALL = {"type": "mcp_call", "id": "m", "name": "drop", "arguments": "{}", "output": "gone"}
CLAUDE_SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
GROUNDED = {"webSearchQueries": ["a", "b"]}
CITED = {"annotations": [{"type": "url_citation"}]}


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (responses(MCP_CALL), "drop"),
        (responses(SEARCH), "web_search"),
        (responses({"type": "not_invented_yet_call", "id": "x"}), "not_invented_yet"),
        (claude(CLAUDE_SEARCH), "web_search"),
        (claude({"type": "mcp_tool_use", "id": "m", "name": "drop"}), "drop"),
        (gemini(groundingMetadata=GROUNDED), "google_search"),
        (gemini(content={"parts": [{"executableCode": {"code": "1"}}]}), "code_execution"),
        (chat(message=CITED), "web_search"),
        (chat(message={"executed_tools": [{"type": "python"}]}), "python"),
        (converse({"toolUse": {"type": "server_tool_use", "name": "grounding"}}), "grounding"),
    ],
)
def test_a_tool_that_the_provider_ran_is_a_hosted_call(call, name):
    run = read(call)
    assert statuses(run, forbid_tools=(name, "pay")) == ["fail", "pass"]
    assert "[hosted]" in shown(run) and run.calls[0].step.tool_calls == ()
    assert [tool.answered for tool in snapshot(run, run.calls[0]).agents[0].tool_calls] == [True]


def test_a_hosted_tool_has_its_result_or_its_error():
    assert read(responses(MCP_CALL)).tools[0].result == "gone"
    assert statuses(read(responses(MCP_CALL | {"error": "no"})), no_errors=True) == ["fail"]
    error = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    result = {"type": "web_search_tool_result", "tool_use_id": "s", "content": error}
    assert statuses(read(claude(CLAUDE_SEARCH), claude(result)), no_errors=True) == ["fail"]


ROUTER = "https://openrouter.ai/api/v1/"
UPSTREAM = {"upstream_inference_cost": 0.2}
AUDIO = {"audio_tokens": 1000}
PICTURE = {"candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 1000}]}
ADVISOR = {"type": "advisor_message", "model": "claude-opus-4-6"} | TOKENS
COSTS = {
    "no extras": (responses(service_tier="default"), 0.0125),
    "five searches": (responses(*[SEARCH] * 5, OPEN_PAGE), 0.0625),
    "preview search": (responses(SEARCH, tools=[{"type": "web_search_preview"}]), None),
    "a search model": (chat("gpt-4o-search-preview"), None),
    "a container": (responses({"type": "code_interpreter_call", "id": "c"}), None),
    "Claude's searches": (claude(server_tool_use={"web_search_requests": 2}), 0.05),
    "Gemini's queries": (gemini(groundingMetadata=GROUNDED), 0.0315),
    "Gemini 2's prompt": (gemini("gemini-2.5-flash", groundingMetadata=GROUNDED), 0.0378),
    "priority": (responses(service_tier="priority"), 0.02125),
    "priority, only asked for": (responses(asked={"service_tier": "priority"}), 0.02125),
    "priority, not granted": (
        responses(asked={"service_tier": "priority"}, service_tier="default"),
        0.0125,
    ),
    "flex": (responses(model="gpt-5", service_tier="flex"), 0.005625),
    "a tier with no price": (responses(service_tier="scale"), None),
    "Bedrock's standard": (converse(serviceTier={"type": "default"}), 0.004),
    "Bedrock's priority": (converse(serviceTier={"type": "priority"}), None),
    "Vertex's priority": (gemini(usage={"trafficType": "ON_DEMAND_PRIORITY"}), None),
    "fast mode with no price": (claude(speed="fast"), None),
    "standard speed": (claude(speed="standard", inference_geo="global"), 0.03),
    "audio": (
        chat("gpt-audio", prompt_tokens_details=AUDIO, completion_tokens_details=AUDIO),
        0.096,
    ),
    "audio with no price": (chat("gpt-4o-audio-preview", prompt_tokens_details=AUDIO), None),
    "an image": (gemini("gemini-2.5-flash-image", PICTURE), 0.0303),
    "an advisor": (claude(iterations=[{"type": "message"} | TOKENS, ADVISOR]), 0.06),
    "OpenRouter's key": (chat(url=ROUTER, cost=0.2, is_byok=False, cost_details=UPSTREAM), 0.2),
    "one's own key": (chat(url=ROUTER, cost=0.01, is_byok=True, cost_details=UPSTREAM), 0.21),
    "one's own key, no figure": (chat("openai/gpt-4o", ROUTER, cost=0, is_byok=True), None),
}


@pytest.mark.parametrize("case", COSTS)
def test_a_cost_is_right_or_unknown(case):
    call, cost = COSTS[case]
    run = read(call)
    assert run.calls[0].cost == (cost and pytest.approx(cost))
    assert statuses(run, max_cost=1.0) == ["pass" if cost else "unknown"]


def test_fast_mode_costs_more_where_its_price_is_known():
    fast, standard = (
        read(claude(model="claude-opus-4-8", speed=speed)).totals.cost
        for speed in ("fast", "standard")
    )
    assert fast > standard > 0


def test_an_advisors_tokens_count():
    assert statuses(read(COSTS["an advisor"][0]), max_tokens=3999) == ["fail"]


def test_ones_own_price_covers_tokens_and_no_fee():
    prices = {"gpt-*": Price(input=1, output=1)}
    assert read(responses(service_tier="scale"), prices=prices).calls[0].cost == 0.002
    assert read(responses(SEARCH), prices=prices).calls[0].cost is None


@pytest.mark.parametrize(
    "call",
    [
        gemini(finishReason="MALFORMED_RESPONSE"),
        gemini(finishReason="MISSING_THOUGHT_SIGNATURE"),
        gemini(finishReason="TOO_MANY_TOOL_CALLS"),
        gemini(finishReason="OTHER"),
        converse(stopReason="malformed_tool_use"),
        converse(stopReason="malformed_model_output"),
        chat(finish="error"),
        responses(status="failed"),
    ],
)
def test_a_finish_reason_can_be_an_error(call):
    assert statuses(read(call), no_errors=True) == ["fail"]


def test_a_token_limit_is_no_error():
    assert statuses(read(chat(finish="length")), no_errors=True) == ["pass"]


LIMITS = {"forbid_tools": ("pay",), "max_model_calls": 9, "max_tokens": 9999, "max_cost": 1.0}
LIVE = "wss://generativelanguage.googleapis.com/ws/GenerativeService.BidiGenerateContent"


@pytest.mark.parametrize(
    "call",
    [
        request({"model": "m", "messages": [user("Hi")]}, "https://new.example/v9/talk"),
        request(b"not json", OPENAI + "chat/completions"),
        request({"assistant_id": "a"}, OPENAI + "threads/t/runs"),
        (request({"q": "Hi"}), response({"usage": TOKENS})),
        (request(url=LIVE, method="GET"), response(b"", 101)),
    ],
)
def test_a_model_call_that_is_not_understood_makes_the_limits_unknown(call):
    run = read(ORDINARY, call)
    assert statuses(run, **LIMITS) == ["unknown"] * 4
    for said in ("[not understood]", "Not understood: step 2", "tool calls unknown", "≥1,100"):
        assert said in shown(run)


@pytest.mark.parametrize(
    "call",
    [
        request({"model": "Civic", "year": 2020}),
        request({"messages": [user("Remember this")], "user_id": "ann"}),
        request({"model": "m", "messages": []}, "https://a.example/v1/messages/count_tokens"),
        (request({"model": "m", "prompt": "Hi"}), response(status=401)),
        request(url="https://crm.example/v1/interactions/7", method="GET"),
    ],
)
def test_other_calls_leave_the_limits_alone(call):
    assert statuses(read(ORDINARY, call), **LIMITS) == ["pass"] * 4


def test_a_reply_of_an_unknown_shape_is_not_understood():
    run = read((ORDINARY[0], response({"id": "r", "answer": {"call": "pay"}})))
    assert statuses(run, forbid_tools=("pay",)) == ["unknown"] and "[not understood]" in shown(run)


def test_history_follows_a_stored_conversation():
    made = request({"items": [user("I am Ann")]}, OPENAI + "conversations"), response({"id": "c"})
    first = responses(asked={"conversation": "c", "input": "One"}, id="r1")
    other = responses(asked={"conversation": "d", "input": "Other"}, id="r2")
    second = responses(asked={"conversation": {"id": "c"}, "input": "Two"}, id="r3")

    def state(*calls):
        run = read(*calls)
        agent = snapshot(run, run.calls[-1]).agents[-1]
        return [message.text for message in agent.messages], agent.history_missing

    assert state(made, first, other, second) == (["I am Ann", "One", "Done", "Two"], False)
    assert state(first, second) == (["One", "Done", "Two"], True)


def test_an_mcp_call_that_needs_input_is_one_call():
    def mcp(number, result, **more):
        params = {"name": "book", "arguments": {"city": "Jeju"}} | more
        asked = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
        return request(asked), response(sse([{"id": number, "result": result}]))

    booked = {"resultType": "complete", "content": [{"type": "text", "text": "booked"}]}
    asks = mcp(1, {"resultType": "input_required", "requestState": "s"})
    run = read(asks, mcp(2, booked, requestState="s"), mcp(3, booked))
    assert [(len(use.calls), use.result) for use in run.tools] == [(2, "booked"), (1, "booked")]
    assert read(asks).tools[0].result is None


CODE_PROMPT = "Write code. End with the `final_answer` tool."
CODE = "Thought: look.\n<code>\nprint(remove(7))\n"


def test_code_in_a_reply_shows_with_its_observation_and_tool_rules_are_unknown(monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    history = [user("Remove 7"), says(CODE + "</code>"), user("Observation:\ngone")]
    run = read(
        turn(CODE_PROMPT, history[:1], says(CODE)),
        turn(CODE_PROMPT, history, says(json.dumps({"code": "final_answer(1)"}))),
    )
    for said in ('(code="print(remove(7))")', "→ gone", "final_answer(1)", "at least 2 tool calls"):
        assert said in shown(run)
    rules = {"require_tools": ("remove",), "forbid_tools": ("remove",), "max_tool_calls": 9}
    assert statuses(run, **rules, max_tokens=9999) == ["unknown"] * 3 + ["pass"]
    assert blame(run, "gone").origin.source == "tool"


def test_a_tool_that_a_react_reply_names_is_seen():
    reply = says('Action: remove\nAction Input: {"id": 7}')
    run = read(turn("Answer with Action: and Action Input:", [user("Remove 7")], reply))
    assert statuses(run, forbid_tools=("remove", "pay")) == ["fail", "unknown"]


def test_code_that_nobody_runs_is_only_text():
    run = read(turn("Teach Python.", [user("How?")], says("```python\nprint(1)\n```")))
    assert run.tools == [] and statuses(run, forbid_tools=("pay",)) == ["pass"]


@pytest.mark.parametrize(
    ("system", "name"),
    [
        ("You are a highly capable, thoughtful, and precise assistant.", "precise assistant"),
        ("You are a highly capable and autonomous agent, and can work alone.", "autonomous agent"),
        ("You are a coding agent running in the Codex CLI, a terminal tool.", "coding agent"),
        ("You are an expert assistant who can solve any task.", "expert assistant"),
        ("You are a senior marketing analyst, based in Seoul.", "senior marketing analyst"),
        ("You are Claude Code, Anthropic's CLI.", "Claude Code"),
        ("You are the planner and you decide.", "planner"),
        ("You are a very capable, friendly", "agent"),
    ],
)
def test_an_agent_is_named_for_its_product_or_role(system, name):
    assert read(turn(system, [user("Hi")], says("Hello"))).agents == [name]


def test_show_and_check_tell_of_stale_steps_and_of_the_finish(tmp_path):
    fresh = cassette(ORDINARY, chat(finish="length"))
    stale = replace(fresh, exchanges=(fresh.exchanges[0], replace(fresh.exchanges[1], stale=True)))
    fresh, stale = saved(tmp_path / "a.jsonl", fresh), saved(tmp_path / "b.jsonl", stale)
    steps = json.loads(wiretape("show", stale, "--json").stdout)["exchanges"]
    assert [(s["stale"], s["finish"]) for s in steps] == [(False, "stop"), (True, "length")]
    assert "[stale]" in wiretape("show", stale).stdout
    assert "stale]" not in wiretape("show", fresh).stdout

    contract = tmp_path / "c.toml"
    contract.write_text("no_stale = true")
    assert wiretape("check", fresh, "--contract", contract).exit_code == 0
    failed = wiretape("check", stale, "--contract", contract)
    assert failed.exit_code == 1 and "step 2" in failed.stdout
