"""`wiretape accept`. What it may take is tested in tests/replay/test_accepting.py."""

import json


def answers(files):
    lines = [json.loads(line) for text in files.values() for line in text.splitlines()]
    return [(line["response"], line["start"]) for line in lines if line["type"] == "exchange"]


def test_prompt_change_is_accepted_offline_and_the_answers_stay(shop):
    before = shop.files()
    shop.edit("prompt.txt", "short", "brief")
    out = shop("accept", stdin="y\n")
    assert out.count("the system prompt changed") == 1
    assert "accepted 7 steps in 4 cassettes" in out
    assert answers(shop.files()) == answers(before)
    assert "7 stale steps replayed from 4 cassettes" in shop("test")
    assert shop.upstream.connections == 0


def test_nothing_changes_without_a_yes(shop):
    before = shop.files()
    shop.edit("prompt.txt", "short", "brief")
    assert "Pass --yes" in shop("accept angry", code=2, stdin="")
    assert "still differs" in shop("accept angry", code=1, stdin="n\n")
    assert shop.files() == before


def test_only_one_field(shop):
    shop.edit("prompt.txt", "short", "brief")
    shop.edit("agent.py", "200", "300")
    assert shop("accept angry --only max_tokens --json", code=1)["accepted"] == ["angry"]
    [problem] = shop("test angry --json", code=1)["problems"]
    assert problem["difference"]["path"] == "$.messages[0].content"


def test_changed_tool_result_is_refused_and_the_other_run_is_accepted(shop):
    before = shop.files()
    shop.edit("prompt.txt", "short", "brief")
    shop.edit("agent.py", "lost in the post", "found")
    out = shop("accept angry packing --yes", code=1)
    assert "Not accepted: at step 2, the result of a tool changed" in out
    changed = [name for name, content in shop.files().items() if content != before[name]]
    assert changed == ["packing.jsonl"]
