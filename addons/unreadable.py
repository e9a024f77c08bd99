"""Reports a connection that was taken for HTTP, and from which no request could be read."""

from mitmproxy import tls

from ..mitm.origin import current_client, current_origin
from ..session.connections import Link
from ..session.session import ActiveSession
from ..traffic.cassette.model import Request
from ..traffic.passing import spelled_address

_FOR_CHROMIUM = "Start it with --ignore-certificate-errors"
# By how the program's name starts.
_TRUST_CURES = {
    "java": "Set WIRETAPE_JAVA=1, which reaches every JVM, and give it no trust store of its own",
    "php": "Keep PHP_INI_SCAN_DIR as wiretape sets it, or set CURLOPT_CAINFO to $SSL_CERT_FILE",
    "python": "Keep wiretape's folder in PYTHONPATH. If it gives roots to native code, such as "
    "gRPC's, use the file in $SSL_CERT_FILE",
    "chrom": _FOR_CHROMIUM,
    "headless_shell": _FOR_CHROMIUM,
    "node": "Keep NODE_OPTIONS and NODE_EXTRA_CA_CERTS as wiretape sets them",
}
_ANY_TRUST_CURE = "Have it trust the file in $SSL_CERT_FILE"


class Unreadable:
    def __init__(self, active: ActiveSession) -> None:
        self._active = active

    def tls_failed_client(self, data: tls.TlsData) -> None:
        address = spelled_address(*data.context.server.address or ("unknown", 0))
        process = current_origin.get().process or "its client"
        cures = [cure for name, cure in _TRUST_CURES.items() if process.startswith(name)]
        reason = (
            f"broke off at the TLS handshake, as {process} does not trust wiretape's CA. "
            f"{cures[0] if cures else _ANY_TRUST_CURE}. "
            f"To keep the host live instead, use --pass {address}"
        )
        self._active.session.report_unreadable(Request("CONNECT", f"https://{address}/"), reason)

    def unreadable_head(self, _: object) -> None:
        origin, session = current_origin.get(), self._active.session
        if origin.server and not current_client.get().has_spoken_http:
            link = Link("tcp", *origin.server, origin.process, "elsewhere")
            session.report_unreadable(link.request, link.cure)
            return
        reason = "has a request line or head that cannot be parsed"
        session.report_unreadable(Request("UNKNOWN", "http://unknown/"), reason)
