"""Choose which of a request's headers are compared, and in what form.

Every header is, but those in `traffic/bookkeeping.py`. Of a credential, only the scheme is.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from urllib.parse import urlsplit

from ...traffic.bookkeeping import is_bookkeeping
from ...traffic.cassette.model import Cassette, Request, header
from ...traffic.importers.filtered import is_filter_mark
from ...traffic.providers.decode import is_to_a_model
from ...traffic.redaction import choices
from ...traffic.redaction.names import is_credential_header
from ...traffic.redaction.redactor import SCHEME
from ...traffic.redaction.secrets import DUMMY_KEY, PLACEHOLDER
from ...traffic.wire.jsontree import Json
from ...traffic.wire.late_regex import late_regex

PRESENT = "(present)"

_MEANS_NO_CHOICE = {
    "accept": (
        "*/*",
        "application/json, text/plain, */*",  # axios
        "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2",  # Java, before 19
    ),
    "accept-language": ("*",),
}
_SETS = ("accept", "anthropic-beta", "openai-beta", "prefer", "cache-control")
"""Each is a list in which the order means nothing."""
_OF_A_LOGIN = late_regex(r"oauth-[\d-]+")
"""Anthropic's flag for a token in place of a key."""
_SAYS_NOTHING = late_regex(r"""(?i);\s*(boundary=[^;]*|charset="?utf-8"?)""")
_COOKIE_OF_NO_APP = late_regex(r"__cf\w+|_cfuvid|cf_clearance|AWSALB\w*|_ga(_\w+)?|_gid")
_LEFT_OUT_BY_RECORDERS = ("accept", "content-type")


class ComparedHeaders:
    """Gives the headers of a recorded or a live request, as far as one cassette can judge them."""

    def __init__(self, cassette: Cassette, by_value: Collection[str]) -> None:
        """`by_value` are those that the user wants compared, whatever they are."""
        self._requests = [exchange.request for exchange in cassette.exchanges]
        self._by_value = {name.lower() for name in by_value}
        self._is_imported = cassette.header.source is not None
        self._holds_any = any(request.headers for request in self._requests)
        self._with_dummy: set[tuple[str | None, str]] = set()
        """The hosts and headers that had a dummy key. A finding's copy of the request is masked."""
        self.notes: dict[str, None] = {}
        """What could not be compared."""

    def of(self, request: Request) -> dict[str, Json]:
        found: dict[str, Json] = {}
        for name in dict.fromkeys(name for name, _ in request.headers):
            if name in self._by_value:
                found[name] = header(request.headers, name)
            elif not is_bookkeeping(name):
                found |= self._compared(name, request)
        return found

    def _compared(self, name: str, request: Request) -> Iterator[tuple[str, Json]]:
        if name == "cookie":
            if cookies := self._cookies(request):
                yield name, cookies
            return
        value = _meaning(name, header(request.headers, name), request)
        if value is None:
            return
        if not self._holds_any:
            self.notes["headers were not compared, as the cassette holds none"] = None
        elif self._was_dropped_in_import(name):
            self.notes[f"the header {name} was not compared, as the import lacks it"] = None
        elif is_credential_header(name) and name not in self._readable:
            if choices.is_named_for_one(name) and name in self._names:
                self.notes[f"the value of the header {name} is masked, and was not compared"] = None
            for each in self._stands_for(name, value, request):
                yield each, f"{self._scheme(each, value, request)} {PRESENT}".lstrip()
        else:
            yield name, PRESENT if name in self._filtered else value

    def _stands_for(self, name: str, value: str, request: Request) -> Collection[str]:
        """Name the credentials that a header counts as.

        Replay gives the agent dummy keys, so it may send one where it had no key, or a login.
        """
        host = _host(request)
        if DUMMY_KEY in value:
            self._with_dummy.add((host, name))
        if (host, name) not in self._with_dummy or name in (sent := self._credentials[host]):
            return [name]
        self.notes[f"the header {name} is new, and holds only wiretape's dummy key"] = None
        return sent if is_to_a_model(request) else ()

    def _scheme(self, name: str, value: str, request: Request) -> str:
        """Return the scheme that a credential counts as having, if the cassette can judge it."""
        by_path = self._schemes.get((_host(request), name))
        if not by_path:
            return ""
        if self._is_scheme_up_to_the_dummy(name, value, request):
            return by_path.get(urlsplit(request.url).path) or next(iter(by_path.values()))
        return _scheme_of(value)

    def _is_scheme_up_to_the_dummy(self, name: str, value: str, request: Request) -> bool:
        """Tell whether our dummy key, and not the agent, may be why a scheme is as it is."""
        stands_for_another = not header(request.headers, name)
        has_dummy = stands_for_another or (_host(request), name) in self._with_dummy
        if has_dummy and is_to_a_model(request):
            return True  # A model's SDK picks the scheme by the kind of its key.
        # The real variable may hold the scheme too, and the dummy in its place has none.
        return not _scheme_of(value) and (has_dummy or "dummy" in value)

    def _cookies(self, request: Request) -> dict[str, Json]:
        # Whether a model's SDK keeps cookies depends on how it was pointed at the proxy.
        if self._is_imported or not self._holds_any or is_to_a_model(request):
            return {}
        return {
            name: PRESENT if name in self._masked_cookies else value
            for name, value in _cookies_in(request)
            if not _COOKIE_OF_NO_APP.fullmatch(name)
        }

    def _was_dropped_in_import(self, name: str) -> bool:
        may_be_dropped = is_credential_header(name) or name in _LEFT_OUT_BY_RECORDERS
        return self._is_imported and may_be_dropped and name not in self._names

    @cached_property
    def _names(self) -> set[str]:
        return {name for request in self._requests for name, _ in request.headers}

    @cached_property
    def _filtered(self) -> set[str]:
        """The headers whose value another recorder has replaced with a mark."""
        requests = self._requests if self._is_imported else ()
        return {name for each in requests for name, value in each.headers if is_filter_mark(value)}

    @cached_property
    def _readable(self) -> set[str]:
        """The headers that are named like a credential, and in which the recording had none."""
        headers = {each for request in self._requests for each in request.headers}
        masked = {name for name, value in headers if not choices.is_in_header(name, value)}
        return self._names - masked - self._filtered

    @cached_property
    def _schemes(self) -> dict[tuple[str | None, str], dict[str, str]]:
        """By host and header, the scheme at each path. Empty if a mask may have covered one."""
        found: dict[tuple[str | None, str], dict[str, str]] = defaultdict(dict)
        unknown: set[tuple[str | None, str]] = set()
        for request in () if self._is_imported else self._requests:
            for name, value in request.headers:
                if not is_credential_header(name):
                    continue
                if scheme := _scheme_of(value):
                    found[_host(request), name][urlsplit(request.url).path] = scheme
                else:
                    unknown.add((_host(request), name))
        return {place: schemes for place, schemes in found.items() if place not in unknown}

    @cached_property
    def _masked_cookies(self) -> set[str]:
        cookies = (cookie for request in self._requests for cookie in _cookies_in(request))
        return {name for name, value in cookies if PLACEHOLDER in value}

    @cached_property
    def _credentials(self) -> dict[str | None, set[str]]:
        """By host, the headers in which the recording sent a credential."""
        found: dict[str | None, set[str]] = defaultdict(set)
        for request in self._requests:
            for name, _ in request.headers:
                if is_credential_header(name) and name != "cookie" and not is_bookkeeping(name):
                    found[_host(request)].add(name)
        return found


def _meaning(name: str, value: str, request: Request) -> str | None:
    """Return a value in one spelling, or `None` if it says no more than its absence would."""
    if value in _MEANS_NO_CHOICE.get(name, ()):
        return None
    if name == "content-type":
        kind, mark, parameters = _SAYS_NOTHING.sub("", value).partition(";")
        is_about_nothing = not request.body and not parameters
        return None if is_about_nothing else kind.strip().lower() + mark + parameters.strip()
    if name in _SETS:
        items = {item.strip() for item in value.split(",")}
        kept = sorted(item for item in items if item and not _OF_A_LOGIN.fullmatch(item))
        return ", ".join(kept) or None
    return value


def _scheme_of(value: str) -> str:
    found = SCHEME.fullmatch(value)
    return found[1].capitalize() if found else ""


def _cookies_in(request: Request) -> Iterator[tuple[str, str]]:
    for name, value in request.headers:
        for cookie in value.split(";") if name == "cookie" else ():
            key, _, content = cookie.strip().partition("=")
            yield key, content


def _host(request: Request) -> str | None:
    return urlsplit(request.url).hostname
