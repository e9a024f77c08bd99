"""Read the user's own outgoing proxies from `HTTP_PROXY`, `NO_PROXY` and the like."""

import base64
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote_to_bytes, urlsplit

from .errors import WiretapeError
from .passing import host_and_port, is_http_url


@dataclass(frozen=True)
class Proxy:
    scheme: Literal["http", "https"]
    address: tuple[str, int]
    authorization: str | None


class Proxies:
    def __init__(self, environment: Mapping[str, str]) -> None:
        def setting(name: str) -> str:
            return (environment.get(name) or environment.get(name.upper(), "")).strip()

        self.by_scheme: dict[str, Proxy] = {}
        for scheme in ("http", "https"):
            if url := setting(f"{scheme}_proxy") or setting("all_proxy"):
                self.by_scheme[scheme] = _parse_proxy(url, scheme)
        self._no_proxy = setting("no_proxy").lower().replace(",", " ").split()

    def choose(self, scheme: str, host: str, port: int) -> Proxy | None:
        """Return the proxy that leads to this host, or `None` to connect directly."""
        proxy = self.by_scheme.get(scheme)
        if proxy is None:
            return None
        if any(_covers(entry, host.lower(), port) for entry in self._no_proxy):
            return None
        if is_loopback(host) and not is_loopback(proxy.address[0]):
            return None  # A proxy on another machine cannot reach this one's loopback.
        return proxy


def is_loopback(host: str) -> bool:
    return host == "localhost" or _in_network(host, "127.0.0.0/8") or host == "::1"


def _covers(entry: str, host: str, port: int) -> bool:
    """Tell whether an entry of `NO_PROXY` names this host."""
    name = entry.removesuffix(f":{port}").lstrip("*.").strip("[]")
    return entry == "*" or host == name or host.endswith(f".{name}") or _in_network(host, entry)


def _in_network(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def _parse_proxy(url: str, used_for: str) -> Proxy:
    if "://" not in url:
        url = f"http://{url}"
    address = host_and_port(url)
    if address is None or not is_http_url(url):
        raise WiretapeError(
            f"the {used_for} proxy in the environment is not an http:// or https:// URL. "
            "wiretape cannot record through any other kind, such as SOCKS."
        )
    parts = urlsplit(url)
    authorization = None
    if credentials := parts.netloc.rpartition("@")[0]:
        authorization = "Basic " + base64.b64encode(unquote_to_bytes(credentials)).decode()
    return Proxy("https" if parts.scheme == "https" else "http", address, authorization)
