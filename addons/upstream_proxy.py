"""Sends recorded traffic through the proxy that the client, or the user's environment, names.

A call to loopback skips a proxy that is on another machine.
"""

from mitmproxy import connection, http
from mitmproxy.net.http.url import hostport

from ..mitm.call import call_of, text_headers
from ..mitm.origin import current_origin
from ..traffic.proxies import Proxies


class UpstreamProxy:
    def __init__(self, proxies: Proxies | None) -> None:
        self._proxies = proxies

    def request(self, flow: http.HTTPFlow) -> None:
        live = flow.request
        text_headers(live).pop("proxy-connection", None)
        call = call_of(flow)
        leaves = call and (call.is_live or call.direct == "passed")
        proxy = current_origin.get().proxy
        if proxy is None and self._proxies:
            proxy = self._proxies.choose(live.scheme, live.host, live.port)
        if not leaves or not proxy:
            return
        if live.scheme == "http" and proxy.scheme == "http" and not live.is_http2:
            # mitmproxy would tunnel this too, but proxies commonly allow tunnels to port 443 only.
            live.authority = hostport(live.scheme, live.host, live.port)
            live.data.host, live.data.port = proxy.address
            if proxy.authorization:
                live.headers["proxy-authorization"] = proxy.authorization
        else:
            via = (proxy.scheme, proxy.address)
            flow.server_conn = connection.Server(address=(live.host, live.port), via=via)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        of_the_user = self._proxies.by_scheme.values() if self._proxies else ()
        for proxy in filter(None, [*of_the_user, current_origin.get().proxy]):
            if proxy.address == flow.server_conn.address and proxy.authorization:
                flow.request.headers["proxy-authorization"] = proxy.authorization
