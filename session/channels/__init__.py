"""Connections that carry messages both ways: WebSocket, stdio MCP and gRPC."""
