"""One cassette in use. Start at `session.py`; what each mode does with a call is in `modes/`.

The modes use `recording/`, `folder/`, `playing/` and `live/`. `channels/` is for connections that
carry messages, and `inbound/` plays a service's clients.

It knows nothing of mitmproxy or of the agent's process. It may import `replay` and `traffic`.
"""
