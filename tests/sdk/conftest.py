import json
import os
import subprocess
import sys

import pytest

from harness import warm_start
from harness.cli import ROOT, Result
from harness.pytest_suite import PYTEST, Suite


@pytest.fixture(scope="session")
def warm_pytest():
    command = [sys.executable, "-m", "harness.warm_pytest"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT / "tests", env={"PYTHONUTF8": "1"}, **pipes) as process:
        yield process


class WarmCli:
    """As `cli`, but it hands each run of pytest to `warm_pytest.py`."""

    def __init__(self, cli, server, streams_folder):
        self._cli, self._server = cli, server
        self._streams = [streams_folder / "out", streams_folder / "err"]
        self.env, self.folder = cli.env, cli.folder

    def __call__(self, *args, env=None, program=None):
        environment = self.env | (env or {})
        if program != PYTEST or not warm_start.can_start(environment):
            return self._cli(*args, env=env, program=program)
        for stream in self._streams:
            stream.write_text("")
        arguments = [*PYTEST[3:], *args]
        job = [arguments, self.folder, environment, [os.devnull, *self._streams]]
        print(json.dumps(job, default=str), file=self._server.stdin, flush=True)
        code = int(self._server.stdout.readline())
        return Result(code, *(stream.read_text() for stream in self._streams))


@pytest.fixture
def suite(cli, upstream, warm_pytest, tmp_path_factory):
    return Suite(WarmCli(cli, warm_pytest, tmp_path_factory.mktemp("streams")))


@pytest.fixture
def cold_suite(cli, upstream):
    """For tests of how the processes start and end, and of what they import."""
    return Suite(cli)
