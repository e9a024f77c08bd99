"""One table of scenarios, through the command line, pytest and vitest. All three must agree."""

import json
import re
import shutil
import sys
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from harness import secrets
from harness.cli import ROOT
from harness.models import openai_chat
from harness.pytest_suite import PYTEST

JS = ROOT / "sdk/js"


@dataclass(frozen=True)
class Scenario:
    """An agent takes the steps, and swallows every error. `old` is recorded, and `new` then run."""

    old: str
    new: str
    remedy: str | None
    live: str = ""
    """The calls that an update makes."""
    is_updated: bool = True
    fresh: str | None = None
    """The calls that it makes if it is asked for fresh answers, where those are more."""
    is_updated_offline: bool = False
    """Whether it is with `--live llm` too, where a stub answers `get:x`."""


SCENARIOS = {
    "prompt": Scenario(
        "get:a ask:brief get:b",
        "get:a ask:patient get:b",
        "accept",
        "ask b",
        is_updated_offline=True,
    ),
    "result": Scenario("get:a report:1", "get:a report:2", "accept", is_updated_offline=True),
    "path": Scenario(
        "get:a get:b get:c", "get:a get:x get:c", "update", "x c", is_updated_offline=True
    ),
    "shorter": Scenario("get:a get:b", "get:a", "update", is_updated_offline=True),
    "once": Scenario(
        "get:a ask:brief", "get:x ask:brief", "update", "x", fresh="x ask", is_updated_offline=True
    ),
    "outage": Scenario("get:a", "get:a get:down", "update", "down", is_updated=False),
    "crash": Scenario("get:a", "get:a get:y fail:", "update", "y", is_updated=False),
    "silent": Scenario("get:a", "", "delete", is_updated=False),
    "login": Scenario("get:a login: get:b", "get:a login: get:z", "update", "login z"),
    "same": Scenario("login: get:a", "login: get:a", None, is_updated=False),
    "both": Scenario("login: ask:brief", "login: ask:patient", "accept", "login ask"),
}
PYTHON_AGENT = """
import contextlib, json, os, sys, urllib.request

def run(name):
    headers = {"content-type": "application/json"}
    def send(path, body=None, base=f"{os.environ['UPSTREAM']}/{name}", **more):
        content = body and json.dumps(body).encode()
        sent = urllib.request.Request(base + path, content, headers | more)
        with contextlib.suppress(OSError):
            return json.load(urllib.request.urlopen(sent))
    for step in json.load(open("steps.json"))[name].split():
        verb, what = step.split(":")
        assert verb != "fail"
        if verb == "get":
            send(f"/{what}")
        elif verb == "login":
            headers["authorization"] = send("/login")["access_token"]
        elif verb == "ask":
            system = {"role": "system", "content": f"Be {what}."}
            send("/v1/chat/completions", {"model": "m", "messages": [system]})
        else:
            proxy, token = os.environ["WIRETAPE_URL"], os.environ["WIRETAPE_TOKEN"]
            send("/_wiretape/outcome", {"value": what}, proxy, authorization=f"Bearer {token}")

if __name__ == "__main__":
    run(sys.argv[1])
"""
PYTEST_TESTS = """
import json, agent, pytest

@pytest.mark.parametrize("name", json.load(open("steps.json")))
def test_it(name, wiretape): agent.run(name)
"""
VITEST_TESTS = """
import { test } from "vitest";
import { outcome } from "wiretape";
import scenarios from "./steps.json";

for (const [name, steps] of Object.entries(scenarios)) test(name, async () => {
  const headers = { "content-type": "application/json" };
  const send = (path, body) => fetch(`${process.env.UPSTREAM}/${name}${path}`, {
    method: body ? "POST" : "GET", headers, body: JSON.stringify(body),
  }).then((response) => response.json());
  for (const [verb, what] of steps.split(" ").map((step) => step.split(":"))) {
    if (verb === "fail") throw new Error("broken");
    if (verb === "get") await send(`/${what}`);
    if (verb === "login") headers.authorization = (await send("/login")).access_token;
    if (verb === "report") await outcome(what);
    const messages = [{ role: "system", content: `Be ${what}.` }];
    if (verb === "ask") await send("/v1/chat/completions", { model: "m", messages });
  }
});
"""
VITEST_CONFIG = """
import { wiretape } from "wiretape/vitest";
export default { plugins: [wiretape()], test: { testTimeout: 60_000 } };
"""


def failed_in(report):
    cases = ElementTree.parse(report).iter("testcase")
    return {case.get("name") for case in cases if {"failure", "error"} & {x.tag for x in case}}


class CommandLine:
    accept_flag = "`wiretape accept`"

    def __init__(self, cli, suite):
        self.cli = cli
        (cli.folder / "agent.py").write_text(PYTHON_AGENT)
        commands = {
            name: json.dumps([sys.executable, "-S", "agent.py", name]) for name in SCENARIOS
        }
        runs = [
            f'[[run]]\nname = "{name}"\ncommand = {words}\n' for name, words in commands.items()
        ]
        (cli.folder / "wiretape.toml").write_text("".join(runs))

    def run(self, mode, live):
        """Return the scenarios that fail, and what was printed."""
        if mode == "none":
            result = self.cli("test", "--junit", "out.xml")
            return failed_in(self.cli.folder / "out.xml"), result
        words = {"accept": ["accept", "--yes"], "stale": ["update", "--stale"]}.get(
            mode, ["update"]
        )
        result = self.cli(*words, "--json", *([f"--live={live}"] if live else []))
        return set(result.json["refused" if mode == "accept" else "failed"]), result


class Pytest:
    accept_flag = "--wiretape-accept"

    def __init__(self, cli, suite):
        self.cli = suite.cli
        (cli.folder / "agent.py").write_text(PYTHON_AGENT)
        (cli.folder / "test_it.py").write_text(PYTEST_TESTS)

    def run(self, mode, live):
        flag = self.accept_flag if mode == "accept" else f"--wiretape-record-mode={mode}"
        result = self.cli(
            "--junitxml=out.xml", flag, f"--wiretape-live={live or 'all'}", program=PYTEST
        )
        return {name[8:-1] for name in failed_in(self.cli.folder / "out.xml")}, result


class Vitest:
    accept_flag = "WIRETAPE_RECORD_MODE=accept"

    def __init__(self, cli, suite):
        if not (JS / "node_modules/vitest").exists():
            pytest.skip("vitest is not installed: run sdk/js/check.sh")
        self.cli = cli
        (cli.folder / "node_modules").mkdir()
        (cli.folder / "node_modules/vitest").symlink_to(JS / "node_modules/vitest")
        (cli.folder / "node_modules/wiretape").symlink_to(JS)
        (cli.folder / "vitest.config.mjs").write_text(VITEST_CONFIG)
        (cli.folder / "it.test.mjs").write_text(VITEST_TESTS)

    def run(self, mode, live):
        vitest = ["node", "node_modules/vitest/vitest.mjs", "run", "--reporter=junit"]
        result = self.cli(
            "--outputFile=out.xml",
            program=vitest,
            env={"WIRETAPE_RECORD_MODE": mode, "WIRETAPE_LIVE": live},
        )
        return failed_in(self.cli.folder / "out.xml"), result


def those(is_one):
    return {name for name, scenario in SCENARIOS.items() if is_one(scenario)}


@pytest.mark.parametrize("driver", [CommandLine, Pytest, Vitest])
def test_each_runner_records_accepts_updates_keeps_and_advises_alike(driver, cli, suite, upstream):
    token, runner, folder = secrets.token(), driver(cli, suite), cli.folder

    def answer(handler):
        last = handler.seen.target.rpartition("/")[2]
        if last == "completions":
            return openai_chat(handler)
        body = {"access_token": token} if last == "login" else {}
        return handler.reply(body, 503 if last == "down" else 200)

    def cassettes():
        paths = folder.glob("cassettes/**/*.jsonl")
        return {re.findall(r"\w+", path.stem)[-1]: path.read_text() for path in paths}

    def run(mode, steps="new", only=""):
        """Return what fails, whose cassette changes, the live calls, and the output."""
        scripts = {name: getattr(scenario, steps) for name, scenario in SCENARIOS.items()}
        (folder / "steps.json").write_text(json.dumps(scripts))
        upstream.seen.clear()
        before = cassettes()
        failed, result = runner.run(mode, only)
        print(output := result.out + result.err)
        assert result.code == (1 if failed else 0)
        assert before.keys() <= cassettes().keys()
        live = {}
        for seen in upstream.seen:
            name, path = seen.target.replace("v1/chat/completions", "ask").split("/")[1:]
            live[name] = f"{live.get(name, '')} {path}".strip()
            assert seen.headers.get("authorization", token) == token
        changed = {name for name, text in cassettes().items() if text != before.get(name)}
        return failed, changed, live, output

    upstream.fallback = answer
    assert run("once", "old")[:2] == (set(), set(SCENARIOS))
    shutil.copytree(folder / "cassettes", folder / "recorded")
    differing, acceptable = those(lambda s: s.remedy), those(lambda s: s.remedy == "accept")
    updated = those(lambda s: s.is_updated)
    live = {name: scenario.live for name, scenario in SCENARIOS.items() if scenario.live}

    *found, output = run("none")
    assert found == [differing, set(), {}]
    assert output.rindex("/silent/a") < output.rindex("Be patient."), "the rarest come first"
    assert f"{runner.accept_flag} takes the new prompt or result" in output
    assert f"That fits {len(acceptable)} of these {len(differing)}" in output

    *found, output = run("failed")
    assert found == [differing - updated, updated, live]
    assert "no call came through the proxy" in output and "got the status 503" in output

    shutil.copytree(folder / "recorded", folder / "cassettes", dirs_exist_ok=True)
    with (folder / "wiretape.toml").open("a") as settings:
        settings.write('[[stub]]\npath = "/*/x"\nresult = {}\n[[stub]]\ntool = "spare"\n')
    *found, output = run("failed", only="llm")
    offline = those(lambda s: s.is_updated_offline)
    assert found == [differing - offline, offline, {"prompt": "ask"}]
    assert {name for name, text in cassettes().items() if '"stubbed"' in text} == {"path", "once"}
    told = output + (folder / "out.xml").read_text()  # There, vitest has a failure's text.
    assert re.search(r"\[\[stub]]\n.*GET.*\n.*127.0.0.1.*\n *path = .*/login/z", told)
    assert "answered by the stub for tool `spare`" in output
    assert "1 model answer reused, 1 paid for" in output

    shutil.copytree(folder / "recorded", folder / "cassettes", dirs_exist_ok=True)
    live |= {name: scenario.fresh for name, scenario in SCENARIOS.items() if scenario.fresh}
    assert run("accept")[:3] == (differing - acceptable, acceptable, {})
    assert run("stale")[:3] == (differing - updated, updated - {"result"}, live)
    assert '"stale"' not in "".join(cassettes().values())
