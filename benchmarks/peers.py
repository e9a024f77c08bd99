"""Each recorder in an environment of its own, and the whole commands by which it is used."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import click
from stand_in import StandIn

ROOT = Path(__file__).parents[1]
PROGRAMS = ROOT / "benchmarks" / "programs"
_CLIENTS = ("httpx==0.29.0", "openai==3.76.1", "pytest")
REQUIREMENTS = {
    "wiretape": (str(ROOT), "--reinstall-package=wiretape", *_CLIENTS),
    "Timefork": ("timefork==0.3.3",),
    "mitmdump": ("mitmproxy>=12.3,<12.4",),
    "cassetter": ("cassetter==0.17.0", *_CLIENTS),
    "VCR.py": ("vcrpy==10.0.0", "pytest-recording==0.15.0", *_CLIENTS),
    "agent": _CLIENTS,
}

type Mode = Literal["record", "replay"]
type Workload = tuple[str, int]
"""The name of an agent in programs/agent.py, or one of `SUITES`, and its size."""
SUITES = ("shared_client", "own_clients")


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    """The peak resident memory of its largest process."""
    output: str


class Bench:
    def __init__(self, environments: Path, scratch: Path) -> None:
        self._environments, self._scratch = environments, scratch
        self.upstream = StandIn()

    def install(self) -> None:
        for name, requirements in REQUIREMENTS.items():
            folder = self._environments / name
            venv = ["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, folder]
            install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", folder]
            for command in (venv, [*install, *requirements]):
                if subprocess.run(command).returncode:
                    raise click.ClickException(f"cannot install {name}")

    def stored_bytes(self, peer: str, workload: Workload) -> int:
        files = self._folder(peer, workload).rglob("*")
        return sum(file.stat().st_size for file in files if file.is_file())

    def run(self, peer: str, mode: Mode, workload: Workload) -> Measured:
        """Raises unless the command succeeded, and went upstream only when it should."""
        folder = self._folder(peer, workload)
        if mode == "record":
            shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._scratch),
            "DO_NOT_TRACK": "1",
            "OPENAI_API_KEY": "benchmark-key",
            "OPENAI_BASE_URL": f"{self.upstream.url}/v1",
            "TIMEFORK_UPSTREAM_OPENAI": self.upstream.url,
            "MARKER": "wiretape" if peer == "wiretape" else "vcr",
            "CLIENT": workload[0],
            "TESTS": str(workload[1]),
        }
        if workload[0] in SUITES:
            shutil.copy(PROGRAMS / "suite.py", folder / "test_suite.py")
        if peer == "Timefork" and mode == "record":
            _measure([self._program(peer, "timefork"), "init"], folder, environment)
        received, began = self.upstream.bytes_received, time.perf_counter()
        with self._beside(peer, mode, folder, environment):
            output, megabytes = _measure(self._command(peer, mode, workload), folder, environment)
        seconds = time.perf_counter() - began
        if (self.upstream.bytes_received > received) != (mode == "record" or peer == "agent"):
            raise click.ClickException(f"{peer} did not {mode}:\n{output}")
        return Measured(seconds, megabytes, output)

    def _command(self, peer: str, mode: Mode, workload: Workload) -> list[str]:
        arguments = [workload[0], str(workload[1])]
        agent = [self._program("agent", "python"), str(PROGRAMS / "agent.py"), *arguments]
        vcr_mode = "once" if mode == "record" else "none"
        match peer:
            case "wiretape" if workload[0] in SUITES:
                flags = ["--wiretape", f"--wiretape-record-mode={vcr_mode}"]
                return [self._program(peer, "pytest"), "-q", *flags]
            case "pytest-recording":
                return [self._program("VCR.py", "pytest"), "-q", f"--record-mode={vcr_mode}"]
            case "wiretape":
                return [self._program(peer, "wiretape"), mode, "run.jsonl", "--", *agent]
            case "Timefork":
                flags = ["last", "--on-diverge", "block"] if mode == "replay" else []
                return [self._program(peer, "timefork"), mode, *flags, "--", *agent]
            case "cassetter" | "VCR.py":
                library = "vcr" if peer == "VCR.py" else peer
                program = str(PROGRAMS / "in_process.py")
                return [self._program(peer, "python"), program, library, vcr_mode, *arguments]
            case _:
                return agent

    @contextmanager
    def _beside(
        self, peer: str, mode: Mode, folder: Path, environment: dict[str, str]
    ) -> Generator[None]:
        """mitmdump runs no agent: it is started first, and stopped afterwards."""
        if peer not in ("mitmdump", "bare addon"):
            yield
            return
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [self._program("mitmdump", "mitmdump"), "-q", "--set=connection_strategy=lazy"]
        command += ["--mode", f"reverse:{self.upstream.url}@127.0.0.1:{port}"]
        if peer == "bare addon":
            command += ["-s", str(PROGRAMS / "bare_addon.py")]
        elif mode == "record":
            command += ["-w", "flows"]
        else:
            command += ["--server-replay", "flows", "--set=server_replay_extra=kill"]
        with subprocess.Popen(command, cwd=folder, env=environment) as proxy:
            try:
                while proxy.poll() is None and not _is_listening(port):
                    time.sleep(0.005)
                environment["OPENAI_BASE_URL"] = f"http://127.0.0.1:{port}/v1"
                yield
            finally:
                proxy.terminate()

    def _folder(self, peer: str, workload: Workload) -> Path:
        return self._scratch / f"{peer} {workload[0]} {workload[1]}"

    def _program(self, environment: str, name: str) -> str:
        return str(self._environments / environment / "bin" / name)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _measure(
    command: Sequence[str], folder: Path, environment: dict[str, str]
) -> tuple[str, float]:
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{' '.join(command)} failed:\n{output[-2000:]}")
    return output, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
