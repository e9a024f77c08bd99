"""The travel example: three agents with no labels, and a city that changes on the way."""

import json
import sys

import pytest
from click.testing import CliRunner

from harness.cli import ROOT
from wiretape.cli.main import main
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.reader import read_cassette
from wiretape.trajectory.build import build_trajectory

TRAVEL = ROOT / "examples" / "travel"


def read(command, name, *arguments):
    result = CliRunner().invoke(main, [command, str(TRAVEL / name), *arguments, "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def who(sighting):
    return sighting["step"], sighting["agent"], sighting["source"]


@pytest.mark.parametrize(
    ("name", "flags"), [("run.jsonl", []), ("planner_slip.jsonl", ["--planner-slip"])]
)
def test_it_replays_green(cli, name, flags):
    result = cli("replay", TRAVEL / name, "--", sys.executable, TRAVEL / "agent.py", *flags)
    assert result.code == 0, result.err
    assert "Booked Harbour Inn in Jinan" in result.out


def test_three_agents_are_inferred_and_priced():
    trajectory = build_trajectory(read_cassette(TRAVEL / "run.jsonl"), Settings())
    assert trajectory.agents == ["planner", "flight agent", "hotel agent"]
    assert not any(call.exchange.agent for call in trajectory.calls)
    assert trajectory.totals.cost > 0
    assert trajectory.totals.without_cost == 0


def test_blame_names_the_flight_agents_model():
    found = read("blame", "run.jsonl", "jinan")
    assert who(found["origin"]) == (3, "flight agent", "model")
    assert [who(hop) for hop in found["hops"][:5]] == [
        (4, "planner", "tool"),
        (5, "planner", "application"),
        (5, "hotel agent", "model"),
        (6, "hotel agent", "application"),
        (6, "hotel agent", "tool"),
    ]
    assert who(read("blame", "run.jsonl", "Jeju")["origin"]) == (1, "planner", "user")


def test_blame_names_the_planner_when_its_own_code_slips():
    found = read("blame", "planner_slip.jsonl", "Jinan")
    assert who(found["origin"]) == (5, "planner", "application")


def test_state_holds_jinan_only_from_the_flight_agents_step():
    before, after = (json.dumps(read("state", "run.jsonl", "--at", step)) for step in "23")
    assert "Jeju" in before
    assert "Jinan" not in before
    assert "Jinan" in after
