"""Tell whether a call to a model leans on what its provider keeps between calls."""

from dataclasses import replace

from ..cassette.model import Document, Request, Response
from ..wire import sse, walk
from .model_input import names_a_stored_object
from .provider import ApiRequest
from .shapes import Object, at, items, obj, string
from .step import Prompt


def leans_on_kept_state(request: Request, prompt: Prompt) -> bool:
    """Tell whether it names an earlier reply, a conversation, a file, a cache or the like."""
    if prompt.previous_response_id or prompt.conversation or prompt.operation:
        return True
    for path, text in walk.texts(ApiRequest.of(request).body):
        if path[-1:] == ("type",) and text == "item_reference":
            return True
        if path != ("model",) and names_a_stored_object(path):
            return True
    return False


def replies_built_on(request: Request, prompt: Prompt) -> list[str]:
    """List the IDs by which it goes on from earlier replies."""
    asked = ApiRequest.of(request)
    ids = [prompt.previous_response_id, string(asked.body, "container")]
    ids.append(string(asked.body, "container", "id"))
    if prompt.operation:
        ids.append(asked.path.removesuffix("/cancel").rpartition("/")[2])
    return [each for each in ids if each]


def items_kept_from(response: Response) -> Object:
    """Return the items of a reply by their IDs. In Responses, a later request may name one."""
    replies = (obj(each, "response") or each for each in sse.objects(response.body))
    return {string(item, "id") or "": item for each in replies for item in items(each, "output")}


def with_kept_items(request: Request, kept: Object) -> Request:
    """Put each of these items in the place of a reference to it."""
    body = request.body.value if isinstance(request.body, Document) else None
    given = [
        kept.get(string(item, "id") or "", item) if at(item, "type") == "item_reference" else item
        for item in items(body, "input")
    ]
    whole: Object = {**obj(body), "input": given}
    return replace(request, body=Document(whole)) if given else request
