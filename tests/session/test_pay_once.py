"""A model call whose request is unchanged keeps its answer: in `update`, and `record --reuse`."""

import json
import signal
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from harness import secrets
from harness.cli import script
from wiretape.replay.replayer import Replayer
from wiretape.replay.rewriting.reuse import Reusable
from wiretape.session.live import answer_cache
from wiretape.session.live.answer_cache import AnswerCache
from wiretape.session.live.kept_answers import KeptAnswers
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.model import (
    Cassette,
    Closing,
    Document,
    Exchange,
    Header,
    Request,
    Response,
)

AGENT = script("""
    def ask(text):
        body = {"model": "m", "messages": [{"role": "user", "content": text}]}
        key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        reply = json.load(send("/v1/chat/completions", body, key))
        return reply["choices"][0]["message"]["content"]

    def pipeline(text):
        for stage in ("extract", "check", open("prompt").read()):
            text = ask(f"{stage} {text}")
        return text

    if argv[0] == "threads":
        print(*parallel(pipeline, "abcd"))
    elif argv[0] == "serial":
        print(*map(pipeline, "abcd"))
    else:
        for word in argv:
            print(ask(word) if word != "kill" else os.kill(int(open("pid").read()), 9), flush=True)
""")


def chat_reply(text, **more):
    return {"choices": [{"message": {"role": "assistant", "content": text}, **more}]}


@pytest.fixture
def model(cli, upstream):
    """A scripted stand-in, no two of whose answers are alike."""
    cli.env["OPENAI_API_KEY"] = secrets.token()
    upstream.fallback = lambda handler: handler.reply(
        chat_reply(f"r{handler.number}", finish_reason="stop")
    )
    return upstream


@pytest.mark.parametrize("way", ["serial", "threads"])
def test_an_update_pays_only_for_the_edited_stage(cli, model, way):
    run = f'[[run]]\nname = "a"\ncassette = "run.jsonl"\ncommand = {json.dumps([*AGENT, way])}'
    (cli.folder / "wiretape.toml").write_text(run)
    (cli.folder / "prompt").write_text("sum up")
    cli.record([*AGENT, way])
    (cli.folder / "prompt").write_text("shorten")
    updated = cli("update")
    assert updated.code == 0, updated.out + updated.err
    assert [seen.json["messages"][0]["content"][:7] for seen in model.seen[12:]] == ["shorten"] * 4
    assert "8 model answers reused, 4 paid for" in updated.out
    assert "to update: up to" in updated.err
    assert cli.replay([*AGENT, way]).code == 0


ECHOED = script("""
    import datetime, uuid
    def ask(text):
        body = {"model": "m", "messages": [{"role": "user", "content": text}]}
        return json.load(send("/v1/chat/completions", body))["choices"][0]["message"]["content"]

    job = f"read {os.getcwd()}/a.txt for {uuid.uuid4()}"
    now = f"now {datetime.datetime.now(datetime.UTC).isoformat()}"
    for text in (job, now, open("prompt").read(), f"{job} again"):
        assert ask(text) == text
""")


def test_kept_answers_move_with_the_project_and_one_about_the_time_is_asked_again(cli, upstream):
    def move_to(name, prompt):
        folder = cli.cassette.parent / name
        cli.folder = cli.folder.rename(folder) if name != "first" else folder
        folder.mkdir(exist_ok=True)
        (folder / "prompt").write_text(prompt)

    upstream.fallback = lambda handler: handler.reply(
        chat_reply(handler.seen.json["messages"][0]["content"], finish_reason="stop")
    )
    move_to("first", "sum up")
    run = f'[[run]]\nname = "a"\ncassette = "run.jsonl"\ncommand = {json.dumps(ECHOED)}'
    (cli.folder / "wiretape.toml").write_text(run)
    cli.record(ECHOED)
    old_job = upstream.seen[0].json["messages"][0]["content"].split()

    move_to("second", "shorten")
    updated = cli("update", "--json").json
    assert [seen.json["messages"][0]["content"][:3] for seen in upstream.seen[4:]] == ["now", "sho"]
    assert (updated["reused"], updated["reused_loosely"]) == (2, 2)
    variants = [each for change in updated["review"]["changes"] for each in change["variants"]]
    assert {place["step"] for each in variants for place in each["places"]} == {3}
    stored = (cli.folder / "run.jsonl").read_text()
    assert old_job[1] not in stored and old_job[3] not in stored

    move_to("third", "shorten")
    assert cli.replay(ECHOED).code == 0


def test_reuse_goes_back_for_free_and_keeps_what_a_killed_run_paid_for(cli, model, wiretape_home):
    def record(*words):
        before = len(model.seen)
        result = cli.record([*AGENT, *words], "--reuse")
        paid = len(model.seen) - before
        assert f"reused, {paid} paid for" in result.err
        return result.out.split(), paid

    cli.record([*AGENT, "old", "old"])
    assert record("new", "old") == (["r3", "r1"], 1)

    killed = cli.start("record", "run.jsonl", "--reuse", "--", *AGENT, "late", "kill")
    (cli.folder / "pid").write_text(str(killed.pid))
    assert cli.finish(killed).code == -signal.SIGKILL

    words = ["old", "old", "old", "late", "new"]
    assert record(*words) == (["r1", "r2", "r5", "r4", "r3"], 1)
    assert cli.replay([*AGENT, *words]).code == 0
    kept = [path.read_text() for path in wiretape_home.glob("answers/*/*")]
    assert kept and cli.env["OPENAI_API_KEY"] not in "".join(kept)


def exchange(asked=None, reply=None, *, path="chat/completions", status=200, **more):
    body = Document({"model": "m", "messages": [], **(asked or {})})
    reply = reply or chat_reply("hi", finish_reason="stop")
    answer = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
    request = Request("POST", f"https://model.test/v1/{path}", body=body)
    return Exchange("id", request, Response(status, body=answer), **more)


def response(name, **asked):
    said = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "a"}],
    }
    reply = {"id": name, "object": "response", "status": "completed", "output": [said]}
    return exchange({"input": "hi", **asked}, reply, path="responses")


def test_an_answer_is_not_kept_if_it_is_bad_or_leans_on_the_provider():
    file = {"type": "file", "file": {"file_id": "file-1"}}
    never = [
        exchange(reply={"error": {"message": "slow down"}}, status=429),
        exchange(reply={"error": {"message": "overloaded"}}),
        exchange(reply=b'data: {"choices": [{"delta": {"content": "h"}}]}\n\n', ending="open"),
        exchange(stale=True),
        exchange({"messages": [{"role": "user", "content": [file]}]}),
        exchange({"cachedContent": "cachedContents/1"}),
        exchange(path="orders"),
        response("resp_1"),
        response("resp_2", previous_response_id="resp_1"),
        response("resp_3", conversation="conv_1"),
        response("resp_4", tools=[{"type": "file_search", "vector_store_ids": ["vs_1"]}]),
    ]
    kept = [exchange(), exchange(ending="open"), response("resp_10")]
    reusable = Reusable([*kept, *never])
    assert [n for n in range(len(kept + never)) if n in reusable] == [0, 1, 2]


@pytest.mark.parametrize(
    ("answer", "days", "kept"),
    [
        ("2026-03-01T20:51:21Z is odd", 1, None),
        ("At 20:51:21 it is odd", 1, None),
        ("It was on 2026-03-01", 1, None),
        ({"since": "2026-03-01T20:51:21Z"}, 1, "despite a difference"),
        ({"since": "2026-03-01T20:51:21Z", "until": "2026-03-08T09:00:00Z"}, 1, None),
        ({"day": "2026-03-01"}, 1, None),
        ("Noted", 1, "despite a difference"),
        ("2026-03-01T20:51:21Z is odd", 0, "unchanged"),
    ],
)
def test_an_answer_about_another_time_is_not_kept(answer, days, kept):
    def asked(moment):
        return {"messages": [{"role": "user", "content": f"Paid {moment:%Y-%m-%dT%H:%M:%SZ}."}]}

    then = datetime(2026, 3, 1, 20, 51, 21, tzinfo=UTC)
    now = then + days * timedelta(days=1, seconds=22)
    reply = chat_reply(answer, finish_reason="stop")
    if isinstance(answer, dict):
        call = {"id": "c", "function": {"name": "logs", "arguments": json.dumps(answer)}}
        reply["choices"][0]["message"] = {"role": "assistant", "tool_calls": [call]}
    recorded = exchange(asked(then), reply, start=0)
    cassette = Cassette(Header(recorded_at=then), (recorded,), closing=Closing())
    request = exchange(asked(now)).request
    replayer, other = (Replayer(cassette, Settings(), {}, now=lambda: now) for _ in range(2))
    assert other.claim(request) == 0
    index = KeptAnswers(SimpleNamespace(replayer=replayer)).claim(request)
    assert index == (0 if kept else None)
    assert replayer.has_tolerated(0) == (kept != "unchanged")


def test_the_cache_drops_the_oldest_recordings_past_its_limits(tmp_path, monkeypatch):
    def keep(name, number):
        cache = AnswerCache(tmp_path / "answers", tmp_path / name, pytest.fail)
        cache.keep(Cassette(Header(), (exchange({"seed": number}),), closing=Closing()))
        return [each.exchanges[0].request.body.value["seed"] for each in cache.recordings()]

    monkeypatch.setattr(answer_cache, "MOST_RECORDINGS", 2)
    assert [keep("a", number) for number in (1, 1, 2, 3)] == [[1], [1], [2, 1], [3, 2]]
    size = next(tmp_path.glob("answers/*/*")).stat().st_size
    monkeypatch.setattr(answer_cache, "MOST_BYTES", size)
    assert keep("b", 4) == [4]
    assert len(list(tmp_path.glob("answers/*/*"))) == 1
