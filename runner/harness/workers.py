"""The ports of `serve control`. Each worker of a test harness gets one, with its own cassette."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...certs.trust import prepare_trust
from ...proxy.listener import Listener
from ...proxy.port import Endpoint, Port
from ...session.plan import FolderOptions, RunContext
from ...traffic.errors import WiretapeError
from ...traffic.validation import FORBID_EXTRA, validated
from ...traffic.wire.jsontree import Json
from ..process.launching import Launch
from ..serving import serve, upstreams_of
from .cassettes import CassetteRoutes
from .each_test import EachTestRoutes, LateTrial
from .folder import CassetteFolder, FolderResult

MOST_WORKERS = 256


@dataclass(frozen=True)
class _Stop:
    __pydantic_config__ = FORBID_EXTRA
    url: str


class Workers:
    def __init__(
        self, launch: Launch, options: FolderOptions, context: RunContext, keys: Mapping[str, str]
    ) -> None:
        self._launch, self._options, self._context, self._keys = launch, options, context, keys
        self._offline_trust = prepare_trust(context.environment, online=False)
        self._trial = LateTrial(options.settings, context.environment)
        self._folders: list[CassetteFolder] = []
        self._ports: dict[str, Port] = {}

    def serve(self) -> int | None:
        """Serve the first port until the harness ends, and return its exit code."""
        folder = self._new_folder()
        try:
            return serve(self._launch, folder.active, self._endpoints(folder)).exit_code
        finally:
            for port in list(self._ports.values()):
                port.engine.run(port.close())

    def results(self) -> list[FolderResult]:
        return [folder.close() for folder in self._folders]

    def _new_folder(self) -> CassetteFolder:
        folder = CassetteFolder(self._options, self._context, self._offline_trust)
        self._folders.append(folder)
        return folder

    def _endpoints(self, folder: CassetteFolder) -> dict[str, Endpoint]:
        is_for_an_sdk = self._options.outside_log is not None
        return {
            **CassetteRoutes(folder).endpoints,
            **(EachTestRoutes(folder, self._trial).endpoints if is_for_an_sdk else {}),
            "POST workers/start": self._start,
            "POST workers/stop": self._stop,
        }

    async def _start(self, _: object) -> Json:
        if len(self._ports) >= MOST_WORKERS:
            raise WiretapeError(f"{MOST_WORKERS} workers are under way: stop one first")
        first = self._launch.listener
        listener = Listener.bind(first.host, 0, first.token)
        folder = self._new_folder()
        port = Port(listener, folder.active, upstreams_of(self._launch), self._endpoints(folder))
        await port.open()
        self._launch.seal.attach(listener.port, port)
        self._ports[listener.url] = port
        variables = self._launch.variables_for(listener, self._context.header)
        return {"url": listener.url, "environment": {**variables, **self._keys}}

    async def _stop(self, body: dict[str, Json]) -> Json:
        url = validated(_Stop, body, "workers/stop").url
        if url not in self._ports:
            raise WiretapeError("workers/stop: `url` is not that of a worker that is under way")
        port = self._ports.pop(url)
        port.close_soon()  # This very request may have come by that port.
        return {}
