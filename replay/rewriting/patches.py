"""Change a recorded reply, for `fork --patch`."""

import json
from collections.abc import Iterator

from ...traffic.cassette.editing import with_body
from ...traffic.cassette.model import Response
from ...traffic.errors import WiretapeError
from ...traffic.wire import deltas, edits, jsontree, walk
from ...traffic.wire.fieldpath import FieldPath
from ...traffic.wire.jsontree import Json, JsonPath


def patched(response: Response | None, patch: str) -> Response:
    """Apply `$.path=VALUE`, or `OLD=>NEW` for text. A patch that changes nothing is an error."""
    if response is None:
        raise WiretapeError("that step has no reply to patch")
    path, _, value = patch.partition("=")
    if path.startswith(("$.", "$[")) and value[:1] != ">" and "=" in patch:
        body = _with_value(response.body, path.strip(), value.strip())
    elif "=>" in patch and not patch.startswith("=>"):
        body = _with_text(response.body, *patch.split("=>", 1))
    else:
        raise WiretapeError(f"write the patch {patch!r} as '$.path=VALUE' or as 'OLD=>NEW'")
    if body == response.body:
        raise WiretapeError(f"the patch {patch!r} does not apply: it changes nothing in that reply")
    return with_body(response, body)


def _with_value(body: bytes, path: str, text: str) -> bytes:
    """Set each value that the path names, also in JSON inside a string."""
    document = jsontree.container(body)
    if document is None:
        raise WiretapeError("that reply is a stream or is not JSON: patch it with 'OLD=>NEW'")
    try:
        pattern = FieldPath(path)
    except ValueError as error:
        raise WiretapeError(f"--patch: {error}") from None
    try:
        value = jsontree.loads(text)
    except ValueError:
        value = text

    def changed(here: JsonPath, node: Json) -> Json:
        if pattern.names(here):
            return value
        if isinstance(node, str) and (inner := jsontree.container(node)):
            if not jsontree.identical(inner, new := walk.rebuilt(inner, changed, here)):
                return jsontree.text(new)
        return node

    new = walk.rebuilt(document, changed, ("$",))
    return body if jsontree.identical(new, document) else jsontree.dumps(new)


def _with_text(body: bytes, old: str, new: str) -> bytes:
    """Replace a text, also where it is escaped for JSON or spread over a stream's deltas."""
    is_json = body.lstrip().startswith((b"{", b"[", b"data:", b"event:", b":", b"\0"))
    spellings: dict[str, str] = {}
    if is_json:
        for ascii_only in (True, False):
            escaped = json.dumps(old, ensure_ascii=ascii_only)[1:-1]
            spellings[escaped] = json.dumps(new, ensure_ascii=ascii_only)[1:-1]
    else:
        spellings[old] = new

    def find(text: str) -> Iterator[edits.Edit]:
        for old_spelling, new_spelling in spellings.items():
            yield from edits.occurrences(text, old_spelling, new_spelling)

    def change(text: str) -> str:
        return edits.apply(text, [*deltas.across_deltas(text, find), *find(text)])

    return deltas.rewrite(body, change)
