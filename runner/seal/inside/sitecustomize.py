"""Runs at the start of each Python of a run, which finds it through PYTHONPATH.

Any version of Python may read this file, so it has only the oldest syntax.
"""

import os
import sys

_folder = os.path.dirname(__file__)
_copies = None
if sys.version_info >= (3, 8):  # noqa: UP036
    __import__("wiretape_trust").trust_the_proxy()
    if os.environ.get("WIRETAPE_INSIDE") == "1" and os.environ.get("WIRETAPE_URL"):
        __import__("wiretape_cover").cover()
    if os.environ.get("WIRETAPE_TIMERS"):
        __import__("wiretape_timers").show_timers()
    if os.environ.get("WIRETAPE_COPIES"):
        _copies = __import__("wiretape_copies")

# coverage.py leaves out a module whose file is in <>, so ours are in none of the agent's reports.
for _name in os.listdir(_folder):
    if _name.startswith("wiretape_") and _name[:-3] in sys.modules:
        sys.modules[_name[:-3]].__file__ = "<wiretape>/" + _name

# Step aside for the file of this name that Python would have run otherwise.
sys.path[:] = [entry for entry in sys.path if entry != _folder]
if _copies:
    _copies.import_from_copies()
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    sys.modules[__name__] = _this
    if __name__ not in str(error):
        raise
