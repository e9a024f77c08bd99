"""The mitmproxy hooks, one job to a file. `proxy/port.py` puts them in order."""

from .. import mitm as mitm  # It loads mitmproxy the quick way, so it comes before any hook.
