"""A replay run, from the command line's options to its exit code."""

from dataclasses import dataclass
from pathlib import Path

from ..certs.trust import prepare_trust
from ..replay.cassette.model import Cassette
from ..replay.cassette.reader import read_cassette
from ..replay.errors import CassetteError, WiretapeError
from ..replay.findings import Finding, Verdict
from ..replay.replayer import Replayer
from ..replay.routes import Routes
from ..replay.settings import Settings
from . import terminal
from .environment import dummy_credentials, proxy_variables
from .output import check_output, write_json
from .run import Launch, Run
from .verdict import headline, print_verdict


@dataclass(frozen=True)
class Replayed:
    replayer: Replayer
    verdict: Verdict
    exit_code: int | None


def replay(path: Path, launch: Launch, settings: Settings, report: Path | None) -> int:
    if report:
        check_output(report, inputs=[path])
        if report.is_file() and not report.is_symlink():
            report.unlink()  # An earlier run's verdict must not pass for this one's.
    replayed = run_replay(replayable(path), launch, settings)
    verdict, exit_code = replayed.verdict, replayed.exit_code
    print_verdict(verdict, path, launch.command, exit_code)
    if report:
        write_json(report, verdict.as_json() | {"cassette": str(path), "exit_code": exit_code})
    return {"match": exit_code or 0, "mismatch": 1, "unknown": 2}[verdict.name]


def replayable(path: Path) -> Cassette:
    cassette = read_cassette(path)
    if not cassette.exchanges:
        raise CassetteError(
            f"cassette {path} holds no exchange, so a replay would prove nothing. The client "
            "probably bypassed the proxy when it was recorded; the agent was not started."
        )
    return cassette


def run_replay(
    cassette: Cassette, launch: Launch, settings: Settings, *, lenient: bool = False
) -> Replayed:
    run = Run(launch)
    inherited = run.inherited()
    trust = prepare_trust(inherited, verifying=False)
    replayer = Replayer(cassette, settings, inherited, lenient=lenient)
    refusals: list[Finding] = []

    def on_refusal(finding: Finding) -> None:
        if not refusals:  # The verdict may be long in coming, if the agent carries on.
            terminal.warn(f"refused a request: {headline(finding)}")
        refusals.append(finding)

    def addons() -> list[object]:
        from ..addons.offline import OfflineGuard
        from ..addons.player import Player
        from ..addons.replay import Replay
        from ..addons.route import Route

        player = Player()
        replay = Replay(replayer, player, on_refusal)
        route = Route(Routes(cassette.header.routes), run.port, replay.unroutable)
        return [OfflineGuard(player), player, route, replay]

    variables = proxy_variables(run.url, cassette.header, trust, inherited)
    exit_code = run.execute(variables | dummy_credentials(cassette, inherited), trust, addons)
    if lenient and run.failure:
        raise WiretapeError(replayer.verdict(run.failure).doubt)
    return Replayed(replayer, replayer.verdict(run.failure), exit_code)
