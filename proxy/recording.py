"""A recording run, from the command line's options to its exit code."""

from pathlib import Path

from ..certs.trust import prepare_trust
from ..replay.cassette.model import Header
from ..replay.cassette.writer import CassetteWriter
from ..replay.errors import WiretapeError
from ..replay.proxies import Proxies
from ..replay.recorder import Recorder
from ..replay.routes import Routes, configured_routes
from ..replay.settings import Settings
from ..replay.text import plural
from . import terminal
from .environment import proxy_variables
from .run import Launch, Run

_BYPASSED = """\
The agent made no call, or its client bypassed the proxy and went to the network.
  Node before 22.21  fetch ignores proxy variables: use $WIRETAPE_URL/to/https/HOST/PATH
  aiohttp            pass trust_env=True to ClientSession
  any other client   let it read HTTPS_PROXY, or a base URL such as $OPENAI_BASE_URL"""


def record(path: Path, launch: Launch, settings: Settings, *, overwrite: bool) -> int:
    run = Run(launch)
    inherited = run.inherited()
    routes = configured_routes(inherited, settings.routes)
    header = Header(command=launch.command, via=settings.via, routes=routes)
    proxies = Proxies(inherited)
    trust = prepare_trust(inherited, verifying=True)
    with CassetteWriter(path, overwrite=overwrite) as writer:
        recorder = Recorder(writer, header, settings, inherited)

        def addons() -> list[object]:
            from ..addons.record import Record
            from ..addons.route import Route
            from ..addons.upstream_proxy import UpstreamProxy

            record = Record(recorder, terminal.warn_once, run.fail)
            route = Route(Routes(routes), run.port, record.unroutable)
            return [route, record, UpstreamProxy(proxies)]

        exit_code = run.execute(proxy_variables(run.url, header, trust, inherited), trust, addons)
        if run.failure:
            raise WiretapeError(
                f"the recording failed, and {path} was not written: {recorder.redact(run.failure)}"
            )
        cassette = recorder.close(exit_code)
        if cassette.exchanges:
            writer.finish(cassette)
            terminal.say(f"recorded {plural(len(cassette.exchanges), 'exchange')} to {path}")
            return exit_code or 0
        terminal.warn("NOTHING WAS RECORDED: no request reached the proxy.")
        terminal.detail(_BYPASSED)
        if path.exists():
            terminal.detail(f"The older {path} is left as it was.")
            return exit_code or 2
        if not exit_code:  # An agent that failed to start leaves nothing in the next try's way.
            writer.finish(cassette)
        return exit_code or 0
