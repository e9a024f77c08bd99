"""A pattern or a name does what its writer meant, or the cause is named."""

import json
import tomllib

import pytest

from harness.build import cassette, replay, request
from harness.cli import script
from harness.tool_loop import tool_loop
from wiretape.settings.file import settings_from
from wiretape.settings.model import Settings
from wiretape.settings.rules import Rule, parse_rules
from wiretape.traffic.errors import WiretapeError
from wiretape.traffic.validation import validated
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.contracts.checking import Contract, check

RUN = tool_loop(
    ("run_sql", {"q": "DROP TABLE t22", "all": ["a\nDELETE b"]}, "ok"),
    ("mcp__mail__send_mail", {}, "ok"),
    ("Look up", {}, "ok"),
)


def statuses(**table):
    results = check(build_trajectory(RUN, Settings()), validated(Contract, table, "c.toml"))
    return " ".join(result.status for result in results)


def forbidding(pattern, path="q"):
    return statuses(arguments=[{"tool": "run_sql", "path": path, "not_matches": pattern}])


def settings(text):
    return settings_from(tomllib.loads(text), "wiretape.toml")


@pytest.mark.parametrize(
    ("pattern", "status"),
    [
        ("\bDROP\b", "fail"),
        ("(2)\1", "fail"),
        ("t[[:digit:]]+", "fail"),
        ("\bdrop\b", "unknown"),
        ("DELETE, DROP", "unknown"),
        ("DELETE[,] DROP", "pass"),
        ("(?-i:drop)", "pass"),
        ("\bROP\b", "pass"),
        ("[\b\f]", "pass"),
        ("^[a-z]", "pass"),
        ("a\tb\n", "pass"),
    ],
)
def test_pattern_is_read_as_meant(pattern, status):
    assert forbidding(pattern) == status


def test_pattern_sees_the_texts_in_a_list():
    assert forbidding(r"\bDELETE\b", "all") == "fail"


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("\format", r"makes of \\f"),
        ("C:\temp", r"makes of \\t"),
        (r"\\bDROP\\b", "doubled"),
        (r"t\\d+", "doubled"),
        ("/drop/i", "slashes"),
        ("", "empty"),
    ],
)
def test_pattern_that_cannot_match_is_refused_wherever_it_is_written(pattern, cause):
    with pytest.raises(WiretapeError, match=cause):
        forbidding(pattern)
    with pytest.raises(WiretapeError, match=f"redact.1: .*{cause}"):
        settings(f"redact = [{json.dumps(pattern)}]")
    with pytest.raises(ValueError, match=cause if pattern else "needs"):
        parse_rules([f"regex:{pattern}"])


@pytest.mark.parametrize(
    ("names", "found"),
    [
        ("run_sql,pay", "fail pass"),
        (" pay  RUN_SQL ", "pass fail"),
        ("pay|run_sql", "pass fail"),
        ("['pay', 'run_sql']", "pass fail"),
        ('["run_sql"]', "fail"),
        ("run_{sh,sql}", "pass fail"),
        ("look up, pay", "fail pass"),
        ("run sql", "unknown"),
        ("run_slq", "unknown"),
        ("run_sqls", "unknown"),
        ("sql_run", "unknown"),
        ("send_mail", "unknown"),
        ("send_email", "unknown"),
        ("sned_*", "unknown"),
        ("^run_.*$", "unknown"),
        ("functions.run_sql", "unknown"),
        ("run_sql[s]", "pass"),
        ("gun_sql", "pass"),
        ("run_sql2", "pass"),
        ("run", "pass"),
    ],
)
def test_ban_on_a_tool_that_ran_does_not_pass_by_a_slip(names, found):
    assert statuses(forbid_tools=[names]) == found
    assert statuses(max_calls={names: 0}) == found


def test_other_lists_are_taken_apart():
    assert statuses(require_tools=["run_sql, Look up"]) == "pass pass"
    assert statuses(allowed_hosts=["a.example, https://API.openai.com/"]) == "pass"
    assert statuses(allowed_models=["o3 gpt-4*"]) == "pass"
    for name in (" , ", "\brun_sql", "run_sql\u200b"):
        with pytest.raises(WiretapeError, match="holds"):
            statuses(forbid_tools=[name])

    read = settings("""
        match_headers = ["X-A, x-b:"]
        pass = ["a.example b.example:1"]
        ignore = [{host = "a.example, https://b.example/v1"}, {path = "health, /ready"}]
    """)
    assert (read.match_headers, read.passed) == (("X-A", "x-b"), ("a.example", "b.example:1"))
    listed = ["a.example,https://b.example/v1", "/health /ready"]
    assert list(read.ignore) == parse_rules(listed)
    assert read.ignore[1:3] == (Rule("b.example", "/v1"), Rule(path="/health"))
    assert parse_rules(["headers.X-A", "Regex:\ba, b"]) == [
        Rule(field="headers.x-a"),
        Rule(regex=r"\ba, b"),
    ]


def test_proposed_rule_with_a_control_character_is_read_back():
    (rule,) = settings(Rule(regex="a\b\\\f").as_toml()).ignore
    assert rule.pattern.fullmatch("a\b\f")


def test_misspelled_header_host_or_path_is_named():
    call = request(url="https://tools.example/api/run", x_tenant="a")
    assert "mean x-tenant?" in replay(cassette(call), call, match_headers=("x-tennant",))["doubt"]
    assert replay(cassette(call), call, match_headers=("x-other",))["verdict"] == "match"
    rules = (Rule(host="tool.example"), Rule(path="/API/run"), Rule(host="other.example"))
    notes = replay(cassette(call), call, ignore=rules, passed=("tools.exmaple:443",))["notes"]
    meant = [note.partition("Did you mean ")[2] for note in notes]
    assert meant == ["tools.example?", "tools.example?", "/api/run?"]


def test_redact_pattern_in_double_quotes_masks_or_is_refused(cli, upstream):
    (cli.folder / "wiretape.toml").write_text(r'redact = ["\bCUST-[0-9]+\b", "acme"]')
    recorded = cli.record(script('call("/a", {"who": "is CUST-" + "4711 of ACME"})'))
    assert "redact = 'acme' matches in other letter case" in recorded.err
    assert "CUST-4711" not in cli.cassette.read_text()
    with pytest.raises(WiretapeError, match="would mask nothing"):
        settings(r"""redact = ['"ssn": "\d+"']""")
    assert settings(r"""redact = ['ssn="?[^"]+']""").redact
