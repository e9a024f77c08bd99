"""Find the retries in a recording. An SDK makes them unasked, so its user may not know of them."""

import re
from collections.abc import Iterator, Sequence

from ...traffic.cassette.model import Exchange, header

_COUNTS_TRIES = {
    "x-stainless-retry-count": re.compile(r"[1-9]"),
    "amz-sdk-request": re.compile(r"attempt=(?!1\b)\d"),
    "grpc-previous-rpc-attempts": re.compile(r"[1-9]"),
}
_WORTH_A_RETRY = (408, 409, 425, 429)
_CALLS_SEARCHED = 200
_MOST_TOLD = 3


def next_try(exchanges: Sequence[Exchange], index: int) -> Exchange | None:
    """Return the first exchange that asks the same once this one has ended."""
    later = _index_of_next_try(exchanges, index)
    return None if later is None else exchanges[later]


def is_retry_of_an_sdk(exchange: Exchange) -> bool:
    headers = exchange.request.headers
    return any(count.search(header(headers, name)) for name, count in _COUNTS_TRIES.items())


def retry_notes(exchanges: Sequence[Exchange]) -> list[str]:
    """Say which steps only try a failed one again."""
    notes = list(_each_note(exchanges))
    if len(notes) > _MOST_TOLD + 1:
        return [*notes[:_MOST_TOLD], f"the recording holds {len(notes) - _MOST_TOLD} more retries"]
    return notes


def _each_note(exchanges: Sequence[Exchange]) -> Iterator[str]:
    for index, exchange in enumerate(exchanges):
        failure = _failure_of(exchange)
        later = _index_of_next_try(exchanges, index) if failure else None
        if later is None or exchanges[later].from_child:  # That is a wait for its own server.
            continue
        by_whom = "the SDK's own" if is_retry_of_an_sdk(exchanges[later]) else "a"
        yield (
            f"step {later + 1} is {by_whom} retry of step {index + 1}, which {failure}. "
            "Each replay fails there too, and needs the retry."
        )


def _failure_of(exchange: Exchange) -> str | None:
    response = exchange.response
    if response is None:
        return "got no answer"
    if response.status in _WORTH_A_RETRY or response.status >= 500:
        return f"got the status {response.status}"
    # AWS says with a 400 that it throttles.
    if response.status >= 400 and header(exchange.request.headers, "amz-sdk-request"):
        return f"got the status {response.status}"
    return "was broken off" if exchange.ending == "failed" else None


def _index_of_next_try(exchanges: Sequence[Exchange], index: int) -> int | None:
    first = exchanges[index]
    asked = (first.request.method, first.request.url, first.request.body)
    # A client may give up on an answer, and try again before the proxy has seen it leave.
    end = first.end if first.ending == "complete" else None
    for later in range(index + 1, min(index + 1 + _CALLS_SEARCHED, len(exchanges))):
        request, start = exchanges[later].request, exchanges[later].start
        is_after = end is None or start is None or start >= end
        if is_after and (request.method, request.url, request.body) == asked:
            return later
    return None
