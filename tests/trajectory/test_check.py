import json
from dataclasses import fields, replace

import pytest

from harness.build import cassette
from harness.tool_loop import saved, tool_loop, wiretape
from wiretape.settings.model import Settings
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.contracts.checking import Contract, check, load_contract
from wiretape.trajectory.contracts.rules import RULES

TURNS = [("search", {"q": "Jeju"}, "ok"), ("search", {"q": "x"}, "ok"), ("book", {"n": 2}, "ok")]
RUN = tool_loop(*TURNS)


def argument(condition, tool="book", path="n"):
    return f'arguments = [{{tool = "{tool}", path = "{path}", {condition}}}]'


CASES = [  # A rule that holds, one that does not, and the step that breaks it.
    ('require_tools = ["Search"]', 'require_tools = ["pay"]', None),
    ('forbid_tools = ["pay"]', 'forbid_tools = ["bo*"]', 3),
    ("max_calls = {search = 2}", "max_calls = {search = 1}", 2),
    ('order = [{first="search", then="book"}]', 'order = [{first="book", then="search"}]', 1),
    (argument("equals = 2.0"), argument("equals = true"), 3),
    (argument("min = 2, max = 2"), argument("max = 1"), 3),
    (argument("one_of = [1, 2]"), argument("min = 0", path="absent"), 3),
    (argument('matches = "."', "search", "q"), argument('not_matches = "x"', "search", "q"), 2),
    ('allowed_models = ["gpt-4*"]', "allowed_models = []", 1),
    ('allowed_hosts = ["*.openai.com"]', 'allowed_hosts = ["openai.com"]', 1),
    ("exit_code = 0", "exit_code = 1", None),
    ("max_steps = 4", "max_steps = 0", 1),
    ("max_model_calls = 4", "max_model_calls = 3", 4),
    ("max_tool_calls = 3", "max_tool_calls = 2", 3),
    ("max_duration = 4", "max_duration = 2", 3),
    ("max_tokens = 440", "max_tokens = 439", 4),
    ("max_cost = 0.0014", "max_cost = 0.0007", 3),
]


@pytest.fixture
def judged(tmp_path):
    def judge(text, run=RUN):
        (tmp_path / "c.toml").write_text(text)
        (result,) = check(build_trajectory(run, Settings()), load_contract(tmp_path / "c.toml"))
        return result.status, result.as_json()["step"]

    return judge


def test_every_key_has_a_rule():
    assert list(RULES) == [each.name for each in fields(Contract)]


@pytest.mark.parametrize(("holds", "broken", "step"), CASES)
def test_a_rule_passes_fails_and_needs_the_whole_run(judged, holds, broken, step):
    assert judged(holds)[0] == "pass"
    assert judged(broken) == ("fail", step)
    partial = replace(RUN, closing=None)
    assert judged(holds, partial)[0] == ("pass" if "require" in holds else "unknown")
    assert judged(broken, partial)[0] == ("fail" if step else "unknown")


def test_an_error_names_its_step(judged):
    refused = replace(RUN.exchanges[3], response=replace(RUN.exchanges[3].response, status=429))
    assert judged("no_errors = true") == ("pass", None)
    failed = replace(RUN, exchanges=(*RUN.exchanges[:3], refused))
    assert judged("no_errors = true", failed) == ("fail", 4)


def test_missing_data_is_unknown(judged):
    assert judged("max_tokens = 999", tool_loop(usage=False)) == ("unknown", 1)
    assert judged("max_cost = 9", tool_loop(model="home-made")) == ("unknown", 1)
    assert judged('forbid_tools = ["pay"]', cassette()) == ("unknown", None)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("max_token = 1", "max_token: unknown key; the keys here are require_tools"),
        (argument("equal = 1"), "the keys here are tool, path"),
        (argument('matches = "("'), "'(' is not a regular expression"),
        (argument("equals = 2026-01-01"), "put a date in quotes"),
        (argument("min = 1", path="a["), "is not a path"),
        ("max_cost = nan", "max_cost"),
        ("no_errors = false", "holds no rule"),
    ],
)
def test_a_bad_contract_is_exit_2(tmp_path, text, said):
    (tmp_path / "c.toml").write_text(text)
    done = wiretape("check", saved(tmp_path / "a.jsonl", RUN), "--contract", tmp_path / "c.toml")
    assert done.exit_code == 2 and said in done.stderr


def test_flags_and_exit_codes(tmp_path):
    a, b = saved(tmp_path / "a.jsonl", RUN), saved(tmp_path / "b.jsonl", tool_loop(usage=False))
    assert wiretape("check", a).exit_code == 2
    assert wiretape("check", a, "--max-cost", "nan").exit_code == 2
    assert wiretape("check", a, "--require-tool", "book").exit_code == 0
    assert "book: step 3: book was called" in wiretape("check", a, "--forbid-tool", "book").stdout
    done = wiretape("check", a, b, "--max-tokens", 440, "--json")
    assert done.exit_code == 1
    assert [each["passed"] for each in json.loads(done.stdout)["cassettes"]] == [True, False]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (argument("max = 1", tool="bok"), "unknown"),
        ('order = [{first="search", then="bok"}]', "unknown"),
        ('order = [{first="serch", then="book"}]', "fail"),
        ("max_calls = {serch = 1}", "unknown"),
        ("max_calls = {pay = 0}", "pass"),
        ('forbid_tools = ["cook"]', "pass"),
        ('forbid_tools = ["bo-ok"]', "unknown"),
    ],
)
def test_misspelled_tool_is_no_pass_but_an_absent_one_may_be_forbidden(judged, text, status):
    assert judged(text)[0] == status


def test_rules_hold_for_a_tool_that_is_offered_and_not_called(judged):
    first = RUN.exchanges[0]
    body = first.request.body
    tools = [{"type": "function", "function": {"name": "pay"}}]
    asked = replace(first.request, body=type(body)({**body.value, "tools": tools}))
    run = replace(RUN, exchanges=(replace(first, request=asked), *RUN.exchanges[1:]))
    assert judged(argument("max = 1", tool="pay"), run)[0] == "pass"
    assert judged('order = [{first="book", then="pay"}]', run)[0] == "pass"
    assert judged('order = [{first="bok", then="pay"}]', run)[0] == "unknown"
    [result] = check(build_trajectory(run, Settings()), Contract(max_calls={"pey": 1}))
    assert "the nearest is pay" in result.message
