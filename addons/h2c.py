"""Reads HTTP/2 that comes with no TLS and no upgrade, as from an insecure gRPC channel."""

from mitmproxy.proxy import layer

from ..mitm.http2_streams import PlainHttp2Layer
from ..session.playing.stream_server import StreamServer

_PREFACE = b"PRI * HTTP/2"


class PlainHttp2:
    def __init__(self, streams: StreamServer) -> None:
        self._streams = streams

    def next_layer(self, choice: layer.NextLayer) -> None:
        has_destination = choice.context.server.address is not None
        if choice.layer is None and has_destination and choice.data_client().startswith(_PREFACE):
            choice.layer = PlainHttp2Layer(choice.context, self._is_upstream)

    def _is_upstream(self, address: object) -> bool:
        return address != self._streams.address
