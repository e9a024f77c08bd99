"""The GitHub Action: its step runs here as a runner would run it, with the real uv."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from harness.cli import ROOT, script

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEP = ACTION["runs"]["steps"][-1]
INPUT = re.compile(r"\$\{\{ inputs\.([\w-]+) \}\}")
NOT_NEEDED = shutil.ignore_patterns(
    ".venv", ".git", "node_modules", "tests", "*_cache", "__pycache__", ".benchmarks", "*.egg-info"
)


def run_step(cli, runner, **given):
    """Run the step in a job whose own files are in the folder `runner`."""
    inputs = {name: each["default"] for name, each in ACTION["inputs"].items()}
    inputs |= {name.replace("_", "-"): value for name, value in given.items()}
    variables = {name: inputs[INPUT.fullmatch(value)[1]] for name, value in STEP["env"].items()}
    (runner / "summary.md").write_text("")
    variables |= {
        "GITHUB_ACTION_PATH": str(runner / "the action"),
        "GITHUB_PATH": str(runner / "path"),
        "GITHUB_STEP_SUMMARY": str(runner / "summary.md"),
        "RUNNER_TEMP": str(runner),
        "WIRETAPE_HOME": cli.env["WIRETAPE_HOME"],
        "UV_PYTHON_DOWNLOADS": "never",
        "UPSTREAM": cli.env["UPSTREAM"],
    }
    # uv needs this machine's own settings to find its packages.
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", STEP["run"]],
        cwd=cli.folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


def copy_action(folder):
    """Copy the action, with the tests' own Python in place of one that uv may have to download."""
    shutil.copytree(ROOT, folder, ignore=NOT_NEEDED)
    file = folder / ".github" / "action.sh"
    own = f"--python {shlex.quote(sys.executable)}"
    text, count = re.subn(r"--python 3\.\d+", lambda _: own, file.read_text())
    assert count == 1
    file.write_text(text)


def write_suite(cli, **agents):
    runs = [
        f'[[run]]\nname = "{name}"\ncommand = {json.dumps(agent)}\n'
        for name, agent in agents.items()
    ]
    (cli.folder / "wiretape.toml").write_text("".join(runs))


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
def test_it_installs_its_own_checkout_replays_and_writes_the_summary(
    cli, upstream, tmp_path_factory
):
    runner = tmp_path_factory.mktemp("runner")
    copy_action(runner / "the action")
    agent = script('call("/same")')
    cli.record(agent)
    (cli.folder / "cassettes").mkdir()
    for name in ("steady", "drifted"):
        shutil.copy(cli.cassette, cli.folder / "cassettes" / f"{name}.jsonl")
    write_suite(cli, steady=agent, drifted=script('call("/changed")'), unnamed=["touch", "ran"])
    connections = upstream.connections

    assert run_step(cli, runner, install_only="yes").returncode == 2
    installed = run_step(cli, runner, install_only="True")
    assert installed.returncode == 0, installed.stderr
    added_to_path = (runner / "path").read_text().strip()
    assert os.listdir(added_to_path) == ["wiretape"]

    inputs = {"jobs": "2", "shard": "1/1", "junit": "$(touch ran) report.xml"}
    failed = run_step(cli, runner, names="steady\r\ndrifted\r\n", **inputs)
    assert failed.returncode == 1, failed.stderr
    assert "/changed" in (runner / "summary.md").read_text()
    assert "::error " in failed.stdout + failed.stderr
    report = (cli.folder / "$(touch ran) report.xml").read_text()
    assert ("<failure" in report, "steady" in report, "unnamed" in report) == (True, True, False)
    assert not (cli.folder / "ran").exists()
    assert upstream.connections == connections


def test_no_input_is_pasted_into_a_script():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_the_manual_lists_each_input():
    page = (ROOT / "docs/how-to/ci.md").read_text()
    table = page.partition("| Input |")[2].partition("\n\n")[0]
    assert re.findall(r"(?m)^\| `(.*?)`", table) == list(ACTION["inputs"])
