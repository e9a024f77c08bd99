"""Cassettes, redaction and matching: no sockets and no mitmproxy."""
