"""A value that only looks made up, or like the clock or a program's noise, is a change."""

import gzip
import hashlib
import io
import os
import pickle
import time
import zipfile
from dataclasses import replace
from datetime import timedelta, timezone
from pathlib import Path

import pytest

from harness.build import RECORDED_AT, cassette, replay, request
from harness.cli import script
from harness.machines import LAPTOP, chat, in_ci, reasons, result, said
from wiretape.replay.reasons.evidence import Evidence
from wiretape.replay.reasons.recording import evidence_to_keep
from wiretape.runner.surroundings.project import Project
from wiretape.runner.surroundings.site import Site
from wiretape.runner.surroundings.zone import in_recorded_zone
from wiretape.traffic.cassette.model import Header, Machine

OLD, NEW = "3fa9c1d27b04e80b51c6a97f", "e80b51c6a97f5d2c7b04c1d2"
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def outcome(tmp_path, monkeypatch):
    """Record one call beside some files, and replay another beside others. `{}` is each's value."""
    folder = tmp_path / "src" / "shop"
    folder.mkdir(parents=True)
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path / "far" / "home")})
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))

    def evidence_of(files, variables):
        for name, content in files.items():
            path = folder / os.path.expanduser(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        site = Site(folder, Project([folder]))
        found = site.evidence(variables, (8001).__eq__, with_git=False)
        return replace(found, machine=Machine(), is_served=(32769).__eq__)

    def run(call, old, new, files=lambda _: {}, variables=lambda _: {}, header=None, **how):
        header = header or Header(RECORDED_AT, machine=Machine())
        recorded = cassette(call(old))
        is_constant = evidence_of(files(old), variables(old)).is_constant
        machine = evidence_to_keep(header.machine, recorded.exchanges, (), is_constant)
        recorded = replace(recorded, header=replace(header, machine=machine))
        evidence = evidence_of(files(new), variables(new))
        return reasons(replay(recorded, call(new), evidence=evidence, **how))

    return run


def address(port):
    return said(f"The database is at localhost:{port}.")


def store(value):
    return said(f"Search store_{value}.")


def zipped(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", text * 9)
    return data.getvalue()


@pytest.mark.parametrize(
    ("old", "new", "source", "expected"),
    [
        (54321, 41877, "", "minted"),
        (54321, 41877, "DB = {}", "red"),
        (54321, 41877, "DB = {:_}", "red"),
        (54321, 41877, "url = 'http://127.0.0.1:{}'", "red"),
        (54321, 41877, "size = 54321", "minted"),
        (54321, 41877, "size = 41877", "minted"),
        (54321, 41877, str(list(range(41000, 55000))), "minted"),
        (54321, 54331, "", "red"),
        (40000, 51000, "", "red"),
        (32768, 32769, "", "minted"),
        (8000, 8001, "", "minted"),
        (8000, 8001, "serve({})", "red"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_port(outcome, old, new, source, expected):
    assert outcome(address, old, new, lambda port: {"a.py": source.format(port)}) == expected


@pytest.mark.parametrize(
    "files",
    [
        lambda value: {"~/.config/shop/settings.toml": f'store = "store_{value}"'},
        lambda value: {"~/.cache/shop/id": value.upper()},
        lambda value: {"../settings/shop.json": value},
        lambda value: {"../../temp/shop.txt": value},
        lambda value: {"../../etc/a/b.ini": value, "a.py": "open('../../etc/a/b.ini')"},
        lambda value: {".hidden/id": value},
        lambda value: {"ids.gz": gzip.compress(value.encode() * 9)},
        lambda value: {"ids.xlsx": zipped(value)},
        lambda value: {"ids.pickle": pickle.dumps({"store": value})},
        lambda value: {"ids.txt": value.encode("utf-16")},
        lambda value: {"large.txt": " " * (9 << 20) + value},
    ],
)
def test_id_from_any_file_is_a_constant(outcome, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "src" / "shop")
    assert outcome(store, OLD, NEW, files) == "red"
    assert outcome(store, OLD, NEW, lambda _: files("0a1b2c3d4e5f")) == "minted"


def test_id_that_the_run_itself_saved_at_home_is_made_up(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path)})
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    project = Project([tmp_path / "shop"])
    (tmp_path / "session").write_text(made_up := os.urandom(12).hex())
    os.utime(tmp_path / "session", (time.time() + 1,) * 2)
    assert not project.is_elsewhere(made_up)


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        ("https://db.example/stores/store_{}", "red"),
        ('{{"store": "{}"}}', "red"),
        ("/v1/stores/{}", "red"),
        (f"{Path(__file__).parent}/job_{{}}", "minted"),
    ],
)
def test_id_in_a_variable(outcome, variable, expected):
    assert outcome(store, OLD, NEW, variables=lambda v: {"A": variable.format(v)}) == expected


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda v: chat(tools=[{"vector_store_ids": [f"vs_{v}"]}]), "red"),
        (lambda v: chat({"content": [{"file": {"file_id": f"file-{v}"}}]}), "red"),
        (lambda v: chat(prompt={"id": f"pmpt_{v}"}), "red"),
        (lambda v: chat(conversation=f"conv_{v}"), "red"),
        (lambda v: chat(model=f"tuned-{v}"), "red"),
        (
            lambda v: request({"contents": []}, f"https://a.example/models/m-{v}:generateContent"),
            "red",
        ),
        (lambda v: chat(metadata={"file_id": f"file-{v}"}), "minted"),
    ],
)
def test_no_run_makes_up_the_id_of_what_a_provider_keeps(call, expected):
    assert reasons(in_ci(call(OLD), call(NEW))) == expected


@pytest.mark.parametrize("version", "35")
def test_uuid_that_is_a_hash_is_not_made_up(version):
    old, new = (
        f"1b9d6bcd-bbfd-{version}b2d-9b5d-ab8dfbbd4e07",
        "c4a760a8-dbcf-{}254-a0d9-6a4474bd1b62",
    )
    assert reasons(in_ci(store(old), store(new.format(version)))) == "red"


def test_hash_of_a_file_is_not_made_up(outcome):
    def call(text):
        return store(hashlib.sha256(text.encode()).hexdigest()[:12])

    assert outcome(call, "one", "two", lambda text: {"a.md": text}) == "red"
    assert outcome(call, "one", "two", lambda _: {"a.md": "three"}) == "minted"


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("a.py", 'DUE = "{:%Y-%m-%d}"', "red"),
        ("a.py", "DUE = date({0.year}, {0.month}, {0.day})", "red"),
        ("prompt.md", "It is due on {:%B %d, %Y}.", "red"),
        ("seed.log", "{:%Y-%m-%d} started", "clock"),
        ("a.py", "HOLIDAYS = ['2026-03-13', '2026-03-15']", "clock"),
    ],
)
def test_date_that_was_edited_in_step_with_the_clock(outcome, name, source, expected):
    due, later = RECORDED_AT + 3 * DAY, 2 * DAY
    found = outcome(
        lambda day: said(f"Due {day:%d %b %Y}."),
        due,
        due + later,
        lambda day: {name: source.format(day)},
        now=RECORDED_AT + later,
    )
    assert found == expected


@pytest.mark.parametrize(
    ("offset", "code", "old", "new", "expected"),
    [
        (1, "datetime.now()", "2026-03-10 11:00:00", "2026-03-11 11:07:00", "red"),
        (1, "", "2026-03-10 11:00:00", "2026-03-11 11:07:00", "red"),
        (1, "datetime.now()", "2026-03-10 11:00:00", "2026-03-11 10:07:00", "clock"),
        (1, "datetime.now()", "2026-03-10 12:00:00", "2026-03-11 12:07:00", "red"),
        (1, "utcnow()", "2026-03-10 11:00:00", "2026-03-11 11:07:00", "clock"),
        (1, "utcnow()", "2026-03-10 11:00:00", "2026-03-11 10:07:00", "red"),
        (1, "", "2026-03-10 12:00:00", "2026-03-11 12:07:00", "clock"),
        (1, "", "2026-03-10 13:00:00", "2026-03-11 12:07:00", "clock"),
        (-13, "date.today()", "2026-03-10", "2026-03-11", "red"),
        (-13, "date.today()", "2026-03-10", "2026-03-12", "clock"),
    ],
)
def test_change_by_just_the_zones_difference(outcome, offset, code, old, new, expected):
    header = Header(RECORDED_AT.astimezone(timezone(offset * HOUR)), machine=Machine())
    files, now = {"a.py": code}, RECORDED_AT + DAY + timedelta(minutes=7)
    assert outcome(said, old, new, lambda _: files, header=header, now=now) == expected


def test_zone_that_left_the_code_is_a_change(outcome):
    seoul = Machine(zone=("KST", "Asia/Seoul"))
    header = Header(RECORDED_AT.astimezone(timezone(9 * HOUR)), machine=seoul)
    old, new = "2026-03-10T21:00:00+09:00", "2026-03-10T12:00:00+00:00"
    code = {old: "now(ZoneInfo('Asia/Seoul'))", new: "now()"}
    assert outcome(said, old, new, lambda value: {"a.py": code[value]}, header=header) == "red"
    assert outcome(said, old, new, lambda _: {"a.py": code[new]}, header=header) == "clock"


@pytest.mark.parametrize(
    ("hours", "names", "expected"),
    [
        (0, ("GMT", "Europe/London"), {}),
        (9, ("KST", "Asia/Seoul"), {"TZ": "Asia/Seoul"}),
        (5.5, ("IST", "No/Such_Zone"), {"TZ": "IST-5:30"}),
        (-3, ("-03", "../../etc/hosts"), {"TZ": "<-03>3"}),
    ],
)
def test_recorded_zone_is_spelled_for_tz(hours, names, expected):
    recorded_at = RECORDED_AT.astimezone(timezone(hours * HOUR))
    header = Header(recorded_at, machine=replace(LAPTOP, zone=names))
    evidence, variables = in_recorded_zone(header, Evidence(began=RECORDED_AT))
    assert (variables, evidence.began.utcoffset()) == (expected, hours * HOUR)


def test_agent_is_replayed_in_the_zone_that_it_was_recorded_in(cli, upstream):
    agent = script("""
        from datetime import UTC, datetime, timedelta
        since = datetime.now() - timedelta(hours=int(argv[0]))
        utc = datetime.now(UTC).replace(tzinfo=None) - timedelta(hours=1)
        call("/logs", {"since": since.isoformat(), "utc": utc.isoformat()})
    """)
    cli.record([*agent, "2"], env={"TZ": "CET-1"})
    assert cli.replay([*agent, "2"], env={"TZ": "UTC"}).code == 0
    assert cli.replay([*agent, "1"], env={"TZ": "UTC"}).kinds == ["changed"]


@pytest.mark.parametrize(
    ("shown", "saved", "expected"),
    [
        ("{}", "{}\n", "red"),
        ("<output>{}</output>", "{}\n", "red"),
        ("ci.log:\n     7\t{}", "collected\n{}\n", "red"),
        ("{}", "For example:\n{}\n", "tool_noise"),
        ("ci.log:\n{}", "12 passed in 7.00s\n", "tool_noise"),
    ],
)
def test_saved_log_is_no_programs_noise(outcome, shown, saved, expected):
    found = outcome(
        lambda line: result(shown.format(line)),
        "=== 12 passed in 0.04s ===",
        "=== 12 passed in 9.31s ===",
        lambda line: {"ci.log": saved.format(line)},
    )
    assert found == expected
