"""Starts `wiretape` by forking a process that has already imported it.

Imports take two thirds of a short run, and the tests make hundreds of runs. Each is still a process
of its own, with its own folder, environment and streams. Tests of start-up, of signals, and all
that set a variable which Python reads at its start, go the usual way.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cache

LONGEST_RUN = 90
_LOADED_LATE = (
    "pathspec",
    "psutil",
    "wiretape.cli.main",
    "wiretape.cli.views.replay",
    "wiretape.proxy.control.pipe",
    "wiretape.runner.harness.workers",
    "wiretape.runner.serving",
    "wiretape.runner.surroundings.restoring",
    "wiretape.runner.surroundings.starting_files",
)


def can_start(environment):
    special = [name for name in environment if name.startswith(("PYTHON", "LD_", "LC_", "LANG"))]
    return sys.platform == "linux" and special == ["PYTHONUTF8"]


def run(arguments, folder, environment, stdin):
    """Return the exit code, stdout and stderr."""
    with ExitStack() as stack:
        streams = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
        streams[0].write(stdin)
        streams[0].seek(0)
        job = json.dumps([arguments, str(folder), environment]).encode()
        socket.send_fds(_parent(), [job], [stream.fileno() for stream in streams])
        code = int(_parent().recv(16))
        for stream in streams:
            stream.seek(0)
        return code, streams[1].read(), streams[2].read()


@cache
def _parent():
    """It ends when this process does, as the socket then closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        environment = {"PYTHONUTF8": "1"}
        _parent.process = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=theirs, env=environment
        )
    return ours


def warm_up():
    """Do once what each run would do first: import the commands, and compile their patterns."""
    import wiretape.cli.commands
    from wiretape.settings.model import Settings
    from wiretape.traffic.validation import prepare_validation
    from wiretape.traffic.wire.late_regex import _LateRegex

    commands = wiretape.cli.commands
    for module in pkgutil.walk_packages(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name)
    for name in _LOADED_LATE:
        importlib.import_module(name)
    prepare_validation(Settings)
    for each in gc.get_objects():
        if type(each) is _LateRegex:
            each.search("" if isinstance(each.pattern, str) else b"")
    gc.freeze()


def _serve():
    from wiretape.cli.__main__ import run as run_command

    warm_up()
    jobs = socket.socket(fileno=os.dup(0))
    while True:
        job, streams, _, _ = socket.recv_fds(jobs, 1 << 20, 3)
        if not job:
            return
        if pid := os.fork():
            for stream in streams:
                os.close(stream)
            jobs.send(b"%d" % wait_for(pid))
            continue
        jobs.close()
        arguments, folder, environment = json.loads(job)
        os.setsid()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        time.tzset()
        sys.argv[1:] = arguments
        run_command()


def wait_for(pid):
    signal.signal(signal.SIGALRM, lambda *_: os.kill(pid, signal.SIGKILL))
    signal.alarm(LONGEST_RUN)
    status = os.waitpid(pid, 0)[1]
    signal.alarm(0)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    _serve()
