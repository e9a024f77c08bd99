"""A recording made on macOS replays on Linux.

No Mac made these cassettes. An agent is recorded here, and then its prompt, its results and its
machine are replaced with those in `from_macos/`, which were written from the manuals of the BSD
tools and from published examples of their output. The replay runs the real commands.
"""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness.shell_agent import ask_for
from wiretape.traffic.cassette.lines import cassette_lines
from wiretape.traffic.cassette.model import parse_body
from wiretape.traffic.cassette.reader import read_cassette

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it replays GNU's tools")

DATA = Path(__file__).with_name("from_macos")
AGENT = [sys.executable, str(DATA / "agent.py")]
FILES = {
    "README.md": "A shop.\n",
    "cart.py": 'LIMIT = 20\nTIMEOUT = "30s"\n',
    "test_cart.py": "import cart\n\n\ndef test_limit():\n    assert cart.LIMIT == 20\n",
    "docs/Usage.md": "A cart has a LIMIT\n",
    "docs/about.md": "A webshop\n",
}

TEMP = "/var/folders/7h/k2m9x4c51bq8w0d6z3f7n5r40000gn/T"
FOLDER = f"/private{TEMP}/wiretape-c8u1r6ya/Users/dana/src/shop"
MAC = {
    "folder": FOLDER,
    "dashed": re.sub(r"\W", "-", FOLDER),
    "home": "/Users/dana",
    "temp": TEMP,
    "venv": "/Users/dana/.virtualenvs/shop",
    "platform": "darwin",
    "version": "Darwin 25.3.0",
    "shell": "zsh",
}
PROMPT = (DATA / "prompt.txt").read_text().format(**MAC)
_, *_PARTS = re.split(r"(?m)^\$ (.+)\n", (DATA / "outputs.txt").read_text().format(**MAC))
OUTPUTS = dict(zip(_PARTS[::2], map(str.rstrip, _PARTS[1::2]), strict=True))


def record_as_on_a_mac(cli, upstream, commands):
    for name, text in FILES.items():
        path = cli.folder / "shop" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    cli.env["SHELL"] = "/bin/bash"
    ask_for(cli, upstream, *commands)
    cli.record(AGENT, "--workspace", "shop")

    recorded = read_cassette(cli.cassette)
    machine = replace(
        recorded.header.machine,
        folder=(FOLDER,),
        home=("/Users/dana",),
        temp=(TEMP, f"/private{TEMP}"),
        install=(MAC["venv"],),
        user=("dana",),
        group=("staff",),
        host=("Danas-MacBook-Pro.local", "Danas-MacBook-Pro"),
        system=("darwin",),
        shell=("zsh", "/bin/zsh"),
    )
    exchanges = tuple(as_on_a_mac(each, commands) for each in recorded.exchanges)
    made = replace(recorded, header=replace(recorded.header, machine=machine), exchanges=exchanges)
    cli.cassette.write_bytes(b"".join(line + b"\n" for line in cassette_lines(made)))


def as_on_a_mac(exchange, commands):
    """Also write out `$PWD`, as a model would that had read the folder in its prompt."""
    body = json.loads(exchange.request.content)
    body["messages"][0]["content"] = PROMPT
    for message, command in zip(body["messages"][2::2], commands, strict=False):
        message["content"] = OUTPUTS[command]
    asked = parse_body(json.dumps(body).replace("$PWD", FOLDER).encode())
    answer = exchange.response.body.replace(b"$PWD", FOLDER.encode())
    return replace(
        exchange,
        request=replace(exchange.request, body=asked),
        response=replace(exchange.response, body=answer, chunks=()),
    )


def test_unchanged_agent_is_green(cli, upstream):
    record_as_on_a_mac(cli, upstream, list(OUTPUTS))
    replayed = cli.replay(AGENT, "--workspace", "shop")
    assert replayed.code == 0, replayed.err


def test_changed_line_is_red(cli, upstream):
    record_as_on_a_mac(cli, upstream, ["pwd", "cat $PWD/cart.py"])
    (cli.folder / "shop/cart.py").write_text(FILES["cart.py"].replace("30s", "45s"))
    replayed = cli.replay(AGENT, "--workspace", "shop")
    [finding] = [each for each in replayed.report["findings"] if not each["follows"]]
    [difference] = finding["differences"]
    assert (replayed.code, finding["changed_files"]) == (1, ["cart.py"])
    assert difference["lines"] == {"recorded": ['TIMEOUT = "30s"'], "actual": ['TIMEOUT = "45s"']}
