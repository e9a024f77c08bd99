"""Imported before mitmproxy, so that only the addons we use are loaded.

`mitmproxy.addons` imports every built-in addon, and with them Flask and an LDAP client: a third
of mitmproxy's start-up. Registering the package without running it leaves its modules importable.
"""

import importlib.util
import sys

_spec = importlib.util.find_spec("mitmproxy.addons")
if _spec and _spec.name not in sys.modules:
    sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
