"""The offline guard: replay connects to its own player and to nothing else.

When a hook raises, mitmproxy logs the error and sends the request upstream. So this addon shares
no code with the others, and refuses by default.
"""

from mitmproxy.proxy import server_hooks

from .player import Player


class OfflineGuard:
    def __init__(self, player: Player) -> None:
        self._player = player

    def server_connect(self, data: server_hooks.ServerConnectionHookData) -> None:
        data.server.error = "wiretape is replaying and opens no upstream connection"
        if data.server.address is not None and data.server.address == self._player.address:
            data.server.error = None
