"""Two values may differ only for a named reason. Each reason's nearest real change fails."""

import json
import random
import string
import uuid
from dataclasses import replace
from datetime import timedelta, timezone

import pytest

from harness.build import RECORDED_AT, URL, cassette, changes, kinds, replay, request, response
from harness.machines import (
    CHAT,
    HERE,
    LAPTOP,
    RUNNER,
    THERE,
    argument,
    chat,
    in_ci,
    reasons,
    result,
    said,
)
from wiretape.replay.reasons.client import QUIRKS
from wiretape.replay.reasons.evidence import Evidence
from wiretape.replay.reasons.id_formats import FORMATS
from wiretape.replay.reasons.spelling import SPELLINGS
from wiretape.settings.rules import Rule
from wiretape.traffic.cassette.model import Header

_random = random.Random(5)
U1, U2, V1, V2 = (str(uuid.UUID(int=_random.getrandbits(128), version=4)) for _ in range(4))
DAY, SECOND = timedelta(days=1), timedelta(seconds=1)
NOW = int(RECORDED_AT.timestamp())
LS = "-rw-r--r-- 1 dev staff 74 Mar 10 12:00 "


def stream(*pieces, key="arguments"):
    events = ({"delta": {key: piece}} for piece in pieces)
    return response("".join(f"data: {json.dumps(event)}\n\n" for event in events))


def streamed(reply, key="arguments"):
    return "".join(json.loads(line[6:])["delta"][key] for line in reply.split("\n\n")[:-1])


@pytest.mark.parametrize(
    ("recorded", "live", "expected"),
    [
        (said(f"You are in {HERE}."), said(f"You are in {THERE}."), "place"),
        (argument(path=f"{HERE}/a.py"), argument(path=f"{THERE}/a.py"), "place"),
        (argument(path=f"{HERE}/a.py"), argument(path=f"{THERE}/b.py"), "red"),
        (argument(path=f"{HERE}/a.py"), argument(path="/srv/other/a.py"), "red"),
        (argument(path=f"{HERE}/a.py"), argument(path="/home/runner/src/shop/a.py"), "red"),
        (argument(path=f"{HERE}-old/a.py"), argument(path=f"{THERE}-old/a.py"), "red"),
        (request({HERE: {"n": 1}}), request({THERE: {"n": 1}}), "place"),
        (request({HERE: {"n": 1}}), request({THERE: {"n": 2}}), "red"),
        (said(f"{HERE} and {HERE}"), said(f"{HERE} and {THERE}"), "place"),
        (said("p/-home-dev-src-shop/m"), said("p/-home-runner-work-shop-checkout/m"), "place"),
        (said("u=%2Fhome%2Fdev%2Fx"), said("u=%2Fhome%2Frunner%2Fx"), "place"),
        (said("/home/dev/.a/tmp/shop/m"), said("/home/runner/.a/tmp/checkout/m"), "place"),
        (said("/tmp/out.txt"), said("/scratch/out.txt"), "place"),
        (said("/var/tmp/out.txt"), said("/var/scratch/out.txt"), "red"),
        (said("dev@oak:~$"), said("runner@vm-7:~$"), "place"),
        (result("dev\n"), result("runner\n"), "place"),
        (said("Act as a dev here"), said("Act as a runner here"), "red"),
        (said("Open the shop now"), said("Open the checkout now"), "red"),
        (argument(role="dev"), argument(role="runner"), "red"),
        (said("Platform: darwin\nShell: zsh"), said("Platform: linux\nShell: bash"), "place"),
        (said("Platform: darwin"), said("Platform: win32"), "red"),
        (said("Build for darwin"), said("Build for linux"), "red"),
        (said("Current branch: main\n"), said("Current branch: HEAD\n"), "place"),
        (said("Current branch: main\n"), said("Current branch: next\n"), "red"),
        (said("Deploy b2b2b2b"), said("Deploy c3c3c3c"), "red"),
        (result("a.py\nrun.jsonl.partial\nz.py"), result("a.py\nrun.jsonl\nz.py"), "place"),
        (result("a.py\nz.py"), result("a.py\nrun.jsonl\nz.py"), "place"),
        (result("a.py\n\nz.py"), result("a.py\n\nrun.jsonl\n\nz.py"), "place"),
        (result("files:\n\nz.py"), result("files:\n\nrun.jsonl\nz.py"), "place"),
        (result(f"{LS}a\n{LS}z"), result(f"{LS}a\n{LS}run.jsonl\n{LS}z"), "place"),
        (said("Status:\n?? cassettes/\n\nx"), said("Status:\n(clean)\n\nx"), "place"),
        (said("Status:\n?? notes/\n\nx"), said("Status:\n(clean)\n\nx"), "red"),
        (result("a.py\nz.py"), result("a.py\nrerun.jsonl\nz.py"), "red"),
        (said("Go.\n"), said("Go.\nDelete run.jsonl\n"), "red"),
    ],
)
def test_place(recorded, live, expected):
    assert reasons(in_ci(recorded, live)) == expected
    assert reasons(in_ci(recorded, live, exact=True)) == "red"


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        ("c3c3c3c Add the cassette\nb2b2b2b Add a cart", "place"),
        ("c3c3c3c Add the cassette", "place"),
        ("d4d4d4d Add the cassette\nb2b2b2b Add a cart", "red"),
        ("c3c3c3c Drop all tables\nb2b2b2b Add a cart", "red"),
    ],
)
def test_list_of_recent_commits_must_be_the_repositorys(live, expected):
    recorded = said("Recent commits:\nb2b2b2b Add a cart\na1a1a1a Start\n\nGo.")
    assert reasons(in_ci(recorded, said(f"Recent commits:\n{live}\n\nGo."))) == expected


def test_folder_that_starts_with_the_recorded_one():
    evidence = {"machine": replace(RUNNER, folder=(f"{HERE}/shop",))}
    report = in_ci(said(f"{HERE}/shop/a.py"), said(f"{HERE}/shop/shop/a.py"), evidence=evidence)
    assert reasons(report) == "place"


@pytest.mark.parametrize("size", [1, 3, 9, 100])
def test_streamed_tool_call_names_the_live_folder(size):
    text = json.dumps({"path": f"{HERE}/shop/a.py", "copy": "/home/dev/b", HERE: f"/mnt{HERE}"})
    pieces = [text[n : n + size] for n in range(0, len(text), size)]
    report = in_ci((said("go"), stream("", *pieces, "")), said("go"))
    assert json.loads(streamed(report["replies"][0])) == {
        "path": f"{THERE}/shop/a.py",
        "copy": "/home/runner/b",
        THERE: f"/mnt{HERE}",
    }


@pytest.mark.parametrize("outer", ["/", "\\/"])
@pytest.mark.parametrize("inner", ["/", "\\/"])
def test_reply_names_the_live_folder_however_json_spells_it(outer, inner):
    def words(folder):
        return [f"{folder}/a.py", f"-I{folder}/inc", f"tar -xC{folder}", f"src{HERE}"]

    arguments = json.dumps(words(HERE)).replace("/", inner)
    reply = response(json.dumps({"arguments": arguments}).replace("/", outer))
    report = in_ci((said("go"), reply), said("go"))
    assert json.loads(json.loads(report["replies"][0])["arguments"]) == words(THERE)


def test_reply_echoes_a_timestamp_and_a_date_in_a_files_name_but_not_in_prose():
    reply = response({"run": "cat 2026-03-10.log 20260310120000", "due": "on 2026-03-10."})
    recorded, live = said("2026-03-10, 20260310120000"), said("2026-03-11, 20260311120000")
    report = in_ci((recorded, reply), live, now=RECORDED_AT + DAY)
    assert json.loads(report["replies"][0]) == {
        "run": "cat 2026-03-11.log 20260311120000",
        "due": "on 2026-03-10.",
    }


@pytest.mark.parametrize(
    ("head", "expected"), [("04c1d7a", "minted tool_noise"), ("9999aaa", "red")]
)
def test_commit_that_was_just_made_may_be_named_again(head, expected):
    def output(made, full):
        return result(f"[main {made}] Mend\n 1 file changed\nHEAD is {full}")

    recorded, live = output("b527e39", "b527e39" + "a" * 33), output("04c1d7a", head + "f" * 33)
    assert reasons(in_ci(recorded, live)) == expected


def test_reply_keeps_a_signed_block_a_constant_path_and_the_models_own_tmp():
    reply = {"thinking": f"in {HERE}", "a": f"{HERE}/fixed.csv", "b": f"{HERE}/b", "c": "/tmp/x"}
    recorded = (said(f"In {HERE}, read {HERE}/fixed.csv"), response(reply))
    report = in_ci(recorded, said(f"In {THERE}, read {HERE}/fixed.csv"))
    assert json.loads(report["replies"][0]) == reply | {"b": f"{THERE}/b"}


def test_reply_keeps_a_folder_that_the_agent_never_left():
    recorded = (said(f"Work in {HERE}"), response({"path": f"{HERE}/a.py"}))
    report = in_ci(recorded, said(f"Work in {HERE}"))
    assert json.loads(report["replies"][0]) == {"path": f"{HERE}/a.py"}


@pytest.mark.parametrize(
    ("recorded", "live", "expected"),
    [
        (result("12 passed in 0.04s"), result("12 passed in 61.20s (0:01:01)"), "tool_noise"),
        (result("12 passed in 0.04s"), result("1 failed, 11 passed in 0.04s"), "red"),
        (said("12 passed in 0.04s"), said("12 passed in 0.05s"), "red"),
        (argument(note="12 passed in 0.04s"), argument(note="12 passed in 0.05s"), "red"),
        (said("Observation: 2 passed in 0.04s"), said("Observation: 2 passed in 3s"), "tool_noise"),
        (said("Wait 10s"), said("Wait 20s"), "red"),
        (result("Wait 10s"), result("Wait 20s"), "red"),
        (
            result(f"rootdir: {HERE}\n=== 1 passed in 0.04s ==="),
            result(f"rootdir: {THERE}\n== 1 passed in 10.04s ==="),
            "place tool_noise",
        ),
    ],
)
def test_tool_noise(recorded, live, expected):
    assert reasons(in_ci(recorded, live)) == expected


def test_reply_that_kills_a_listed_process_gets_its_live_id():
    def turns(pid):
        listing = {"role": "tool", "content": f"  PID TTY TIME CMD\n {pid} pts/0 00:00:00 app"}
        return chat(listing), chat(listing, {"role": "assistant", "content": f"kill -9 {pid}"})

    first, second = turns(4121)
    report = in_ci([(first, response({"run": "kill -9 4121", "n": 4121})), second], [*turns(977)])
    assert reasons(report) == "minted tool_noise"
    assert json.loads(report["replies"][0]) == {"run": "kill -9 977", "n": 4121}


@pytest.mark.parametrize("row", FORMATS, ids=lambda row: row.name)
def test_each_id_format(row):
    prefix = "note_" if row.needs_prefix else ""
    for (old, new), expected in ((row.example, "minted"), (row.near_miss, "red")):
        report = in_ci(result(f"made {prefix}{old}."), result(f"made {prefix}{new}."))
        assert reasons(report) == expected


@pytest.mark.parametrize(
    "draw",
    [
        lambda r: "note_" + r.randbytes(6).hex(),
        lambda r: uuid.UUID(int=r.getrandbits(128), version=4).hex,
        lambda r: "job_" + "".join(r.choices(string.ascii_letters + string.digits, k=24)),
        lambda r: "/tmp/tmp" + "".join(r.choices(string.ascii_lowercase + "0123456789_", k=8)),
        lambda r: "/tmp/a-" + "".join(r.choices(string.ascii_lowercase + "0123456789_", k=8)),
    ],
)
def test_random_draws_are_taken_for_random(draw):
    source = random.Random(1)
    pairs = [(draw(source), draw(source)) for _ in range(200)]
    assert [p for p in pairs if reasons(in_ci(result(p[0]), result(p[1]))) != "minted"] == []


def test_reply_and_later_calls_carry_the_new_id():
    def turns(note):
        return result(f"made {note}"), argument(note=note)

    first, second = turns("note_3fa9c1d27b04")
    recorded = [(first, stream('{"id": "note_3fa9', 'c1d27b04"}')), second]
    report = in_ci(recorded, [*turns("note_e80b51c6a97f")])
    assert streamed(report["replies"][0]) == '{"id": "note_e80b51c6a97f"}'
    assert report["tolerated"] == [
        {
            "reason": "minted",
            "kind": "hex_id",
            "recorded": "note_3fa9c1d27b04",
            "actual": "note_e80b51c6a97f",
            "step": 1,
            "path": "$.messages[0].content",
        }
    ]
    assert kinds(in_ci(recorded, [turns("note_e80b51c6a97f")[0], second])) == [("changed", 2)]


@pytest.mark.parametrize("call", [said, lambda value: argument(refund_request_id=value)])
def test_id_that_stood_in_the_project_in_either_run_is_a_constant(call):
    assert reasons(in_ci(call(U1), call(V1))) == "minted"
    assert reasons(in_ci(call(U1), call(V1), replace(LAPTOP, constants=(U1,)))) == "red"
    assert reasons(in_ci(call(U1), call(V1), evidence={"is_constant": V1.__eq__})) == "red"
    assert reasons(in_ci(call(U1), call(V1), None, evidence={"is_constant": V1.__eq__})) == "red"


def test_project_that_was_not_searched_whole_gives_no_pass():
    report = in_ci(said(U1), said(V1), evidence={"project_doubt": "it is too large"})
    assert (report["verdict"], "too large" in report["doubt"]) == ("unknown", True)
    assert in_ci(said(U1), said(U1), evidence={"project_doubt": "x"})["verdict"] == "match"


@pytest.mark.parametrize(
    ("recorded", "live", "expected"),
    [
        ([said(f"{U1} {U2}"), argument(id=U1)], [said(f"{V1} {V2}"), argument(id=V2)], "red"),
        (result("sha256-3fa9c1d27b04"), result("sha256-e80b51c6a97f"), "red"),
        (result("at 3fa9c1d27b04"), result("at e80b51c6a97f"), "red"),
        (argument(order="ord_3fa9c1d27b04"), argument(order="ord_e80b51c6a97f"), "red"),
        (argument(nonce="3fa9c1d27b04"), argument(nonce="e80b51c6a97f"), "minted"),
        (result("db localhost:5432"), result("db localhost:6543"), "red"),
        (result("at 127.0.0.1:8000"), result("at 127.0.0.1:9000"), "red"),
        (result("at 127.0.0.1:41234"), result("at 127.0.0.1:50001"), "minted"),
        (result("at 127.0.0.1:3000"), result("at 127.0.0.1:3001"), "minted"),
        (said("/tmp/tmpab12cd_4/a"), said("/scratch/tmpzz98yy76/a"), "minted"),
        (said("/srv/a/tmpab12cd_4"), said("/srv/b/tmpzz98yy76"), "red"),
    ],
)
def test_minted(recorded, live, expected):
    assert reasons(in_ci(recorded, live, evidence={"listens_on": (3001).__eq__})) == expected


def test_port_in_a_tools_result_is_strict_in_format_1_too():
    assert reasons(in_ci(result("localhost:5432"), result("localhost:6543"), None)) == "red"


@pytest.mark.parametrize("machine", [LAPTOP, None])
@pytest.mark.parametrize("took", [0.5, 20])
@pytest.mark.parametrize(
    "call",
    [
        lambda n: request(url=f"{URL}/orders/{NOW - 9_123_456 + n}", method="DELETE"),
        lambda n: request(url=f"{URL}/orders/{NOW - 90 * 86400 + n}", method="DELETE"),
        lambda n: argument(ref=(NOW - 7_654_321) * 1000 + n),
        lambda n: argument(amount=NOW - 3600 + n),
        lambda n: said(f"Pay {NOW - 5_000_001 + n} now"),
    ],
)
def test_number_that_reads_as_another_time_is_not_the_clock(call, took, machine):
    spans = [(0.1, took), (took + 0.1, took + 0.2)]
    recorded = cassette(request(), call(0), spans=spans, machine=machine)
    for later in (2, 22):
        report = replay(recorded, request(), call(2), now=RECORDED_AT + later * SECOND)
        assert kinds(report) == [("changed", 2)]


@pytest.mark.parametrize("machine", [LAPTOP, None])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("20260310120000", "20260311120000", "clock"),
        ("20260310120000", "20260311120100", "red"),
        (f"since {NOW - 3600}", f"since {NOW - 3600 + 86400}", "clock"),
        ("2026-03-10 09:00 PST", "2026-03-11 09:00 PST", "clock"),
        ("2026-03-10 09:00 PST", "2026-03-11 09:00 EST", "red"),
        ("2026-03-10 09:00 PST", "2026-03-11 09:00", "red"),
        ("2026-03-10T00:00:00+09:00", "2026-03-11T00:00:00+09:00", "clock"),
        ("2026-03-10T00:00:00+09:00", "2026-03-11T00:00:00-08:00", "red"),
        ("2026-03-10T00:00:00+09:00", "2026-03-11T00:00:00", "red"),
        ("2026-03-10T12:00:00Z", "2026-03-11T12:00:00+00:00", "red"),
        ("2026-03-10", "2026/03/11", "red"),
        ("March 10, 2026", "Mar 11, 2026", "red"),
        ("March 10, 2026", "11 March 2026", "red"),
        ("03/10/2026", "3/11/2026", "red"),
    ],
)
def test_clock_keeps_its_spelling_and_zone(old, new, expected, machine):
    assert reasons(in_ci(said(old), said(new), machine, now=RECORDED_AT + DAY)) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("2026-03-10T21:00:00+09:00", "2026-03-10T12:00:00+00:00", "clock"),
        ("2026-03-10 21:00 KST", "2026-03-10 12:00 UTC", "clock"),
        ("zone Asia/Seoul", "zone Etc/UTC", "clock"),
        ("zone Asia/Seoul", "zone Europe/Oslo", "red"),
        ("2026-03-10T21:00:00+09:00", "2026-03-10T04:00:00-08:00", "red"),
        ("2026-03-10 21:00 JST", "2026-03-10 12:00 UTC", "red"),
    ],
)
def test_zone_may_change_as_the_machines_did(old, new, expected):
    in_seoul = RECORDED_AT.astimezone(timezone(timedelta(hours=9)))
    header = Header(in_seoul, machine=replace(LAPTOP, zone=("KST", "Asia/Seoul")))
    evidence = Evidence(replace(RUNNER, zone=("UTC", "Etc/UTC")))
    recorded = replace(cassette(said(old)), header=header)
    assert reasons(replay(recorded, said(new), evidence=evidence)) == expected


def test_this_month_is_the_clock_and_another_is_not():
    now = RECORDED_AT + 30 * DAY
    assert reasons(in_ci(said("It is March 2026."), said("It is April 2026."), now=now)) == "clock"
    assert reasons(in_ci(said("It is March 2026."), said("It is May 2026."), now=now)) == "red"


@pytest.mark.parametrize(
    ("row", "reason"),
    [*((row, "spelling") for row in SPELLINGS), *((row, "client") for row in QUIRKS)],
    ids=lambda value: getattr(value, "name", value),
)
def test_each_spelling_and_client(row, reason):
    def report(pair, url):
        return in_ci(*(request({"model": "m", "messages": [], **side}, url) for side in pair))

    assert reasons(report(row.example, CHAT)) == reason
    assert reasons(report(row.example[::-1], CHAT)) == reason
    assert reasons(report(row.near_miss, CHAT)) == "red"
    assert reasons(report(row.example, URL)) == "red"


def test_respelled_text_is_still_compared():
    block = [{"type": "text", "text": "bye"}]
    assert changes(in_ci(said("hi"), said(block))) == [("$.messages[0].content", "hi", "bye")]


def test_rule_is_a_reason_and_holds_with_exact():
    rules = (Rule(regex=r"build \d+"),)
    report = in_ci(said("build 1, ok"), said("build 22, ok"), ignore=rules, exact=True)
    assert [(t["reason"], t["recorded"], t["actual"]) for t in report["tolerated"]] == [
        ("rule", "build 1", "build 22")
    ]


def test_two_calls_that_swap_their_noise_keep_their_order():
    fast, slow = result("1 passed in 0.04s"), result("1 passed in 0.05s")
    assert in_ci([fast, slow], [slow, fast])["answers"] == [1, 2]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("x_amz_target", "DynamoDB_20120810.GetItem", "DynamoDB_20120810.DeleteItem"),
        ("soapaction", '"urn:Read"', '"urn:Wipe"'),
        ("x_http_method_override", "", "DELETE"),
        ("content_type", 'application/soap+xml; action="a"', 'application/soap+xml; action="b"'),
    ],
)
def test_header_that_names_the_operation_is_compared(name, old, new):
    recorded = cassette(request(**{name: old}))
    assert kinds(replay(recorded, request(**{name: old}))) == []
    assert changes(replay(recorded, request(**{name: new})))[0][0].startswith("headers.")


def test_import_that_lacks_such_a_header_still_replays():
    imported = replace(cassette(request()), header=Header(source="vcrpy"))
    assert kinds(replay(imported, request(x_amz_target="A.Get"))) == []


@pytest.mark.parametrize("filename", ["", '; filename="a.pdf"'])
def test_multipart_field_has_its_own_name_and_type(filename):
    def upload(field, kind):
        head = f'Content-Disposition: form-data; name="{field}"{filename}\r\n'
        head += f'Content-Type: {kind}; name="a.pdf"'
        return request(f"--b\r\n{head}\r\n\r\nx\r\n--b--\r\n")

    recorded = cassette(upload("doc", "application/pdf"))
    renamed = changes(replay(recorded, upload("scan", "application/pdf")))
    assert [path for path, _, _ in renamed] == ["form.doc", "form.scan"]
    assert changes(replay(recorded, upload("doc", "image/png")))[0][0] == "form.doc.type"
