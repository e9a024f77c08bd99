"""A cassette of each released format version still opens, whole. Never record one of these anew."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from harness.cli import ROOT
from harness.tool_loop import wiretape
from wiretape.traffic.cassette.model import FORMAT_VERSION
from wiretape.traffic.cassette.reader import read_cassette

SAMPLES = ROOT / "tests" / "samples"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_frozen_cassette_replays_and_verifies(cli, version):
    path = SAMPLES / f"cassette-{version}.jsonl"
    replayed = cli("replay", path, "--", sys.executable, SAMPLES / "agent.py")
    assert (replayed.code, replayed.out) == (0, path.with_suffix(".out").read_text()), replayed.err
    assert wiretape("verify", path).exit_code == 0
    events = [(event.kind, event.name) for event in read_cassette(path).events]
    assert [event for event in events if event[0] != "files"] == [
        ("span", "plan"),
        ("state", "plan"),
        ("outcome", "reported"),
    ]
    assert (("files", None) in events) == (version >= 2)


def test_frozen_segment_of_a_service_lists_its_conversation_and_replays(cli):
    path = SAMPLES / "service-2.jsonl"
    assert wiretape("verify", path).exit_code == 0
    shown = json.loads(wiretape("show", path, "--json").output)
    steps = [(each["inbound"], each["conversation"]) for each in shown["exchanges"]]
    assert steps == [(True, "conv-1"), (False, "conv-1")]
    replayed = cli("replay", path, "--", sys.executable, SAMPLES / "service.py")
    assert replayed.code == 0, replayed.err


def test_frozen_cassette_of_spans_shows_its_calls():
    path = SAMPLES / "spans-2.jsonl"
    assert wiretape("verify", path).exit_code == 0
    steps = json.loads(wiretape("show", path, "--json").output)["exchanges"]
    assert [call["name"] for step in steps for call in step["tool_calls"]] == ["weather"] * 4


def test_frozen_digests_of_a_workspace_still_fit_its_files(cli):
    (cli.folder / "shop/src").mkdir(parents=True)
    (cli.folder / "shop/src/large.py").write_text("# A line.\n" * 200)
    (cli.folder / "shop/settings.ini").write_text("key = value\n")
    shutil.copy(SAMPLES / "workspace-2.jsonl", cli.cassette)
    shutil.copy(SAMPLES / "shell_agent.py", cli.folder)
    # Outside our environment, where wiretape's own source is an editable install and would count.
    cli.env["PATH"] = f"{Path(sys.executable).resolve().parent}:{os.defpath}"
    replayed = cli.replay(["python3", "shell_agent.py"], "--workspace", "shop")
    assert replayed.code == 0, replayed.err
    assert "machine" in {each["reason"] for each in replayed.report["tolerated"]}
