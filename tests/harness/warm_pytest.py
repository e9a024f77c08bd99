"""Runs pytest, and the proxy that its plugin starts, by forking a process that has imported both.

Imports take most of a short run. Each is still a process of its own, with its own folder,
environment and streams. xdist's workers and their proxies start the usual way.

A job is one line of JSON on stdin. The answer is the exit code, on stdout.
"""

import json
import os
import subprocess
import sys

import pytest

from harness import warm_start

PROGRAM = [sys.executable, "-P", "-m", "wiretape.cli"]


class ForkingPopen(subprocess.Popen):
    """Starts wiretape in the forked child itself, where `Popen` would call `exec`."""

    def __init__(self, command, *args, **options):
        if isinstance(command, list) and command[: len(PROGRAM)] == PROGRAM:
            options["preexec_fn"] = lambda: become_wiretape(command[len(PROGRAM) :], options)
        super().__init__(command, *args, **options)


def become_wiretape(arguments, options):
    from wiretape.cli.__main__ import run

    first = 3
    for kept in sorted(options.get("pass_fds", ())):
        os.closerange(first, kept)
        first = kept + 1
    os.closerange(first, os.sysconf("SC_OPEN_MAX"))
    sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__
    take_environment(options["env"])
    sys.argv[1:] = arguments
    try:
        run()
    finally:
        os._exit(70)  # `run` exits by itself unless it crashed.


def become_pytest(arguments, folder, environment, stream_files):
    os.setsid()
    for number, file in enumerate(stream_files):
        os.dup2(os.open(file, os.O_RDWR), number)
    os.chdir(folder)
    sys.path[0] = folder  # As `python -m` does.
    take_environment(environment)
    sys.argv[1:] = arguments
    subprocess.Popen = ForkingPopen
    sys.exit(pytest.main())


def take_environment(environment):
    environment = dict(environment)
    os.environ.clear()
    os.environ.update(environment)


def serve():
    warm_start.warm_up()
    while line := sys.stdin.readline():
        child = os.fork()
        if not child:
            become_pytest(*json.loads(line))
        print(warm_start.wait_for(child), flush=True)


if __name__ == "__main__":
    serve()
