"""One cassette in use. Start at `session.py`; what each mode does with a call is in `modes/`.

It knows nothing of mitmproxy or of the agent's process. It may import `replay` and `traffic`.
"""
