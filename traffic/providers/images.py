"""OpenAI's image endpoints, and the vendors that speak them."""

from . import openai_chat
from .billing import billing, media_tokens, with_stated_cost
from .parts import Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import Object, count, first_string, items, latest, string, text
from .step import Attachment, Message, Prompt, Reply, Usage


def recognises(request: ApiRequest) -> bool:
    ends = ("/images/generations", "/images/edits", "/images/variations")
    return request.http.method == "POST" and request.path.endswith(ends)


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    request = request.with_upload()
    attachments = () if request.path.endswith("/generations") else (Attachment("image"),)
    message = Message("user", text(request.body, "prompt"), attachments=attachments)
    return Prompt(openai_chat.read_model(request), messages=(message,))


def read_reply(events: list[Object]) -> Reply:
    parts = Parts()
    for event in events:
        images = [event] if text(event, "type").endswith(".completed") else items(event, "data")
        for image in images:
            parts.texts.append(text(image, "revised_prompt"))
            parts.attachments.append(Attachment("image", first_string(image, ("url", "b64_json"))))
    raw = latest(events, "usage")
    usage = Usage(count(raw, "input_tokens"), count(raw, "output_tokens"))
    units = media_tokens(raw)
    units["output_image_tokens"] = units["output_image_tokens"] or usage.output
    reply = Reply(
        model=string(latest(events, "model")),
        usage=usage.or_none(),
        # A second model draws an SVG, and its tokens are listed apart.
        billing=billing(units, has_unknown_fee=bool(latest(events, "svg_usage"))),
    )
    return with_stated_cost(parts.in_reply(reply), raw)


PROVIDER = Provider("images", recognises, read_prompt, read_reply, is_conversation=False)
