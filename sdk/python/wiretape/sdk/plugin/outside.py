"""Notes the calls made with no cassette in use, with the test or fixture that made them.

Those of an xdist worker that crashed are not counted.
"""

from .printing import printable
from .proxy import ProxyProcess

_GIVE_A_CASSETTE = (
    "Mark a test with `wiretape`. Let a wider fixture ask for `wiretape_class`, `wiretape_module` "
    "or `wiretape_session`. Move a call that an import makes into a fixture."
)
# By the kind that `session/outside.py` logs.
ADVICE = {
    "live": _GIVE_A_CASSETTE,
    "refused": f"{_GIVE_A_CASSETTE} --wiretape-outside=pass lets such calls go live.",
}


class OutsideCalls:
    def __init__(self, proxy: ProxyProcess) -> None:
        self._proxy = proxy
        self._caller = "start-up and conftest.py"
        self.calls: list[tuple[str, str, str]] = []
        """The kind, the caller and the address of each."""
        self._new_refusals: list[str] = []

    def switch_to(self, caller: str) -> str:
        """Count later calls for `caller`, and return who the caller was before."""
        self.read()
        before, self._caller = self._caller, caller
        return before

    def read(self) -> None:
        """Note the calls that the proxy has logged since the last read."""
        for kind, call in self._proxy.outside_calls():
            self.calls.append((kind, self._caller, call))
            if kind == "refused":
                self._new_refusals.append(f"  {call}, from {self._caller}")

    def take_refusals(self) -> str | None:
        """Describe the calls that were refused since this was last asked."""
        self.read()
        if not self._new_refusals:
            return None
        lines = [printable(line) for line in dict.fromkeys(self._new_refusals)]
        self._new_refusals.clear()
        headline = "wiretape: refused, because no cassette was in use:"
        return "\n".join([headline, *lines, ADVICE["refused"]])

    def has_refused(self) -> bool:
        return any(kind == "refused" for kind, _, _ in self.calls)
