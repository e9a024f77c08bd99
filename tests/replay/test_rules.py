"""Explicit rules, side traffic and the settings file."""

import pytest

from harness.build import URL, cassette, kinds, replay, request, response
from wiretape.settings.file import load_settings
from wiretape.settings.rules import Rule
from wiretape.traffic.errors import WiretapeError

RED = [("changed", 1)]


def call(nonce, n=1):
    return request(
        {"meta": [{"nonce": nonce}], "text": f"build-{nonce} of {n}"}, f"{URL}?t={nonce}"
    )


@pytest.mark.parametrize(
    "field", ["$.meta[0].nonce", "$.meta[*].nonce", "$..nonce", "$['meta']", '$.*[0]["nonce"]']
)
def test_rules_excuse_what_they_name_and_no_more(field):
    rules = tuple(map(Rule.parse, [field, r"regex:build-\w+", "query.t", "$.absent"]))
    report = replay(cassette(call("a")), call("b"), ignore=rules)
    assert (kinds(report), report["unused_rules"]) == ([], ["field $.absent"])
    assert kinds(replay(cassette(call("a")), call("b", n=2), ignore=rules)) == RED


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ({"host": "*.EXAMPLE"}, []),
        ({"path": "/api/*"}, []),
        ({"host": "x"}, RED),
        ({"path": "/api"}, RED),
    ],
)
def test_rule_holds_only_for_its_host_and_path(scope, expected):
    rules = (Rule(**scope, field="$.n"),)
    assert kinds(replay(cassette(request({"n": 1})), request({"n": 2}), ignore=rules)) == expected


def test_ignored_call_is_neither_required_nor_refused():
    ping = request(url="https://stats.example/ping")
    recorded, rules = cassette((ping, response("pong")), request()), (Rule.parse("stats.example"),)
    assert kinds(replay(recorded, request(), ignore=rules)) == []
    report = replay(recorded, request(), ping, request({"new": 1}, ping.url), ignore=rules)
    assert (kinds(report), report["replies"][1:]) == ([], ["pong", "{}"])
    assert replay(recorded, ignore=(Rule(host="*"),))["verdict"] == "unknown"


def test_side_traffic_is_answered_locally_and_a_tool_of_the_same_path_is_not():
    tracing = request({"data": []}, "https://api.openai.com/v1/traces/ingest")
    langsmith = request(url="https://own.example/info", user_agent="langsmith-py/0.1")
    report = replay(cassette(request()), tracing, langsmith, request())
    assert (kinds(report), len(report["notes"])) == ([], 2)
    lookalike = request(url="https://own.example/info")
    assert kinds(replay(cassette(request()), request(), lookalike)) == [("unexpected", None)]


@pytest.mark.parametrize(
    ("url", "cure"),
    [
        ("https://openaipublic.blob.core.windows.net/encodings/x.tiktoken", "TIKTOKEN_CACHE_DIR"),
        ("https://oauth2.googleapis.com/token", "token cache"),
    ],
)
def test_cold_cache_call_names_its_cause_and_cure(url, cure):
    cold, work = request(url=url, method="GET"), request()
    for report in (replay(cassette(work), cold), replay(cassette(cold, work), work)):
        assert cure in report["findings"][0]["hint"]


def test_configured_header_takes_part():
    recorded, live = cassette(request(x_tenant="a")), request(x_tenant="b")
    assert kinds(replay(recorded, live, match_headers=("X-Tenant",))) == RED


@pytest.mark.parametrize(
    ("name", "table"), [("Wiretape.TOML", ""), ("pyproject.toml", "[tool.Wiretape]")]
)
def test_settings_as_an_editor_saves_them(tmp_path, name, table):
    text = table + '\norder = "ANY"\n\nvia = "Base-URL"\n'
    (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    settings = load_settings(tmp_path)
    assert (settings.order, settings.via) == ("any", "base-url")


def test_settings_are_found_above_and_flags_win(tmp_path):
    text = '\ufeff[tool.wiretape]\r\norder = "any"\r\n\r\n[[tool.wiretape.ignore]]\r\nfield = "$.a"'
    (tmp_path / "pyproject.toml").write_text(text, newline="")
    (tmp_path / "tests").mkdir()
    settings = load_settings(tmp_path / "tests")
    assert (settings.order, settings.ignore) == ("any", (Rule(field="$.a"),))
    flagged = settings.with_flags(order="recorded", exact=None, ignore=[Rule(host="h")])
    assert (flagged.order, flagged.exact, len(flagged.ignore)) == ("recorded", False, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("exakt = true", "exakt: unknown key; the keys here are via, .*exact"),
        ('order = "some"', "order: .*'recorded' or 'any'"),
        ('[[ignore]]\nhots = "a"', "ignore.1.hots: unknown key; the keys here are host, path"),
        ("[[ignore]]", "ignore.1: a rule needs"),
        ('[[ignore]]\nregex = "("', "regex '\\(' is not valid"),
        ('[[ignore]]\nfield = "$.a[?(@.b)]"', "from character 4"),
        ('redact = ["("]', "redact.1: .*regular expression"),
        ("order = ", "not valid TOML.*"),
    ],
)
def test_bad_settings_name_the_key(tmp_path, text, cause):
    (tmp_path / "wiretape.toml").write_text(text)
    with pytest.raises(WiretapeError, match=cause):
        load_settings(tmp_path)


@pytest.mark.parametrize(
    "text",
    ["body", "url", "url.path", "method", "form", "query", "headers", "files", "query.filter.id"],
)
def test_part_of_a_request_is_a_field_and_no_host(text):
    assert Rule.parse(text) == Rule(field=text)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("body.example.com", Rule(host="body.example.com")),
        ("query.wikidata.org/sparql", Rule(host="query.wikidata.org", path="/sparql")),
        ("host:query.wikidata.org", Rule(host="query.wikidata.org")),
        ("field:query.user.org", Rule(field="query.user.org")),
        ("host:body", Rule(host="body")),
        ("body:8080", Rule(host="body:8080")),
        ("bodyshop.example", Rule(host="bodyshop.example")),
    ],
)
def test_host_that_starts_like_a_field_can_be_named(text, rule):
    assert Rule.parse(text) == rule


@pytest.mark.parametrize("text", ["query.wikidata.org", "files.slack.com", "body.nonce", "url.pth"])
def test_what_may_be_host_or_field_is_refused_with_both_spellings(text):
    with pytest.raises(ValueError, match=f"host:{text} or field:{text}"):
        Rule.parse(text)


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("body", request(b"two")),
        ("url.path", request(b"one", f"{URL}/other")),
        ("url", request(b"one", "https://other.example/a/b/c")),
        ("query", request(b"one", f"{URL}?a=1")),
    ],
)
def test_rule_on_a_whole_part_excuses_that_part_alone(text, changed):
    recorded, rules = cassette(request(b"one")), (Rule.parse(text),)
    assert kinds(replay(recorded, changed))
    assert kinds(replay(recorded, changed, ignore=rules)) == []
    other = request(b"one", f"{URL}?a=1") if text == "body" else request(b"two")
    assert kinds(replay(recorded, other, ignore=rules))


@pytest.mark.parametrize("slow_side", ["recorded", "live"])
def test_slow_pattern_is_refused_and_does_not_stall_the_run(monkeypatch, slow_side):
    monkeypatch.setattr("wiretape.traffic.timed_pattern._SPARE_SECONDS", 0.05)
    quick, slow = request({"text": "aaab"}), request({"text": "a" * 60 + "!b"})
    recorded, live = (slow, quick) if slow_side == "recorded" else (quick, slow)
    rule = Rule(regex=f"(?P<{slow_side}>a|aa)+b")
    with pytest.raises(WiretapeError, match=r"the ignore pattern .* is too slow"):
        replay(cassette(recorded), live, ignore=(rule,))


def test_pattern_that_starts_with_a_repeat_takes_linear_time():
    recorded, live = (request({"text": f"{'ab12' * 50_000} {who}@x.io"}) for who in ("al", "bo"))
    assert kinds(replay(cassette(recorded), live, ignore=(Rule(regex=r"\w+@x\.io"),))) == []
