"""Read how long a reply tells its client to wait, and write the same reply with no wait.

It may say so in a header such as `RateLimit`, a field such as `retryDelay`, or in words.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import format_datetime, parsedate_to_datetime

from . import utf8
from .late_regex import late_regex

type _Headers = tuple[tuple[str, str], ...]

_NUMBER = r"\d{1,15}(?:\.\d{1,15})?"
_UNIT = r"(?:ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hours?)(?![a-z])"
_DURATION = rf"(?:{_NUMBER} ?{_UNIT})+"
_SECONDS_IN = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600}
_FIRST_EPOCH, _FIRST_EPOCH_IN_MS = 1e9, 1e12

_WAIT_HEADER = late_regex(r"(?:^|-)(?:retry-(?:after|in|pushback)|poll-(?:after|interval))")
_RESET_HEADER = late_regex(r"rate-?limit.*-reset")
_REMAINING_HEADER = late_regex(r"rate-?limit.*-remaining")
_IN_MS = late_regex(r"(?i)(?:ms|millis|milliseconds)$|^x-amz-retry-after$")
_IN_RATELIMIT_HEADER = late_regex(rf"\b(?P<name>t|reset)=(?P<value>{_NUMBER})")


def _fields(names: str) -> re.Pattern[str]:
    return late_regex(
        rf'(?i)"(?P<name>{names})"\s*:\s*"?(?P<value>{_DURATION}|{_NUMBER})(?=["\s,}}])'
    )


_IN_AN_ERROR = (
    _fields(r"retry[_-]?(?:after|delay|in)\w*|wait_?(?:time|sec|ms)\w*|backoff|estimated_time"),
    late_regex(rf"(?i)(?P<name>)(?:again|retry|wait) (?:in |after |for )?(?P<value>{_DURATION})"),
)
_IN_A_SUCCESS = (_fields(r"(?:retry|poll)[_-]?(?:after|interval)\w*"),)
_IN_A_DEVICE_LOGIN = (_fields("interval"),)
_IN_AN_EVENT_STREAM = late_regex(r"(?m)(?:(?<=^retry: )|(?<=^retry:))\d{1,15}(?=\r?$)")
_LONGEST_BODY = 16 * 1024


@dataclass(frozen=True, slots=True)
class Wait:
    """One place where a reply says how long to wait."""

    seconds: float
    recorded: str
    short: str
    """What says, in the same form, that there is no need to wait."""
    short_seconds: float = 0
    is_a_time: bool = False
    """Whether it says until when, and not for how long."""


class Shortener:
    """Rewrites the parts of one reply, and keeps the waits that it finds."""

    def __init__(
        self, status: int, headers: _Headers, then: datetime | None, now: datetime
    ) -> None:
        """`then` is when the reply was recorded. Its own `Date` counts for more."""
        self.found: list[Wait] = []
        self._is_error = status >= 400
        self._then = _time(dict(headers).get("date", "")) or then
        self._now = now.astimezone(UTC)
        has_none_left = any(
            value == "0" for name, value in headers if _REMAINING_HEADER.search(name)
        )
        self._is_limited = status in (403, 429, 503, 529) or has_none_left

    def headers(self, headers: _Headers) -> _Headers:
        return tuple((name, self._header(name, value)) for name, value in headers)

    def body(self, body: bytes) -> bytes:
        if len(body) > _LONGEST_BODY:
            return body
        text = utf8.decode_exactly(body)
        patterns = _IN_AN_ERROR if self._is_error else _IN_A_SUCCESS
        if '"device_code"' in text:
            patterns = _IN_A_DEVICE_LOGIN
        for pattern in patterns:
            text = pattern.sub(self._in_match, text)
        return utf8.encode_exactly(text)

    def event_stream(self, body: bytes) -> bytes:
        """Rewrite the lines that say when to connect again."""
        if b"retry:" not in body:
            return body
        text = utf8.decode_exactly(body)
        text = _IN_AN_EVENT_STREAM.sub(lambda line: self._value("ms", line[0]), text)
        return utf8.encode_exactly(text)

    def with_present_date(self, headers: _Headers) -> _Headers:
        """Move `Date` along with the times, as a client may subtract the one from the other."""
        if not any(wait.is_a_time for wait in self.found):
            return headers
        present = format_datetime(self._now, usegmt=True)
        self.found += [Wait(0, old, present, 0, True) for name, old in headers if name == "date"]
        return tuple((name, present if name == "date" else value) for name, value in headers)

    def _header(self, name: str, value: str) -> str:
        if _WAIT_HEADER.search(name) or (self._is_limited and _RESET_HEADER.search(name)):
            return self._value(name, value)
        if name == "ratelimit" and self._is_limited:
            return _IN_RATELIMIT_HEADER.sub(self._in_match, value)
        return value

    def _in_match(self, match: re.Match[str]) -> str:
        before = match.string[match.start() : match.start("value")]
        return before + self._value(match["name"], match["value"])

    def _value(self, name: str, value: str) -> str:
        wait = self._point_in_time(value.strip()) or _length_of_time(name, value.strip())
        if wait is None or wait.seconds <= wait.short_seconds:
            return value
        self.found.append(wait)
        return wait.short

    def _point_in_time(self, value: str) -> Wait | None:
        until, spell = _time(value), _speller(value)
        if until is None:
            return None
        seconds = (until - self._then).total_seconds() if self._then else 0
        return Wait(seconds, value, spell(self._now), is_a_time=True)


def _length_of_time(name: str, value: str) -> Wait | None:
    if re.fullmatch(_NUMBER, value):
        if _IN_MS.search(name):  # To several SDKs, 0 means that they choose the wait themselves.
            return Wait(float(value) / 1000, value, "1", 0.001)
        return Wait(float(value), value, _zeroed(value))
    if not re.fullmatch(_DURATION, value, re.IGNORECASE):
        return None
    seconds = 0.0
    for number, unit in re.findall(rf"({_NUMBER}) ?(ms|mil|s|m|h)", value.lower()):
        seconds += float(number) * _SECONDS_IN[unit]
    return Wait(seconds, value, _zeroed(value))


def _zeroed(text: str) -> str:
    return re.sub(_NUMBER, lambda number: "0.0" if "." in number[0] else "0", text)


def _time(value: str) -> datetime | None:
    """Read an HTTP date, an RFC 3339 time, or seconds or milliseconds since 1970."""
    with suppress(ValueError, OverflowError, OSError):
        if re.fullmatch(_NUMBER, value):
            number = float(value)
            seconds = number / 1000 if number >= _FIRST_EPOCH_IN_MS else number
            return datetime.fromtimestamp(seconds, UTC) if number >= _FIRST_EPOCH else None
        read = datetime.fromisoformat if value[:4].isdigit() else parsedate_to_datetime
        time = read(value)
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def _speller(like: str) -> Callable[[datetime], str]:
    if re.fullmatch(_NUMBER, like):
        factor = 1000 if float(like) >= _FIRST_EPOCH_IN_MS else 1
        return lambda time: str(int(time.timestamp() * factor))
    if like[:4].isdigit():
        return lambda time: time.strftime("%Y-%m-%dT%H:%M:%SZ")
    return lambda time: format_datetime(time, usegmt=True)
