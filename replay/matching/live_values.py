"""Write this run's folders, IDs and times into a recorded reply.

Without this, an agent in a second checkout would be told to edit the files of the first.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ...traffic.cassette.editing import with_body
from ...traffic.cassette.model import Response
from ...traffic.redaction.stand_ins import PLACEHOLDER
from ...traffic.wire import deltas, edits, walk
from ...traffic.wire.edits import Edit, Finder
from ...traffic.wire.jsontree import Json
from ...traffic.wire.late_regex import late_regex
from .expiry import Expiry
from .live_secrets import LiveSecrets

SIGNED = late_regex(
    r'"(?:thinking|signature|thoughtSignature|encrypted_content'
    r'|reasoning(?:Content|Text)"\s*:\s*\{\s*"text)"\s*:\s*"(?:[^"\\]++|\\.)*+"'
)
"""A provider checks these against its signature, so they go back exactly as they came."""
_UNDECODED = late_regex("[\udc80-\udcff]")


class LiveValues:
    def __init__(
        self, finders: Sequence[Finder], secrets: LiveSecrets, expiry: Expiry | None
    ) -> None:
        """Take one finder for each reason that has live values to write."""
        self._finders = finders
        self._secrets = secrets
        self._expiry = expiry

    def in_response(self, response: Response) -> Response:
        headers = tuple((name, self._in_header(name, value)) for name, value in response.headers)
        trailers = tuple((name, self._in_header(name, value)) for name, value in response.trailers)
        if (headers, trailers) != (response.headers, response.trailers):
            response = replace(response, headers=headers, trailers=trailers)
        return with_body(response, self.in_bytes(response.body))

    def in_bytes(self, data: bytes) -> bytes:
        if self._finders:
            data = deltas.rewrite(data, self._in_body)
        # Bedrock's binary frames may hold a stand-in in base64.
        if PLACEHOLDER.encode() in data or (self._secrets.values and data[:1] == b"\0"):
            data = deltas.rewrite(data, self._with_live_secrets)
        return data

    def in_text(self, text: str) -> str:
        return edits.apply(text, self._find(text))

    def in_json(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.in_text(value)
        if isinstance(value, list):
            return [self.in_json(item) for item in value]
        if isinstance(value, dict):
            return {self.in_text(key): self.in_json(child) for key, child in value.items()}
        return value

    def with_secrets(self, text: str) -> str:
        """Do as `in_text` does, and put in the secrets that the agent itself has made."""
        return self._in_header("", text)

    def with_secrets_in_json(self, value: Json) -> Json:
        return walk.with_texts(value, lambda _, text: self.with_secrets(text))

    def _in_header(self, name: str, value: str) -> str:
        if self._finders:
            value = self.in_text(value)
        if name == "set-cookie" and self._expiry:
            value = self._expiry.in_cookie(value)
        if PLACEHOLDER in value:
            value = self._with_live_secrets(value)
        return value

    def _with_live_secrets(self, text: str) -> str:
        finders = [self._secrets.live_edits]
        if self._expiry:
            finders.append(self._expiry.live_edits)
        for find in finders:
            text = _apply_outside_signed(text, find(text))
        return text

    def _in_body(self, text: str) -> str:
        """Write the live values into a body's text, whole or streamed."""
        joined = list(deltas.across_deltas(text, self._find))
        whole = list(self._find(text))
        if not (joined or whole) or _UNDECODED.search(text):  # Binary data stays as it is.
            return text
        # What looks like a path in one delta may be the middle of another, so there the joined
        # text decides.
        in_tokens = deltas.token_spans(text)
        edited = edits.Spans((edit.start, edit.end) for edit in joined)
        others = [
            edit for edit in whole if edit.start not in in_tokens and edit.start not in edited
        ]
        return _apply_outside_signed(text, joined + others)

    def _find(self, text: str) -> Iterator[Edit]:
        for find in self._finders:
            yield from find(text)


def _apply_outside_signed(text: str, found: Iterable[Edit]) -> str:
    signed = edits.Spans(match.span() for match in SIGNED.finditer(text))
    return edits.apply(text, [edit for edit in found if edit.start not in signed])
