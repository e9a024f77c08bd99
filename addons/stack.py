"""The addons, in the order in which they see a request."""

from collections.abc import Mapping

from ..replay.proxies import Proxies
from .channel import Channels
from .control import Control, Endpoint
from .offline import OfflineGuard
from .player import Player
from .record import Record
from .replay import Replay
from .reporting import Reporting
from .route import Route
from .session import Deck
from .stdio import Stdio
from .upstream_proxy import UpstreamProxy
from .websocket import WebSockets


def stack(
    deck: Deck, port: int, token: str, proxies: Proxies | None, endpoints: Mapping[str, Endpoint]
) -> list[object]:
    """Without `proxies` the run is offline, and has no addon for going upstream."""
    player, channels = Player(), Channels(deck)
    sockets, stdio = WebSockets(channels, player), Stdio(channels, player)
    return [
        player,
        Control(port, token, {**Reporting(deck).endpoints, **stdio.endpoints, **endpoints}),
        Route(deck, port),
        *([Record(sockets)] if proxies else []),
        Replay(player, sockets),
        sockets,
        *([UpstreamProxy(proxies)] if proxies else []),
        OfflineGuard(player, may_connect=proxies is not None),
    ]
