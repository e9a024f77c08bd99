"""Signs a request to AWS again after a change. Its signature covers the path and the body."""

import hmac
import re
from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from urllib.parse import quote, urlsplit

from ..cassette.model import Request, header

_ALGORITHM = "AWS4-HMAC-SHA256"
_SIGNED = re.compile(
    rf"{_ALGORITHM} Credential=(?P<key_id>[^/]+)/(?P<scope>[^,]+), ?"
    r"SignedHeaders=(?P<names>[^,]+), ?Signature="
)
_BODY_HASH = "x-amz-content-sha256"


def is_signed(request: Request) -> bool:
    return header(request.headers, "authorization").startswith("AWS4-")


def signed_again(request: Request, environment: Mapping[str, str]) -> Request | None:
    """Return `None` unless the environment has the very key that the agent signed with."""
    old = _SIGNED.match(header(request.headers, "authorization"))
    secret = environment.get("AWS_SECRET_ACCESS_KEY")
    if not old or not secret or old["key_id"] != environment.get("AWS_ACCESS_KEY_ID"):
        return None
    url, body_hash = urlsplit(request.url), sha256(request.content).hexdigest()
    headers = dict(request.headers)
    if _BODY_HASH in headers:
        headers[_BODY_HASH] = body_hash
    values = {**headers, "host": url.netloc, "content-length": str(len(request.content))}
    lines = [f"{name}:{' '.join(values.get(name, '').split())}" for name in old["names"].split(";")]
    query = "&".join(sorted(url.query.split("&")))
    canonical = [request.method, quote(url.path), query, *lines, "", old["names"], body_hash]
    digest = sha256("\n".join(canonical).encode()).hexdigest()
    to_sign = "\n".join([_ALGORITHM, headers.get("x-amz-date", ""), old["scope"], digest])
    signature = f"AWS4{secret}".encode()
    for part in (*old["scope"].split("/"), to_sign):
        signature = hmac.digest(signature, part.encode(), "sha256")
    headers["authorization"] = old[0] + signature.hex()
    return replace(request, headers=tuple(headers.items()))
