"""The request headers that a client keeps for itself, and that say nothing of what it asks for."""

from functools import lru_cache

from .wire.late_regex import late_regex

TABLE = {
    "transport": (
        "(grpc-)?accept-encoding|(content|grpc)-encoding|expect|priority|upgrade|via|forwarded",
        "x-forwarded-(for|host|port|proto)|http2-settings|upgrade-insecure-requests",
        "sec-(fetch|ch)-.*|sec-websocket-(key|version|extensions)",
        "(grpc|x-server|connect)-timeout(-ms)?|grpc-previous-rpc-attempts|x-retry-(count|attempt)",
    ),
    "client version": (
        "(.*-)?user-?agent|x-(stainless|fern|speakeasy|sdk|stripe-client)-.*|(npm|pacote)-.*",
        "(.*-)?(sdk|client|lib|library|package|runtime)-(version|name|language|info|meta|platform)",
        "x-client-(sku|ver|os|cpu|.*-telemetry)|x-(goog-api|weaviate)-client",
        "anthropic-dangerous-direct-browser-access",
    ),
    "tracing": (
        "traceparent|tracestate|baggage|b3|x-b3-.*|x-datadog-.*|newrelic|(sentry|langsmith)-trace",
        "(.*-)?(request|correlation|trace|span|invocation)[-_]?id|x-cloud-trace-context",
        "grpc-(trace|tags)-bin|request-context|amz-sdk-request|x-goog-gcs-idempotency-token",
        "x-codex-(turn-metadata|installation-id)|x-gemini-api-privileged-user-id",
    ),
    "dates": ("(x-amz-|x-ms-|x-goog-)?date|(.*-)?timestamp|x-request-start",),
    "signatures": (
        "(.*-)?signature(-input|-nonce|-256)?|dpop|content-md5|(content-|repr-)?digest|x-goog-hash",
        "x-amz-(content-sha256|checksum-.*|sdk-checksum-algorithm|trailer|decoded-content-length)",
        # These say whose key it is, and CI has another key or none.
        "x-amz-security-token|openai-(organization|project)|x-goog-user-project|chatgpt-account-id",
    ),
}
_IS_BOOKKEEPING = late_regex("|".join(row for rows in TABLE.values() for row in rows))
_OF_AN_OBJECT = late_regex(r"x-(amz|goog|ms)-meta-")
"""What follows is the user's own name, whatever it reads like."""


@lru_cache(maxsize=1024)
def is_bookkeeping(name: str) -> bool:
    return bool(_IS_BOOKKEEPING.fullmatch(name)) and not _OF_AN_OBJECT.match(name)
