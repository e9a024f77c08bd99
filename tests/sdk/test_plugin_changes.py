"""One changed prompt in a suite of thirty: told once, then accepted or recorded again."""

import pytest

from harness import secrets
from harness.models import openai_chat

THIRTY = """
    import json

    pytestmark = pytest.mark.wiretape
    TONE = os.environ.get("TONE", "brief")

    def ask(*messages):
        system = {"role": "system", "content": f"You run a shop. Be {TONE} with customers."}
        body = json.dumps({"model": "m", "messages": [system, *messages]}).encode()
        url = os.environ["UPSTREAM"] + "/v1/chat/completions"
        request = urllib.request.Request(url, body, {"content-type": "application/json"})
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]

    @pytest.mark.parametrize("n", range(29))
    def test_question(n): assert ask({"role": "user", "content": f"Order {n}?"})

    def test_odd_one(): call("/refund" if CHANGED else "/lookup")
    def test_no_call(): pass
"""


@pytest.fixture
def suite(suite, upstream):
    upstream.on("/v1/chat/completions")(openai_chat)
    return suite


def test_changed_prompt_is_told_once_then_accepted_updated_and_held_to_a_contract(suite, upstream):
    suite.write(THIRTY)
    suite.record()
    assert "test_no_call.jsonl" not in suite.cassettes()
    recorded, before = suite.cassettes(), upstream.connections
    changed = {"TONE": "patient", "CHANGED": "1", "CI": "true"}

    result = suite.run("-p", "xdist.plugin", "-n1", code=1, **changed)
    assert len(result.problems) == 30
    whole = result.problems["test_question[7]", "failure"]
    assert ("patient" in whole, "in ask" in whole, "request.py" in whole) == (True, True, False)
    assert (result.out.count("patient"), len(result.out.splitlines()) < 100) == (1, True)
    summary = result.out.partition("differences in 30 tests")[2]
    assert summary.index("/refund") < summary.index("In 29 tests") < summary.index("patient")
    assert "--wiretape-accept" in summary and "fits 29 of these 30 tests" in summary
    assert "--wiretape-accept" in whole
    assert "--wiretape-accept" not in result.problems["test_odd_one", "failure"]
    assert "stale" not in result.out
    assert "--report" not in result.out

    result = suite.run("--wiretape-accept", code=1, **changed)
    assert list(result.problems) == [("test_odd_one", "failure")]
    assert (result.out.count("patient"), "accepted: 29 cassettes" in result.out) == (1, True)
    assert "not accepted: 1 cassette" in result.out
    assert upstream.connections == before
    accepted = suite.cassettes()
    assert [name for name in recorded if accepted[name] == recorded[name]] == ["test_odd_one.jsonl"]

    upstream.seen.clear()
    out = suite.record(mode="failed", **changed).out
    assert "29 stale steps replayed from 29 cassettes: --wiretape-record-mode=stale" in out
    assert [seen.target for seen in upstream.seen] == ["/refund"]
    assert "/refund" in out.partition("updated: 1 cassette")[2]
    updated = suite.cassettes()
    assert [name for name in accepted if updated[name] != accepted[name]] == ["test_odd_one.jsonl"]

    (suite.folder / "rules.toml").write_text('forbid_tools = ["weather"]')
    flags = ("--wiretape-contract", "rules.toml", "-k", "28 or no_call")
    upstream.seen.clear()
    result = suite.record(*flags, mode="stale", code=1, **changed)
    assert (len(upstream.seen), "stale step" in result.out) == (1, False)
    assert '"stale"' not in suite.cassettes()["test_question[28].jsonl"]
    problems = result.problems
    assert list(problems) == [("test_question[28]", "error")]
    assert "weather" in problems["test_question[28]", "error"]


def test_mode_failed_renews_a_wider_fixture_with_its_teardown(suite, upstream):
    suite.write("""
        @pytest.fixture(scope="module")
        def index(wiretape_module):
            call(f"/open?changed={CHANGED}")
            yield
            call("/close")

        def test_same(index, wiretape): call("/a")

        @pytest.mark.wiretape(allow_unused=True)
        def test_may_make_no_call(): CHANGED or call("/b")
    """)
    suite.record(mode="failed")
    upstream.seen.clear()
    suite.record(mode="failed", CHANGED="1")
    assert [seen.target for seen in upstream.seen] == ["/open?changed=True", "/close"]


def test_wider_fixture_that_needs_a_replayed_token_is_told_a_flag_of_pytest(suite, upstream):
    upstream.on("/login")(lambda handler: handler.reply({"access_token": secrets.token()}))
    suite.write("""
        import json

        @pytest.fixture(scope="module")
        def account(wiretape_module):
            call(f"/use?changed={CHANGED}&token=" + json.loads(call("/login"))["access_token"])

        def test_it(account): pass
    """)
    suite.record()
    upstream.seen.clear()
    problem = suite.record(mode="failed", code=1, CHANGED="1").problems["test_it", "error"]
    assert ("--wiretape-record-mode=rewrite" in problem, upstream.seen) == (True, [])


def test_flags_that_cannot_work_are_usage_errors(suite):
    assert "there is no contract" in suite.run("--wiretape-contract=absent.toml", code=4).err
    assert "one of them" in suite.record("--wiretape-accept", code=4).err
