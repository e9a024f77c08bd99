"""What was masked in a cassette, or is known to be secret, reaches no file again."""

import base64
import json
import re
import sys

import pytest

from harness import secrets
from harness.build import request, response
from harness.cli import script
from wiretape.session.recording.recorder import Recorder
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.model import Event, Header
from wiretape.traffic.cassette.reader import read_cassette
from wiretape.traffic.cassette.writer import CassetteWriter
from wiretape.traffic.errors import CassetteError

ADA, BOB = "ada@mail.example", "bob@mail.example"
AGENT = script("""
    to = open("to.txt").read()
    for prompt in ("Write to " + to, open("prompt.txt").read() + to + " in " + os.getcwd()):
        call("/v1/chat/completions", {"messages": [{"role": "user", "content": prompt}]})
""")
REPLY = {"choices": [{"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}]}


def write_settings(cli, settings):
    run = f'[[run]]\nname = "mail"\ncassette = "run.jsonl"\ncommand = {json.dumps(AGENT)}\n'
    (cli.folder / "wiretape.toml").write_text(f"{settings}\n{run}")


@pytest.fixture
def cleaned(cli, upstream):
    """Record, clean the cassette in place, and change the agent's second prompt."""

    def prepare(settings=""):
        upstream.fallback = lambda handler: handler.reply(REPLY)
        (cli.folder / "to.txt").write_text(f"{ADA} (CUST-4711)")
        (cli.folder / "prompt.txt").write_text("Thank ")
        cli.record(AGENT)
        write_settings(cli, settings)
        assert cli("redact", "run.jsonl", "-o", "clean.jsonl").code == 0
        (cli.folder / "clean.jsonl").replace(cli.cassette)
        (cli.folder / "prompt.txt").write_text(f"With a copy to {BOB}, thank ")

    return prepare


@pytest.mark.parametrize(
    "words",
    [
        "update",
        "update --from-start",
        "accept --yes",
        "record run.jsonl --overwrite",
        "fork run.jsonl --at 2 -o new.jsonl",
    ],
)
def test_cleaned_cassette_stays_clean(cli, cleaned, words):
    cleaned()
    has_command = words.startswith(("record", "fork"))
    done = cli(*words.split(), *(["--", *AGENT] if has_command else []))
    assert done.code == 0, done.err
    written = "new.jsonl" if "-o" in words.split() else "run.jsonl"
    assert "With a copy" in (cli.folder / written).read_text()
    assert not any("mail.example" in path.read_text() for path in cli.folder.glob("*.jsonl*"))
    assert cli("scan", written).code == 0
    assert cli("replay", written, "--", *AGENT).code == 0


def test_cassette_is_not_recorded_again_without_the_pattern_that_cleaned_it(cli, cleaned):
    cleaned(r"redact = ['CUST-\d+', 'UNUSED-\d+']")
    before = cli.cassette.read_text()
    assert "CUST" not in before
    write_settings(cli, "")
    refused = cli("update")
    assert refused.code == 2
    assert "cleaned with 1 redact pattern" in refused.out + refused.err
    assert cli.cassette.read_text() == before
    write_settings(cli, r"redact = ['CUST-\d+']")
    assert cli("update").code == 0
    assert "CUST" not in cli.cassette.read_text()


def in_deltas(text):
    pieces = [{"choices": [{"delta": {"content": piece}}]} for piece in re.findall(".{1,9}", text)]
    return "".join(f"data: {json.dumps(piece)}\n\n" for piece in pieces)


@pytest.mark.parametrize("spell", [str, in_deltas, lambda s: base64.b64encode(s.encode()).decode()])
@pytest.mark.parametrize("is_answered", [False, True])
def test_journal_loses_a_secret_as_soon_as_it_is_known(tmp_path, spell, is_answered):
    secret, path = secrets.token(), tmp_path / "run.jsonl"
    with CassetteWriter(path, overwrite=False) as writer:
        recorder = Recorder(writer, Header(command=("agent",)), Settings(), {})
        recorder.event(Event("state", data="started"))
        recorder.whole(recorder.begin(request()), response(spell(secret)))
        login = request(authorization=f"Bearer {secret}")
        assert recorder.wants(login)
        if is_answered:
            recorder.whole(recorder.begin(login), response())

        journal = read_cassette(writer.journal)
        assert (len(journal.exchanges), len(journal.events)) == (1 + is_answered, 1)
        assert spell(secret).encode() != journal.exchanges[0].response.body
        assert secret[:9] not in writer.journal.read_text()
        assert list(tmp_path.iterdir()) == [writer.journal]
        with pytest.raises(CassetteError, match="another wiretape is recording"):
            CassetteWriter(path, overwrite=False)


def test_plugin_records_a_cleaned_cassette_clean_again(cli, upstream):
    (cli.folder / "test_mail.py").write_text(
        "import pytest, urllib.request\n"
        "@pytest.mark.wiretape\n"
        f"def test_mail(): urllib.request.urlopen('{upstream.url}/mail', b'to {ADA}').read()\n"
    )

    def record_all():
        done = cli(
            "-q",
            "--wiretape",
            "--wiretape-record-mode=all",
            program=[sys.executable, "-m", "pytest"],
        )
        assert done.code == 0, done.out + done.err

    record_all()
    [path] = cli.folder.rglob("*.jsonl")
    assert cli("redact", path, "-o", "clean").code == 0
    before = (cli.folder / "clean").replace(path).read_text()
    record_all()
    assert path.read_text() != before
    assert ADA not in path.read_text()
