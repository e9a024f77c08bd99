"""Recording into a folder, with no socket: segments, what is kept, secrets and failures."""

import os
import resource
import time
from contextlib import contextmanager

import pytest

from wiretape.replay.reasons.evidence import Evidence
from wiretape.runner.services.throttle import Throttle
from wiretape.session.folder import folder_recorder, segments
from wiretape.session.folder.folder_recorder import FolderRecorder
from wiretape.session.folder.health import Health
from wiretape.session.plan import RunContext
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.folder import read_recording, segments_in
from wiretape.traffic.cassette.model import Closing, Header, Machine, Request, Response, parse_body
from wiretape.traffic.cassette.pruning import prune
from wiretape.traffic.cassette.reader import read_cassette
from wiretape.traffic.cassette.rotation import Limit, Rotation, parse_limit
from wiretape.traffic.redaction import secrets
from wiretape.traffic.redaction.redactor import Redactor

EACH_ITS_OWN = Limit(size=1)


def token(number):
    return f"t{number}" + "Hj8PzQ1wE6rY3uN9aS7"


class Replica:
    def __init__(self, folder, rotate=None, keep=None, evidence=None):
        self.warnings = []
        self.health = Health(os.urandom(6).hex(), self.warnings.append)
        context = RunContext(Header(), {}, self.warnings.append, evidence or Evidence())
        rotation = Rotation.of(rotate, keep)
        self.recorder = FolderRecorder(folder, rotation, Settings(), context, self.health, Closing)
        self.close = self.recorder.close

    def begin(self, body="", bearer=None):
        headers = (("authorization", f"Bearer {bearer}"),) if bearer else ()
        request = Request("POST", "http://shop.test/chat", headers, parse_body(body.encode()))
        assert self.recorder.wants(request)
        return self.recorder.begin(request, inbound=True)

    def call(self, body="", reply="", bearer=None):
        self.recorder.whole(self.begin(body, bearer), Response(200, (), reply.encode()))


def all_text(folder):
    return "".join(file.read_text() for file in folder.iterdir())


def test_replicas_share_a_folder_and_a_long_stream_holds_no_segment_open(tmp_path):
    replicas = [Replica(tmp_path, EACH_ITS_OWN) for _ in range(2)]
    replicas[0].begin("long")
    for replica in replicas * 2:
        replica.call("short")
    for replica in replicas:
        replica.close()
    found = [read_cassette(path) for path in segments_in(tmp_path)]
    assert [(len(each.exchanges), bool(each.closing)) for each in found] == [(1, True)] * 5
    assert len({each.exchanges[0].id for each in found}) == 5
    assert len({(each.header.replica, each.header.recorded_at) for each in found}) == 2
    [long] = [e for e in read_recording(tmp_path).exchanges if e.request.body == b"long"]
    assert long.ending == "open"


def test_idle_segment_is_finished_by_its_age(tmp_path):
    replica = Replica(tmp_path, Limit(age=0.01))
    replica.call()
    deadline = time.monotonic() + 60
    while not list(tmp_path.glob("*.jsonl")):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    replica.close()


def test_keep_deletes_the_oldest_segments_and_dead_journals_and_nothing_else(tmp_path):
    gone, living = Replica(tmp_path, EACH_ITS_OWN), Replica(tmp_path)
    living.call()
    [live] = tmp_path.iterdir()
    for _ in range(4):
        gone.call()
    gone.close()
    first, second, third, fourth = sorted(tmp_path.glob("*.jsonl"))
    dead = second.rename(f"{second}.partial")
    copy, alike = tmp_path / "mine.jsonl", tmp_path / first.name.replace("-000001", "-000009")
    copy.write_bytes(first.read_bytes())
    alike.write_text('{"type":"header","wiretape":2}\n')
    for days, path in enumerate([fourth, third, dead, first, live, copy, alike]):
        os.utime(path, (time.time() - days * 86_400,) * 2)

    prune(tmp_path, Limit(age=2.5 * 86_400))
    assert set(tmp_path.iterdir()) == {fourth, third, dead, live, copy, alike}
    prune(tmp_path, Limit(size=sum(path.stat().st_size for path in (fourth, third, live))))
    assert set(tmp_path.iterdir()) == {fourth, third, live, copy, alike}
    living.close()


@pytest.mark.parametrize("case", ["journal", "large journal", "finished segment"])
def test_value_that_turns_out_to_be_a_secret_is_masked_where_it_was_written(
    tmp_path, monkeypatch, case
):
    if case == "large journal":
        monkeypatch.setattr(segments, "_QUICK_TO_MEND", 0)
    replica = Replica(tmp_path, EACH_ITS_OWN if case == "finished segment" else None)
    history = f'{{"messages": ["{"word " * 300}", "it is {token(1)}"]}}'
    replica.call(history, reply=f'{{"ticket": "{token(1)}"}}')
    while case == "finished segment" and not list(tmp_path.glob("*.jsonl")):
        time.sleep(0.02)
    replica.call(history, bearer=token(1))
    if case == "journal":
        assert token(1) not in all_text(tmp_path)
    replica.call(history)
    replica.close()
    assert token(1) not in all_text(tmp_path)
    exchanges = read_recording(tmp_path).exchanges
    assert exchanges[0].response.body == b'{"ticket": "__REDACTED__credential1__"}'
    assert {each.request.body.value["messages"][1] for each in exchanges} == {
        "it is __REDACTED__credential1__"
    }


def test_each_users_own_token_costs_no_rewrite_and_no_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "_MOST_REMEMBERED", 20)
    monkeypatch.setattr(folder_recorder, "_EXCHANGES_CACHED", 10)
    replica, blocks = Replica(tmp_path), []
    replica.call(bearer=token("ever"))
    [journal] = tmp_path.iterdir()
    with journal.open() as first_file:
        for number in range(300):
            replica.call(f'["{token("ever")}", "{token(number)}"]', bearer=token(number))
            if number in (99, 299):
                blocks.append(len(replica.recorder._redactor.secrets))
        assert os.path.samestat(os.fstat(first_file.fileno()), journal.stat())
    replica.close()
    assert blocks[0] == blocks[1] < 40
    last = read_recording(tmp_path).exchanges[-1].request.body.value
    assert last == ["__REDACTED__credential1__", "__REDACTED__credential301__"]


def test_session_cookie_that_looks_like_no_key_is_masked_in_the_services_own_calls(tmp_path):
    replica, session = Replica(tmp_path), "3f2b8c1e-7a4d-4e9b-8c6f-1d2e3a4b5c6d"
    request = Request("GET", "http://shop.test/", (("cookie", f"sid={session}; lang=en"),))
    replica.recorder.wants(request, inbound=True)
    replica.call(f'["look up {session}", "lang=en"]')
    replica.close()
    assert '["look up __REDACTED__credential1__","lang=en"]' in all_text(tmp_path)


def test_one_of_many_secrets_is_still_found_within_a_word():
    redactor = Redactor({})
    for value in [*map(token, range(300)), "my pass 1"]:
        redactor.secrets.learn(value)
    masked = redactor.text(f"a=x{token(7)}y, my pass 1")
    assert masked == "a=x__REDACTED__credential8__y, __REDACTED__credential301__"


def test_header_tells_only_the_facts_that_the_traffic_shows(tmp_path):
    machine = Machine(folder=("/srv/shop",), host=("inner-host-7",))
    replica = Replica(tmp_path, evidence=Evidence(machine))
    replica.call('["see /srv/shop/menu.txt"]')
    assert "inner-host-7" not in all_text(tmp_path)
    replica.close()
    assert read_recording(tmp_path).header.machine == Machine(folder=("/srv/shop",))


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_line_that_does_not_fit_is_counted_and_damages_no_other(tmp_path):
    replica, history = Replica(tmp_path), f'["{"word " * 300}"]'
    replica.call("first")
    with files_limited_to(1000):
        replica.call(history)
        replica.call(history)
    replica.call(history)
    replica.close()
    assert (replica.health.recorded, replica.health.lost) == (2, 2)
    assert len(read_recording(tmp_path).exchanges) == 2
    assert "File too large" in replica.health.last_error


def test_deleted_folder_is_made_again(tmp_path):
    replica = Replica(tmp_path / "staging")
    replica.call("first")
    next((tmp_path / "staging").iterdir()).unlink()
    (tmp_path / "staging").rmdir()
    replica.call("second")
    replica.close()
    assert [e.request.body for e in read_recording(tmp_path / "staging").exchanges] == [b"second"]
    assert (replica.health.recorded, replica.health.lost) == (1, 1)


def test_error_of_our_own_loses_one_call_and_raises_nothing(tmp_path, monkeypatch):
    replica = Replica(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Redactor, "exchange", None)
        replica.call()
    replica.call()
    replica.close()
    assert (replica.health.recorded, replica.health.lost) == (1, 1)


def test_warnings_do_not_flood():
    shown = []
    warn = Throttle(shown.append)
    for number in range(1000):
        warn(f"call {number // 2} failed")
    warn("RECORDING FAILS")
    assert shown == [*(f"call {number} failed" for number in range(10)), "RECORDING FAILS"]


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        (["2GB"], Limit(size=2e9)),
        (["1.5 gb"], Limit(size=1.5e9)),
        (["1Gi, 7 days"], Limit(2**30, 7 * 86_400)),
        (["30min", "200KB"], Limit(200_000, 1800)),
    ],
)
def test_limit_is_read_as_people_write_it(words, limit):
    assert parse_limit(words) == limit


@pytest.mark.parametrize("text", ["", "7", "0d", "-1GB", "500m", "1GB,2GB", "lots"])
def test_unclear_limit_is_refused(text):
    with pytest.raises(ValueError, match="size"):
        parse_limit([text])
