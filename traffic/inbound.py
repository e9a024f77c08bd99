"""What `--inbound PORT=URL` says: the port that clients call, and the service behind it."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from .passing import is_http_url
from .proxies import is_loopback

_FORM = re.compile(r"(?:(?P<host>[^=]+):)?(?P<port>[0-9]{1,5})\s*=\s*(?P<url>.+)")


@dataclass(frozen=True)
class Inbound:
    port: int
    url: str
    """The service's scheme, host and port."""
    host: str | None = None
    """An address to listen on in place of loopback."""

    @property
    def service_host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def service_port(self) -> int:
        return port_of(self.url)


def port_of(url: str) -> int:
    parts = urlsplit(url)
    return parts.port or (443 if parts.scheme in ("https", "wss") else 80)


def parse_inbound(text: str) -> Inbound:
    """Read `[ADDRESS:]PORT=URL`. Raise `ValueError` with the cause."""
    match = _FORM.fullmatch(text.strip())
    if match is None or not 0 < int(match["port"]) < 65536:
        raise ValueError("write it as PORT=URL, such as 8080=http://127.0.0.1:8000")
    url = match["url"] if "://" in match["url"] else f"http://{match['url']}"
    if not is_http_url(url):
        raise ValueError(f"{match['url']} is not an http:// or https:// URL")
    parts = urlsplit(url)
    if parts.path.strip("/") or parts.query or "@" in parts.netloc:
        raise ValueError(f"{url} must name only the service's scheme, host and port")
    host = match["host"] and match["host"].strip("[]")
    inbound = Inbound(int(match["port"]), f"{parts.scheme}://{parts.netloc.lower()}", host)
    if inbound.port == inbound.service_port and is_loopback(inbound.service_host):
        raise ValueError(f"the service has port {inbound.port} itself. Give its clients another")
    return inbound
